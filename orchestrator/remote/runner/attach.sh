#!/bin/sh
# The part of the runner that serves requests about a command which another process supervises.
# link.sh lists the common variables, and journal.sh those that _read_claim sets.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# Sleeps: briefly for the first second, then longer. Ends the request once the link's shell has gone.
# Sets _pauses, their count.
_pause() {
  kill -0 $$ || exit
  _pauses=$((${_pauses:-0} + 1))
  if [ "$_pauses" -le 20 ]; then sleep 0.05; else sleep 0.25; fi
}

# _collect ANNOUNCE: the request for a command's outcome. Seals an attempt that nobody has claimed, so it never starts.
_collect() {
  _announce=$1
  _read_claim "$_key"
  if [ -z "$_owner" ] && [ -z "$_account" ]; then
    _append_first_record seal "$_key" "$_boot"
  elif [ -z "$_owner" ]; then
    _seal_from_afar || return
  fi
  _attach
}

# Seals another account's attempt in this account's journal. Answers and fails, unless their claim has come meanwhile.
_seal_from_afar() {
  _their_journal=$_journal _journal=$_own_journal
  _append_first_record seal "$_key" "$_boot"
  _read_claim "$_key"
  _seal_boot=$_owner_boot _journal=$_their_journal
  _read_claim "$_key"
  [ -z "$_owner" ] || return 0
  if [ -n "$_seal_boot" ]; then _say sealed "$_seal_boot"; else _say unwritable; fi
  return 1
}

# Waits for the attempt to end, and answers as its supervisor would. Reads _announce. Sets _keep.
_attach() {
  _read_claim "$_key"
  case $_owner_kind in
    '') _say unwritable && return ;;
    seal) _say sealed "$_owner_boot" && return ;;
  esac
  while [ -z "$_exit" ] && _may_be_running "$_key"; do
    if [ "$_announce" = 1 ] && [ -n "$_run" ]; then _say started && _announce=0; fi
    _pause
  done
  _read_claim "$_key"
  if [ -n "$_void" ]; then
    _say "$_void"
  elif [ -n "$_exit" ] && _has_survivors; then
    _say_stuck
  elif [ -n "$_exit" ]; then
    _keep=${_run_keep:-0}
    _read_clock
    _age=$((_clock - _exit_clock))
    # The clock begins again at each boot.
    [ "$_owner_boot" = "$_boot" ] || _age=$((($(date +%s) - $(stat -c %Y "$_journal")) * 100))
    if _borrow_account; then
      _deliver "$_exit_how" "$_exit_code" "$_age" "$_exit_out" "$_exit_err"
    else
      _deliver_without_output
    fi
  else
    _say lost "${_run:+ran}"
  fi
}

# Whether processes have outlived an attempt that was stopped or timed out, and outlive one more try to end them.
_has_survivors() {
  _may_be_running "$_key" || return
  ! _borrow_account || _end_processes kill
  [ -n "$_survivors" ]
}

# _end_command stop|late end|kill: leaves that note for the supervisor, and ends the processes of the claim last read.
# Answers `stuck`, and fails, if any is left.
_end_command() {
  if ! _ids_apply; then
    _survivors='processes in another PID namespace'
  elif _borrow_account; then
    # shellcheck disable=SC2086 # several words, or none
    $_as_owner touch "$_files.$1"
    _end_processes "$2"
  else
    _visit_processes list
  fi
  [ -n "$_survivors" ] || return 0
  _say_stuck
  return 1
}

# _stop REQUEST: the request to end a command. REQUEST launched it, or attached to it, and gives the answer.
_stop() {
  _request=$1
  _read_claim "$_key"
  # The launch may be just ahead of this request, and not have got as far as its command.
  while [ -z "$_run$_void$_exit" ] && [ "$_owner_kind" != seal ] && [ "${_pauses:-0}" -lt 200 ]; do
    _pause
    _read_claim "$_key"
  done
  _may_be_running "$_key" || return 0
  _end_command stop end
}

# _look_after REQUEST LIMIT: the request that comes every few seconds while REQUEST waits for a command. Frees spool
# space, and answers `stuck` for a command that is still there LIMIT centiseconds after it began; 0 is no limit.
_look_after() {
  _request=$1 _overdue_after=$2
  _read_claim "$_key"
  [ -n "$_run" ] && [ -z "$_exit" ] && [ "$_owner_boot" = "$_boot" ] || return
  [ -n "$_account" ] || _trim
  _read_clock
  [ "$_overdue_after" -gt 0 ] && [ $((_clock + _skew - _overdue_after)) -gt "$_run_start" ] || return
  if _supervisor_lives; then
    _end_command late kill
  elif _may_be_running "$_key"; then
    # The command may have ended well, and left a daemon.
    _say_stuck
  fi
}

# _tell_progress REQUEST: the request for the line that a command may keep in the file $MIGRATE_PROGRESS.
_tell_progress() {
  [ -f "$_files.progress" ] || return
  printf '@@%s progress %s\n' "$1" "$(head -c 200 "$_files.progress" | tr -c ' -~' ' ')"
}

# _watch OUT_OFFSET ERR_OFFSET: the request for a command's output as it grows, from those offsets in the spool's files.
_watch() {
  _out_sent=$1 _err_sent=$2
  while :; do
    _living=yes
    _may_be_running "$_key" || _living=''
    _out_size=$(stat -c %s "$_files.out") _err_size=$(stat -c %s "$_files.err")
    _read_claim "$_key"
    if [ -n "$_exit" ]; then
      _out_size=${_exit_out%:*} _err_size=${_exit_err%:*} _living=''
    elif [ -n "$_living" ] && _is_ending; then
      _out_size=0 _err_size=0
    fi
    _send_growth out "$_out_sent" "${_out_size:-0}" && _out_sent=$_out_size
    _send_growth err "$_err_sent" "${_err_size:-0}" && _err_sent=$_err_size
    [ -n "$_owner" ] || _each_other_account "$_folder_name/$_slot" _decline_watch
    # The controller records a command a moment before its claim is here, so an absent claim is waited for.
    [ -n "$_living" ] || { [ -z "$_owner" ] && [ "${_pauses:-0}" -lt 40 ]; } || break
    _pause
  done
  _say watched "${_exit:+ended}"
}

# Whether the files may already hold the byte that _measure_stream appends, which is no part of the output.
_is_ending() {
  while read -r _kind _record_key _fields; do
    [ "$_kind:$_record_key" != "ending:$_key" ] || return 0
  done <"$_journal"
  return 1
}
