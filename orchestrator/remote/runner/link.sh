#!/bin/sh
# The runner: functions that the controller defines in one `sh` on each host, and then calls. docs/ssh.md explains it.
# This part greets the controller, opens the spool and begins each request.
#
# POSIX sh has no local variables, so the comment above a function says which variables it reads and sets. It leaves
# out the function's own arguments and scratch variables, and these, which any function may read:
#
# Set once for the link, by _hello:
#   _spool _folder           the spool, and this migration's and host's folder in it
#   _folder_name             that folder's path within any spool
#   _common                  the folder that holds every account's spool; empty when the spool stands alone
#   _spool_id _boot          the spool's random id, and the kernel's boot id
#   _uid _namespace _log     this account, this PID namespace, and the controller's log, as journal.sh has it
#   _sh _setsid _timeout     where those programs are
#   _session_script          the text of session.sh
#   _as_root_script          the text of as_root.sh
# Set once for each request, by _begin_request:
#   _request                 its number, which starts each line of its answer; 0 is the link itself
#   _journal _key            the slot's journal, and the attempt as ATTEMPT.TOKEN
#   _files                   how the names of the attempt's files start
#   _account _as_owner       empty, unless the claim is another account's; see accounts.sh
#
# Names start with _, since assigning to a name that the login exported would change the commands' environment.
# Times are in centiseconds since boot, which is also how the kernel gives a process's start.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _say WORD...: sends one line of an answer. Lines are short, so that those of several supervisors cannot interleave.
_say() { printf '@@%s %s\n' "$_request" "$*"; }

# _find_program NAME: looks in PATH without a fork, and fails if NAME is not there.
# Sets _found: its path, or else NAME.
_find_program() {
  _program_name=$1 _unsearched=$PATH:/usr/bin:/bin:
  while [ -n "$_unsearched" ]; do
    _found=${_unsearched%%:*}/$_program_name
    _unsearched=${_unsearched#*:}
    [ -f "$_found" ] && [ -x "$_found" ] && return
  done
  _found=$_program_name
  return 1
}

# _refuse_host PROBLEM SUBJECT: says why this host cannot run commands, and ends the link.
_refuse_host() {
  _say unfit "$*"
  exit 1
}

# _hello SPOOL FOLDER LOG SESSION_SCRIPT AS_ROOT_SCRIPT: the first request on a link. An empty SPOOL is the default.
# Sets the link's variables, and:
#   _umask _locale           the login's, for commands to get back; _locale is =VALUE, or empty when LC_ALL was unset
#   _skew                    what to add to _clock to get a time that is no earlier than a new process's start
#   _signal_reset            see _describe_shell
#   _window_end _keeper      see timekeeper.sh
_hello() {
  _spool=$1 _folder_name=$2 _log=$3 _session_script=$4 _as_root_script=$5
  _account='' _as_owner='' _reaped_by=''
  # In bash this is a time limit on every `read`, the runner's and the commands' alike.
  command unset TMOUT
  _request=0 _locale=${LC_ALL+"=$LC_ALL"} _tab='	' _window_end=0 _keeper=''
  LC_ALL=C
  set -f
  _read_clock
  # shellcheck disable=SC2046 # three words
  set -- $(_describe_shell &)
  _umask=$1 _job_start=${2:-0} _signal_reset=${3-}
  # In a container, /proc/uptime may count from a later moment than the start times of processes do.
  _skew=$((_job_start - _clock + 2))
  umask 077
  # Ends any line that a login script left unfinished.
  echo
  _find_program setsid || _refuse_host tool setsid
  _setsid=$_found
  _find_program timeout || _refuse_host tool timeout
  _timeout=$_found
  _find_program sh
  _sh=$_found
  read -r _boot </proc/sys/kernel/random/boot_id || _refuse_host tool /proc
  _locate_spool
  _open_spool
  exec 2>/dev/null
  _read_clock
  _say hello "$_spool_id" "$_boot" "$_uid" "$_clock"
}

# Runs as a background job, as supervisors do. Prints the umask, its own start time, and how to make such a job heed
# INT and QUIT again: `trap` in bash, the path of a recent `env` in dash. Where neither works it prints no third word,
# and every command runs under `timeout`, which resets those signals too.
_describe_shell() {
  trap - INT QUIT
  umask
  _read_process self
  echo "$_start"
  set -- $_process_fields
  _ignored_signals=${31} _int_and_quit=6
  if [ $((_ignored_signals & _int_and_quit)) -eq 0 ]; then
    echo trap
  elif _find_program env && "$_found" --default-signal=INT >/dev/null 2>&1; then
    echo "$_found"
  fi
}

# Sets _spool, _common, _folder, and _claims_umask: the umask for all that other accounts must be able to read.
# A sticky folder, such as /var/tmp, holds a spool for each account. Its owner could swap those, so it must be root's.
_locate_spool() {
  _common='' _claims_umask=077
  case $_spool in
    '') _common=/var/tmp ;;
    /*) ;;
    *) _spool=$PWD/$_spool ;;
  esac
  if [ -k "$_spool" ] && [ ! -e "$_spool/$_folder_name" ]; then
    [ ! -L "$_spool" ] || _refuse_host symlink "$_spool"
    [ "$(stat -c %u "$_spool")" != 0 ] || _common=$_spool
  fi
  [ -z "$_common" ] || _spool=$_common/migrate-$(id -u) _claims_umask=022
  _folder=$_spool/$_folder_name
}

# Makes the spool if need be, and refuses one that others could tamper with.
# Sets _spool_id, _uid, _namespace, and _forced_relays: the streams that every command must send through a relay.
_open_spool() {
  [ -e "$_spool" ] || [ -L "$_spool" ] || mkdir -p "$_spool" || _refuse_host unwritable "$_spool"
  [ ! -L "$_spool" ] || _refuse_host symlink "$_spool"
  # shellcheck disable=SC3067 # dash, bash and busybox all have -O
  [ -O "$_spool" ] || _refuse_host owner "$(stat -c %U "$_spool")" "$_spool"
  # shellcheck disable=SC2046 # three words for each
  set -- $(stat -L -c '%A %u %i' "$_spool" /proc/self/ns/pid)
  _spool_mode=$1 _uid=$2 _namespace=${6:-0}
  case $_spool_mode in
    d????-??-?) ;;
    *) _refuse_host shared "$_spool" ;;
  esac
  [ -d "$_folder" ] || mkdir -p "$_folder" || _refuse_host unwritable "$_spool"
  [ -z "$_common" ] || _show_claims || _refuse_host unwritable "$_spool"
  # The lock that processes.sh tests. Without it the link still works, as on a read-only disk.
  umask "$_claims_umask"
  true >>"$_folder/.links-$_namespace" && command exec 8<"$_folder/.links-$_namespace" && flock -s -w 5 8
  umask 077
  # The id is kept in the same folder as the claims, so that whatever removes them removes it too.
  if ! _read_spool_id; then
    read -r _new_id </proc/sys/kernel/random/uuid
    printf '\n%s\n' "$_new_id" >>"$_folder/.id"
    _read_spool_id || _refuse_host unwritable "$_spool"
  fi
  _spool_is_same || true >"$_folder/.is-$_spool_id" || _refuse_host unwritable "$_spool"
  # Only a relay notices a disk that fills up and empties again while a command runs.
  _free_kib=$(($(stat -f -c '%a / 1024 * %S' "$_folder") + 0)) _forced_relays=''
  [ "$_free_kib" -ge 262144 ] || _forced_relays=oe
}

# Lets other accounts read the journals, and nothing else. The first release kept them closed. Reads _spool_mode.
_show_claims() {
  [ "$_spool_mode" != drwxr-xr-x ] || [ ! -e "$_folder/.shown" ] || return 0
  set +f
  for _old_file in "$_folder"/*; do
    case ${_old_file##*/} in *.* | '*') ;; *) set -- "$@" "$_old_file" ;; esac
  done
  set -f
  chmod go+rX "$_spool" "${_folder%/*}" "$_folder" "$@" && true >"$_folder/.shown"
}

