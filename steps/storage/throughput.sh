# shellcheck shell=sh disable=SC2154
# Writes files with fio and reads them back. fio only ever sees fixed relative names inside a folder that mktemp has
# just made, so no parameter can point it at existing data or at a device.

refuse() {
  echo "$1" >&2
  exit 1
}

make_scratch() {
  [ -d "$SCRATCH_PARENT" ] || refuse "$SCRATCH_PARENT is not a folder"
  read -r type available <<TEXT
$(df -k --output=fstype,avail -- "$SCRATCH_PARENT" | tail -n 1)
TEXT
  [ -n "$available" ] || refuse "df cannot tell the free space of $SCRATCH_PARENT"
  [ "${SCRATCH_TYPE:-$type}" = "$type" ] || refuse "$SCRATCH_PARENT is on $type, not $SCRATCH_TYPE"
  [ "$available" -ge "$((2 * SCRATCH_KIB))" ] ||
    refuse "the test needs $SCRATCH_KIB KiB, over half of the $available KiB free in $SCRATCH_PARENT"
  mktemp -d -- "$SCRATCH_PARENT/.migrate-fio.XXXXXXXX"
}

# Each file is written whole before it is read: holes and preallocated blocks read back without touching the storage.
# Threads, because fio's processes leave the process group and would outlive a time-out.
measure() {
  # shellcheck disable=SC2016
  cd "$scratch" && fio --output-format=json --eta=never --thread --group_reporting --filename_format='data.$jobnum' \
    --fallocate=none --create_on_open=1 --refill_buffers --numjobs="$SCRATCH_JOBS" --size="$SCRATCH_SIZE" \
    --bs="$SCRATCH_BLOCK" --ioengine="$SCRATCH_ENGINE" --iodepth="$SCRATCH_DEPTH" --direct="$SCRATCH_DIRECT" \
    --name=write --rw="${SCRATCH_PATTERN}write" --end_fsync=1 \
    --name=read --rw="${SCRATCH_PATTERN}read" --stonewall
}

scratch=$(make_scratch)
trap 'rm -rf -- "$scratch"' EXIT
trap 'exit 143' HUP INT TERM
section fio measure
