# shellcheck shell=sh
# Runs the program and arguments that shell_quote() wrote into $WORDS.
eval "set -- $WORDS"
unset WORDS
section tool "$@"
