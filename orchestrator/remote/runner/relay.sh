#!/bin/sh
# The part of the runner that stands between a command and its spool files, where output cannot go straight there:
# it holds secrets, the command reopens /dev/stdout or /dev/stderr, or the disk is nearly full.
# link.sh and supervisor.sh list the common variables and the descriptors.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# Points descriptors 5 and 6 at relays. Reads _relayed.
# Sets _mark, a text that no command prints, and _out_relay and _err_relay: process ids, or empty.
_start_relays() {
  read -r _mark </proc/sys/kernel/random/uuid
  _out_relay='' _err_relay=''
  mkfifo "$_files.1" "$_files.2" "$_files.3" "$_files.4" || _refuse_claim full
  case $_relayed in *o*)
    _start_relay "$_files.1" "$_files.2" 3
    _out_relay=$!
    exec 5>"$_files.1"
    ;;
  esac
  case $_relayed in *e*)
    _start_relay "$_files.3" "$_files.4" 4
    _err_relay=$!
    exec 6>"$_files.3"
    ;;
  esac
}

# _start_relay RAW_FIFO MARKED_FIFO DESCRIPTOR: leaves the relay's process id in $!. Reads _mark.
# A shell variable cannot hold NUL, so `cut` first turns each into the mark and a line break.
_start_relay() {
  _raw_fifo=$1 _marked_fifo=$2 _descriptor=$3
  stdbuf -oL cut -d '' -f 1- --output-delimiter="$_mark
" <"$_raw_fifo" >"$_marked_fifo" 3>&- 4>&- 5>&- 6>&- 8<&- &
  (
    exec <"$_marked_fifo" >&"$_descriptor" 3>&- 4>&- 5>&- 6>&- 8<&-
    _relay
  ) &
}

# Ends each relay with a marked line. End of file would not do, because a daemon may hold the pipe for ever.
# Reads what _start_relays sets. Sets _out_flaw or _err_flaw if a relay could not write.
_end_relays() {
  if [ -n "$_out_relay" ]; then
    echo "$_mark." >&5
    wait "$_out_relay" || _out_flaw=full
  fi
  if [ -n "$_err_relay" ]; then
    echo "$_mark." >&6
    wait "$_err_relay" || _err_flaw=full
  fi
  exec 5>&- 6>&-
  rm -f "$_files.1" "$_files.2" "$_files.3" "$_files.4"
}

# Copies input to output up to the marked line, masking secrets. Fails if any of it is lost. Reads _mark and _secrets.
_relay() {
  trap : HUP
  _status=0
  eval "set -- $_secrets"
  while IFS= read -r _line; do
    case $_line in
      *"$_mark") _line=${_line%"$_mark"} _format='%s\000' ;;
      *"$_mark.") _line=${_line%"$_mark."} _format='%s' ;;
      *) _format='%s\n' ;;
    esac
    for _secret; do
      case $_line in *"$_secret"*) _mask ;; esac
    done
    # shellcheck disable=SC2059 # one of the three formats above
    printf "$_format" "$_line" || _status=1
    if [ "$_format" = %s ]; then
      # Goes on draining the pipe, so that a daemon which still writes to it is not killed.
      exec 7<&0 >/dev/null
      cat <&7 &
      return "$_status"
    fi
  done
  return 1
}

# Replaces each _secret in _line by ***.
_mask() {
  _masked=''
  while :; do
    case $_line in *"$_secret"*) ;; *) break ;; esac
    _before=${_line%%"$_secret"*}
    _masked=$_masked$_before'***'
    # Removing a prefix takes the shell quadratic time, so `tail` removes a long one.
    if [ ${#_before} -lt 2000 ]; then
      _line=${_line#*"$_secret"}
    else
      _line=$(printf %s "$_line" | tail -c +$((${#_before} + ${#_secret} + 1)))
    fi
  done
  _line=$_masked$_line
}
