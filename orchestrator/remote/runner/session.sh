#!/bin/sh
# session.sh alive|end SESSION START: asks after, or ends, every process in a command's session.
# A session holds the command's process group and any groups made inside it, by `timeout` or `mpirun` for instance.
action=$1 session=$2 start=$3

find_members() {
  members=''
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    pid=${line%% *}
    set -f
    # shellcheck disable=SC2086 # split into fields
    set -- ${line##*) }
    set +f
    # The kernel reuses the number only once the session is empty.
    if [ "$pid" = "$session" ] && [ "${20}" -gt "$start" ]; then return 1; fi
    [ "$1" = Z ] || { [ "$4" != "$session" ] && [ "$pid" != "$session" ]; } || members="$members $pid"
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
