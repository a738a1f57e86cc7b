#!/bin/sh
# as_root.sh JOURNAL KEY TEXT_LENGTH RELAYED LOGIN_PATH [NAME=VALUE...] -- PROGRAM [ARG...]
# What sudo runs. Records that sudo let the command through, gives back what it needs of the login's environment, and
# becomes PROGRAM. Standard input is shell text that exports the step's variables and ends in `exec "$@"`.
# With a TEXT_LENGTH, that text and the output go by way of the spool, since sudo may keep a log of its own streams.
_journal=$1 _key=$2 _text_length=$3 _relayed=$4 _login_path=$5
shift 5
command unset TMOUT
export MIGRATE_CLAIM="$_journal.$_key" MIGRATE_PROGRESS="$_journal.$_key.progress"
if [ -n "$_text_length" ]; then
  case $_relayed in *o*) _out=1 ;; *) _out=out ;; esac
  case $_relayed in *e*) _err=3 ;; *) _err=err ;; esac
  exec >>"$MIGRATE_CLAIM.$_out" 2>>"$MIGRATE_CLAIM.$_err"
  _text=$(head -c "$_text_length" "$MIGRATE_CLAIM.env") || exit
else
  _text=$(cat) || exit
fi
printf '\nroot %s yes .\n' "$_key" >>"$_journal" || exit

# The login's folders go after sudo's secure_path, so that none can replace a system program. One that is relative,
# absent, writable by everyone or on a file server that does not answer is left out.
set -f
IFS=:
for _folder in $_login_path; do
  case :$PATH: in *:"$_folder":*) continue ;; esac
  case $_folder in /*) ;; *) continue ;; esac
  case $(timeout -s KILL 10 stat -L -c %A "$_folder" 2>/dev/null) in d???????-?) PATH=$PATH:$_folder ;; esac
done
export PATH

while [ "$1" != -- ]; do
  export "${1?}"
  shift
done
shift
eval "$_text"
