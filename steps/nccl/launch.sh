# shellcheck shell=sh
# Runs an nccl-tests program on several nodes, by the launcher's `start_ranks`. The lists in LAUNCH_* hold one word a line.
set -f
IFS='
'
# Anything else in these would hide the channel lines that the transport is judged by.
export NCCL_DEBUG=INFO
unset NCCL_DEBUG_FILE NCCL_DEBUG_SUBSYS

# A rank prints hundreds of debug lines. Those that say nothing about the network are dropped, unless they end a row.
launch() {
  {
    code=0
    start_ranks || code=$?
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