# Sets _spool_id to the first whole UUID in .id, so that links which wrote one each at the same moment still agree.
_read_spool_id() {
  [ -f "$_folder/.id" ] || return
  while read -r _spool_id; do
    [ ${#_spool_id} -ne 36 ] || return 0
  done <"$_folder/.id"
  return 1
}

# Whether the spool is still the one that this link opened.
_spool_is_same() { [ -e "$_folder/.is-$_spool_id" ]; }

# _forget VARIABLE...: drops the ids of finished servers. `jobs` makes the shell drop its own record of them.
_forget() {
  jobs >/dev/null
  unset "$@"
}

# The keep-alive request. Answers `moved` if the boot id has changed.
_ping() {
  jobs >/dev/null
  read -r _boot_now </proc/sys/kernel/random/boot_id
  if [ "$_boot_now" = "$_boot" ]; then _say pong; else _say moved; fi
}

# _check_server REQUEST PID: answers `abandoned` if the process that serves a request has been killed.
_check_server() {
  _checked_request=$1 _checked_pid=$2
  jobs >/dev/null
  kill -0 "$_checked_pid" || echo "@@$_checked_request abandoned"
}

# _begin_request REQUEST SLOT KEY: the first call in each background job that serves a request about a claim.
# Sets the request's variables. Answers `moved`, and ends the job, if the spool has gone.
_begin_request() {
  _request=$1 _slot=$2 _key=$3
  _journal=$_folder/$_slot _files=$_folder/$_slot.$_key
  trap : HUP PIPE
  _spool_is_same && return
  _say moved
  exit
}
