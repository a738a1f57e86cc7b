#!/bin/sh
# The part of the runner that deals with the spools of other accounts, which lie beside this one in a common folder.
# link.sh lists the common variables, and journal.sh those that _read_claim sets.
#
# An account writes only to its own spool. It appends its claim or seal first and reads the others' journals afterwards,
# so of two that race, at least one sees the other. Anyone can make a spool, so what those journals say can only refuse
# an attempt. An outcome is taken from one spool alone: that of the account which the log names.
# shellcheck disable=SC2154,SC2034 # shares its variables with the other parts
# shellcheck disable=SC2086 # records are split into words on purpose, with globbing off

# _each_other_account PATH FUNCTION: calls FUNCTION with that path in each other account's spool which has it.
_each_other_account() {
  [ -n "$_common" ] || return 0
  set +f
  for _their_path in "$_common"/migrate-*/"$1"; do
    set -f
    case $_their_path in "$_spool"/*) continue ;; esac
    [ ! -e "$_their_path" ] || "$2" "$_their_path"
  done
}

# _name_account PATH: sets _account, _account_uid and _account_gid to the owner of the spool that PATH is in.
# Below that entry of the sticky folder, its owner could swap links to make a file seem to be somebody else's.
_name_account() {
  _within_common=${1#"$_common"/}
  # shellcheck disable=SC2046 # three words, or more if the name has spaces
  set -- $(stat -c '%u %g %U' "$_common/${_within_common%%/*}")
  _account_uid=$1 _account_gid=$2 _account=${3:-UNKNOWN}
  [ "$_account" != UNKNOWN ] || _account=uid:$_account_uid
}

# Sets _as_owner: the words that run a program as _account. Fails if this account may not do that.
# Even root steps down, so that a planted claim cannot have it signal what the claim's author could not.
_borrow_account() {
  [ -n "$_account" ] && [ -z "$_as_owner" ] || return 0
  if [ "$_uid" = 0 ]; then
    set -- setpriv --reuid "$_account_uid" --regid "$_account_gid" --clear-groups --reset-env
  else
    set -- sudo -n -u "#$_account_uid"
  fi
  "$@" "$_sh" -c : >/dev/null && _as_owner=$*
}

# _enter_spool UID SPOOL_ID: turns this request to that account's spool. Answers `unseen`, and ends the request, unless
# that is the spool which the log names and nobody else can have written to it. Sets _own_journal.
_enter_spool() {
  _their_uid=$1 _their_spool=$_common/migrate-$1
  case $(stat -c '%u %A' "$_their_spool") in
    "$_their_uid d"????-??-?) [ -n "$_common" ] && [ -e "$_their_spool/$_folder_name/.is-$2" ] ;;
    *) false ;;
  esac || {
    _say unseen "$(id -nu "$_their_uid" || echo "uid:$_their_uid")"
    exit
  }
  _name_account "$_their_spool"
  _own_journal=$_journal _journal=$_their_spool/$_folder_name/$_slot
  _files=$_journal.$_key
}

# _rule_out_other_spools SPOOL_ID: for an intent of the first release, which names a spool but no account. Answers
# `unseen`, and ends the request, if that spool may be another account's.
_rule_out_other_spools() {
  [ -n "$_common" ] || return 0
  set +f
  for _their_spool in "$_common"/migrate-*; do
    set -f
    if [ ! -d "$_their_spool" ] || [ "$_their_spool" = "$_spool" ]; then continue; fi
    _their_migration=$_their_spool/${_folder_name%/*}
    if [ ! -x "$_their_spool" ] || { [ -d "$_their_migration" ] && [ ! -x "$_their_migration" ]; } ||
      [ -e "$_their_spool/$_folder_name/.is-$1" ]; then
      _name_account "$_their_spool"
      _say unseen "$_account"
      exit
    fi
  done
}

# _check_their_journal JOURNAL: refuses this attempt if another account has sealed it, or holds a rival.
_check_their_journal() {
  _own_journal=$_journal _journal=$1
  _read_claim "$_key"
  if [ "$_owner_kind" = seal ]; then
    _refusal="sealed $_boot"
  else
    # Journals have no order among themselves, so every claim in this one is a rival.
    _read_claim none
    _judge_rivals
    [ -z "$_refusal" ] || { _name_account "$_journal" && _refusal="$_refusal $_account"; }
  fi
  _journal=$_own_journal
  [ -z "$_refusal" ] || _refuse_claim $_refusal
}

# Answers for another account's command that has ended, when its output cannot be read from here. Reads _age.
_deliver_without_output() {
  if [ "$_exit_out$_exit_err" = 7:7: ]; then
    _say out-text '6:#spool0:'
    _say err-text '6:#spool0:'
    _say end "$_exit_how" "$_exit_code" "$_age" 7: 7:
  else
    _say private "$_account" "$_exit_how" "$_exit_code"
  fi
}

# _decline_watch JOURNAL: ends a request to watch a command that another account has claimed.
_decline_watch() {
  (
    _journal=$1
    _read_claim "$_key"
    [ "$_owner_kind" = claim ] && _name_account "$_journal" && _say watched private "$_account"
  ) && exit
}
