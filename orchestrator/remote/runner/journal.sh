#!/bin/sh
# The part of the runner that keeps claims, and knows which of them are alive. link.sh lists the common variables.
#
# Each slot has a journal. Appends are atomic, so the order of its lines settles every race, and nothing is locked:
#   claim KEY BOOT PID START .           a supervisor wants attempt KEY; the first claim or seal of a KEY wins
#   seal KEY BOOT .                      KEY will never start
#   run KEY SESSION START SUDO KEEP .    the command is about to be executed
#   root KEY yes .                       sudo let it through
#   ending KEY now .                     the command is over, and its output is being measured
#   exit KEY HOW CODE CLOCK OUT ERR .    OUT and ERR are SIZE:FLAW
#   void KEY ANSWER... .                 the claim was refused
# The process had started by the time START. One with the same id that started later is another process.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _append_record WORD...: a line torn by a full disk lacks the final dot, and the leading newline keeps the next whole.
_append_record() { printf '\n%s .\n' "$*" >>"$_journal"; }

# _read_claim KEY: reads what the journal says of an attempt. Sets, each empty where there is no such record:
#   _owner                   its first claim or seal, without the key
#   _run _root _exit _void   its other records, without kind and key
#   the fields of these; see _name_fields
# and, of the slot's other attempts, lists of keys:
#   _rivals                  those claimed before this one
#   _exited _voided          those that exited by themselves, and those that were refused or sealed
_read_claim() {
  _wanted_key=$1 _owner='' _run='' _root='' _exit='' _void='' _rivals='' _exited=' ' _voided=' '
  [ ! -f "$_journal" ] || while read -r _kind _record_key _fields; do
    case $_fields in *' .') _fields=${_fields% .} ;; *) continue ;; esac
    case $_kind:$_record_key in
      claim:"$_wanted_key" | seal:"$_wanted_key") _owner=${_owner:-$_kind $_fields} ;;
      run:"$_wanted_key") _run=$_fields ;;
      root:"$_wanted_key") _root=yes ;;
      exit:"$_wanted_key") _exit=$_fields ;;
      void:"$_wanted_key") _void=$_fields ;;
      claim:*) _is_rival "$_record_key" || [ -n "$_owner" ] || _rivals="$_rivals $_record_key" ;;
      seal:*) _is_rival "$_record_key" || _voided="$_voided$_record_key " ;;
      void:*) _voided="$_voided$_record_key " ;;
      exit:*) [ "${_fields%% *}" != exited ] || _exited="$_exited$_record_key " ;;
    esac
  done <"$_journal"
  _name_fields
}

# _is_rival KEY. Reads _rivals.
_is_rival() { case "$_rivals " in *" $1 "*) ;; *) return 1 ;; esac }

# _is_over KEY: whether another attempt is known to have ended, or never to have begun. Reads _exited and _voided.
_is_over() { case $_exited$_voided in *" $1 "*) ;; *) return 1 ;; esac }

# Reads _owner, _run and _exit, and sets a variable for each of their fields.
_name_fields() {
  set -- $_owner
  _owner_kind=${1-} _owner_boot=${2-} _owner_pid=${3-} _owner_start=${4-}
  set -- $_run
  _run_session=${1-} _run_start=${2-} _run_sudo=${3-} _run_keep=${4-}
  set -- $_exit
  _exit_how=${1-} _exit_code=${2-} _exit_clock=${3-} _exit_out=${4-} _exit_err=${5-}
}

# _read_process PID: fails if it is gone or a zombie.
# Sets _start, and _process_fields: those of /proc/PID/stat that follow the program's name.
_read_process() {
  read -r _process_fields <"/proc/$1/stat" || return
  _process_fields=${_process_fields##*) }
  set -- $_process_fields
  _process_state=$1 _start=${20}
  [ "$_process_state" != Z ]
}

# Sets _clock. The 1 before the hundredths keeps the shell from reading 08 as an octal number.
_read_clock() {
  read -r _uptime _idle </proc/uptime
  _clock=$((${_uptime%.*} * 100 + 1${_uptime#*.} - 100))
}

# Sets _pid and _start for this subshell, and _clock. Reads _skew.
# A shell reads files byte by byte, so /proc/self/stat would cost far more.
_identify_self() {
  set +f
  for _task in /proc/self/task/*; do break; done
  set -f
  _read_clock
  _pid=${_task##*/} _start=$((_clock + _skew))
}

# Whether the supervisor of the claim last read is alive. Sets what _read_process does.
_supervisor_lives() {
  [ "$_owner_boot" = "$_boot" ] && _read_process "$_owner_pid" && [ "$_start" -le "$_owner_start" ]
}

# _act_on_session alive|end: runs session.sh for the claim last read, with the command's privileges if they can be had.
_act_on_session() {
  _action=$1
  [ -n "$_run" ] && [ "$_owner_boot" = "$_boot" ] || return
  set -- "$_sh" -c "$_session_script" sh "$_action" "$_run_session" "$_run_start"
  if [ "$_run_sudo" = 1 ] && sudo -n "$_sh" -c :; then sudo -n "$@"; else "$@"; fi
}

# _may_be_running KEY: daemons left by a command that exited do not count. Sets what _read_claim does.
_may_be_running() {
  _asked_key=$1
  _read_claim "$_asked_key"
  [ -z "$_void" ] && [ "$_owner_kind" = claim ] && [ "$_exit_how" != exited ] || return
  [ -z "$_exit" ] && _supervisor_lives && return
  # The supervisor may have recorded the exit just before it ended.
  _read_claim "$_asked_key"
  [ "$_exit_how" != exited ] && _act_on_session alive
}

# _refuse_claim ANSWER...: records that this attempt will not run, says so, and ends the request.
_refuse_claim() {
  _append_record void "$_key" "$@"
  _say "$@"
  exit
}

# Refuses this attempt if another log has made it or a later one, or if an earlier one may still be running.
# Reads _exclusive, and the lists that _read_claim sets.
_check_rivals() {
  _attempt=${_key%.*} _token=${_key#*.} _highest_foreign=0
  for _rival in $_rivals; do
    case $_voided in *" $_rival "*) continue ;; esac
    _rival_attempt=${_rival%.*} _rival_token=${_rival#*.}
    if [ "$_rival_token" != "$_token" ] && [ "$_rival_attempt" -gt "$_highest_foreign" ]; then
      _highest_foreign=$_rival_attempt
    fi
  done
  [ "$_exclusive" = 0 ] || [ "$_highest_foreign" -lt "$_attempt" ] || _refuse_claim foreign "$_highest_foreign"
  for _rival in $_rivals; do
    _is_over "$_rival" && continue
    if (_may_be_running "$_rival"); then _refuse_claim busy "${_rival%.*}"; fi
  done
}

# _clean REQUEST: the request to remove all of this migration's claims. Answers `busy` if one is alive.
_clean() {
  _request=$1 _claim_count=0
  set +f
  set -- "$_folder"/*
  set -f
  for _journal; do
    case ${_journal##*/} in *.* | '*') continue ;; esac
    # No attempt has this key, so every claim is a rival.
    _read_claim none
    for _rival in $_rivals; do
      _claim_count=$((_claim_count + 1))
      _is_over "$_rival" && continue
      if (_may_be_running "$_rival"); then _say busy "${_journal##*/}" && return; fi
    done
  done
  # The id goes first, so that no claim is ever missing from a spool that still looks the same.
  if rm -f "$_folder/.id" "$_folder/.is-$_spool_id" && rm -rf "$_folder"; then
    rmdir "${_folder%/*}"
    _say cleaned "$_claim_count"
  else
    _say unwritable
  fi
}
