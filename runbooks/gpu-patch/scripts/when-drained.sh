#!/bin/sh
# Runs $COMMAND on this node, but only while Slurm has it drained and empty.
# Days may lie between the drain and a retry, and somebody may have resumed the node since.
set -eu
unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES SQUEUE_USERS

refuse() {
  echo "nothing was run: $*" >&2
  exit 1
}

[ -n "$COMMAND" ] || refuse 'the command is empty'
shown=$(scontrol --all show node "$MIGRATE_HOST") || refuse "this node cannot read its state from Slurm. $shown"
jobs=$(squeue --all --noheader --nodelist="$MIGRATE_HOST" --format=%i) || refuse 'this node cannot list its jobs'
state=$(printf '%s\n' "$shown" | sed -n 's/^ *State=\([^ ]*\).*/\1/p')
case $state in
  *ALLOC* | *MIXED* | *COMPLETING*) ;;
  *DRAIN*) [ -n "$jobs" ] || exec bash -e -o pipefail -c "$COMMAND" ;;
esac
refuse "$MIGRATE_HOST is $state in Slurm${jobs:+, and has jobs}. Drain it again by a \`migrate redo\` of the step before."
