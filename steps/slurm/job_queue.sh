# shellcheck shell=sh
# Every job that Slurm remembers; with $JOB_USER, that user's, read by them, because PrivateData hides them from others.
unset SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS SQUEUE_LICENSES SQUEUE_FORMAT2 SQUEUE_ARRAY
# Names and comments are free text, so fields end in the ASCII unit and record separators.
format=$(printf '%s\037' %A %T %r %u %N %D %k %j %i %a %P %E %Z && printf '\036')
section jobs as_owner "$JOB_USER" env SLURM_BITSTR_LEN=0 squeue --noheader --all --states=all \
  ${JOB_USER:+"--user=$JOB_USER"} --format="$format"
