#!/bin/sh
# The part of the runner that spares short commands a `timeout` process each. Commands that start within one window of
# five seconds note their deadlines in a file. When the window closes, those that still run get a guard.
# Whatever cannot be noted in time runs under `timeout` instead.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# Runs in the link's own shell, before each launch.
_open_window() {
  [ -n "$_signal_reset" ] || return 0
  _now
  [ $((_clock + 100)) -ge "$_window_end" ] || return 0
  _window=$_folder/.due-$$-$_clock _window_end=$((_clock + 500)) _keeper=''
  command exec 7>>"$_window" || return 0
  _keep_time >/dev/null &
  _keeper=$!
  exec 7>&-
}

# Whether the keeper is now sure to enforce this command's time-out.
_defer_timeout() {
  [ -n "$_keeper" ] && [ "$_sudo" = 0 ] && [ "$_limit" -ge 1000 ] && [ -e "$_window" ] || return
  printf '\n%s .\n' "$_pid $_start $((_clock + _limit)) ${_files##*/}" >>"$_window" || return
  _now
  [ "$_clock" -lt "$_window_end" ] && kill -0 "$_keeper"
}

_keep_time() {
  trap : HUP
  while _sleep_towards "$_window_end"; do :; done
  # Through the descriptor, since the spool may have gone meanwhile.
  while read -r _pid _latest _deadline _name _rest; do
    if [ "$_rest" = . ] && [ -d "/proc/$_pid" ]; then _guard 7>&- & fi
  done </proc/self/fd/7
  rm -f "$_window"
}

# Sleeps for five seconds at most. Fails once the time has come.
_sleep_towards() {
  _now
  [ "$_clock" -lt "$1" ] || return
  set -- $(($1 - _clock > 500 ? 500 : $1 - _clock))
  sleep "$(($1 / 100)).$(($1 / 10 % 10))$(($1 % 10))"
  return 0
}

_guard() {
  trap : HUP
  while _inspect "$_pid" && [ "$_start" -le "$_latest" ]; do
    _sleep_towards "$_deadline" && continue
    true >"$_folder/$_name.late"
    "$_sh" -c "$_session_script" sh end "$_pid" "$_latest"
    return
  done
}
