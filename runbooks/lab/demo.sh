#!/usr/bin/env bash
# demo.sh MIGRATE [--temporary] [--keep] [--by-hand] [--json]: what `migrate demo` runs, from FOLDER/lab.
# It shows each command before running it, and stops at the first exit code that is not the expected one.
#
# needs: fio fio
# needs: iperf3 iperf3
set -euo pipefail

MIGRATE=$1
shift
OPTIONS=" $* "
FOLDER=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
FAILED=1 BLOCKED=3 WAITING=6

given() { [[ $OPTIONS == *" $1 "* ]]; }

migrate() { "$MIGRATE" "$@"; }

styled() {
  if [[ -t 1 && -z ${NO_COLOR:-} ]]; then printf '\e[%sm%s\e[0m\n' "$1" "$2"; else printf '%s\n' "$2"; fi
}

say() {
  echo
  styled '1;36' "$(fold -s -w 110 <<<"$*" | sed 's/ *$//; s/^/# /')"
}

# expect CODE COMMAND...
expect() {
  local wanted=$1 code=0 word shown='$'
  shift
  for word in "$@"; do
    if [[ $word =~ ^[A-Za-z0-9_./=:,+-]+$ ]]; then shown+=" $word"; else shown+=" ${word@Q}"; fi
  done
  styled 1 "$shown"
  "$@" </dev/null 2>&1 || code=$?
  ((code == 0)) || styled 2 "[exit $code]"
  ((code == wanted)) || {
    echo "demo: that command should have exited $wanted" >&2
    exit 1
  }
}

show() { expect 0 "$@"; }

# attest PHASE ID...
attest() {
  local id
  for id in "${@:2}"; do show migrate attest "$1" "$id" --reason 'Simulated in the lab'; done
}

approve() { show migrate approve "$@" --reason 'Demo'; }

finish() {
  local code=$? running=false
  trap '' INT TERM HUP PIPE
  set +e
  cd /
  if [[ ! -f $FOLDER/settings ]]; then
    rm -rf "$FOLDER/lab"
    if given --temporary; then rm -rf "$FOLDER"; fi
  elif [[ -d $FOLDER/migration ]] && { given --keep || given --by-hand; }; then
    running=true
    say "The lab is still running. Go on with the first two commands, and stop it with the last."
    printf '  %s\n' "cd $FOLDER/migration && PATH=$(dirname "$MIGRATE"):\$PATH" 'migrate status' "$FOLDER/lab.sh down"
  else
    "$FOLDER/lab.sh" down
    if given --temporary && ((code == 0 || code == 130)); then
      rm -rf "$FOLDER"
      say "The lab is stopped and removed. To keep the report and the records: migrate demo --dir FOLDER." \
        "To type the commands yourself: migrate demo --by-hand."
    else
      say "The lab is stopped. Its logs and the migration's records are in $FOLDER."
    fi
  fi
  if given --json; then
    local folder=${FOLDER//\\/\\\\}
    printf '{"exit":%s,"folder":"%s","running":%s,"seconds":%s}\n' "$code" "${folder//\"/\\\"}" "$running" "$SECONDS" >&3
  fi
  exit "$code"
}

prepare() {
  say "This moves a training job from one Slurm cluster to another, on this machine. SSH, OpenSM and its tools," \
    "Slurm, PyTorch and Prometheus are real. SIMULATED: the InfiniBand switches and adapters, the GPUs, NCCL, RDMA" \
    "bandwidth, and what people attest; and sudo, unless the lab can be a site with several users, which needs root."
  cd "$FOLDER"
  bash lab/lab.sh needs
  show bash lab/lab.sh up --gpus 2 --cloud 2 --with slurm --operator
  say "Write the shipped runbook, give it the lab's inventory and site values, and start training in the \"cloud\"."
  show migrate init migration
  show lab/slurm/site.sh configure migration
  show lab/slurm/site.sh train
  show cd migration
}

refusals() {
  say "Every layer gets an owner, except the facility."
  show ../lab/slurm/site.sh own .
  show sed -i '/^facility:/,/people:/ s/operator//' owners.yaml
  show migrate validate
  say "Phase 2 is refused, because the gates before it have not passed."
  expect "$BLOCKED" migrate run phase2
  say "Phase 1 is refused, because nobody owns the facility."
  expect "$BLOCKED" migrate run phase1
  show sed -i '/^facility:/,/people:/ s/\[\]/[operator]/' owners.yaml
}

baseline_and_site() {
  say "Now every layer has an owner. Phase 0 measures the cloud, then waits for a person."
  expect "$WAITING" migrate run phase0
  attest phase0 representative
  show migrate run phase0
  say "Phase 1 tests the circuit. Power, cooling and the floor plan are for their owners to attest."
  expect "$WAITING" migrate run phase1
  attest phase1 cross-connects power-and-cooling floor-and-cable-plan out-of-band-access support
  approve phase1
  show migrate run phase1
}

fabric() {
  say "Stop OpenSM. The ports stay Active, but phase 2 fails."
  show ../lab.sh manager stop
  expect "$FAILED" migrate run phase2
  say "Start OpenSM again, and resume."
  show ../lab.sh manager start
  show migrate resume
}

move() {
  say "Phase 3 records the live job and proves that it can run in the colocation. Then it has the job save a checkpoint," \
    "verifies that, holds the job and copies the data."
  expect "$WAITING" migrate run phase3
  approve phase3
  show migrate run phase3
  say "Phase 4 proves the management network, the fabric, the storage and the (simulated) GPUs, in that order."
  expect "$WAITING" migrate run phase4
  approve phase4
  show migrate run phase4
  say "Phase 5 compares the workload with the cloud's baseline, and only then resumes the job."
  expect "$WAITING" migrate run phase5
  say "The job's last step in the cloud, and its first in the colocation:"
  show grep -B 1 saved ../storage/cloud/home/ana/train.log
  show grep -m 1 iteration ../storage/colo/home/ana/train.log
  attest phase5 training-continues
  approve phase5
  show migrate run phase5
}

handover() {
  local step
  say "Phase 6 checks the monitoring, and stops at each task that is a person's."
  for step in on-call patching restore-test route-traffic-by-hand; do
    expect "$WAITING" migrate run phase6
    attest phase6 "$step"
  done
  say "The soak lasts a second here, not a week. Releasing the cloud cannot be undone, so it needs its own approval."
  expect "$WAITING" migrate run phase6
  show sleep 2
  expect "$WAITING" migrate run phase6
  approve phase6 --step release-cloud-by-hand
  attest phase6 release-cloud-by-hand
  expect "$WAITING" migrate run phase6
  approve phase6
  show migrate run phase6
}

review() {
  say "All seven gates have passed."
  show migrate status
  say "The audit log has phase 2's refusal, and what its gate measured when it passed."
  show migrate audit --gate phase2
  show migrate audit verify
  say "One page for the people who sign the move off."
  show migrate report
  say "The migration took $SECONDS s."
}

if given --json; then exec 3>&1 1>&2; fi
trap finish EXIT
trap 'exit 130' INT TERM HUP PIPE
prepare 3>&-
if ! given --by-hand; then
  for act in refusals baseline_and_site fabric move handover review; do "$act" 3>&-; done
fi
