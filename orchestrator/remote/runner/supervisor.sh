#!/bin/sh
# The part of the runner that claims an attempt, runs its command and records how it ended.
# A command that goes well costs two forks here, and but for `setsid` and `env` uses only the shell's built-ins.
#
# link.sh lists the common variables. The controller sets these too before it calls _launch:
#   _exclusive               1 for a change, which is refused if another log has made this attempt or a later one
#   _start_by                the time after which the request is too old to act on; 0 for none
#   _announce                1 to answer `started` before the command ends
#   _sudo                    1 to run it as root
#   _may_sudo                1 if it runs as root, or may call sudo itself; then only root can find all its processes
#   _discreet                1 if the runbook has secrets; then nothing passes through sudo's streams, which it may log
#   _inherited               the names of the login's variables that hold secrets, which sudo may log too
#   _durable                 1 to put the claim on disk first, as a reboot needs
#   _limit _limit_seconds    the time-out in centiseconds, and as `timeout` takes it; 0 for none
#   _keep                    how many bytes to keep of each end of a long stream
#   _relayed                 the streams that go through a relay: o, e, both or neither
#   _secrets                 the texts to mask, as quoted words
#   _exports                 an `export` command with the command's variables
#   _script                  a script that must be a file, whose name becomes the last argument; or empty
#   _plain                   the words of a script that needs no shell; or empty
# Descriptors 3 and 4 are the spool's output files, and 5 and 6 are what the command writes to. 8 is the link's lock.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _launch PROGRAM ARG...: the request to run a command, or to attach to it if it has been claimed already.
# Reads _forced_relays. Sets _supervisor, the id of this process.
_launch() {
  _relayed=$_relayed$_forced_relays
  _identify_self
  # A stalled network may deliver a request long after its permission has lapsed. If it has not, it is sent again.
  if [ "$_start_by" != 0 ] && [ "$_clock" -gt "$_start_by" ]; then
    _say late "$_clock"
    return
  fi
  _own_claim="claim $_boot $_pid $_start $_namespace $_log" _supervisor=$_pid
  _make_claim
  if [ "$_owner" != "$_own_claim" ]; then
    _attach
    return
  fi
  _check_rivals
  command exec 3>>"$_files.out" 4>>"$_files.err" || _refuse_claim full
  # A command that reopens its output truncates the file; the missing header shows that.
  { echo '#spool' >&3 && echo '#spool' >&4; } || _refuse_claim full
  if [ -n "$_script" ]; then
    printf %s "$_script" >"$_files.script" || _refuse_claim full
    set -- "$@" "$_files.script"
  fi
  if [ "$_durable" = 1 ]; then
    sync "$_journal" "$_folder/.id" "$_folder" "${_folder%/*}" "$_spool"
    _read_clock
  fi
  _supervise "$@"
}

# _supervise PROGRAM ARG...: runs the command, waits for it, and answers.
# Reads _clock. Sets _code, its exit code; _how, one of exited, stopped and timed_out; and _out_flaw and _err_flaw, empty or full.
_supervise() {
  _out_flaw='' _err_flaw='' _how=exited _survivors='' _text_length=''
  exec 5>&3 6>&4
  [ -z "$_relayed" ] || _start_relays
  [ "$_announce" = 0 ] || _say started
  _began=$_clock
  if [ "$_sudo" = 0 ]; then
    (_execute "$@")
  else
    _execute_as_root "$@"
  fi
  _code=$?
  _read_clock
  if [ -e "$_files.stop" ]; then
    _how=stopped
  elif [ -e "$_files.late" ]; then
    _how=timed_out
  elif [ "$_limit" -gt 0 ] && [ $((_clock - _began)) -ge "$_limit" ]; then
    # The exit codes of `timeout`, after TERM and after KILL.
    case $_code in 124 | 137) _how=timed_out ;; esac
  fi
  if [ "$_how" != exited ] || [ "$_code" != 0 ]; then
    _read_claim "$_key"
  fi
  if [ "$_how" != exited ]; then
    _reaped_by=$((_clock + _skew))
    _end_processes end
    [ -z "$_survivors" ] || _append_record left "$_key" yes
  fi
  [ -z "$_relayed" ] || _end_relays
  [ -z "$_script" ] || rm -f "$_files.script"
  # Without its `run` record, or its `root` record under sudo, the command itself never began.
  if [ "$_how" = exited ] && [ "$_code" != 0 ] && _spool_is_same; then
    [ -n "$_run" ] || _refuse_claim full
    if [ "$_sudo" = 1 ] && [ -z "$_root" ]; then
      _refuse_claim sudo "$(tail -c +8 "$_files.err" | head -c 300 | tr '\n' ' ')"
    fi
  fi
  _record_exit
}

