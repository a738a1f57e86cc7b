#!/bin/sh
# A simulated kernel log, since all lab hosts share one kernel.
# fault: xid  simulated GPU 1 of these hosts has just logged Xid 119
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

echo '[    0.000000] Linux version of a simulated host'
if has_fault xid; then
  read -r uptime _ </proc/uptime
  echo "[$uptime] NVRM: Xid (PCI:0000:23:00): 119, pid=1, name=simulated, GSP timed out (simulated)"
fi
