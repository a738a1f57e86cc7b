#!/bin/sh
# A simulated list of kernel modules.
# fault: no-peermem  these hosts have not loaded the simulated nvidia_peermem
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

echo 'Module                  Size  Used by
simulated_host          4096  0
ib_uverbs             196608  0'
if [ -z "$gpus" ]; then exit; fi
echo 'nvidia              14381056  0'
has_fault no-peermem || echo 'nvidia_peermem         16384  0'
