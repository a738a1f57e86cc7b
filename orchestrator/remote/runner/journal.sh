#!/bin/sh
# The part of the runner that keeps claims. link.sh lists the common variables.
#
# Each slot has a journal. Appends are atomic, so the order of its lines settles every race, and nothing is locked:
#   claim KEY BOOT PID START NS LOG .    a supervisor wants attempt KEY; the first claim or seal of a KEY wins
#   seal KEY BOOT .                      KEY will never start
#   run KEY SESSION START SUDO KEEP .    the command is about to be executed
#   root KEY yes .                       sudo let it through
#   seen KEY PID:START... .              these processes of the command are about to be signalled
#   left KEY yes .                       some of them could not be ended
#   ending KEY now .                     the command is over, and its output is being measured
#   exit KEY HOW CODE CLOCK OUT ERR .    OUT and ERR are SIZE:FLAW
#   void KEY ANSWER... .                 the claim was refused
# The process had started by the time START. One with the same id that started later is another process.
# NS is its PID namespace. LOG is ID.PLACE, for the controller's log and its folder. The first release wrote neither.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _append_record WORD...: a line torn by a full disk lacks the final dot, and the leading newline keeps the next whole.
_append_record() { printf '\n%s .\n' "$*" >>"$_journal"; }

# _append_first_record WORD...: for a seal, which may be what makes the journal.
_append_first_record() {
  umask "$_claims_umask"
  _append_record "$@"
  umask 077
}

# Appends _own_claim, and sets what _read_claim does.
# A shell reads byte by byte, so a claim that proves to be the journal's first record is not read back.
_make_claim() {
  _claim_record="claim $_key ${_own_claim#claim }" _position=''
  umask "$_claims_umask"
  { printf '\n%s .\n' "$_claim_record" >&3 && read -r _label _position </proc/self/fdinfo/3; } 3>>"$_journal"
  umask 077
  if [ "$_position" = $((${#_claim_record} + 4)) ]; then
    _forget_claim "$_key"
    _owner=$_own_claim
  else
    _read_claim "$_key"
  fi
}

# _forget_claim KEY: sets what _read_claim does for an empty journal, but for the fields.
_forget_claim() {
  _wanted_key=$1 _owner='' _run='' _root='' _left='' _exit='' _void='' _rivals='' _exited=' ' _voided=' '
}

# _read_claim KEY: reads what the journal says of an attempt. Sets, each empty where there is no such record:
#   _owner                   its first claim or seal, without the key
#   _run _root _left         its other records, without kind and key
#   _exit _void
#   the fields of these; see _name_fields
# and, of the slot's other attempts, lists of keys:
#   _rivals                  those claimed before this one
#   _exited _voided          those that exited by themselves, and those that were refused or sealed
_read_claim() {
  _forget_claim "$1"
  [ ! -f "$_journal" ] || while read -r _kind _record_key _fields; do
    case $_fields in *' .') _fields=${_fields% .} ;; *) continue ;; esac
    case $_kind:$_record_key in
      claim:"$_wanted_key" | seal:"$_wanted_key") _owner=${_owner:-$_kind $_fields} ;;
      run:"$_wanted_key") _run=$_fields ;;
      root:"$_wanted_key") _root=yes ;;
      left:"$_wanted_key") _left=yes ;;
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
  _owner_kind=${1-} _owner_boot=${2-} _owner_pid=${3-} _owner_start=${4-} _owner_namespace=${5-} _owner_log=${6-}
  set -- $_run
  _run_session=${1-} _run_start=${2-} _run_sudo=${3-} _run_keep=${4-}
  set -- $_exit
  _exit_how=${1-} _exit_code=${2-} _exit_clock=${3-} _exit_out=${4-} _exit_err=${5-}
}

# _refuse_claim ANSWER...: records that this attempt will not run, says so, and ends the request.
_refuse_claim() {
  _append_record void "$_key" "$@"
  _say "$@"
  exit
}

# Whether the claim last read is of another migration with this name, which holds up changes but nothing else.
# A lost log leaves the folder the same, and a copied one the id. Reads _exclusive.
_is_namesake() {
  [ "$_exclusive" = 0 ] && [ -n "$_owner_log" ] &&
    [ "${_owner_log%.*}" != "${_log%.*}" ] && [ "${_owner_log#*.}" != "${_log#*.}" ]
}

# Sets _refusal if another log has made this attempt or a later one, or if an earlier one may still be running.
# Reads _exclusive, and the lists that _read_claim sets.
_judge_rivals() {
  _attempt=${_key%.*} _token=${_key#*.} _highest_foreign=0 _refusal=''
  for _rival in $_rivals; do
    case $_voided in *" $_rival "*) continue ;; esac
    _rival_attempt=${_rival%%.*} _rival_token=${_rival#*.}
    # No log counts this far, and the controller would go on counting from it.
    case $_rival_attempt in '' | *[!0-9]* | ?????????*) continue ;; esac
    if [ "$_rival_token" != "$_token" ] && [ "$_rival_attempt" -gt "$_highest_foreign" ]; then
      _highest_foreign=$_rival_attempt
    fi
    if [ -z "$_refusal" ] && ! _is_over "$_rival" && (_may_be_running "$_rival" && ! _is_namesake); then
      _refusal="busy $_rival_attempt"
    fi
  done
  [ "$_exclusive" = 0 ] || [ "$_highest_foreign" -lt "$_attempt" ] || _refusal="foreign $_highest_foreign"
}

# Every launch reads the whole journal, and an hourly `check` would add to it for ever. Nothing asks after a check that
# has ended, so once there are many, the journal begins again with this claim. Reads _own_claim and _rivals.
_forget_old_checks() {
  case $_exclusive:$_slot in 0:aside-*) ;; *) return ;; esac
  set -- $_rivals
  [ $# -ge 24 ] || return
  for _rival; do
    _is_over "$_rival" || ! (_may_be_running "$_rival") || return
  done
  set --
  for _rival in $_rivals; do set -- "$@" "$_journal.$_rival.out" "$_journal.$_rival.err"; done
  umask "$_claims_umask"
  printf '\nclaim %s %s .\n' "$_key" "${_own_claim#claim }" >"$_files.next" &&
    mv "$_files.next" "$_journal" && rm -f "$@"
  umask 077
}

# Refuses this attempt if a claim of any account stands in its way. Reads what _read_claim sets.
_check_rivals() {
  _judge_rivals
  [ -z "$_refusal" ] || _refuse_claim $_refusal
  _forget_old_checks
  _each_other_account "$_folder_name/$_slot" _check_their_journal
}
