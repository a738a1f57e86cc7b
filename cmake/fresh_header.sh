#!/bin/sh
# usage: fresh_header.sh PRECOMPILED_HEADER COMPILER_COMMAND...
#
# Removes a precompiled header before it is made again. CMake compiles it with -include of itself, so ccache would
# take the old one for an input, and give that back however the headers have changed.
set -eu
header=$1
shift
case " $* " in
  *" c++-header "*) rm -f "$header" ;;
esac
exec "$@"
