# shellcheck shell=bash
# Makes the compute fabric a simulated RoCE one: no InfiniBand simulator or subnet manager runs, and each GPU host has a
# sysfs tree of Ethernet adapters, at $SYSFS_PATH.

put() {
  mkdir -p "${1%/*}"
  echo "$2" >"$1"
}

# write_adapter SYSFS HOST-NUMBER RAIL
write_adapter() {
  local port=$1/class/infiniband/mlx5_$3/ports/1 interface=$1/class/net/rail$3 index name
  local types=('IB/RoCE v1' 'RoCE v2')
  local gids=("fe80:0000:0000:0000:0000:0000:000$3:$2" "0000:0000:0000:0000:0000:ffff:0a0$3:$2")
  put "$port/link_layer" Ethernet
  put "$port/state" '4: ACTIVE'
  for index in 0 1 2 3; do
    put "$port/gids/$index" "${gids[index / 2]}"
    put "$port/gid_attrs/types/$index" "${types[index % 2]}"
    put "$port/gid_attrs/ndevs/$index" "rail$3"
  done
  for name in out_of_sequence packet_seq_err local_ack_timeout_err; do put "$port/hw_counters/$name" 7; done
  # The stand-ins count losses as whichever user runs them.
  chmod a+w "$port"/hw_counters/*
  put "$interface/mtu" 9000
  for name in roce_np roce_rp; do put "$interface/ecn/$name/enable/3" 1; done
}

part_up() {
  local host rail tool
  stop_manager sm01
  stop_daemon ibsim KILL
  for host in $(hosts_in gpu); do
    for ((rail = 0; rail < LAB_RAILS; rail++)); do write_adapter "$LAB/run/roce/$host" "00${host#gpu}" "$rail"; done
    set_host_env "$host" SYSFS_PATH "$LAB/run/roce/$host"
  done
  for tool in ibstat ibv_devinfo; do ln -sf "$LAB/lab/roce/$tool.sh" "$LAB/bin/$tool"; done
}
