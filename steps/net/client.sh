# shellcheck shell=sh disable=SC2154,SC2086
# Runs the command in TOOL_WORDS, which holds one word a line, and repeats it while its server is not listening yet.
set -f
IFS='
'

connect() {
  deadline=$(($(date +%s) + TOOL_WAIT_SECONDS))
  while :; do
    code=0
    output=$($TOOL_WORDS 2>&1) || code=$?
    case $output in
      *"$TOOL_NOT_LISTENING"*) [ "$(date +%s)" -lt "$deadline" ] || break ;;
      *) break ;;
    esac
    sleep 0.2
  done
  printf '%s\n' "$output"
  return "$code"
}

section client connect
