#!/bin/sh
# as_root.sh JOURNAL KEY LOGIN_PATH [NAME=VALUE...] -- PROGRAM [ARG...]
# What sudo runs. Records that sudo let the command through, gives back what it needs of the login's environment, and
# becomes PROGRAM. Standard input is shell text that exports the step's variables and ends in `exec "$@"`.
_journal=$1 _key=$2 _login_path=$3
shift 3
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
eval "$(cat)"
