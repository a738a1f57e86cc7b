#!/bin/sh
# The part of the runner that spares short commands a `timeout` process each. Commands that start within one window of
# five seconds write their deadlines in a file. When the window closes, a keeper sets a guard on those that still run.
# A command that cannot write its deadline in time runs under `timeout` instead.
#
# link.sh lists the common variables. These describe the current window:
#   _window                  the file; each line is `PID START DEADLINE SLOT.KEY .`
#   _window_end              when it closes
#   _keeper                  the keeper's process id; empty when there is none
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# Runs in the link's own shell, before each launch. Opens a new window unless the current one has over a second left.
# Reads _signal_reset. Sets the window's variables.
_open_window() {
  [ -n "$_signal_reset" ] || return 0
  _read_clock
  [ $((_clock + 100)) -ge "$_window_end" ] || return 0
  _window=$_folder/.due-$$-$_clock _window_end=$((_clock + 500)) _keeper=''
  command exec 7>>"$_window" || return 0
  _keep_time >/dev/null &
  _keeper=$!
  exec 7>&-
}

# Hands this command's time-out to the keeper. Fails unless the keeper is then sure to enforce it.
# Reads _sudo, _limit, and what _identify_self sets.
_defer_timeout() {
  [ -n "$_keeper" ] && [ "$_sudo" = 0 ] && [ "$_limit" -ge 1000 ] && [ -e "$_window" ] || return
  printf '\n%s .\n' "$_pid $_start $((_clock + _limit)) ${_files##*/}" >>"$_window" || return
  _read_clock
  [ "$_clock" -lt "$_window_end" ] && kill -0 "$_keeper"
}

# The keeper. It reads the window's file through descriptor 7, since the spool may have been removed meanwhile.
_keep_time() {
  trap : HUP
  while _sleep_towards "$_window_end"; do :; done
  while read -r _pid _started_by _deadline _attempt_name _dot; do
    if [ "$_dot" = . ] && [ -d "/proc/$_pid" ]; then _guard 7>&- & fi
  done </proc/self/fd/7
  exec rm -f "$_window"
}

# _sleep_towards TIME: sleeps for five seconds at most. Fails once the time has come. Sets _clock.
_sleep_towards() {
  _wake_at=$1
  _read_clock
  [ "$_clock" -lt "$_wake_at" ] || return
  _nap=$((_wake_at - _clock > 500 ? 500 : _wake_at - _clock))
  sleep "$((_nap / 100)).$((_nap / 10 % 10))$((_nap % 10))"
  return 0
}

# Ends a command's session if it is still there at its deadline. Reads the fields of one line of the window's file.
_guard() {
  trap : HUP
  while _read_process "$_pid" && [ "$_start" -le "$_started_by" ]; do
    _sleep_towards "$_deadline" && continue
    true >"$_folder/$_attempt_name.late"
    _journal=$_folder/${_attempt_name%%.*}
    _read_claim "${_attempt_name#*.}"
    # The journal may be gone.
    _run=yes _run_session=$_pid _run_start=$_started_by _owner_boot=$_boot
    _end_processes end
    return
  done
}
