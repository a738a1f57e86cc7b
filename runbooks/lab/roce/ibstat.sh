#!/bin/bash
# A simulated `ibstat [DEVICE]` for the Ethernet adapters in $SYSFS_PATH.
set -eu
adapters=${SYSFS_PATH:-/nonexistent}/class/infiniband
if (($#)) && [[ ! -d $adapters/$1 ]]; then
  echo "ibpanic: [$$] main: '$1' IB device can't be found: No such file or directory" >&2
  exit 255
fi
for adapter in "$adapters"/${1:-*}; do
  [[ -d $adapter ]] || continue
  printf "CA '%s'\n\tCA type: simulated\n\tNumber of ports: 1\n\tFirmware version: 28.43.1014\n" "${adapter##*/}"
  printf '\tPort 1:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 200\n\t\tLink layer: Ethernet\n'
done
