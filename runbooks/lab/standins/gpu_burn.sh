#!/bin/sh
# A simulated gpu-burn: `gpu_burn [OPTIONS] SECONDS`. It prints what gpu_burn-drv.cpp prints, and computes nothing.
# fault: load-dies  the simulated gpu_burn on these hosts loses all its workers at once
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"
# shellcheck source=load.sh
. "$LAB/lab/standins/load.sh"

for seconds; do :; done
printf 'Using compare file: compare.ptx\nBurning for %s seconds.\n' "$seconds"
if has_fault load-dies; then
  printf '\n\nNo clients are alive!  Aborting\n' >&2
  exit 123
fi
apply_load "$seconds"

speeds='' errors='' temperatures=''
for gpu in $gpus; do
  speed_of "$gpu"
  speeds="$speeds- $((seconds * 45)) ($speed Gflop/s) " errors="$errors- 0 " temperatures="$temperatures- 66 C "
done
printf "\r100.0%%  proc'd: %s  errors: %s  temps: %s" "${speeds#- }" "${errors#- }" "${temperatures#- }"
printf '\nKilling processes with SIGTERM (soft kill)\ndone\n\nTested %s GPUs:\n' $((${gpus##* } + 1))
for gpu in $gpus; do printf '\tGPU %s: OK\n' "$gpu"; done
