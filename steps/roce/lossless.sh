# shellcheck shell=sh disable=SC2154
# Surveys the adapters in ROCE_DEVICES (DEVICE or DEVICE:PORT), or the switch ports in ROCE_PORTS.
set -f
# The RDMA libraries' own name for where sysfs is mounted.
sysfs=${SYSFS_PATH:-/sys}

has() { command -v "$1" >/dev/null; }

# One line a GID: index, interface, its MTU, address, type. Unused entries cannot be read.
gids() {
  set +f
  for entry in "$1"/gid_attrs/types/*; do
    index=${entry##*/}
    { read -r type <"$entry" && read -r interface <"$1/gid_attrs/ndevs/$index" && read -r gid <"$1/gids/$index" &&
      read -r mtu <"$sysfs/class/net/$interface/mtu"; } 2>/dev/null || continue
    echo "$index $interface $mtu $gid $type"
  done
}

# QoS belongs to the physical interface of GID 0, or to the members of that bond.
interfaces() {
  interface=$(cat "$1/gid_attrs/ndevs/0") || return
  cat "$sysfs/class/net/$interface/bonding/slaves" 2>/dev/null || echo "$interface"
}

adapter_qos() {
  if has mlnx_qos; then
    mlnx_qos -i "$1"
  else
    dcb -N app show dev "$1" dscp-prio && dcb pfc show dev "$1" prio-pfc
  fi
}

switch_qos() {
  if has nv; then
    nv show interface "$1" qos roce status
  else
    dcb -N app show dev "$1" dscp-prio && tc qdisc show dev "$1" && dcb pfc show dev "$1" prio-pfc
  fi
}

for device in $ROCE_DEVICES; do
  case $device in
    *:*) port=$sysfs/class/infiniband/${device%:*}/ports/${device#*:} ;;
    *) port=$sysfs/class/infiniband/$device/ports/1 ;;
  esac
  section "link $device" cat "$port/link_layer" "$port/state"
  section "gids $device" gids "$port"
  section "interfaces $device" interfaces "$port"
  for member in $(interfaces "$port" 2>/dev/null); do
    section "qos $member" adapter_qos "$member"
    ecn=$sysfs/class/net/$member/ecn
    section "ecn $member" cat "$ecn/roce_np/enable/$ROCE_PRIORITY" "$ecn/roce_rp/enable/$ROCE_PRIORITY"
  done
done

for port in $ROCE_PORTS; do
  section "qos $port" switch_qos "$port"
  section "mtu $port" cat "$sysfs/class/net/$port/mtu"
done
