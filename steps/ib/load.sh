# shellcheck shell=sh
# The operator's own load. Only its exit code is judged, so its output may be of any length.
exec sh -ec "$IB_LOAD" >&2
