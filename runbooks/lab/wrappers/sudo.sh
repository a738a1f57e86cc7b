#!/bin/sh
# Simulated sudo, for a lab that is not a site: runs the command as the same user.
while [ $# -gt 0 ]; do
  case $1 in
    --)
      shift
      break
      ;;
    -u | -g | -p) shift 2 ;;
    -*) shift ;;
    *) break ;;
  esac
done
[ $# -eq 0 ] || exec env "$@"
