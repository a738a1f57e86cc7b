#!/bin/sh
# The runner: functions that the controller defines in one `sh` on each host, and then calls. docs/ssh.md explains it.
#
# Each slot has a journal. Appends are atomic, so the order of its lines settles every race, and nothing is locked:
#   claim KEY BOOT PID START .           a supervisor wants attempt KEY; the first claim or seal of a KEY wins
#   seal KEY BOOT .                      KEY will never start
#   run KEY SESSION START SUDO KEEP .    the command is about to be executed
#   root KEY yes .                       sudo let it through
#   exit KEY HOW CODE UPTIME OUT ERR .   OUT and ERR are SIZE:FLAW
#   void KEY ANSWER... .                 the claim was refused
# START is a time, in the kernel's ticks, by which the process had started: a later one has only reused its id.
# An answer is one line, short enough that writes from several supervisors cannot interleave.
# A command that goes well costs two forks here, and but for `setsid` and `env` uses only the shell's built-ins.
# Names start with _, since assigning to a name that the login exported would change the commands' environment.
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

_say() { printf '@@%s %s\n' "$_request" "$*"; }

# The leading newline and the final dot keep a line torn by a full disk from being believed.
_note() { printf '\n%s .\n' "$*" >>"$_journal"; }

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

# _hello SPOOL FOLDER SESSION_SCRIPT
_hello() {
  _request=0 _spool=$1 _session_script=$3 _locale=${LC_ALL+"=$LC_ALL"} _tab='	'
  LC_ALL=C
  set -f
  # A container's uptime may begin later than the clock by which its processes start.
  _now
  # shellcheck disable=SC2046 # three words
  set -- "$@" $(_probe &)
  _umask=$4 _skew=$((${5:-0} - _clock + 2)) _signal_reset=${6-} _window_end=0 _keeper=''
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
    # shellcheck disable=SC2016 # for the inner shell
    set -- "$_setsid" sudo -n "$_timeout" -k 5 "$_seconds" "$_sh" -c \
      'printf "\nroot %s yes .\n" "$2" >>"$1" && shift 2 && eval "$(cat)"' sh "$_journal" "$_key" "$@"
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

# _deliver HOW CODE AGE OUT ERR
_deliver() {
  _answer=''
  _send_stream out "${4%:*}"
  _send_stream err "${5%:*}"
  printf '%s@@%s end %s\n' "$_answer" "$_request" "$*"
}

# _send_stream SUFFIX SIZE: all of it, or its first and last _keep bytes.
_send_stream() {
  if [ "$2" -le $((2 * _keep + 7)) ]; then
    [ "$2" -le 900 ] && _inline "$1" "$2" <"$_files.$1" && return
    _send_bytes "$1" "$1-head" 0 "$2"
  else
    _send_bytes "$1" "$1-head" 0 $((_keep + 7))
    _send_bytes "$1" "$1-tail" $(($2 - _keep)) "$_keep"
    _punch "$1" "$2"
  fi
}

# Short plain text travels as LENGTH:LINE pairs. `read` drops NULs, which the count then shows.
_inline() {
  _text='' _count=0
  while [ "$_count" -le "$2" ] && IFS= read -r _line; do
    case $_line in *[!"$_tab"\ -~]*) return 1 ;; esac
    _text=$_text${#_line}:$_line
    _count=$((_count + ${#_line} + 1))
  done
  [ "$_count" -eq $(($2 + 1)) ] && [ ${#_text} -le 950 ] || return
  _answer="$_answer@@$_request $1-text $_text
"
}

# _send_bytes SUFFIX LABEL OFFSET COUNT
_send_bytes() {
  dd if="$_files.$1" bs=64K iflag=skip_bytes,count_bytes skip="$3" count="$4" | base64 -w 3000 |
    stdbuf -oL nl -ba -w1 -s "@@$_request $2 "
}

# _punch SUFFIX SIZE: gives back the disk space of what will never be sent.
_punch() {
  [ "$2" -le $((2 * _keep + 4194304)) ] ||
    fallocate -p -o $((_keep + 7)) -l $(($2 - 2 * _keep - 2097152)) "$_files.$1"
}

_trim() {
  _read_claim "$_key"
  [ -n "$_run" ] && [ -z "$_exit" ] || return
  _keep=${_run##* }
  for _stream in out err; do _punch "$_stream" "$(stat -c %s "$_files.$_stream")"; done
}

# Sleeps a little longer each time, and ends the request once the link has gone.
_pause() {
  kill -0 $$ || exit
  _pauses=$((${_pauses:-0} + 1))
  if [ "$_pauses" -le 20 ]; then sleep 0.05; else sleep 0.25; fi
}

# _collect ANNOUNCE
_collect() {
  _announce=$1
  _read_claim "$_key"
  [ -n "$_owner" ] || _note seal "$_key" "$_boot"
  _attach
}

_attach() {
  _read_claim "$_key"
  case $_owner in
    '') _say unwritable && return ;;
    seal*) _say sealed "${_owner#* }" && return ;;
  esac
  while [ -z "$_exit" ] && _alive "$_key"; do
    if [ "$_announce" = 1 ] && [ -n "$_run" ]; then _say started && _announce=0; fi
    _pause
  done
  _read_claim "$_key"
  if [ -n "$_void" ]; then
    _say "$_void"
  elif [ -n "$_exit" ]; then
    _keep=${_run:-0}
    _keep=${_keep##* }
    set -- $_exit $_owner
    _now
    _age=$((_clock - $3))
    [ "$7" = "$_boot" ] || _age=$((($(date +%s) - $(stat -c %Y "$_journal")) * 100))
    _deliver "$1" "$2" "$_age" "$4" "$5"
  else
    _say lost "${_run:+ran}"
  fi
}

_stop() {
  _read_claim "$_key"
  # The launch may be just ahead of this request, and not have got as far as its command.
  while [ -z "$_run$_void$_exit" ] && [ "${_owner%% *}" != seal ] && [ "${_pauses:-0}" -lt 200 ]; do
    _pause
    _read_claim "$_key"
  done
  _alive "$_key" || return
  true >"$_files.stop"
  _session end
}

# _watch OUT_OFFSET ERR_OFFSET
_watch() {
  _out_at=$1 _err_at=$2
  while :; do
    _living=yes
    _alive "$_key" || _living=''
    set -- "$(stat -c %s "$_files.out")" "$(stat -c %s "$_files.err")"
    _read_claim "$_key"
    if [ -n "$_exit" ]; then
      set -- $_exit
      set -- "${4%:*}" "${5%:*}"
      _living=''
    elif [ -n "$_living" ] && _is_ending; then
      set -- 0 0
    fi
    _follow out "$_out_at" "${1:-0}" && _out_at=$1
    _follow err "$_err_at" "${2:-0}" && _err_at=$2
    # An intent is on the controller's disk a moment before its claim is here.
    [ -n "$_living" ] || { [ -z "$_owner" ] && [ "${_pauses:-0}" -lt 40 ]; } || break
    _pause
  done
  _say watched "${_exit:+ended}"
}

# Whether the byte that _measure appends may already be there.
_is_ending() {
  while read -r _kind _of _rest; do
    [ "$_kind:$_of" != "ending:$_key" ] || return 0
  done <"$_journal"
  return 1
}

# _follow SUFFIX FROM TO: skips ahead when it has fallen more than 1 MiB behind.
_follow() {
  [ "$3" -gt "$2" ] || return
  [ $(($3 - $2)) -le 1048576 ] || set -- "$1" $(($3 - 1048576)) "$3"
  _say "$1-at" "$2"
  _send_bytes "$1" "$1-head" "$2" $(($3 - $2))
  return 0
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
