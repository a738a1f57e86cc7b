# shellcheck shell=sh
# Runs on each node of a job, as its owner: signal.sh NUMBER NODE:PID:START-TIME...
# Signals the targets on this node, unless one of them is no longer the process that was chosen, or has lost its handler.
set -eu
number=$1
shift

start_time_of() { tr '\n' ' ' <"/proc/$1/stat" | sed 's/.*) //' | awk '{ print $20 }'; }

catches() {
  mask=$(sed -n 's/^SigCgt:.*\(........\)$/\1/p' "/proc/$1/status")
  [ $((0x${mask:-0} >> (number - 1) & 1)) -eq 1 ]
}

pids=
for target; do
  [ "${target%%:*}" = "$SLURMD_NODENAME" ] || continue
  process=${target#*:}
  pid=${process%:*}
  if [ "$(start_time_of "$pid" 2>/dev/null)" != "${process#*:}" ] || ! catches "$pid"; then
    echo "changed $SLURMD_NODENAME $pid"
    exit 0
  fi
  pids="$pids $pid"
done
for pid in $pids; do
  # The signal to one rank may already have ended the others.
  if kill "-$number" "$pid"; then echo "sent $SLURMD_NODENAME $pid"; else echo "changed $SLURMD_NODENAME $pid"; fi
done
