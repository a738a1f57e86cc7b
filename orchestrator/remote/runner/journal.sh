#!/bin/sh
# The part of the runner that keeps claims, and knows which of them are alive.
#
# Each slot has a journal. Appends are atomic, so the order of its lines settles every race, and nothing is locked:
#   claim KEY BOOT PID START .           a supervisor wants attempt KEY; the first claim or seal of a KEY wins
#   seal KEY BOOT .                      KEY will never start
#   run KEY SESSION START SUDO KEEP .    the command is about to be executed
#   root KEY yes .                       sudo let it through
#   exit KEY HOW CODE UPTIME OUT ERR .   OUT and ERR are SIZE:FLAW
#   void KEY ANSWER... .                 the claim was refused
# START is a time, in the kernel's ticks, by which the process had started: a later one has only reused its id.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# The leading newline and the final dot keep a line torn by a full disk from being believed.
_note() { printf '\n%s .\n' "$*" >>"$_journal"; }

# Reads what the journal says of KEY. Its rivals are the claims made before it.
_read_claim() {
  _owner='' _run='' _root='' _exit='' _void='' _rivals='' _exited=' ' _voided=' '
  [ -f "$_journal" ] || return 0
  while read -r _kind _of _rest; do
    case $_rest in *' .') _rest=${_rest% .} ;; *) continue ;; esac
    case $_kind:$_of in
      claim:"$1" | seal:"$1") _owner=${_owner:-$_kind $_rest} ;;
      run:"$1") _run=$_rest ;;
      root:"$1") _root=yes ;;
      exit:"$1") _exit=$_rest ;;
      void:"$1") _void=$_rest ;;
      claim:*) case "$_rivals " in *" $_of "*) ;; *) [ -n "$_owner" ] || _rivals="$_rivals $_of" ;; esac ;;
      seal:*) case "$_rivals " in *" $_of "*) ;; *) _voided="$_voided$_of " ;; esac ;;
      void:*) _voided="$_voided$_of " ;;
      exit:*) [ "${_rest%% *}" != exited ] || _exited="$_exited$_of " ;;
    esac
  done <"$_journal"
}

# Sets _start, and fails for the dead.
_inspect() {
  read -r _line <"/proc/$1/stat" || return
  set -- ${_line##*) }
  _start=${20}
  [ "$1" != Z ]
}

_now() {
  read -r _line _rest </proc/uptime
  _clock=$((${_line%.*} * 100 + 1${_line#*.} - 100))
}

# Sets _pid and _start for this subshell. A shell reads files byte by byte, so /proc/self/stat would cost far more.
_identify() {
  set +f
  set -- /proc/self/task/*
  set -f
  _now
  _pid=${1##*/} _start=$((_clock + _skew))
}

_supervised() {
  set -- $_owner
  [ "$2" = "$_boot" ] && _inspect "$3" && [ "$_start" -le "$4" ]
}

# _session alive|end, for the claim last read, with the command's privileges where they can be had.
_session() {
  [ -n "$_run" ] || return
  set -- "$1" $_run $_owner
  [ "$7" = "$_boot" ] || return
  if [ "$4" = 1 ] && sudo -n "$_sh" -c :; then
    sudo -n "$_sh" -c "$_session_script" sh "$1" "$2" "$3"
  else
    "$_sh" -c "$_session_script" sh "$1" "$2" "$3"
  fi
}

# Whether attempt KEY may be running. Daemons left by a command that exited do not count.
_alive() {
  _read_claim "$1"
  [ -z "$_void" ] && [ "${_owner%% *}" = claim ] && [ "${_exit%% *}" != exited ] || return
  [ -z "$_exit" ] && _supervised && return
  _read_claim "$1"
  [ "${_exit%% *}" != exited ] && _session alive
}

_refuse() {
  _note void "$_key" "$@"
  _say "$@"
  exit
}

_check_rivals() {
  _highest=0
  for _rival in $_rivals; do
    case $_voided in *" $_rival "*) continue ;; esac
    [ "${_rival#*.}" = "${_key#*.}" ] || [ "${_rival%.*}" -le "$_highest" ] || _highest=${_rival%.*}
  done
  [ "$_exclusive" = 0 ] || [ "$_highest" -lt "${_key%.*}" ] || _refuse foreign "$_highest"
  for _rival in $_rivals; do
    case $_exited$_voided in *" $_rival "*) continue ;; esac
    if (_alive "$_rival"); then _refuse busy "${_rival%.*}"; fi
  done
}

# _clean REQUEST
_clean() {
  _request=$1 _count=0
  set +f
  set -- "$_folder"/*
  set -f
  for _journal; do
    case ${_journal##*/} in *.* | '*') continue ;; esac
    _read_claim none
    for _rival in $_rivals; do
      _count=$((_count + 1))
      case $_exited$_voided in *" $_rival "*) continue ;; esac
      if (_alive "$_rival"); then _say busy "${_journal##*/}" && return; fi
    done
  done
  # The id goes first, so that no claim is ever missing from a spool that still looks the same.
  if rm -f "$_folder/.id" "$_folder/.is-$_spool_id" && rm -rf "$_folder"; then
    rmdir "${_folder%/*}"
    _say cleaned "$_count"
  else
    _say unwritable
  fi
}
