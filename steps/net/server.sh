# shellcheck shell=sh disable=SC2154,SC2086
# Becomes the command in TOOL_WORDS, which holds one word a line.
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
set -f
IFS='
'
exec $TOOL_WORDS
