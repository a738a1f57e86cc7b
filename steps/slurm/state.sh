# shellcheck shell=sh
# The jobs of the user $JOB_OWNER, or else of all. With $WHOLE_CLUSTER, also the partitions, nodes and reservations.
unset SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS SQUEUE_LICENSES SQUEUE_FORMAT2 SINFO_PARTITION
unset SQUEUE_PRIORITY SQUEUE_ARRAY_UNIQUE
# Names, comments and reasons are free text, so fields end in the ASCII unit and record separators.
fields() { printf '%s\037' "$@" && printf '\036'; }
# The same for --Format, where a width of 0 means "as long as it is".
long_fields() { printf '%s:0\037,' "$@" | sed 's/,$//' && printf '\036'; }

section jobs squeue --noheader --all --array --states=all ${JOB_OWNER:+"--user=$JOB_OWNER"} \
  --Format="$(long_fields JobID State Reason UserName NodeList NumNodes Comment Name \
    JobArrayID Partition PriorityLong RestartCnt Requeue BatchFlag Dependency AllocNodes WorkDir StdOut StdErr Command)"
if [ -n "${WHOLE_CLUSTER:-}" ]; then
  section partitions sinfo --noheader --all --format="$(fields %R %a %N)"
  section nodes sinfo --noheader --all --Node --format="$(fields %N %T %G %E)"
  section reservations scontrol --oneliner show reservation
fi
