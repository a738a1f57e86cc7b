# shellcheck shell=sh disable=SC2154
# One "NAME VALUE" line for each hardware counter of each port in ROCE_PORTS (DEVICE:PORT).
counters() {
  cd "${SYSFS_PATH:-/sys}/class/infiniband/${1%:*}/ports/${1#*:}/hw_counters" || return
  for name in *; do
    read -r value <"$name" && echo "$name $value"
  done
  echo end
}

for port in $ROCE_PORTS; do section "counters $port" counters "$port"; done
