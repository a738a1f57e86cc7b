#!/usr/bin/env bash
# run.sh [SECONDS] [TARGET...]: builds the fuzz targets in build-fuzz/ and runs each for that long (default 120), as
# many at a time as FUZZ_JOBS says (default: the cores). Without names it runs all; with 0 seconds it only lists them.
# To repeat a finding: FUZZ_TARGET=NAME build-fuzz/fuzz build-fuzz/findings/NAME-crash-...
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$PWD/build-fuzz

seconds=120
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
  seconds=$((10#$1))
  shift
fi

export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# Configured every time, because the list of sources follows the #include lines.
cmake -S tests/fuzz -B "$build" -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  --log-level=WARNING >/dev/null
cmake --build "$build" --parallel "$(nproc)" >&2

mapfile -t known < <(env -u FUZZ_TARGET "$build/fuzz")
((${#known[@]})) || { echo "run.sh: $build/fuzz lists no targets" >&2 && exit 1; }
if ((seconds == 0)); then
  printf '%s\n' "${known[@]}"
  exit
fi
(($#)) || set -- "${known[@]}"
for target in "$@"; do
  [[ " ${known[*]} " == *" $target "* ]] || { echo "run.sh: no target is named $target; there are: ${known[*]}" >&2 && exit 2; }
done

python3 -B tests/fuzz/seeds.py "$build/seeds"
mkdir -p "$build"/{findings,logs,empty}

# What a target finds worth keeping stays in its corpus folder for the next run.
fuzz_one() {
  local corpus=$build/corpus/$1 log=$build/logs/$1.log
  mkdir -p "$corpus"
  cd "$build/empty"
  if FUZZ_TARGET=$1 "$build/fuzz" -max_total_time="$seconds" -max_len=65536 -timeout=25 -print_final_stats=1 \
    -entropic_scale_per_exec_time=1 -artifact_prefix="$build/findings/$1-" "$corpus" "$build/seeds" >"$log" 2>&1; then
    printf '%-20s ok      %s executions\n' "$1" "$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")"
  else
    printf '%-20s FAILED  see %s\n%s\n' "$1" "$log" "$(grep -a -m 3 -E 'ERROR|runtime error|Test unit written' "$log")"
    return 1
  fi
}
export -f fuzz_one
export build seconds
# shellcheck disable=SC2016
printf '%s\n' "$@" | xargs -P "${FUZZ_JOBS:-$(nproc)}" -n 1 bash -c 'fuzz_one "$1"' fuzz || exit 1
