#!/bin/sh
# The part of the runner that knows whether an attempt's processes live, and ends them.
# link.sh lists the common variables, and journal.sh those that _read_claim sets.
#
# A process id names a process only together with the boot id, the PID namespace and a time by which it had started.
# Where processes cannot be seen, a lock stands in: every link holds its namespace's, and its supervisors inherit it.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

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

# Whether the process ids in the claim last read mean anything here. A claim of the first release names no namespace.
_ids_apply() { [ "$_owner_boot" = "$_boot" ] && [ "${_owner_namespace:-$_namespace}" = "$_namespace" ]; }

# Whether the supervisor of the claim last read is alive, or may be.
_supervisor_lives() {
  # shellcheck disable=SC3067 # dash, bash and busybox all have -O
  if _ids_apply && { [ -O "$_journal" ] || [ -r /proc/1/stat ]; }; then
    _read_process "$_owner_pid" && [ "$_start" -le "$_owner_start" ]
  else
    _lock=${_journal%/*}/.links-$_owner_namespace
    [ "$_owner_boot" = "$_boot" ] && [ -f "$_lock" ] && ! flock -w 1 9 9<"$_lock"
  fi
}

# _visit_processes list|end|kill [PREFIX...]: runs session.sh for the claim last read, and gives its exit code.
# Reads _reaped_by, which only a supervisor sets. Sets _survivors.
_visit_processes() {
  _action=$1 _survivors=''
  shift
  [ -n "$_run" ] && _ids_apply || return
  if [ -z "$_exit" ]; then
    _ours_until=${_reaped_by:-$_run_start}
  elif [ -n "$_owner_namespace" ]; then
    _ours_until=0
  else
    # The first release wrote no `seen` records.
    _ours_until=$_exit_clock
  fi
  _survivors=$("$@" "$_sh" -c "$_session_script" sh "$_action" "$_journal" "$_wanted_key" \
    "$_run_session" "$_run_start" "$_ours_until" "$_owner_pid" 8<&-)
}

# _end_processes end|kill: ends those of the claim last read, as root if that is needed and allowed. Sets _survivors.
_end_processes() {
  _ending_action=$1 _needs_root=$_run_sudo
  if [ "$_needs_root" != 1 ]; then
    _visit_processes list $_as_owner
    [ $? != 3 ] || _needs_root=1
  fi
  if [ "$_needs_root" = 1 ] && $_as_owner sudo -n "$_sh" -c : >/dev/null; then
    _visit_processes "$_ending_action" $_as_owner sudo -n
  else
    _visit_processes "$_ending_action" $_as_owner
  fi
}

# _may_be_running KEY: daemons left by a command that exited do not count. Sets what _read_claim does.
_may_be_running() {
  _read_claim "$1"
  [ -z "$_void" ] && [ "$_owner_kind" = claim ] || return
  if [ -z "$_exit" ]; then
    _supervisor_lives && return
    # The supervisor may have recorded the exit just before it ended.
    _read_claim "$1"
  fi
  if [ -n "$_exit" ]; then
    [ "$_exit_how" != exited ] && { [ -n "$_left" ] || [ -z "$_owner_namespace" ]; } || return
  fi
  _visit_processes list
  [ -n "$_survivors" ]
}

# Answers that the command could not be ended. Reads _survivors, and _account where the claim is another account's.
_say_stuck() {
  set -- $_survivors
  printf '@@%s stuck %.130s %.40s %.600s\n' "$_request" "${_journal##*/}" "${_account:--}" "$*"
}
