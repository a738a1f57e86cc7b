#!/bin/sh
# Simulated sudo: runs the command as the same user. Nothing in the lab needs root, and nothing in it should get it.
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
