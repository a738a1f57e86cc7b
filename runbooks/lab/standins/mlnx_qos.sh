#!/bin/sh
# A simulated `mlnx_qos -i INTERFACE`: a port that trusts DSCP and is lossless on priority 3. It changes nothing.
#
# fault: roce-no-pfc  the Ethernet ports of these hosts have PFC off
set -eu

if [ "$#" -ne 2 ] || [ "$1" != -i ]; then
  echo "mlnx_qos (simulated): only -i INTERFACE is supported" >&2
  exit 1
fi
lossless=1
if grep -qsx "$LAB_NODE" "$LAB/faults/roce-no-pfc"; then lossless=0; fi

printf 'Simulated by the lab\nDCBX mode: OS controlled\nPriority trust state: dscp\ndscp2prio mapping:\n'
for priority in 0 1 2 3 4 5 6 7; do
  printf '\tprio:%d dscp:' "$priority"
  for offset in 7 6 5 4 3 2 1 0; do printf '%02d,' "$((8 * priority + offset))"; done
  echo
done
printf 'PFC configuration:\n\tpriority    0   1   2   3   4   5   6   7\n'
printf '\tenabled     0   0   0   %d   0   0   0   0\n' "$lossless"
