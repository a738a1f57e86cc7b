# shellcheck shell=sh
# Prints those of $PROGRAMS, one a line, that can be run here, and then `@@ready`.
# Built-in kinds also look in the sbin folders; see steps/common/sections.sh.
PATH=$PATH:/usr/sbin:/sbin
set -f
IFS='
'
for program in $PROGRAMS; do
  if found=$(command -v -- "$program") && [ -f "$found" ] && [ -x "$found" ]; then printf '%s\n' "$program"; fi
done
echo @@ready
