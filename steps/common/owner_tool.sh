# shellcheck shell=sh
# Runs the words in $WORDS as $OWNER. $INPUT is their standard input, where no list of processes shows it.
eval "set -- $WORDS"
owner=${OWNER-} input=${INPUT-}
unset WORDS OWNER INPUT
with_input() { printf '%s' "$input" | as_owner "$owner" "$@"; }
section tool with_input "$@"
