# shellcheck shell=bash
# Starting, finding and ending the lab's processes.
#
# Each carries LAB_ID as its limit on file locks. Linux enforces no such limit, but every descendant inherits it, even
# one that detaches, clears its environment or rewrites its title, as the runner, sshd and slurmstepd do.
#
# needs: setsid util-linux
# needs: flock util-linux
# needs: awk mawk

die() {
  echo "lab: $*" >&2
  exit 2
}

# wait_until WHAT COMMAND...
wait_until() {
  local what=$1 deadline=$((SECONDS + 120)) pause=0.02 tries=0
  shift
  until "$@"; do
    ((SECONDS < deadline)) || die "gave up waiting for $what; see $LAB/logs"
    if ((++tries == 10)); then pause=0.15; fi
    sleep "$pause"
  done
}

# Makes this shell, and so all that it starts, part of the lab.
join_lab() {
  ulimit -x "$LAB_ID" || die "cannot mark the lab's processes; a lab cannot be started from inside another"
}

# lab_processes [PID]: the ids of the lab's live processes.
lab_processes() {
  local file pid
  # shellcheck disable=SC2086 # the default is a pattern
  { grep -ls "^Max file locks  *[0-9]*  *$LAB_ID " /proc/${1:-[0-9]*}/limits || true; } | while read -r file; do
    pid=${file//[!0-9]/}
    if is_alive "$pid"; then echo "$pid"; fi
  done
}

# A container often has no init, so an ended orphan can stay a zombie for good.
is_alive() {
  local stat
  read -r stat 2>/dev/null <"/proc/$1/stat" && [[ ${stat##*) } != Z* ]]
}

has_ended() { ! is_alive "$1"; }

# namespaces_of HOST: the words that start a command in that host's namespaces. Only a site has any.
namespaces_of() {
  if [[ $LAB_KIND == site ]]; then echo "nsenter --mount --uts --target $(<"$LAB/run/namespace-$1.pid")"; fi
}

# start_daemon NAME HOST COMMAND...: HOST is "-" for a daemon that belongs to no host.
start_daemon() {
  local name=$1 host=$2 prefix=()
  shift 2
  [[ $host == - ]] || read -ra prefix <<<"$(namespaces_of "$host") env -i $LAB/lab/host-shell.sh $LAB $host"
  # The daemon records its own id, because setsid forks when its caller has job control.
  rm -f "$LAB/run/$name.pid"
  : >"$LAB/logs/$name.log"
  (
    join_lab
    cd "$LAB/run" || exit
    # shellcheck disable=SC2016 # the inner shell expands these
    exec setsid -f sh -c 'echo $$ >"$0.pid"; exec "$@"' "$name" "${prefix[@]}" "$@"
  ) </dev/null >>"$LAB/logs/$name.log" 2>&1
  wait_until "$name to start" test -s "$LAB/run/$name.pid"
}

daemon_runs() {
  [[ -s $LAB/run/$1.pid && -n $(lab_processes "$(<"$LAB/run/$1.pid")") ]]
}

# stop_daemon NAME [SIGNAL]
stop_daemon() {
  local pid
  if daemon_runs "$1"; then
    pid=$(<"$LAB/run/$1.pid")
    kill -s "${2:-TERM}" "$pid" 2>/dev/null || true
    kill -s CONT "$pid" 2>/dev/null || true
    wait_until "$1 to stop" has_ended "$pid"
  fi
  rm -f "$LAB/run/$1.pid"
}

logged_or_ended() { grep -qsE "$2" "$LAB/logs/$1.log" || has_ended "$(<"$LAB/run/$1.pid")"; }

# daemon_logs NAME PATTERN: waits for a line in the daemon's log, and fails if the daemon ends without writing it.
daemon_logs() {
  wait_until "$1 to log '$2'" logged_or_ended "$1" "$2"
  grep -qsE "$2" "$LAB/logs/$1.log"
}

require_log() {
  daemon_logs "$@" || die "$1 did not start: $(tail -n 3 "$LAB/logs/$1.log")"
}

none_left_after_kill() {
  local pids
  mapfile -t pids < <(lab_processes)
  ((${#pids[@]})) || return 0
  kill -s KILL "${pids[@]}" 2>/dev/null
  return 1
}

end_all_processes() { wait_until "the lab's processes to end" none_left_after_kill; }
