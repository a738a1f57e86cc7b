# shellcheck shell=bash
# bash completion for migrate. The binary knows its own commands, and reads the runbook for phases and steps.
_migrate() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _migrate migrate
