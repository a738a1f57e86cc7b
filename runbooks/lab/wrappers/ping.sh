#!/bin/bash
# The real ping, for a lab that is not a site. Its privilege makes the loader ignore nss_wrapper, so a lab host's name is
# looked up for it.
host=${*: -1}
address=$(awk -v name="$host" '$2 == name { print $1; exit }' "$LAB/run/hosts")
exec /usr/bin/ping "${@:1:$#-1}" "${address:-$host}"
