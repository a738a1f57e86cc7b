#!/bin/sh
# A simulated `dcgmi diag -r LEVEL -j`, in the format of DCGM 4. It tests nothing.
# fault: dcgm-fail  simulated GPU 6 of these hosts fails DCGM's memory test
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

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
if [ -n "$gpus" ] && [ "$3" -gt 1 ]; then
  echo ,
  category Hardware memory
  echo ,
  category Integration pcie
fi
echo ']}, "metadata": {"version": "4.4.2 (simulated)"}}'
exit "$code"
