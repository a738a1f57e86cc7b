# shellcheck shell=sh
# Goes before every script that is sent through sectioned(). The marks are read by sections.cpp.
PATH=$PATH:/usr/sbin:/sbin
LC_ALL=C
export PATH LC_ALL

# section NAME COMMAND...: frames the command's output, errors and exit code. Its failure does not end the script.
# A shell function may be the command; it runs in a subshell, under `set -e`.
section() {
  printf '@@migrate begin %s\n' "$1"
  shift
  # Not `|| code=$?`: within that, bash ignores `set -e` and dash obeys it.
  set +e
  { section_errors=$(set -e && "$@" 2>&1 >&3 3>&- </dev/null); } 3>&1
  section_code=$?
  set -e
  printf '\n@@migrate errors\n%s\n@@migrate exit %s\n' "$section_errors" "$section_code"
}
