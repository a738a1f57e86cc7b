# shellcheck shell=sh
# The jobs named $JOB_NAME; without it, every job, partition and node.
unset SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS SQUEUE_LICENSES SQUEUE_FORMAT2 SINFO_PARTITION
# Names, comments and reasons are free text, so fields end in the ASCII unit and record separators.
fields() { printf '%s\037' "$@" && printf '\036'; }
set --

# With PrivateData, only a job's owner is sure to see it.
[ -z "${JOB_USER:-}" ] || set -- sudo -n -H -u "$JOB_USER" --

section jobs "$@" squeue --noheader --all --states=all ${JOB_NAME:+"--name=$JOB_NAME"} \
  --format="$(fields %A %T %r %u %N %D %k %j)"
if [ -z "${JOB_NAME:-}" ]; then
  section partitions sinfo --noheader --all --format="$(fields %R %a %N)"
  section nodes sinfo --noheader --all --Node --format="$(fields %N %T %G %E)"
fi
