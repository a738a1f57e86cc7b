# shellcheck shell=sh
# The driver's errors in the kernel log of $LOG_SOURCE, after its first line, which shows how far back it reaches.
whole_log() {
  if [ "$LOG_SOURCE" = dmesg ]; then dmesg; else journalctl -k -b -q --no-pager -o short-monotonic; fi
}

driver_errors() {
  log=$(whole_log) || return
  printf '%s\n' "$log" | awk '/^(--|$)/ { next }
    !first++ || unfinished || /Xid|NVRM: The NVIDIA GPU|fallen off the bus/ { print }
    { unfinished = /Xid \([^)]*\): *$/ }'
}

section log driver_errors
section uptime cat /proc/uptime
