#!/bin/sh
# ssh, scp and sftp on a lab host. They find their configuration through the password file, not through $HOME.
exec "/usr/bin/${0##*/}" -F "$LAB/run/ssh_config" "$@"
