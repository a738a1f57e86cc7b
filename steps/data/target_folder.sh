# shellcheck shell=sh
# target_folder.sh open|close|discard FOLDER MARK [MODE OWNER GROUP TIME]: the first and last acts of a copy's pass.
# The mark is a file in the folder. It shows the movers that they have reached the right one, and holds what the folder
# was before: `new`, or its mode and group.
set -eu
action=$1 folder=$2 mark=$2/$3

access() { stat --dereference --format='%a %g' "$folder"; }

# With fewer than five digits, chmod leaves a folder's setgid bit on.
set_mode() { chmod "0000$1" "$folder"; }

# What seal.py left on the folder, or on one above or below it.
seal() {
  real=$(realpath --canonicalize-missing "$folder")
  above=$real
  while [ -n "$above" ]; do
    for place in "${above%/*}/.migrate-sealed-${above##*/}" "$above/.migrate-sealed"; do
      [ ! -d "$place" ] || { printf '%s\n' "$place" && return; }
    done
    above=${above%/*}
  done
  [ -d "$real" ] || return 0
  # Where a folder's link count tells of its subfolders, one that has none need not be read.
  leaf=0
  [ "$(stat --format=%h "$real")" -le 2 ] || leaf=2
  # What this account cannot list, the copy cannot empty either.
  find "$real" -type d \( -name '.migrate-sealed*' -print -quit -o -links "$leaf" -prune \) 2>/dev/null || true
}

case $action in
  open)
    sealed=$(seal)
    if [ -n "$sealed" ]; then
      printf 'sealed %s\n' "$sealed"
      exit
    fi
    if [ -d "$folder" ]; then
      before=$(access)
      [ -w "$folder" ] || chmod u+w "$folder" 2>/dev/null || true
    else
      mkdir -p "$folder"
      # Private until it has the source's mode.
      [ -z "${4-}" ] || chmod go= "$folder"
      before=new
    fi
    if [ ! -s "$mark" ] || [ -L "$mark" ]; then
      rm -f "$mark"
      echo "$before" >"$mark"
    fi
    stat --dereference --format='opened %i.%W' "$folder"
    ;;
  close)
    # An option such as --delete-excluded may have removed it.
    before=$(cat "$mark" 2>/dev/null || access)
    rm -f "$mark"
    if [ "$before" != new ]; then
      if [ "$(access)" != "$before" ]; then
        chgrp -- "${before#* }" "$folder"
        set_mode "${before% *}"
      fi
    elif [ -n "$4" ]; then
      # As rsync does, it sets those that this account may.
      chgrp -- "$6" "$folder" 2>/dev/null || true
      set_mode "$4"
      chown -- "$5" "$folder" 2>/dev/null || true
    fi
    [ -z "$7" ] || touch -m -d "@$7" "$folder" 2>/dev/null || true
    echo closed
    ;;
  discard)
    # Or the next attempt would take it for one that somebody had set up.
    if [ "$(cat "$mark")" = new ] && [ -z "$(find "$folder/" -mindepth 1 ! -name "$3" -print -quit)" ]; then
      rm "$mark"
      rmdir "$folder"
      echo discarded
    else
      echo kept
    fi
    ;;
esac
