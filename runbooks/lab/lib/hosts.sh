# shellcheck shell=bash
# The lab's hosts: one sshd each, on an address of its own, and the files that lead `migrate` to them.
#
# needs: sshd openssh-server
# needs: ssh-keygen openssh-client
# needs: ss iproute2
# needs: /usr/lib/*/libnss_wrapper.so libnss-wrapper

GROUPS_OF_HOSTS=(sm login gpu cloud_login cloud)
# A lab takes one slot: the network 127.77.SLOT.0/24 and a block of ports below the ephemeral range.
SLOTS=50 FIRST_PORT=12000 PORTS_PER_SLOT=400

hosts_in() {
  local group
  case $1 in
    gpu) seq -f 'gpu%02g' "$LAB_GPUS" ;;
    cloud) seq -f 'cloud%02g' "$LAB_CLOUD" ;;
    sm) printf '%s\n' sm01 sm02 ;;
    login) echo login01 ;;
    cloud_login) echo cloudlogin ;;
    all) for group in "${GROUPS_OF_HOSTS[@]}"; do hosts_in "$group"; done ;;
    *) die "there is no group named '$1'" ;;
  esac
}

address_of() {
  case $1 in
    gpu*) echo "$LAB_NET.$((10#${1#gpu}))" ;;
    cloudlogin) echo "$LAB_NET.204" ;;
    cloud*) echo "$LAB_NET.$((100 + 10#${1#cloud}))" ;;
    sm*) echo "$LAB_NET.$((200 + 10#${1#sm}))" ;;
    login01) echo "$LAB_NET.203" ;;
  esac
}

require_host() {
  [[ $1 =~ ^[a-z0-9]+$ && -d $LAB/hosts/$1 ]] || die "there is no host named '$1'; there are $(hosts_in all | xargs)"
}

on_host() { as_user '' "$@"; }

# as_user USER HOST COMMAND...: an empty USER is whoever calls.
as_user() {
  local user=$1 prefix
  shift
  require_host "$1"
  if is_site; then
    daemon_runs "namespace-$1" || die "the lab in $LAB is down"
  elif [[ -n $user ]]; then
    die "this lab has no other users; start one as root, with --with slurm"
  fi
  read -ra prefix <<<"$(namespaces_of "$1")"
  if [[ -n $user ]]; then prefix+=(setpriv --reuid="$user" --regid="$user" --init-groups); fi
  (
    join_lab
    exec "${prefix[@]}" env -i "$LAB/lab/host-shell.sh" "$LAB" "$@"
  )
}

set_host_env() { printf 'export %s=%q\n' "$2" "$3" >>"$LAB/hosts/$1/env"; }

# launch_sshd HOST [NAMESPACES]
launch_sshd() {
  local host=$1 folder=$LAB/hosts/$1 namespaces
  read -ra namespaces <<<"${2-$(namespaces_of "$host")}"
  cat >"$folder/sshd_config" <<TEXT
ListenAddress $(address_of "$host"):$LAB_PORT
HostKey $LAB/run/host_key
AuthorizedKeysFile $LAB/run/id.pub
AllowUsers $LAB_SSH_USER
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PrintMotd no
PrintLastLog no
MaxStartups 200
Subsystem sftp /usr/lib/openssh/sftp-server
SetEnv HOME=$folder/home
ForceCommand exec $LAB/lab/host-shell.sh $LAB $host
TEXT
  start_daemon "sshd-$host" - "${namespaces[@]}" "$(command -v sshd)" -D -e -f "$folder/sshd_config"
}

start_sshd() {
  launch_sshd "$1"
  require_log "sshd-$1" 'Server listening'
}

# sshds_below PID. A connection has one sshd for root, and for any other user a second one below it.
sshds_below() {
  local child
  for child in $(grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | tr -cd '0-9\n'); do
    grep -qs '^sshd' "/proc/$child/comm" || continue
    echo "$child"
    sshds_below "$child"
  done
}

# Also cuts the host's connections. Detached commands go on, as they do when a network fails.
stop_sshd() {
  local connections
  daemon_runs "sshd-$1" || return 0
  connections=$(sshds_below "$(<"$LAB/run/sshd-$1.pid")")
  stop_daemon "sshd-$1"
  xargs -r kill -s KILL <<<"$connections" 2>/dev/null || true
}

