# shellcheck shell=bash
# What root adds to a lab with Slurm, so that it is as hard as a real site: Unix users, the real sudo, and Slurm outside
# the default PATH. Each side, cloud or colo, has overlays on /etc, /opt and /usr/bin in a mount namespace of its own.
# Everything is written into their upper layers before they are mounted, so the machine's files never change.
#
# site needs: /usr/bin/sudo sudo
# site needs: nsenter util-linux

OPERATOR=ops
SITE_USERS=("$OPERATOR" ana ben cho)
FIRST_UID=61001
SLURM_CLIENTS=(sacct sacctmgr salloc sattach sbatch sbcast scancel scontrol sdiag sinfo sprio squeue sreport srun sshare
  sstat strigger)

is_site() { [[ $LAB_KIND == site ]]; }

# Root in a container is often denied this.
can_be_site() {
  # shellcheck disable=SC2016 # the inner shell expands these
  ((EUID == 0)) && unshare --mount --uts sh -ec 'mount -t tmpfs lab "$0"; mkdir "$0/upper" "$0/work"
    mount -t overlay lab -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc' /mnt 2>/dev/null
}

side_of() { if [[ $1 == cloud* ]]; then echo cloud; else echo colo; fi; }

uid_of() {
  local index
  for index in "${!SITE_USERS[@]}"; do
    if [[ ${SITE_USERS[index]} == "$1" ]]; then echo $((FIRST_UID + index)); fi
  done
}

# give_to_ssh_user FILE...
give_to_ssh_user() {
  if is_site && [[ $LAB_SSH_USER == "$OPERATOR" ]]; then
    chown "$(uid_of "$OPERATOR"):$(uid_of "$OPERATOR")" "$@"
  fi
}

# write_accounts SIDE ETC
write_accounts() {
  local user uid home file members=${SITE_USERS[*]:1} names=${SITE_USERS[*]}
  for file in passwd group shadow; do
    cp -p "/etc/$file" "$2"
    sed -Ei "/^(${names// /|}|research):/d" "$2/$file"
  done
  for user in "${SITE_USERS[@]}"; do
    uid=$(uid_of "$user") home=$LAB/storage/$1/home/$user
    echo "$user:x:$uid:$uid::$home:/bin/bash" >>"$2/passwd"
    echo "$user:x:$uid:" >>"$2/group"
    echo "$user:*:::::::" >>"$2/shadow"
    install -d -m 700 -o "$uid" -g "$uid" "$home"
  done
  echo "research:x:$((FIRST_UID - 1)):${members// /,}" >>"$2/group"
}

# write_sudo_rules ETC: Debian's defaults, but that the stand-ins must still be found and know their host.
write_sudo_rules() {
  install -m 440 /dev/stdin "$1/sudoers" <<TEXT
Defaults env_reset, use_pty
Defaults secure_path="$LAB/run/host/bin:$LAB/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
Defaults env_keep += "LAB LAB_* SYSFS_PATH"
root ALL=(ALL:ALL) ALL
$OPERATOR ALL=(ALL:ALL) NOPASSWD: ALL
TEXT
  # PAM would otherwise reset the limit by which the lab knows its processes.
  mkdir -p "$1/security/limits.d"
  printf '%s - locks %s\n' '*' "$LAB_ID" root "$LAB_ID" >"$1/security/limits.d/lab.conf"
}

# move_slurm SIDE LAYERS: to where AWS ParallelCluster keeps it. A 0/0 device hides the file of its name below it.
move_slurm() {
  local program
  mkdir -p "$2/opt/slurm/bin"
  for program in "${SLURM_CLIENTS[@]}"; do
    cp "$(command -v "$program")" "$2/opt/slurm/bin"
    mknod "$2/usr/bin/$program" c 0 0
  done
  mknod "$2/etc/slurm" c 0 0
  echo "export PATH=\$PATH:/opt/slurm/bin SLURM_CONF=$LAB/run/slurm/$1/slurm.conf" >"$2/etc/profile.d/slurm.sh"
}

# build_side SIDE: runs in that side's new mount namespace.
build_side() {
  local layers=$LAB/run/layers folder other=cloud
  [[ $1 == colo ]] || other=colo
  mount -t tmpfs -o mode=755 lab "$layers"
  mkdir -p "$layers"/{,work/}{etc,opt,usr/bin} "$layers/etc/profile.d"
  write_accounts "$1" "$layers/etc"
  write_sudo_rules "$layers/etc"
  if [[ $LAB_PARTS == *slurm* ]]; then move_slurm "$1" "$layers"; fi
  echo ". $LAB/settings; export LAB_NODE=\$(uname -n) PATH=$LAB/bin:\$PATH" >"$layers/etc/profile.d/lab.sh"
  : >"$layers/etc/hosts"
  for folder in etc opt usr/bin; do
    mount -t overlay lab -o "lowerdir=/$folder,upperdir=$layers/$folder,workdir=$layers/work/$folder" "/$folder"
  done
  mount -t tmpfs -o ro,mode=755 lab "$LAB/storage/$other"
}

# build_host HOST: runs in that host's new mount and UTS namespaces, within its side's.
build_host() {
  echo "$1" >/proc/sys/kernel/hostname
  # Slurm listens on the address of its host's name, and is called back on the address that it dialled from.
  sed -e "/ $1\$/d" -e "s/ localhost\$/& $1/" "$LAB/run/hosts" >"$LAB/hosts/$1/hosts"
  mount --bind "$LAB/hosts/$1/hosts" /etc/hosts
  mount --bind "$LAB/hosts/$1" "$LAB/run/host"
}

# A namespace lasts as long as the process that holds it, so `down` leaves no mount behind.
start_namespaces() {
  local side host
  mkdir -p "$LAB"/run/{layers,host} "$LAB"/storage/{cloud,colo}/home
  for side in cloud colo; do
    start_daemon "namespace-$side" - unshare --mount bash "$LAB/lab/hold-namespace.sh" "$LAB" side "$side"
  done
  for side in cloud colo; do require_log "namespace-$side" '^ready$'; done
  for host in $(hosts_in all); do
    start_daemon "namespace-$host" - nsenter --mount --target "$(<"$LAB/run/namespace-$(side_of "$host").pid")" \
      unshare --mount --uts bash "$LAB/lab/hold-namespace.sh" "$LAB" host "$host"
  done
  for host in $(hosts_in all); do require_log "namespace-$host" '^ready$'; done
}
