#!/bin/sh
# session.sh list|end|kill JOURNAL KEY SESSION START UNTIL SUPERVISOR: finds a command's processes.
# `end` sends them TERM and then KILL, and `kill` only KILL. Prints those that are left, for a person to read.
# Exits 0 if there are any, 3 if one of them is not this user's to signal, and 1 if there are none.
#
# Process and session ids are reused, so a process counts only with one of these proofs:
#   - It is in the command's SESSION, whose leader had started by the time START, and it had itself started by the time
#     UNTIL, when that session was still the command's.
#   - A `seen` record in the journal names it, with its start time.
#   - It is an orphan that has the command's MIGRATE_CLAIM in its environment, or writes to the command's output.
#   - Its parent counts, or it shares a session that the command made with a process that counts.
# shellcheck disable=SC2086 # lists are split into words on purpose
action=$1 journal=$2 key=$3 session=$4 leader_start=$5 ours_until=$6 supervisor=$7
case $session$leader_start$ours_until in '' | *[!0-9]*) exit 1 ;; esac
export LC_ALL=C
set -f

# Sets table: PID:START:PARENT:SESSION:STATE for each living process that is not far too old to be the command's.
# Sets elders, the ids of those that may adopt orphans: init, and any that are well older than the command.
# Sets reused if another process has the leader's id.
read_processes() {
  table='' elders=' 1 ' reused=''
  set +f
  for stat in /proc/[0-9]*/stat; do
    set -f
    read -r line <"$stat" || continue
    set -- ${line##*) }
    [ $# -ge 20 ] || continue
    pid=${line%% *} state=$1 parent=$2 its_session=$4 threads=${18} start=${20}
    [ $((start + 500)) -ge "$leader_start" ] || elders="$elders$pid "
    [ "$pid" != "$session" ] || [ "$start" -le "$leader_start" ] || reused=yes
    if [ $((start + 6000)) -lt "$leader_start" ] && [ "$its_session" != "$session" ]; then continue; fi
    # A zombie may still have a thread that is stuck in a driver.
    if [ "$state" != Z ] || [ "$threads" -gt 1 ]; then table="$table $pid:$start:$parent:$its_session:$state"; fi
  done
}

# take_apart ENTRY: sets a variable for each field of one entry of the table.
take_apart() {
  IFS=:
  set -- $1
  unset IFS
  pid=$1 start=$2 parent=$3 its_session=$4 state=$5
}

# holds LIST WORD: a list has a space on each side of every word.
holds() { case $1 in *" $2 "*) ;; *) return 1 ;; esac }

# Counts the process last taken apart. Adds to members and sessions, and to known and newcomers if it is new.
admit() {
  members="$members$pid "
  if [ "$its_session" = "$pid" ] || [ "$its_session" = "$session" ]; then sessions="$sessions$its_session "; fi
  holds "$known" "$pid:$start" || known="$known$pid:$start " newcomers="$newcomers $pid:$start"
}

