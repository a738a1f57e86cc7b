#!/bin/bash
# A simulated `ibv_devinfo -d DEVICE -i PORT` for the Ethernet adapters in $SYSFS_PATH.
set -eu
if [[ ${1:-} != -d || ! -d ${SYSFS_PATH:-/nonexistent}/class/infiniband/${2:-none} ]]; then
  echo "IB device '${2:-}' wasn't found" >&2
  exit 255
fi
printf 'hca_id:\t%s\n\ttransport:\t\t\tInfiniBand (0)\n\tfw_ver:\t\t\t\t28.43.1014\n\t\tport:\t1\n' "$2"
printf '\t\t\t%s:\t\t%s\n' state 'PORT_ACTIVE (4)' max_mtu '4096 (5)' active_mtu '4096 (5)' link_layer Ethernet
