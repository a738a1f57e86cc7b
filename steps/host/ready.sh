# shellcheck shell=sh
# Each list holds one item a line. A probe that may hang, as on a dead NFS server, gets $PATIENCE seconds.
patiently() { timeout -k 1 "$PATIENCE" "$@"; }

addresses() { patiently getent ahosts "$1"; }
space() { patiently df -Pk -- "$1"; }
service_state() { patiently systemctl is-active -- "$1"; }

# Looking inside first wakes an automounter, and shows a server that no longer answers.
mount_entry() {
  patiently stat -f -- "$1/." >/dev/null || return
  patiently findmnt -n -r -o FSTYPE,OPTIONS,SOURCE --mountpoint "$1"
}

# Takes "HOST PORT".
connect() {
  # shellcheck disable=SC2016
  patiently bash -c ': <>"/dev/tcp/$1/$2" && echo open' connect "${1% *}" "${1##* }"
}

# echoes PEER SECONDS BYTES: whether a packet of that size, which may not be fragmented, is answered.
echoes() { ping "$family" -n -q -c 1 -i 0.3 -w "$2" -M "do" -s "$(($3 - headers))" -- "$1" >/dev/null; }

# Prints the largest packet up to $MTU that the peer answers. A switch drops larger ones without a word.
path_mtu() {
  family=-6 headers=48
  if patiently getent ahostsv4 "$1" >/dev/null || expr "$1" : '[0-9.]*$' >/dev/null; then family=-4 headers=28; fi
  fits=$((headers + 16))
  echoes "$1" "$PATIENCE" "$fits" || return
  if [ "$MTU" -gt "$fits" ] && echoes "$1" 3 "$MTU" 2>/dev/null; then fits=$MTU; fi
  too_large=$MTU
  while [ $((too_large - fits)) -gt 1 ]; do
    size=$(((fits + too_large) / 2))
    if echoes "$1" 1 "$size" 2>/dev/null; then fits=$size; else too_large=$size; fi
  done
  echo "$fits"
}

# each NAME PROBE LIST
each() {
  printf '%s\n' "$3" | while IFS= read -r item; do
    if [ -n "$item" ]; then section "$1 $item" "$2" "$item"; fi
  done
}

each name addresses "$NAMES"
each mount mount_entry "$MOUNTS"
each space space "$PATHS"
each service service_state "$SERVICES"
each port connect "$PORTS"
each peer path_mtu "$PEERS"
