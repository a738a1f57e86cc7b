# shellcheck shell=sh
# What the stand-ins for perftest and NCCL need to know of the simulated Ethernet of a lab `--with roce`.
# fault: roce-gid  across the switches, these hosts are reached only with GID index 3
# fault: roce-drops  the switches drop some packets of these hosts, even in the lossless class

is_roce() { [ -d "$LAB/run/roce" ]; }
roce_fault() { [ -f "$LAB/faults/$1" ] && grep -qsx "$2" "$LAB/faults/$1"; }

# roce_reaches HOST GID-INDEX
roce_reaches() { [ "$2" = 3 ] || ! roce_fault roce-gid "$1"; }

# roce_send HOST DEVICE TRAFFIC-CLASS: only DSCP 24 to 31 is lossless.
roce_send() {
  [ -d "$LAB/run/roce/$1" ] || return 0
  if [ $((${3:-0} / 32)) -ne 3 ] || roce_fault roce-drops "$1"; then
    roce_counter=$LAB/run/roce/$1/class/infiniband/$2/ports/1/hw_counters/packet_seq_err
    read -r roce_count <"$roce_counter" || true
    echo $((${roce_count:-0} + 5000)) >"$roce_counter"
  fi
}
