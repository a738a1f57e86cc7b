# shellcheck shell=sh
# Runs the Python program on stdin. Root often cannot read a home on NFS, and must not follow its links.
run_as_log_owner() { as_owner "$LOG_OWNER" python3 -I - "$LOG_REQUEST"; }
