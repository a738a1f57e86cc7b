#!/bin/sh
# The part of the runner that claims an attempt, runs its command and records how it ended.
# A command that goes well costs two forks here, and but for `setsid` and `env` uses only the shell's built-ins.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _launch EXCLUSIVE ANNOUNCE SUDO DURABLE SECONDS CENTISECONDS KEEP RELAYED SECRETS EXPORTS FILE PLAIN PROGRAM ARG...
_launch() {
  _exclusive=$1 _announce=$2 _sudo=$3 _durable=$4 _seconds=$5 _limit=$6 _keep=$7 _relayed=$8$_cramped _secrets=$9
  _exports=${10} _file=${11} _plain=${12}
  shift 12
  _identify
  _me="claim $_boot $_pid $_start" _supervisor=$_pid
  _note claim "$_key" "$_boot" "$_pid" "$_start"
  _read_claim "$_key"
  if [ "$_owner" != "$_me" ]; then
    _attach
    return
  fi
  _check_rivals
  command exec 3>>"$_files.out" 4>>"$_files.err" || _refuse full
  # A command that reopens its output truncates the file; the missing header shows that.
  { echo '#spool' >&3 && echo '#spool' >&4; } || _refuse full
  if [ -n "$_file" ]; then
    printf %s "$_file" >"$_files.script" || _refuse full
    set -- "$@" "$_files.script"
  fi
  [ "$_durable" = 0 ] || sync "$_journal" "$_folder/.id" "$_folder" "${_folder%/*}" "$_spool"
  _supervise "$@"
}

_supervise() {
  _out_flaw='' _err_flaw='' _how=exited
  exec 5>&3 6>&4
  [ -z "$_relayed" ] || _start_relays
  [ "$_announce" = 0 ] || _say started
  _now
  _began=$_clock
  if [ "$_sudo" = 0 ]; then
    (_execute "$@")
  else
    # sudo clears the environment and logs its arguments, so the variables go through a pipe.
    printf '{ %s\nexec "$@" </dev/null; }' "$_exports" | (_execute "$@")
  fi
  _code=$?
  _now
  if [ -e "$_files.stop" ]; then
    _how=stopped
  elif [ -e "$_files.late" ]; then
    _how=timed_out
  elif [ "$_limit" -gt 0 ] && [ $((_clock - _began)) -ge "$_limit" ]; then
    case $_code in 124 | 137) _how=timed_out ;; esac
  fi
  if [ "$_how$_code" != exited0 ]; then
    _read_claim "$_key"
    [ "$_how" = exited ] || _session end
  fi
  [ -z "$_relayed" ] || _end_relays
  [ -z "$_file" ] || rm -f "$_files.script"
  if [ "$_how" = exited ] && [ "$_code" != 0 ] && _same_host; then
    [ -n "$_run" ] || _refuse full
    [ "$_sudo" = 0 ] || [ -n "$_root" ] || _refuse sudo "$(tail -c +8 "$_files.err" | head -c 300 | tr '\n' ' ')"
  fi
  _record
}

# Becomes the command. `timeout` runs inside sudo, so it needs nobody's help to end what it started.
_execute() {
  _identify
  _note run "$_key" "$_pid" "$_start" "$_sudo" "$_keep" || exit
  kill -0 "$_supervisor" || exit
  case $1 in /*) ;; *) _find "$1" && shift && set -- "$_found" "$@" ;; esac
  if _defer_timeout; then
    trap - INT QUIT
    if [ -n "$_plain" ] && _find "${_plain%% *}"; then
      set -- $_plain
      _exports="$_exports; unset MIGRATE_SCRIPT"
    fi
    set -- "$_setsid" "$@"
    [ "$_signal_reset" = trap ] || set -- "$_signal_reset" --default-signal=INT,QUIT "$@"
  elif [ "$_sudo" = 0 ]; then
    set -- "$_setsid" "$_timeout" -k 5 "$_seconds" "$@"
  else
    # The SLURM_ variables tell Slurm's programs which cluster to talk to.
    set -- "$_setsid" sudo -n "$_timeout" -k 5 "$_seconds" \
      "$_sh" -c "$_as_root_script" sh "$_journal" "$_key" "$PATH" \
      ${SLURM_CONF+"SLURM_CONF=$SLURM_CONF"} ${SLURM_CONF_SERVER+"SLURM_CONF_SERVER=$SLURM_CONF_SERVER"} \
      ${SLURM_CLUSTERS+"SLURM_CLUSTERS=$SLURM_CLUSTERS"} -- "$@"
    _exports=''
  fi
  umask "$_umask"
  if [ -n "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  exec >&5 2>&6 3>&- 4>&- 5>&- 6>&-
  eval "$_exports"
  exec "$@"
}

# _measure DESCRIPTOR SUFFIX FLAW: appending one byte proves that the disk has room, and tells the size without a fork.
_measure() {
  if echo >&"$1"; then
    read -r _line _size <"/proc/self/fdinfo/$1"
    _size=$((_size - 1)):$3
  else
    _size=$(stat -c %s "$_files.$2"):full
  fi
}

_record() {
  _note ending "$_key" now
  _measure 3 out "$_out_flaw"
  _out=$_size
  _measure 4 err "$_err_flaw"
  if _same_host && _note exit "$_key" "$_how" "$_code" "$_clock" "$_out" "$_size"; then
    _deliver "$_how" "$_code" 0 "$_out" "$_size"
  else
    _say lost unrecorded
  fi
}
