#!/bin/sh
# usage: fresh_header.sh PRECOMPILED_HEADER COMPILER_COMMAND...
#
# Runs a compiler command. If it makes the precompiled header, two things are needed for ccache's sake.
set -eu
header=$1
shift
case " $* " in
  *" c++-header "*) ;;
  *) exec "$@" ;;
esac

# CMake compiles the header with -include of itself, so ccache would take the old one for an input, and give that back
# however its sources have changed.
rm -f "$header" "$header.sum"
"$@"
# ccache reads this in place of the header, which is so large that hashing it takes longer than compiling a small file.
sha256sum <"$header" >"$header.sum"
