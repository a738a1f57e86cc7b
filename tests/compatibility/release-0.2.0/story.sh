#!/usr/bin/env bash
# What was typed to write state.db, in a copy of this folder, with release 0.2.0 on the PATH.
set -euo pipefail

ana() {
  local wanted=$1 code=0
  migrate "${@:2}" --as ana --key key || code=$?
  ((code == wanted))
}

ssh-keygen -q -t ed25519 -N '' -f key
sed -i "s|key: \".*\"|key: \"$(cut -d' ' -f1,2 key.pub)\"|; s/name: main/name: rest/" migration.yaml

# The first round goes through without a fault.
ana 6 run --all
for wave in pilot rest; do ana 0 approve "cutover/$wave" --reason good; done
ana 0 run --all
ana 0 repeat second --reason 'the other hall'

ana 0 run survey
ana 0 exclude s1 --reason "no power"
migrate exec n1 -- true

# Job a is tried again, b is left by its owner, c is left by the runbook, and d is rolled back and done afresh.
touch fail-a fail-b fail-c
ana 1 run jobs
rm fail-a
ana 1 run jobs --retry-failed
ana 0 leave move --item b --reason 'it goes next week'
ana 0 run jobs
ana 0 rollback jobs --item d --reason 'it diverges'
ana 0 redo move --item d --reason mended
ana 0 run jobs

ana 6 run cutover/pilot
ana 0 approve cutover/pilot --reason good
ana 0 run cutover/pilot
ana 6 run cutover/rest
sed -i 's/name: rest/name: main/' migration.yaml
ana 0 amend --rename rest=main --reason 'a better name'
ana 0 approve cutover/main --reason good
migrate check survey