# Binding the first host's address is what claims a slot, so two labs that start together cannot share one.
claim_slot() {
  local try slot first=$((RANDOM % SLOTS))
  for ((try = 0; try < SLOTS; try++)); do
    slot=$(((first + try) % SLOTS))
    LAB_NET=127.77.$slot LAB_PORT=$((FIRST_PORT + slot * PORTS_PER_SLOT))
    [[ -z $(ss -Hltn "sport >= :$LAB_PORT and sport < :$((LAB_PORT + PORTS_PER_SLOT))") ]] || continue
    launch_sshd sm01 ''
    if daemon_logs sshd-sm01 'Server listening'; then return; fi
    grep -q 'Address already in use' "$LAB/logs/sshd-sm01.log" || require_log sshd-sm01 'Server listening'
  done
  die "no block of ports is free between $FIRST_PORT and $((FIRST_PORT + SLOTS * PORTS_PER_SLOT)); stop another lab"
}

write_settings() {
  local name
  for name in LAB LAB_ID LAB_GPUS LAB_CLOUD LAB_RAILS LAB_NET LAB_PORT LAB_PARTS LAB_KIND LAB_SSH_USER; do
    printf 'export %s=%q\n' "$name" "${!name}"
  done >"$LAB/settings"
}

write_inventory() {
  local group host
  for group in "${GROUPS_OF_HOSTS[@]}"; do
    echo "[$group]"
    for host in $(hosts_in "$group"); do
      echo "$host ansible_host=$(address_of "$host") migrate_spool=$LAB/hosts/$host/spool lab_home=$LAB/hosts/$host/home"
    done
    echo
  done >"$LAB/inventory.ini"
  printf '[gpu:vars]\nrack=r1\npower=1kW\n[all:vars]\nansible_port=%s\n' "$LAB_PORT" >>"$LAB/inventory.ini"
}

write_ssh_files() {
  local host address key
  key=$(cut -d ' ' -f 1,2 "$LAB/run/host_key.pub")
  echo '127.0.0.1 localhost' >"$LAB/run/hosts"
  for host in $(hosts_in all); do
    address=$(address_of "$host")
    echo "$address $host" >>"$LAB/run/hosts"
    echo "[$address]:$LAB_PORT $key" >>"$LAB/known_hosts"
    printf 'Host %s\n  HostName %s\n' "$host" "$address" >>"$LAB/ssh_config"
  done
  cat >>"$LAB/ssh_config" <<TEXT
Host *
  Port $LAB_PORT
  User $LAB_SSH_USER
  IdentityFile $LAB/run/id
  IdentitiesOnly yes
  UserKnownHostsFile $LAB/known_hosts
  StrictHostKeyChecking yes
  BatchMode yes
  KexAlgorithms curve25519-sha256
TEXT
  # Between hosts, only the account that SSH logs in as has a key. Root under sudo has none, as on a real site.
  sed "s|$LAB/run/id\$|&-%u|" "$LAB/ssh_config" >"$LAB/run/ssh_config"
  ln -s id "$LAB/run/id-$LAB_SSH_USER"
}

link_tools() {
  local file tool
  for tool in "${IB_TOOLS[@]}"; do ln -s "$LAB/lab/wrappers/ibtool.sh" "$LAB/bin/$tool"; done
  for tool in ssh scp sftp; do ln -s "$LAB/lab/wrappers/ssh.sh" "$LAB/bin/$tool"; done
  is_site || for tool in ping sudo; do ln -s "$LAB/lab/wrappers/$tool.sh" "$LAB/bin/$tool"; done
  for file in "$LAB"/lab/wrappers/ibstat.sh "$LAB"/lab/standins/*; do
    tool=${file##*/}
    tool=${tool%.sh}
    if [[ -f $file && -x $file ]]; then ln -sf "$file" "$LAB/bin/${tool%.py}"; fi
  done
}

start_hosts() {
  local host
  # As root, sshd insists on this empty run-time folder, which Debian makes only when its own service starts.
  if ((EUID == 0)); then mkdir -p /run/sshd; fi
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$LAB/run/host_key"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$LAB/run/id"
  for host in $(hosts_in all); do
    mkdir -p "$LAB/hosts/$host"/{home,bin}
    mkdir -m 700 "$LAB/hosts/$host/spool"
    : >"$LAB/hosts/$host/env"
  done
  give_to_ssh_user "$LAB/run/id" "$LAB"/hosts/*/{home,spool}
  link_tools
  claim_slot
  write_settings
  write_inventory
  write_ssh_files
  if is_site; then start_namespaces; fi
  for host in $(hosts_in all); do [[ $host == sm01 ]] || launch_sshd "$host"; done
  if is_site; then
    # The sshd that claimed the slot runs outside its namespaces. The others keep the claim while it starts again.
    require_log sshd-sm02 'Server listening'
    stop_daemon sshd-sm01
    launch_sshd sm01
  fi
  for host in $(hosts_in all); do require_log "sshd-$host" 'Server listening'; done
}
