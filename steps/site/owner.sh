# shellcheck shell=sh
# What this host knows of the user $OWNER, of the uid $OWNER_UID and of $GROUP_KEYS, and which $PATHS that user can use.
look_up() { getent "$@" || [ $? -eq 2 ]; }
groups_here() {
  eval "set -- $GROUP_KEYS"
  found=$(look_up group "$@")
  echo "$found" | cut -d : -f 1,3
}

# Each path comes after its test, -r or -w. A folder that can only be entered counts as readable.
# shellcheck disable=SC2016
try_paths='while [ $# -gt 0 ]; do
  if [ ! -e "$2" ]; then echo absent
  elif test "$1" "$2" || { [ "$1" = -r ] && [ -x "$2" ]; }; then echo usable
  else echo denied; fi
  shift 2
done'

section user look_up passwd "$OWNER"
section uid look_up passwd "$OWNER_UID"
section groups groups_here
eval "set -- $PATHS"
if entry=$(getent passwd "$OWNER"); then
  section membership id -G "$OWNER"
  section paths as_owner "$OWNER" sh -c "$try_paths" paths -w "$(echo "$entry" | cut -d : -f 6)" "$@"
else
  section paths sh -c "$try_paths" paths -r / "$@"
fi
