#!/bin/bash
# host-shell.sh FOLDER HOST [COMMAND...]: runs the command, or what the SSH client asked for, as that lab host.
# shellcheck source=/dev/null
. "$1/settings"
export LAB_NODE=$2
shift 2

export HOME=$LAB/hosts/$LAB_NODE/home
export PATH=$LAB/hosts/$LAB_NODE/bin:$LAB/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
if [[ $LAB_KIND == site ]]; then
  IFS=: read -r USER _ _ _ _ own_home _ < <(getent passwd "$EUID")
  export USER LOGNAME=$USER
  # Each host mounts its own folder there, so a job finds its node's programs on the PATH that it inherits.
  PATH=$LAB/run/host/bin:$PATH
  if [[ $USER != "$LAB_SSH_USER" && $own_home == "$LAB"/* ]]; then HOME=$own_home; fi
  # shellcheck source=/dev/null
  if [[ $LAB_PARTS == *slurm* ]]; then . /etc/profile.d/slurm.sh; fi
else
  # This gives a host its own name, and resolves the others' names, without a namespace or any privilege.
  export LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_HOSTNAME=$LAB_NODE NSS_WRAPPER_HOSTS=$LAB/run/hosts
fi
# shellcheck source=/dev/null
. "$LAB/hosts/$LAB_NODE/env"
cd "$HOME" || exit

if (($#)); then exec "$@"; fi
if [[ -n ${SSH_ORIGINAL_COMMAND:-} ]]; then exec sh -c "$SSH_ORIGINAL_COMMAND"; fi
exec bash
