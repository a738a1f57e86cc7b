#!/bin/sh
# The part of the runner that serves requests about all of a migration's claims on this host.
# link.sh lists the common variables, and journal.sh those that _read_claim sets.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts

# _each_open_claim FOLDER FUNCTION: calls FUNCTION, with _journal and _key set, for each claim there that is not known
# to be over. Adds all claims to _claim_count.
_each_open_claim() {
  set +f
  for _journal in "$1"/*; do
    set -f
    case ${_journal##*/} in *.* | '*') continue ;; esac
    # No attempt has this key, so every claim is a rival.
    _read_claim none
    for _key in $_rivals; do
      _claim_count=$((_claim_count + 1))
      _is_over "$_key" || "$2"
    done
  done
}

# _sweep REQUEST KEY...: the request to end every command of this log, whichever account began it.
# The keys are those that the log awaits, since a claim of the first release does not name its log.
# Answers `ended` or `stuck` for each, and then `swept`.
_sweep() {
  _request=$1 _claim_count=0 _awaited="$* "
  trap : HUP PIPE
  _each_open_claim "$_folder" _sweep_claim
  _each_other_account "$_folder_name" _sweep_their_folder
  wait
  _say swept
}

_sweep_their_folder() {
  _name_account "$1"
  _each_open_claim "$1" _sweep_claim
}

# Another migration may have the same name.
_is_of_this_log() { case $_awaited in *" $_key "*) ;; *) [ "${_owner_log%.*}" = "${_log%.*}" ] ;; esac }

_sweep_claim() {
  {
    trap : HUP PIPE
    _files=$_journal.$_key
    _may_be_running "$_key" && _is_of_this_log && _stop "$_request" &&
      printf '@@%s ended %.130s\n' "$_request" "${_journal##*/}"
  } &
}

# _clean REQUEST: the request to remove this account's claims for the migration. Answers `busy` if any account's is
# alive, and otherwise `cleaned`, with the count and the other accounts that still hold claims.
_clean() {
  _request=$1 _holders=''
  _each_other_account "$_folder_name" _note_holder
  _claim_count=0
  _each_open_claim "$_folder" _refuse_cleaning
  # The id goes first, so that no claim is ever missing from a spool that still looks the same.
  if rm -f "$_folder/.id" "$_folder/.is-$_spool_id" && rm -rf "$_folder"; then
    rmdir "${_folder%/*}"
    _say cleaned "$_claim_count$_holders"
  else
    _say unwritable
  fi
}

_note_holder() {
  _claim_count=0
  _each_open_claim "$1" _refuse_cleaning
  [ "$_claim_count" = 0 ] || { _name_account "$1" && _holders="$_holders $_account"; }
}

_refuse_cleaning() {
  (_may_be_running "$_key") || return 0
  printf '@@%s busy %.130s\n' "$_request" "${_journal##*/}"
  exit
}
