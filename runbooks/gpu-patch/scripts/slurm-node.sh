#!/bin/sh
# Does $ACTION to the Slurm node $NODE. It ends no job, and touches no partition.
#
#   drain    closes the node, waits for its jobs, and leaves $STAGE as its reason
#   return   resumes it, unless somebody else keeps it drained
#   check    only says whether it takes jobs
#
# The reason is the record of who keeps a node drained. It has a part for each, joined as `migrate quarantine` joins them.
set -eu
unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES SQUEUE_USERS SLURM_TIME_FORMAT
MARK='migrate patch: ' QUARANTINE='quarantined by migrate: ' JOINT=' | drained before: '

# Sets $state, such as IDLE+DRAIN, and $reason.
look() {
  shown=$(scontrol --all show node "$NODE") || {
    echo "cannot read $NODE from Slurm, which must know it by that name. $shown" >&2
    return 1
  }
  state=$(printf '%s\n' "$shown" | sed -n 's/^ *State=\([^ ]*\).*/\1/p')
  reason=$(printf '%s\n' "$shown" | sed -n 's/ \[[^][]*@[^][]*\]$//; s/^ *Reason=//p')
  [ -n "$state" ]
}

state_has() { printf '%s\n' "$state" | grep -Eq "$1"; }
is_closed() { state_has 'DRAIN|DOWN($|[+*])|FAIL'; }
is_in_service() { ! is_closed && ! state_has 'NOT_RESPONDING|\*|INVAL|UNKNOWN|FUTURE'; }

# reason_with [PART]: the others' parts of the reason, with this one. A quarantine stays first, where `reinstate` looks.
reason_with() {
  first='' others='' rest=''
  if is_closed; then rest=$reason$JOINT; fi
  while [ -n "$rest" ]; do
    part=${rest%%"$JOINT"*} rest=${rest#*"$JOINT"}
    case $part in
      '' | "$MARK"* | 'Not responding') ;;
      "$QUARANTINE"*) first=$JOINT$part ;;
      *) others=$others$JOINT$part ;;
    esac
  done
  whole=$first${1:+$JOINT$MARK$1}$others
  printf '%s\n' "${whole#"$JOINT"}"
}

# keep_drained REASON. scontrol strips a quote from each end, so it gets a pair to strip.
keep_drained() {
  if ! state_has DRAIN; then
    scontrol update NodeName="$NODE" State=DRAIN Reason="\"$1\""
  elif [ "$reason" != "$1" ]; then
    scontrol update NodeName="$NODE" Reason="\"$1\""
  fi
}

# Asks less and less often, since a job may run for days.
pause() {
  pauses=$((${pauses:-0} + 1))
  sleep $((pauses < 120 ? 1 + pauses / 4 : 30))
}

# Only squeue shows a suspended job, and only the node's state one that PrivateData hides.
is_drained_and_empty() {
  look && jobs=$(squeue --all --noheader --nodelist="$NODE" --format='%i of %u') || return
  if state_has DRAIN && ! state_has 'ALLOC|MIXED|COMPLETING' && [ -z "$jobs" ]; then return; fi
  keep_drained "$(reason_with 'waiting for its jobs to end')"
  if [ -n "$jobs" ] && [ "$jobs" != "${named:-}" ]; then printf '%s\n' "$jobs" | sed "s/^/$NODE waits for job /"; fi
  named=$jobs
  return 1
}

# Once the node is closed, a Slurm that does not answer for a while only prolongs the wait.
drain() {
  look
  state_has DRAIN || keep_drained "$(reason_with 'waiting for its jobs to end')"
  until is_drained_and_empty; do pause; done
  keep_drained "$(reason_with "$STAGE")"
}

report() {
  if is_in_service; then echo 'node=in service'; else echo "node=$state (${reason:-no reason})"; fi
}

give_up() {
  trap - EXIT
  look && keep_drained "$(reason_with 'passed its checks, but Slurm did not take it back')"
  echo "$NODE is $state in Slurm, and is not returned. See slurmd's log there." >&2
  exit 1
}

return_to_service() {
  trap give_up EXIT TERM
  until look && ! state_has 'NOT_RESPONDING|\*'; do pause; done
  others=$(reason_with)
  if [ -n "$others" ]; then
    keep_drained "$others"
    look
  else
    if is_closed; then scontrol update NodeName="$NODE" State=RESUME; fi
    until look && is_in_service; do pause; done
  fi
  trap - EXIT TERM
  report
}

case $ACTION in
  drain) drain ;;
  return) return_to_service ;;
  check) look && report ;;
  *) echo "there is no action '$ACTION'" >&2 && exit 2 ;;
esac
