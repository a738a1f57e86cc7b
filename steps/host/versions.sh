# shellcheck shell=sh
# One "ADAPTER VERSION" a line.
firmware() {
  set -- /sys/class/infiniband/*/fw_ver
  if [ -e "$1" ]; then
    for file; do
      adapter=${file%/fw_ver}
      version=$(cat "$file") || return
      echo "${adapter##*/} $version"
    done
  else
    adapters=$(ibstat) || return
    printf '%s\n' "$adapters" | awk -F "'" '/^CA / { name = $2 } sub(/.*Firmware version: */, "") { print name, $0 }'
  fi
}

for source in $SOURCES; do
  case $source in
    gpus) section gpus gpu_details ;;
    ofed) section ofed ofed_info -s ;;
    firmware) section firmware firmware ;;
    kernel) section kernel uname -r ;;
  esac
done
