#!/bin/sh
# Reports a simulated memlock limit, because the lab may not raise the real one. Other uses get the real prlimit.
# fault: low-memlock  the simulated memlock limit of these hosts is 64 KiB
# fault: low-job-memlock  the same, but only inside a Slurm job
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

if [ "$*" != '--memlock --noheadings --raw --output SOFT' ]; then exec /usr/bin/prlimit "$@"; fi
echo 'this limit is simulated' >&2
LAB_NODE=${SLURMD_NODENAME:-$LAB_NODE}
if has_fault low-memlock || { [ -n "${SLURM_JOB_ID:-}" ] && has_fault low-job-memlock; }; then
  echo 65536
else
  echo unlimited
fi
