# shellcheck shell=sh
# Goes before each script that asks about GPUs.

# launch COMMAND...: runs it through $LAUNCHER, whose words are never read as shell text.
launch() {
  set -f
  # shellcheck disable=SC2086
  ${LAUNCHER:-} "$@"
}

# keep PATTERN COMMAND... and drop PATTERN COMMAND...: filter the output's lines, and keep the command's exit code.
keep() { filter -E "$@"; }
drop() { filter -vE "$@"; }
filter() {
  filter_options=$1 filter_pattern=$2 filter_code=0
  shift 2
  filter_output=$("$@") || filter_code=$?
  if [ "$filter_code" -ne 0 ]; then
    printf '%s\n' "$filter_output"
    return "$filter_code"
  fi
  printf '%s\n' "$filter_output" | grep -a "$filter_options" -e "$filter_pattern" || [ $? -eq 1 ]
}

# The list of supported clocks is most of the report, and says nothing about health.
gpu_details() { drop '<supported_graphics_clock>' launch nvidia-smi -q -x; }
