#!/bin/sh
# The part of the runner that sends what a command wrote into the spool. link.sh lists the common variables.
# Sizes and offsets count the 7 bytes of the header that starts each file.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # _as_owner is several words, or none

# _deliver HOW CODE AGE OUT ERR: sends both streams, and then the `end` line with these words.
# OUT and ERR are SIZE:FLAW. Reads _keep.
_deliver() {
  _ending=$* _out_size=${4%:*} _err_size=${5%:*} _inline_lines=''
  _send_stream out "$_out_size"
  _send_stream err "$_err_size"
  printf '%s@@%s end %s\n' "$_inline_lines" "$_request" "$_ending"
}

# _send_stream out|err SIZE: sends all of it, or its first and last _keep bytes.
_send_stream() {
  _stream=$1 _size=$2
  if [ "$_size" -le $((2 * _keep + 7)) ]; then
    [ "$_size" -le 900 ] && [ -z "$_account" ] && _inline_text <"$_files.$_stream" && return
    _send_bytes head 0 "$_size"
  else
    _send_bytes head 0 $((_keep + 7))
    _send_bytes tail $((_size - _keep)) "$_keep"
    _free_middle
  fi
}

# Spares short plain text the processes that base64 costs: it travels as LENGTH:LINE pairs. Fails for anything else.
# Reads the stream from standard input, and _stream and _size. Adds a line to _inline_lines.
_inline_text() {
  _pairs='' _bytes_read=0
  while [ "$_bytes_read" -le "$_size" ] && IFS= read -r _line; do
    case $_line in *[!"$_tab"\ -~]*) return 1 ;; esac
    _pairs=$_pairs${#_line}:$_line
    _bytes_read=$((_bytes_read + ${#_line} + 1))
  done
  # `read` drops NUL bytes, which leaves the count short. The one byte more is the newline from _measure_stream.
  [ "$_bytes_read" -eq $((_size + 1)) ] && [ ${#_pairs} -le 950 ] || return
  _inline_lines="$_inline_lines@@$_request $_stream-text $_pairs
"
}

# _send_bytes head|tail OFFSET COUNT: sends part of a file in base64. Reads _stream.
_send_bytes() {
  _part=$1 _offset=$2 _byte_count=$3
  $_as_owner dd if="$_files.$_stream" bs=64K iflag=skip_bytes,count_bytes skip="$_offset" count="$_byte_count" |
    base64 -w 3000 | stdbuf -oL nl -ba -w1 -s "@@$_request $_stream-$_part "
}

# Gives back the disk space of what will never be sent, once that is over 4 MiB. The last 2 MiB of it stay, for _watch.
# Reads _stream, _size and _keep.
_free_middle() {
  [ "$_size" -le $((2 * _keep + 4194304)) ] ||
    fallocate -p -o $((_keep + 7)) -l $((_size - 2 * _keep - 2097152)) "$_files.$_stream"
}

# Frees the middle of a running command's output. Reads _run_keep.
_trim() {
  _keep=$_run_keep
  for _stream in out err; do
    _size=$(stat -c %s "$_files.$_stream")
    _free_middle
  done
}

# _overwrite out|err OFFSET BASE64, and _erase out|err OFFSET COUNT: the controller has found a secret that this host
# was not told to mask, or cannot rule one out in the part that it was not sent. The files keep their sizes.
_overwrite() {
  _borrow_account || return
  printf %s "$3" | base64 -d | $_as_owner dd of="$_files.$1" bs=64K oflag=seek_bytes seek="$2" conv=notrunc
}

_erase() { _borrow_account && $_as_owner fallocate -p -o "$2" -l "$3" "$_files.$1"; }

# _send_growth out|err FROM TO: sends those bytes, or only their last MiB. Fails if there are none.
_send_growth() {
  _stream=$1 _from=$2 _to=$3
  [ "$_to" -gt "$_from" ] || return
  [ $((_to - _from)) -le 1048576 ] || _from=$((_to - 1048576))
  _say "$_stream-at" "$_from"
  _send_bytes head "$_from" $((_to - _from))
  return 0
}
