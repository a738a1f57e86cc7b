#!/bin/bash
# The real ibstat, run once for each of this host's simulated adapters. Under the simulator it calls them all ibsim0
# and counts 26 Gb/s a lane for both EDR and HDR, so the name is put back and the rate is taken from the port itself.
set -o pipefail
tool=$LAB/lab/wrappers/ibtool.sh
mapfile -t devices < <(sed -n "s/^$LAB_NODE \([^,]*\),.*/\1/p" "$LAB/run/fabric/cables.csv")

options=()
while [[ ${1:-} == -* ]]; do
  options+=("$1")
  shift
done
if (($#)); then
  [[ " ${devices[*]} " == *" $1 "* ]] || exec "$tool" ibstat "${options[@]}" "$@"
  devices=("$1")
  set -- ibsim0 "${@:2}"
fi

for device in "${devices[@]}"; do
  rate=$("$tool" smpquery -C "$device" -D portinfo 0 | awk -F ':[.]*' '
    $1 == "LinkWidthActive" { lanes = $2 + 0 }
    $1 == "LinkSpeedExtActive" { speed = $2 + 0 }
    END { print lanes * (speed > 50 ? 50 : speed > 25 ? 25 : 10) }') || exit
  "$tool" ibstat -C "$device" "${options[@]}" "$@" | sed "s/ibsim0/$device/; s/Rate: .*/Rate: $rate/" || exit
done
