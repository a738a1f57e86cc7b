#!/bin/sh
# The part of the runner that sends what a command wrote into the spool.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# _deliver HOW CODE AGE OUT ERR
_deliver() {
  _answer=''
  _send_stream out "${4%:*}"
  _send_stream err "${5%:*}"
  printf '%s@@%s end %s\n' "$_answer" "$_request" "$*"
}

# _send_stream SUFFIX SIZE: all of it, or its first and last _keep bytes.
_send_stream() {
  if [ "$2" -le $((2 * _keep + 7)) ]; then
    [ "$2" -le 900 ] && _inline "$1" "$2" <"$_files.$1" && return
    _send_bytes "$1" "$1-head" 0 "$2"
  else
    _send_bytes "$1" "$1-head" 0 $((_keep + 7))
    _send_bytes "$1" "$1-tail" $(($2 - _keep)) "$_keep"
    _punch "$1" "$2"
  fi
}

# Short plain text travels as LENGTH:LINE pairs. `read` drops NULs, which the count then shows.
_inline() {
  _text='' _count=0
  while [ "$_count" -le "$2" ] && IFS= read -r _line; do
    case $_line in *[!"$_tab"\ -~]*) return 1 ;; esac
    _text=$_text${#_line}:$_line
    _count=$((_count + ${#_line} + 1))
  done
  [ "$_count" -eq $(($2 + 1)) ] && [ ${#_text} -le 950 ] || return
  _answer="$_answer@@$_request $1-text $_text
"
}

# _send_bytes SUFFIX LABEL OFFSET COUNT
_send_bytes() {
  dd if="$_files.$1" bs=64K iflag=skip_bytes,count_bytes skip="$3" count="$4" | base64 -w 3000 |
    stdbuf -oL nl -ba -w1 -s "@@$_request $2 "
}

# _punch SUFFIX SIZE: gives back the disk space of what will never be sent.
_punch() {
  [ "$2" -le $((2 * _keep + 4194304)) ] ||
    fallocate -p -o $((_keep + 7)) -l $(($2 - 2 * _keep - 2097152)) "$_files.$1"
}

_trim() {
  _read_claim "$_key"
  [ -n "$_run" ] && [ -z "$_exit" ] || return
  _keep=${_run##* }
  for _stream in out err; do _punch "$_stream" "$(stat -c %s "$_files.$_stream")"; done
}

# _follow SUFFIX FROM TO: skips ahead when it has fallen more than 1 MiB behind.
_follow() {
  [ "$3" -gt "$2" ] || return
  [ $(($3 - $2)) -le 1048576 ] || set -- "$1" $(($3 - 1048576)) "$3"
  _say "$1-at" "$2"
  _send_bytes "$1" "$1-head" "$2" $(($3 - $2))
  return 0
}
