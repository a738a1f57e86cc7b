# shellcheck shell=sh
pci_paths() { keep '^[[:xdigit:]]|Bus:|ACSCtl:|Lnk(Cap|Sta):|Root Port|access denied' lspci -D -nn -vvv; }

slots() {
  for adapter in $ADAPTERS; do readlink -e "${SYSFS_PATH:-/sys}/class/infiniband/$adapter/device"; done
}

section modules lsmod
section driver cat /proc/driver/nvidia/version
section kernel uname -rm
section pci pci_paths
section slots slots
section topology launch nvidia-smi topo -m
section memlock prlimit --memlock --noheadings --raw --output SOFT
if [ -n "$LAUNCHER" ]; then
  section job-memlock launch prlimit --memlock --noheadings --raw --output SOFT
fi
