# shellcheck shell=bash
# Faults. Each is declared by a "# fault:" line in the script that obeys it, and is on while faults/NAME exists.
# Those that act on the fabric or on sshd have a function here; the stand-ins read the file, which lists hosts.

list_faults() {
  grep -rhE '^ *# fault: ' "$SOURCE" | awk '{ name = $3; sub(/^ *# fault: [^ ]+ */, "") }
    !seen[name]++ { printf "%-22s%s\n", name, $0 }' | sort
}

require_fault() {
  list_faults | awk -v name="$1" '$1 == name { found = 1 } END { exit !found }' ||
    die "there is no fault named '$1'; list them with: lab.sh faults"
}

fault() {
  local name=${1:-} host
  require_fault "$name"
  shift
  if declare -F "fabric_${name//-/_}" >/dev/null; then
    "fabric_${name//-/_}" "$@"
  else
    (($#)) || die "name the hosts: lab.sh fault $name HOST..."
    for host in "$@"; do require_host "$host"; done
    # fault: host-down  HOST...: sshd stops, and its connections are cut
    if [[ $name == host-down ]]; then for host in "$@"; do stop_sshd "$host"; done; fi
  fi
  printf '%s\n' "$@" >>"$LAB/faults/$name"
}

# The fabric's faults are healed together, by building it again.
heal() {
  local file host rebuild=
  if (($#)); then require_fault "$1"; fi
  for file in "$LAB"/faults/*; do
    [[ -f $file && ${file##*/} == "${1:-${file##*/}}" ]] || continue
    if is_fabric_fault "$file"; then rebuild=yes; fi
    if [[ $file == */host-down ]]; then
      while read -r host; do daemon_runs "sshd-$host" || start_sshd "$host"; done <"$file"
    fi
    rm "$file"
  done
  [[ -n $rebuild ]] || return 0
  cp "$LAB/run/fabric/design.csv" "$LAB/run/fabric/cables.csv"
  rebuild_fabric
  start_manager sm01
}

is_fabric_fault() {
  local name=${1##*/}
  declare -F "fabric_${name//-/_}" >/dev/null
}

# Forgets the faults that lived in the old simulator. Narrow and slow links live in cables.csv.
rebuild_fabric() {
  local file
  for file in "$LAB"/faults/*; do
    if [[ $file == */narrow-link || $file == */slow-link ]] && ! cmp -s "$LAB"/run/fabric/{design,cables}.csv; then
      continue
    fi
    if is_fabric_fault "$file"; then rm "$file"; fi
  done
  build_fabric
}

# switch_port_of HOST DEVICE: prints "SWITCH"[PORT], as the simulator's console writes it.
switch_port_of() {
  awk -F , -v node="${1:-} ${2:-}" '$1 == node { printf "\"%s\"[%s]\n", $3, $4; found = 1 } END { exit !found }' \
    "$LAB/run/fabric/cables.csv" || die "there is no adapter '${1:-} ${2:-}'; name one as in: gpu02 mlx5_1"
}

# fault: no-manager  the fabric is powered on, and OpenSM has never run
fabric_no_manager() { rebuild_fabric; }

# fault: dead-manager  OpenSM is killed; the ports stay Active
fabric_dead_manager() { stop_daemon opensm-sm01 KILL; }

# fault: hung-manager  OpenSM's process is there, but does not answer
fabric_hung_manager() {
  daemon_runs opensm-sm01 || die "OpenSM is not running on sm01"
  kill -s STOP "$(<"$LAB/run/opensm-sm01.pid")"
}

# fault: two-masters  leaf01 loses its uplinks, and the standby becomes master of the other rails
fabric_two_masters() {
  local uplink
  start_manager sm02
  for uplink in 1 2 3 4; do simulate "Unlink \"leaf01\"[$((LAB_GPUS + uplink))]"; done
  wait_until "sm02 to take over" sees_master gpu01 mlx5_1 sm02
}

# fault: switches-only  no GPU host is cabled yet
fabric_switches_only() {
  local node
  while read -r node; do simulate "Unlink \"$node\""; done < <(grep -o '^gpu[^,]*' "$LAB/run/fabric/cables.csv")
}

# fault: cable-out  HOST DEVICE: its cable is pulled
fabric_cable_out() {
  local port
  port=$(switch_port_of "$@")
  simulate "Unlink $port"
}

# OpenSM's next sweep would undo a change made to a live port, so the fabric is built again with the new rate.
set_rate() {
  switch_port_of "${@:2}" >/dev/null
  sed -i "/^$2 $3,/s/[^,]*\$/$1/" "$LAB/run/fabric/cables.csv"
  rebuild_fabric
  start_manager sm01
}

# fault: narrow-link  HOST DEVICE: its link has one lane of four
fabric_narrow_link() { set_rate 1xHDR "$@"; }

# fault: slow-link  HOST DEVICE: its link runs at EDR, not HDR
fabric_slow_link() { set_rate 4xEDR "$@"; }

# fault: swapped-cables  HOST DEVICE HOST DEVICE: each is plugged into the other's switch port
fabric_swapped_cables() {
  local first second
  first=$(switch_port_of "${@:1:2}")
  second=$(switch_port_of "${@:3:2}")
  simulate "Unlink $first"
  simulate "Unlink $second"
  simulate "Link \"$1 $2\"[1] $second"
  simulate "Link \"$3 $4\"[1] $first"
  daemon_runs opensm-sm01 || return 0
  wait_until "$1 $2 to be Active again" port_is_active "$1" "$2"
  wait_until "$3 $4 to be Active again" port_is_active "$3" "$4"
}

# fault: mute-switch  SWITCH: it drops every management packet
fabric_mute_switch() {
  if [[ ! ${1:-} =~ ^(leaf|spine)0[0-9]$ ]] || ! grep -q ",$1," "$LAB/run/fabric/cables.csv"; then
    die "there is no switch '${1:-}'; name one as in: leaf02"
  fi
  simulate "Error \"$1\" 100"
}

# fault: rising-errors  HOST DEVICE: the switch port at the other end of its cable keeps counting symbol errors
fabric_rising_errors() {
  local port
  port=$(switch_port_of "$@")
  stop_daemon rising-errors KILL
  start_daemon rising-errors - "$LAB/lab/lib/count-errors.sh" "$LAB" "$port"
}
