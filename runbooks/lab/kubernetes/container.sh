#!/bin/bash
# container.sh ROOT HOSTNAME UID WORKDIR [SOURCE TARGET ro|rw]... -- VARIABLE=VALUE... COMMAND...
# Runs in a pod's new namespaces, and becomes its first process. The "image" is this machine's programs, read-only.
set -euo pipefail
root=$1 uid=$3 workdir=$4
echo "$2" >/proc/sys/kernel/hostname
shift 4

mount -t tmpfs -o mode=755 pod "$root"
for folder in /usr /etc /opt /var/cache; do
  mkdir -p "$root$folder"
  mount --bind -o ro "$folder" "$root$folder"
done
cp -P /bin /sbin /lib* "$root"
mkdir -m 1777 "$root"/{dev,proc,tmp}
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
echo "127.0.0.1 localhost $(uname -n)" >"$root/tmp/hosts"
mount --bind "$root/tmp/hosts" "$root/etc/hosts"
while [[ $1 != -- ]]; do
  mkdir -p "$1" "$root$2"
  mount --bind -o "$3" "$1" "$root$2"
  shift 3
done
shift
exec chroot "$root" setpriv --reuid="$uid" --regid="$uid" --clear-groups --pdeathsig KILL env -i --chdir="$workdir" "$@"
