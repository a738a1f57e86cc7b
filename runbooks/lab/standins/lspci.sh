#!/bin/sh
# A simulated `lspci -D -nn -vvv`: each GPU shares a PCIe switch with an adapter.
# fault: acs-on  ACS is on in the simulated PCIe switch above GPU 0 of these hosts
# fault: slow-uplink  the simulated PCIe switch above GPU 1 of these hosts has trained at generation 3
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

link() { printf '\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x16\n\t\tLnkSta:\tSpeed %s, Width x16\n' "${1:-32GT/s}"; }

# bridge ADDRESS FIRST-BUS LAST-BUS KIND ACS-SIGN [SPEED]
bridge() {
  printf '0000:%s PCI bridge [0604]: Simulated bridge [1000:c030]\n' "$1"
  printf '\tBus: primary=%s, secondary=%s, subordinate=%s, sec-latency=0\n' "${1%%:*}" "$2" "$3"
  printf '\tCapabilities: [68] Express (v2) %s Port\n' "$4"
  link "${6:-}"
  printf '\t\tACSCtl:\tSrcValid%s TransBlk- ReqRedir%s CmpltRedir%s\n\n' "$5" "$5" "$5"
}

endpoint() {
  printf '0000:%s:00.0 %s\n' "$1" "$2"
  link
  echo
}

echo '0000:00:00.0 Host bridge [0600]: Simulated host [8086:09a2]'
for gpu in $gpus; do
  n=$((gpu + 1)) acs=- uplink=''
  if [ "$gpu" = 1 ] && has_fault slow-uplink; then uplink='8GT/s (downgraded)'; fi
  if [ "$gpu" = 0 ] && has_fault acs-on; then acs=+; fi
  bridge "${n}0:01.0" "${n}1" "${n}4" Root + "$uplink"
  bridge "${n}1:00.0" "${n}2" "${n}4" Upstream - "$uplink"
  bridge "${n}2:00.0" "${n}3" "${n}3" Downstream "$acs"
  bridge "${n}2:01.0" "${n}4" "${n}4" Downstream -
  endpoint "${n}3" "3D controller [0302]: $model [10de:2330]"
  endpoint "${n}4" 'Infiniband controller [0207]: Simulated adapter [15b3:1021]'
done
