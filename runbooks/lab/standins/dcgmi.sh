#!/bin/sh
# A simulated `dcgmi diag -r LEVEL -j`, in the format of DCGM 4. It tests nothing.
# fault: dcgm-fail  simulated GPU 6 of these hosts fails DCGM's memory test
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"
# shellcheck source=load.sh
. "$LAB/lab/standins/load.sh"

if [ "$1 $2 $4" != 'diag -r -j' ]; then
  echo "the simulated dcgmi does not know: $*" >&2
  exit 2
fi
failing='' code=0
if has_fault dcgm-fail; then failing=memory/6; fi

# category CATEGORY TEST
category() {
  summary=Pass comma=
  echo "{\"category\": \"$1\", \"tests\": [{\"name\": \"$2\", \"results\": ["
  for gpu in $gpus; do
    outcome='"status": "Pass"'
    if [ "$2" = diagnostic ]; then
      speed_of "$gpu"
      outcome="$outcome, \"info\": [\"GPU $gpu calculated at approximately $speed.00 gigaflops during this test\"]"
    fi
    if [ "$2/$gpu" = "$failing" ]; then
      outcome='"status": "Fail", "warnings": [{"warning": "A simulated memory mismatch was detected."}]'
      summary=Fail code=226
    fi
    echo "$comma{\"entity_group\": \"GPU\", \"entity_id\": $gpu, $outcome}"
    comma=,
  done
  echo "], \"test_summary\": {\"status\": \"$summary\"}}]}"
}

echo '{"DCGM Diagnostic": {"test_categories": ['
if [ -n "$gpus" ]; then category Deployment software; fi
if [ "$3" = diagnostic ]; then
  apply_load "${6##*test_duration=}"
  echo ,
  category Hardware diagnostic
elif [ -n "$gpus" ] && [ "$3" -gt 1 ]; then
  echo ,
  category Hardware memory
  echo ,
  category Integration pcie
fi
echo ']}, "metadata": {"version": "4.4.2 (simulated)"}}'
exit "$code"
