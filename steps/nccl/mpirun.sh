# shellcheck shell=sh disable=SC2154,SC2086,SC2013
# Goes before launch.sh.
start_ranks() {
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
