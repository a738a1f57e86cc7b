#!/bin/bash
# A simulated Open MPI mpirun: starts the ranks as the lab hosts named in --host HOST:SLOTS,... and tags their output.
# The ranks cannot talk to each other.
set -euo pipefail

slots=$LAB_NODE:1 tagged=false
while [[ ${1:-} == -* ]]; do
  case $1 in
    --host | -H) slots=$2 && shift ;;
    -np | -n | -x | --map-by | --bind-to | --timeout) shift ;;
    --mca) shift 2 ;;
    --tag-output) tagged=true ;;
    --allow-run-as-root) ;;
    *) echo "mpirun (simulated): error: unknown option $1" >&2 && exit 1 ;;
  esac
  shift
done

hosts=() ranks=()
for slot in ${slots//,/ }; do
  host=$(awk -v name="${slot%:*}" '$1 == name || $2 == name { print $2; exit }' "$LAB/run/hosts")
  [[ -n $host ]] || { echo "mpirun (simulated): error: no lab host is ${slot%:*}" >&2 && exit 1; }
  hosts+=("$host")
  for ((i = 0; i < ${slot#*:}; i++)); do ranks+=("$host"); done
done

echo "mpirun (simulated): ${#ranks[@]} ranks on ${hosts[*]}" >&2
export OMPI_COMM_WORLD_SIZE=${#ranks[@]} LAB_MPI_HOSTS=${hosts[*]} LAB_MPI_HOST_COUNT=${#hosts[@]}
for rank in "${!ranks[@]}"; do
  tag=
  if $tagged; then tag="[1,$rank]<stdout>:"; fi
  output=$(LAB_NODE=${ranks[rank]} OMPI_COMM_WORLD_RANK=$rank "$@") || failed=$?
  [[ -z $output ]] || printf '%s\n' "$tag${output//$'\n'/$'\n'$tag}"
done
exit "${failed:-0}"
