# shellcheck shell=sh disable=SC2154,SC2086,SC2013
# Runs an nccl-tests program on several nodes. The lists in LAUNCH_* hold one word a line.
set -f
IFS='
'
# Anything else in these would hide the channel lines that the transport is judged by.
export NCCL_DEBUG=INFO
unset NCCL_DEBUG_FILE NCCL_DEBUG_SUBSYS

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

through_srun() {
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

through_mpirun() {
  set -- -np "$((LAUNCH_NODE_COUNT * LAUNCH_GPUS))" --map-by "ppr:$LAUNCH_GPUS:node" --bind-to none \
    --host "$(printf '%s\n' "$LAUNCH_NODES" | sed "s/,/:$LAUNCH_GPUS,/g; s/\$/:$LAUNCH_GPUS/")" \
    --tag-output --timeout "$LAUNCH_SECONDS"
  [ "$(id -u)" != 0 ] || set -- "$@" --allow-run-as-root
  # Unlike srun, mpirun hands on only the variables that it is told to.
  for name in $(awk 'BEGIN { for (name in ENVIRON) print name }' |
    grep -E '^(PATH|LD_LIBRARY_PATH|(NCCL|UCX|FI|CUDA|SHARP)_[A-Za-z0-9_]*)$'); do
    set -- "$@" -x "$name"
  done
  mpirun "$@" $LAUNCH_OPTIONS $LAUNCH_PROGRAM
}

# A rank prints hundreds of debug lines. Those that say nothing about the network are dropped, unless they end a row.
launch() {
  {
    code=0
    "through_$LAUNCH_WITH" || code=$?
    printf '\n@@launcher exit %s\n' "$code"
  } | awk '
    BEGIN { code = 1 }
    /^@@launcher exit [0-9]+$/ { code = $3; next }
    /^ *([0-9]+: |[^ ]*<stdout>: )?[^ ]+:[0-9]+:[0-9]+ \[[0-9]+\] NCCL INFO / &&
      !/NET\/|MNNVL|Using network|NCCL version|<stdout>.*<stdout>/ { next }
    { print; fflush() }
    END { exit code }'
}

section launch launch
