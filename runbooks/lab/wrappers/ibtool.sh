#!/bin/bash
# Runs a real InfiniBand tool against the simulator. A process there sees one adapter, always named ibsim0, so the
# adapter that -C names becomes the place where the process attaches.
tool=${0##*/}
[[ $tool != ibtool.sh ]] || { tool=$1 && shift; }
device=mlx5_0
arguments=()
while (($#)); do
  case $1 in
    -C | --Ca) device=${2:-} && shift ;;
    -C*) device=${1#-C} ;;
    --Ca=*) device=${1#*=} ;;
    *) arguments+=("$1") ;;
  esac
  shift
done

# A host whose ibstat calls its adapters mlx5_ibN has the same ones.
export SIM_HOST="$LAB_NODE ${device/mlx5_ib/mlx5_}" IBSIM_SOCKNAME=migrate-lab-$LAB_ID
if ! grep -qF "$SIM_HOST," "$LAB/run/fabric/cables.csv"; then
  # Let the tool itself say that there is no such adapter.
  SIM_HOST=spine01 arguments=(-C "${device:-none}" "${arguments[@]}")
fi

# The simulator has ten client slots, subnet managers included, and loses one for each client that a signal ends.
# So clients queue, and run in a session of their own.
simulator=(/usr/lib/*/umad2sim/libumad2sim.so)
cd "$LAB/run/shared" || exit
# Now and then the simulator's library crashes the tool that it is loaded into, which is no fault of the fabric.
SEGMENTATION_FAULT=139
for _ in 1 2; do
  output=$(setsid -w flock "$LAB/run/fabric/slot$((RANDOM % 6))" env LD_PRELOAD="${simulator[0]}" \
    "/usr/sbin/$tool" "${arguments[@]}")
  code=$?
  ((code == SEGMENTATION_FAULT)) || break
done
[[ -z $output ]] || printf '%s\n' "$output"
exit "$code"
