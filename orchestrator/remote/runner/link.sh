#!/bin/sh
# The runner: functions that the controller defines in one `sh` on each host, and then calls. docs/ssh.md explains it.
# This part greets the controller, opens the spool and begins each request.
# An answer is one line, short enough that writes from several supervisors cannot interleave.
# Names start with _, since assigning to a name that the login exported would change the commands' environment.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

_say() { printf '@@%s %s\n' "$_request" "$*"; }

_find() {
  _rest=$PATH:/usr/bin:/bin:
  while [ -n "$_rest" ]; do
    _found=${_rest%%:*}/$1
    _rest=${_rest#*:}
    [ -f "$_found" ] && [ -x "$_found" ] && return
  done
  _found=$1
  return 1
}

_unfit() {
  _say unfit "$*"
  exit 1
}

# _hello SPOOL FOLDER SESSION_SCRIPT AS_ROOT_SCRIPT
_hello() {
  _request=0 _spool=$1 _session_script=$3 _as_root_script=$4 _locale=${LC_ALL+"=$LC_ALL"} _tab='	'
  LC_ALL=C
  set -f
  # A container's uptime may begin later than the clock by which its processes start.
  _now
  # shellcheck disable=SC2046 # three words
  set -- "$@" $(_probe &)
  _umask=$5 _skew=$((${6:-0} - _clock + 2)) _signal_reset=${7-} _window_end=0 _keeper=''
  umask 077
  echo
  _find setsid || _unfit tool setsid
  _setsid=$_found
  _find timeout || _unfit tool timeout
  _timeout=$_found
  _find sh
  _sh=$_found
  read -r _boot </proc/sys/kernel/random/boot_id || _unfit tool /proc
  case $_spool in
    '') _spool=/var/tmp/migrate-$(id -u) ;;
    /*) ;;
    *) _spool=$PWD/$_spool ;;
  esac
  _open_spool "$_spool/$2"
  exec 2>/dev/null
  _say hello "$_spool_id" "$_boot"
}

# Prints the umask, its own start, and what can make a background job heed INT and QUIT again: `trap` in bash, a recent
# `env` in dash. Where neither can, every command runs under `timeout`, which does it too.
_probe() {
  trap - INT QUIT
  umask
  _inspect self
  echo "$_start"
  set -- ${_line##*) }
  if [ $((${31} & 6)) -eq 0 ]; then
    echo trap
  elif _find env && "$_found" --default-signal=INT >/dev/null 2>&1; then
    echo "$_found"
  fi
}

_open_spool() {
  _folder=$1
  [ -e "$_spool" ] || [ -L "$_spool" ] || mkdir -p "$_spool" || _unfit unwritable "$_spool"
  [ ! -L "$_spool" ] || _unfit symlink "$_spool"
  # shellcheck disable=SC3067 # dash, bash and busybox all have -O
  [ -O "$_spool" ] || _unfit owner "$_spool"
  case $(stat -c %A "$_spool") in
    d????-??-?) ;;
    *) _unfit shared "$_spool" ;;
  esac
  [ -d "$_folder" ] || mkdir -p "$_folder" || _unfit unwritable "$_spool"
  # The id lies among the claims, so that whatever removes them changes it.
  if ! _read_id; then
    read -r _found </proc/sys/kernel/random/uuid
    printf '\n%s\n' "$_found" >>"$_folder/.id"
    _read_id || _unfit unwritable "$_spool"
  fi
  _spool_id=$_found
  _same_host || true >"$_folder/.is-$_spool_id" || _unfit unwritable "$_spool"
  # Only a relay notices a disk that fills up and empties again while a command runs.
  _cramped=''
  [ $(($(stat -f -c '%a / 1024 * %S' "$_folder") + 0)) -ge 262144 ] || _cramped=oe
}

_read_id() {
  [ -f "$_folder/.id" ] || return
  while read -r _found; do
    [ ${#_found} -ne 36 ] || return 0
  done <"$_folder/.id"
  return 1
}

_same_host() { [ -e "$_folder/.is-$_spool_id" ]; }

_ping() {
  jobs >/dev/null # forgets finished supervisors
  read -r _line </proc/sys/kernel/random/boot_id
  if [ "$_line" = "$_boot" ]; then _say pong; else _say moved; fi
}

# _check REQUEST PID: nothing else would tell that the process serving a request has been killed.
_check() {
  jobs >/dev/null
  kill -0 "$2" || echo "@@$1 abandoned"
}

# _about REQUEST SLOT KEY: begins every request about a claim.
_about() {
  _request=$1 _journal=$_folder/$2 _key=$3 _files=$_folder/$2.$3
  trap : HUP PIPE
  _same_host && return
  _say moved
  exit
}
