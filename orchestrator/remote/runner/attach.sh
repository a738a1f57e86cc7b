#!/bin/sh
# The part of the runner that serves requests about a command which another process supervises.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# Sleeps a little longer each time, and ends the request once the link has gone.
_pause() {
  kill -0 $$ || exit
  _pauses=$((${_pauses:-0} + 1))
  if [ "$_pauses" -le 20 ]; then sleep 0.05; else sleep 0.25; fi
}

# _collect ANNOUNCE
_collect() {
  _announce=$1
  _read_claim "$_key"
  [ -n "$_owner" ] || _note seal "$_key" "$_boot"
  _attach
}

_attach() {
  _read_claim "$_key"
  case $_owner in
    '') _say unwritable && return ;;
    seal*) _say sealed "${_owner#* }" && return ;;
  esac
  while [ -z "$_exit" ] && _alive "$_key"; do
    if [ "$_announce" = 1 ] && [ -n "$_run" ]; then _say started && _announce=0; fi
    _pause
  done
  _read_claim "$_key"
  if [ -n "$_void" ]; then
    _say "$_void"
  elif [ -n "$_exit" ]; then
    _keep=${_run:-0}
    _keep=${_keep##* }
    set -- $_exit $_owner
    _now
    _age=$((_clock - $3))
    [ "$7" = "$_boot" ] || _age=$((($(date +%s) - $(stat -c %Y "$_journal")) * 100))
    _deliver "$1" "$2" "$_age" "$4" "$5"
  else
    _say lost "${_run:+ran}"
  fi
}

_stop() {
  _read_claim "$_key"
  # The launch may be just ahead of this request, and not have got as far as its command.
  while [ -z "$_run$_void$_exit" ] && [ "${_owner%% *}" != seal ] && [ "${_pauses:-0}" -lt 200 ]; do
    _pause
    _read_claim "$_key"
  done
  _alive "$_key" || return
  true >"$_files.stop"
  _session end
}

# _watch OUT_OFFSET ERR_OFFSET
_watch() {
  _out_at=$1 _err_at=$2
  while :; do
    _living=yes
    _alive "$_key" || _living=''
    set -- "$(stat -c %s "$_files.out")" "$(stat -c %s "$_files.err")"
    _read_claim "$_key"
    if [ -n "$_exit" ]; then
      set -- $_exit
      set -- "${4%:*}" "${5%:*}"
      _living=''
    elif [ -n "$_living" ] && _is_ending; then
      set -- 0 0
    fi
    _follow out "$_out_at" "${1:-0}" && _out_at=$1
    _follow err "$_err_at" "${2:-0}" && _err_at=$2
    # An intent is on the controller's disk a moment before its claim is here.
    [ -n "$_living" ] || { [ -z "$_owner" ] && [ "${_pauses:-0}" -lt 40 ]; } || break
    _pause
  done
  _say watched "${_exit:+ended}"
}

# Whether the byte that _measure appends may already be there.
_is_ending() {
  while read -r _kind _of _rest; do
    [ "$_kind:$_of" != "ending:$_key" ] || return 0
  done <"$_journal"
  return 1
}
