#!/bin/sh
# A simulated reboot: the host gets a new boot id, and the driver that install-driver left. Its processes run on.
# fault: reboot-ignored  the simulated reboot of these hosts does nothing
set -eu
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"
folder=$LAB/hosts/$LAB_NODE boot_id=/proc/sys/kernel/random/boot_id

# Only there does the host have mounts of its own. Anywhere else this would change the machine's boot id.
if [ "$LAB_KIND" != site ] || [ "$(stat -c %d:%i "$LAB/run/host")" != "$(stat -c %d:%i "$folder")" ]; then
  echo 'the simulated reboot works only on a site: start the lab as root, with --with slurm' >&2
  exit 1
fi
if has_fault reboot-ignored; then exit; fi
if [ -f "$folder/installed-drivers" ]; then tail -n 1 "$folder/installed-drivers" >"$folder/driver"; fi
new=$(mktemp "$folder/boot-id.XXXXXX")
cat /proc/sys/kernel/random/uuid >"$new"
chmod 444 "$new"
mount --bind "$new" "$boot_id"
