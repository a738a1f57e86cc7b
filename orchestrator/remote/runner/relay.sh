#!/bin/sh
# The part of the runner that stands between a command and its spool files, where output cannot go straight there:
# it holds secrets, the command reopens /dev/stdout or /dev/stderr, or the disk is nearly full.
# Descriptors 3 and 4 are the files; 5 and 6 are what the command will write to.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

_start_relays() {
  read -r _mark </proc/sys/kernel/random/uuid
  _out_relay='' _err_relay=''
  mkfifo "$_files.1" "$_files.2" "$_files.3" "$_files.4" || _refuse full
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

# A shell variable cannot hold NUL, so `cut` turns each into the mark and a line break.
_start_relay() {
  stdbuf -oL cut -d '' -f 1- --output-delimiter="$_mark
" <"$1" >"$2" 3>&- 4>&- 5>&- 6>&- &
  (
    exec <"$2" >&"$3" 3>&- 4>&- 5>&- 6>&-
    _relay
  ) &
}

# The end is a marked line, not end of file, because a daemon may hold the pipe for ever.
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
      exec 7<&0 >/dev/null
      cat <&7 & # keeps a daemon from dying of a broken pipe
      return "$_status"
    fi
  done
  return 1
}

_mask() {
  _masked=''
  while :; do
    case $_line in *"$_secret"*) ;; *) break ;; esac
    _before=${_line%%"$_secret"*}
    _masked=$_masked$_before'***'
    if [ ${#_before} -lt 2000 ]; then
      _line=${_line#*"$_secret"}
    else # removing a prefix takes the shell quadratic time
      _line=$(printf %s "$_line" | tail -c +$((${#_before} + ${#_secret} + 1)))
    fi
  done
  _line=$_masked$_line
}
