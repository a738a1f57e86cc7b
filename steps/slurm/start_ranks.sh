# shellcheck shell=sh disable=SC2154,SC2086
# Goes before nccl/launch.sh.

# Without an MPI type each rank would run alone. Slurm lists pmix even where its library is missing, so it is tried.
needs_pmix() {
  [ -z "${SLURM_MPI_TYPE:-}" ] &&
    ! scontrol show config 2>/dev/null | grep -q '^MpiDefault *= *pmi' &&
    ! srun --mpi=pmix --test-only true 2>&1 | grep -iq 'error.*mpi'
}

# --exclusive implies --exact, which leaves each rank one CPU unless told otherwise. Reserved cores cannot be had.
cpus_per_rank() {
  {
    scontrol show node "$LAUNCH_NODES" | sed -n 's/.*CPUEfctv=\([0-9]*\).*/\1/p'
    sinfo --noheader --Node --nodes="$LAUNCH_NODES" --format=%c
  } 2>/dev/null | awk -v ranks="$LAUNCH_GPUS" '
    /^[0-9]+ *$/ && (!least || $1 < least) { least = $1 }
    END { if (least >= ranks) print int(least / ranks) }'
}

start_ranks() {
  set -- --job-name=migrate-nccl --nodelist="$LAUNCH_NODES" --nodes="$LAUNCH_NODE_COUNT" \
    --ntasks-per-node="$LAUNCH_GPUS" --exclusive --export=ALL --label --kill-on-bad-exit=1 \
    --immediate="$LAUNCH_QUEUE_SECONDS" --time="$(((LAUNCH_SECONDS + 59) / 60))"
  cpus=$(cpus_per_rank)
  case $LAUNCH_OPTIONS in *--cpus-per-*) cpus= ;; esac
  if [ -n "$cpus" ]; then set -- "$@" --cpus-per-task="$cpus"; fi
  if sinfo --noheader --Node --nodes="$LAUNCH_NODES" --format=%G 2>/dev/null | grep -q gpu; then
    set -- "$@" --gres="gpu:$LAUNCH_GPUS"
  fi
  if needs_pmix; then set -- "$@" --mpi=pmix; fi
  srun "$@" $LAUNCH_OPTIONS $LAUNCH_PROGRAM
}
