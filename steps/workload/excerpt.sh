# shellcheck shell=sh
# Runs the Python program on stdin as $LOG_OWNER. Root often cannot read a home on NFS, and must not follow its links.
run_as_owner() {
  set -- python3 -I - "$LOG_REQUEST"
  if [ -n "$LOG_OWNER" ] && [ "$LOG_OWNER" != "$(id -un)" ]; then set -- sudo -n -H -u "$LOG_OWNER" -- "$@"; fi
  "$@"
}
