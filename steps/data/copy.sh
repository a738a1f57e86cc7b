# shellcheck shell=sh
# Runs the copying tool in $WORDS, and keeps one line of its progress for each percent. $RESEND holds
# percent-encoded names, which the tool reads from its input.
eval "set -- $WORDS"

names() {
  [ -z "${RESEND:-}" ] || python3 -c '
import os, sys, urllib.parse
for name in os.environ["RESEND"].split():
    sys.stdout.buffer.write(urllib.parse.unquote_to_bytes(name) + b"\n")'
}

# Line by line in the shell, because awk and tr hold their output back.
keep_progress() {
  last=
  while IFS= read -r line; do
    case $line in
      '') continue ;;
      *%*)
        percent=${line%%%*}
        [ "${percent##* }" != "$last" ] || continue
        last=${percent##* }
        ;;
    esac
    printf '%s\n' "$line"
    [ -z "${PROGRESS_FILE:-}" ] || printf '%s\n' "$line" >>"$PROGRESS_FILE"
  done
}

# A pipeline loses the tool's exit code, so that travels on descriptor 5.
run_tool() {
  if names | "$@"; then echo 0 >&5; else echo $? >&5; fi
}

copy() {
  { code=$({ run_tool "$@" | stdbuf -oL tr '\r' '\n' | keep_progress >&4; } 5>&1); } 4>&1
  return "$code"
}

section copy copy "$@"
