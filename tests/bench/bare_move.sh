#!/bin/bash
# bare_move.sh CLOUD COLO JOB...: the least that moves jobs. It checks nothing, and could not go back.
set -euo pipefail
cloud=$1 colo=$2
shift 2

scancel --signal=USR1 --partition=train
for job in "$@"; do
  (
    until [[ -e $cloud/$job/checkpoints/saved-by-0 ]]; do sleep 0.05; done
    rsync -a "$cloud/$job/checkpoints/" "link:$colo/$job/checkpoints/"
  ) &
done
wait
scancel --partition=train &
# shellcheck disable=SC2029 # the names are meant to be filled in here
ssh login01 bash -lc "'for job in $*; do sbatch --quiet $colo/\$job/job.sh & done; wait'"
wait
