#!/usr/bin/env bash
# demo.sh MIGRATE [--temporary] [--keep] [--by-hand] [--transcript] [--json]: what `migrate demo` runs, from FOLDER/lab.
# It tells the story, writes every command and its output to transcript.txt, and stops at the first exit code that is
# not the expected one.
#
# needs: fio fio
# needs: iperf3 iperf3
set -euo pipefail

MIGRATE=$1
shift
OPTIONS=" $* "
FOLDER=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
TRANSCRIPT=$FOLDER/transcript.txt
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

as_typed() {
  local word line='$'
  for word in "$@"; do
    if [[ $word =~ ^[A-Za-z0-9_./=:,+-]+$ ]]; then line+=" $word"; else line+=" ${word@Q}"; fi
  done
  echo "$line"
}

# tell CODE PATTERN COMMAND...: the story has the command and the lines that match. With no pattern it has neither.
tell() {
  local wanted=$1 pattern=$2 code=0 output=$FOLDER/lab/output.txt
  shift 2
  if given --transcript || [[ -n $pattern ]]; then styled 1 "$(as_typed "$@")"; fi
  if given --transcript; then
    "$@" </dev/null 2>&1 | tee "$output" || code=$?
  else
    "$@" </dev/null >"$output" 2>&1 || code=$?
  fi
  ((code == 0)) || echo "[exit $code]" >>"$output"
  { as_typed "$@" && cat "$output"; } >>"$TRANSCRIPT"
  if given --transcript; then
    ((code == 0)) || styled 2 "[exit $code]"
  elif ((code != wanted)); then
    cat "$output"
  elif [[ -n $pattern ]]; then
    grep -E -- "$pattern" "$output" | sed -e "s|$FOLDER/||g" -e 's/^ */  /' | uniq || true
  fi
  ((code == wanted)) || {
    echo "demo: ${*:1:3} should have exited $wanted" >&2
    exit 1
  }
}

# expect CODE COMMAND...
expect() { tell "$1" '' "${@:2}"; }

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
    say "The lab is still running. The first command takes you there, and the last stops it. \`migrate serve\` prints the" \
      "link of the board, a live page on which to follow your runs in a browser."
    printf '  %s\n' "cd $FOLDER/migration && PATH=$(dirname "$MIGRATE"):\$PATH" 'migrate serve --listen 127.0.0.1:0 &' \
      'migrate status' "$FOLDER/lab.sh down"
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
  say "This moves three training jobs from a 4-node cloud to a 6-node colocation, on this machine. SSH, OpenSM," \
    "Slurm, PyTorch and Prometheus are real. SIMULATED: the InfiniBand switches and adapters, the GPUs, NCCL, RDMA" \
    "bandwidth, and what people attest; and sudo, unless you are root."
  cd "$FOLDER"
  bash lab/lab.sh needs
  show bash lab/lab.sh up --gpus 6 --cloud 4 --rails 2 --with slurm --operator
  tell 0 '^Wrote' migrate init migration
  show lab/slurm/site.sh configure migration
  show lab/slurm/site.sh waves migration
  show lab/slurm/site.sh train
  show lab/slurm/site.sh train ben speech
  show lab/slurm/site.sh train cho vision
  cd migration
}

groundwork() {
  show ../lab/slurm/site.sh own .
  show sed -i '/^facility:/,/people:/ s/operator//' owners.yaml
  show migrate validate
  say "Nothing advances unowned or unproven. Nobody owns the facility yet."
  tell "$BLOCKED" 'owner for' migrate run phase1
  show sed -i '/^facility:/,/people:/ s/\[\]/[operator]/' owners.yaml
  say "It gets an owner. Phases 0 and 1 measure the cloud and the circuit, and people attest to the rest." \
    "Then someone stops OpenSM: the ports stay Active, but phase 2 notices."
  expect "$WAITING" migrate run phase0
  attest phase0 representative
  show migrate run phase0
  expect "$WAITING" migrate run phase1
  attest phase1 cross-connects power-and-cooling floor-and-cable-plan out-of-band-access support
  approve phase1
  show migrate run phase1
  show ../lab.sh manager stop
  tell "$FAILED" '^[^ ].*subnet-manager failed' migrate run phase2
  show ../lab.sh manager start
  tell 0 'phase2 passed' migrate resume
}

# move WAVE: from preflight to acceptance
move() {
  tell "$WAITING" 'will be stopped for' migrate run "preflight/$1"
  approve "preflight/$1"
  tell 0 '^phase[34][^ ]* passed' migrate run "phase3/$1" "phase4/$1"
  expect "$WAITING" migrate run "phase5/$1"
  attest "phase5/$1" training-continues
  approve "phase5/$1"
  show migrate run "phase5/$1"
}

pilot() {
  say "The pilot's two nodes are proven against the cloud, and the data is copied, while all three jobs train."
  tell 0 '^ *(nccl-|step-time )|^commission.* passed' migrate run commission/pilot
  show migrate run seed
  say "A rehearsal starts the pilot's job from a copy of its checkpoint, with its writes kept apart."
  tell 0 'started from its checkpoint|^not tried in preflight' migrate run --rehearsal phase0 phase1 phase2 preflight/pilot
  say "Preflight finds the job and forecasts its downtime. People approve now, so nobody is waited for once it stops."
  move pilot
  say "Its last step in the cloud, and its first in the colocation. The other two jobs have not noticed."
  tell 0 . bash -c 'tac ../storage/cloud/home/ana/train.log | grep -m 1 iteration; grep -m 1 iteration ../storage/colo/home/ana/train.log'
}

second_wave() {
  say "The other four nodes arrive. One has a failing GPU, and is quarantined before any job depends on it."
  show ../lab.sh fault ecc-error gpu04
  tell "$FAILED" 'uncorrect' migrate run commission/rest
  tell 0 'excluded|^wrote' migrate quarantine gpu04 --reason 'ECC errors'
  tell 0 '^commission.* passed' migrate run commission/rest
  say "The second wave takes whatever jobs still run in the cloud."
  move rest
}

handover() {
  local step
  say "Phase 6 checks the monitoring, has people sign for their tasks, and releases the cloud once no job is left there."
  for step in on-call patching restore-test route-traffic-by-hand; do
    expect "$WAITING" migrate run phase6
    attest phase6 "$step"
  done
  expect "$WAITING" migrate run phase6
  show sleep 2
  expect "$WAITING" migrate run phase6
  approve phase6 --step release-cloud-by-hand
  attest phase6 release-cloud-by-hand
  expect "$WAITING" migrate run phase6
  approve phase6
  tell 0 'phase6 passed' migrate run phase6
}

review() {
  say "Every gate has passed. The audit log holds each refusal, measurement and approval, and the report is one page."
  tell 0 '^(downtime|excluded)' migrate status
  show migrate audit --gate phase2
  tell 0 . migrate audit verify
  show migrate report --output report.md
  tell 0 '^\| Job \||\| moved \|' cat report.md
  tell 0 'report.html' migrate report
  say "The migration took $SECONDS s. For every command and all its output: migrate demo --transcript."
}

if given --json; then exec 3>&1 1>&2; fi
trap finish EXIT
trap 'exit 130' INT TERM HUP PIPE
prepare 3>&-
if ! given --by-hand; then
  for act in groundwork pilot second_wave handover review; do "$act" 3>&-; done
fi
