# shellcheck shell=sh
# rsync gives the target folder the source's mode and group, which is right only for one that the copy made.
set -eu
action=$1 folder=$2

access() { stat --dereference --format='%a %g' "$folder"; }

# The mark that seal.py left on the folder, or on one below it.
seal() {
  real=$(realpath "$folder")
  beside=${real%/*}/.migrate-sealed-${real##*/}
  if [ -d "$beside" ]; then
    printf '%s\n' "$beside"
  else
    # What this account cannot list, the copy cannot empty either.
    find "$real" -type d -name '.migrate-sealed*' -print -quit 2>/dev/null || true
  fi
}

case $action in
  prepare)
    if [ -d "$folder" ]; then
      mark=$(seal)
      if [ -n "$mark" ]; then printf 'sealed %s\n' "$mark"; else access; fi
    else
      mkdir -p "$folder"
      echo new
    fi
    ;;
  restore)
    if [ "$(access)" != "$3" ]; then
      chgrp "${3#* }" "$folder"
      # With fewer than five digits, chmod leaves a folder's setgid bit on.
      chmod "0000${3% *}" "$folder"
    fi
    ;;
  discard)
    # Or the next attempt would take it for one that somebody had set up.
    rmdir --ignore-fail-on-non-empty "$folder"
    ;;
esac
