#!/bin/sh
# session.sh alive|end SESSION START: asks after, or ends, every process in a command's session.
# A session holds the command's process group and any groups made inside it, by `timeout` or `mpirun` for instance.
# Its leader had started by the time START.
action=$1 session=$2 leader_start=$3

# Sets members, the ids of the session's living processes. Fails if there are none.
find_members() {
  members=''
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    set -f
    # shellcheck disable=SC2086 # split into fields
    set -- ${line##*) }
    set +f
    pid=${line%% *} state=$1 its_session=$4 its_start=${20}
    # A later process has the leader's id. The kernel reuses that only once the session is empty.
    if [ "$pid" = "$session" ] && [ "$its_start" -gt "$leader_start" ]; then return 1; fi
    [ "$state" != Z ] || continue
    # The leader counts even before it has called setsid.
    if [ "$its_session" = "$session" ] || [ "$pid" = "$session" ]; then members="$members $pid"; fi
  done
  [ -n "$members" ]
}

find_members || exit
[ "$action" = end ] || exit 0

# shellcheck disable=SC2086 # a list of numbers
kill -TERM $members
# shellcheck disable=SC2086
kill -CONT $members
rounds=0
while find_members && [ "$rounds" -lt 100 ]; do
  rounds=$((rounds + 1))
  # shellcheck disable=SC2086
  [ "$rounds" -lt 40 ] || kill -KILL $members
  sleep 0.1
done