# Sets marked: the ids of the orphans that bear the command's mark. A scheduler may copy the environment into a job,
# but a job has a parent of its own. Only ending looks outside the session, since a daemon does not keep a step running.
find_marked() {
  marked=' ' environments=/dev/null outputs=''
  for entry in $table; do
    take_apart "$entry"
    [ "$action" != list ] || [ "$its_session" = "$session" ] || continue
    if [ "$pid" = "$supervisor" ] || [ $((start + 1000)) -lt "$leader_start" ]; then continue; fi
    holds "$elders" "$parent" || continue
    outputs="$outputs /proc/$pid/fd/1 /proc/$pid/fd/2"
    # Reading the environment of a process in uninterruptible sleep may never return.
    [ "$state" = D ] || environments="$environments /proc/$pid/environ"
  done
  [ -n "$outputs" ] || return 0
  for found in $(timeout 2 grep -lzxF -e "MIGRATE_CLAIM=$journal.$key" $environments) $(writers_among $outputs); do
    found=${found#/proc/}
    marked="$marked${found%%/*} "
  done
}

# writers_among DESCRIPTOR...: prints those that lead to the command's output. It follows none, as a mount may be dead.
writers_among() {
  cd -P "${journal%/*}" || return
  files=$PWD/${journal##*/}.$key out=out err=err
  # Where there are relays, it is they that write to the files.
  [ ! -p "$files.1" ] || out=1 err=3
  QUOTING_STYLE=literal stat -c %N "$@" | while read -r descriptor _ target; do
    case $target in "$files.$out" | "$files.$err") echo "$descriptor" ;; esac
  done
}

# Sets members, the ids of the command's living processes, and newcomers. Fails if there are none.
find_members() {
  read_processes
  members=' ' sessions=' ' newcomers=''
  find_marked
  for entry in $table; do
    take_apart "$entry"
    if holds "$known" "$pid:$start" || holds "$marked" "$pid"; then
      admit
    elif [ -z "$reused" ] && [ "$start" -le "$ours_until" ]; then
      # The leader counts even before it has called setsid.
      if [ "$its_session" = "$session" ] || [ "$pid" = "$session" ]; then admit; fi
    fi
  done
  counted=' '
  while [ "$members" != "$counted" ]; do
    counted=$members
    for entry in $table; do
      take_apart "$entry"
      holds "$members" "$pid" && continue
      if holds "$members" "$parent" || holds "$sessions" "$its_session"; then admit; fi
    done
  done
  [ "$members" != ' ' ]
}

# Sets known, from the journal's `seen` records.
read_known() {
  known=' '
  [ ! -f "$journal" ] || while read -r kind its_key fields; do
    case $kind:$its_key:$fields in "seen:$key:"*' .') known="$known${fields%.}" ;; esac
  done <"$journal"
}

# Sets now, in whole seconds.
read_clock() {
  read -r now _ </proc/uptime
  now=${now%.*}
}

# end_members GRACE PATIENCE: seconds until KILL, and until it gives up, which it never does before a KILL.
# Each process is recorded before it is signalled, since its parent's death may take away the proof.
end_members() {
  read_clock
  kill_at=$((now + $1)) give_up_at=$((now + $2)) signal=TERM
  while find_members; do
    read_clock
    if [ "$signal" = KILL ] && [ "$now" -ge "$give_up_at" ]; then return; fi
    [ -z "$newcomers" ] || [ ! -f "$journal" ] || printf '\nseen %s%s .\n' "$key" "$newcomers" >>"$journal"
    [ "$now" -lt "$kill_at" ] || signal=KILL
    [ -z "$signal" ] || kill "-$signal" $members
    if [ "$signal" = TERM ]; then
      kill -CONT $members
      signal=''
    fi
    sleep 0.1
  done
}

# Where /proc hides other users' processes, only the kernel's refusal shows that the command's group is still there.
has_hidden_members() {
  [ ! -r /proc/1/stat ] && [ "$ours_until" -gt 0 ] || return
  case $(kill -0 "-$session" 2>&1) in *permitted*) ;; *) return 1 ;; esac
}

describe_members() {
  status=1
  for entry in $table; do
    take_apart "$entry"
    holds "$members" "$pid" || continue
    read -r name <"/proc/$pid/comm" || continue
    [ "$status" = 1 ] && status=0 || printf ', '
    printf '%s (process %s' "$name" "$pid"
    [ "$state" != D ] || printf ', in uninterruptible sleep'
    if ! kill -0 "$pid" && [ -d "/proc/$pid" ]; then
      printf ', of %s' "$(stat -c %U "/proc/$pid")"
      status=3
    fi
    printf ')'
  done
  if [ "$status" = 1 ] && has_hidden_members; then
    printf 'process group %s, which /proc hides' "$session"
    status=3
  fi
  return "$status"
}

read_known
case $action in
  list) find_members ;;
  end) end_members 5 12 ;;
  kill) end_members 0 3 ;;
esac
describe_members
