# shellcheck shell=sh
pci_paths() { keep '^[[:xdigit:]]|Bus:|ACSCtl:|Lnk(Cap|Sta):|Root Port|access denied' lspci -D -nn -vvv; }

section modules lsmod
section driver cat /proc/driver/nvidia/version
section kernel uname -r
section pci pci_paths
section topology launch nvidia-smi topo -m
section memlock prlimit --memlock --noheadings --raw --output SOFT
if [ -n "$LAUNCHER" ]; then
  section job-memlock launch prlimit --memlock --noheadings --raw --output SOFT
fi