# _execute_as_root PROGRAM ARG...: gives the command's exit code. Sets _text_length if sudo's streams are bypassed.
# sudo clears the environment and logs its arguments, so the variables reach as_root.sh through a pipe.
_execute_as_root() {
  _text="{ $_exports"'
exec "$@" </dev/null; }'
  if [ "$_discreet" = 0 ]; then
    printf %s "$_text" | (_execute "$@")
    return
  fi
  # Opened here, so that the writer neither waits for a reader that never comes, nor makes a file of that name.
  # shellcheck disable=SC2094 # a FIFO
  { mkfifo "$_files.env" && command exec 7<>"$_files.env" 9>"$_files.env"; } || _refuse_claim full
  printf %s "$_text" >&9 3>&- 4>&- 5>&- 6>&- 7>&- &
  exec 9>&-
  _text_length=${#_text}
  (
    exec 7>&-
    _execute "$@"
  )
  _code=$?
  exec 7>&-
  rm -f "$_files.env"
  return "$_code"
}

# _execute PROGRAM ARG...: becomes the command, in a session of its own.
# Reads _supervisor, _signal_reset, _umask and _locale.
_execute() {
  _identify_self
  _append_record run "$_key" "$_pid" "$_start" "$_may_sudo" "$_keep" || exit
  # If the supervisor was killed before that record, the attempt may already have been reported as not running.
  kill -0 "$_supervisor" || exit
  _program=$1
  case $_program in /*) ;; *) _find_program "$_program" && shift && set -- "$_found" "$@" ;; esac
  if _defer_timeout; then
    trap - INT QUIT
    if [ -n "$_plain" ] && _find_program "${_plain%% *}"; then
      set -- $_plain
      _exports="$_exports; unset MIGRATE_SCRIPT"
    fi
    set -- "$_setsid" "$@"
    [ "$_signal_reset" = trap ] || set -- "$_signal_reset" --default-signal=INT,QUIT "$@"
  elif [ "$_sudo" = 0 ]; then
    set -- "$_setsid" "$_timeout" -k 5 "$_limit_seconds" "$@"
  else
    # `timeout` runs inside sudo, so that it has the right to end what it started.
    # These variables tell a scheduler's programs which cluster to talk to.
    set -- "$_setsid" sudo -n "$_timeout" -k 5 "$_limit_seconds" \
      "$_sh" -c "$_as_root_script" sh "$_journal" "$_key" "$_text_length" "$_relayed" "$PATH" \
      ${SLURM_CONF+"SLURM_CONF=$SLURM_CONF"} ${SLURM_CONF_SERVER+"SLURM_CONF_SERVER=$SLURM_CONF_SERVER"} \
      ${SLURM_CLUSTERS+"SLURM_CLUSTERS=$SLURM_CLUSTERS"} ${KUBECONFIG+"KUBECONFIG=$KUBECONFIG"} -- "$@"
    _exports="unset _exports $_inherited"
  fi
  umask "$_umask"
  if [ -n "$_locale" ]; then LC_ALL=${_locale#=}; else unset LC_ALL; fi
  exec >&5 2>&6 3>&- 4>&- 5>&- 6>&- 8<&-
  # session.sh knows the command's orphans by this.
  export MIGRATE_CLAIM="$_files" MIGRATE_PROGRESS="$_files.progress"
  eval "$_exports"
  exec "$@"
}

# _measure_stream DESCRIPTOR out|err FLAW. Sets _measured, as SIZE:FLAW.
# Appending one byte proves that the disk has room, and tells the size without a fork.
_measure_stream() {
  _descriptor=$1 _stream=$2 _flaw=$3
  if echo >&"$_descriptor"; then
    read -r _label _position <"/proc/self/fdinfo/$_descriptor"
    _measured=$((_position - 1)):$_flaw
  else
    _measured=$(stat -c %s "$_files.$_stream"):full
  fi
}

# Writes the exit record, and then answers. Reads _clock, and what _supervise sets.
_record_exit() {
  _append_record ending "$_key" now
  _measure_stream 3 out "$_out_flaw"
  _out_measured=$_measured
  _measure_stream 4 err "$_err_flaw"
  _err_measured=$_measured
  if _spool_is_same && _append_record exit "$_key" "$_how" "$_code" "$_clock" "$_out_measured" "$_err_measured"; then
    [ -n "$_survivors" ] || _deliver "$_how" "$_code" 0 "$_out_measured" "$_err_measured"
  else
    [ -n "$_survivors" ] || _say lost unrecorded
  fi
  [ -z "$_survivors" ] || _say_stuck
}
