#compdef migrate
# shellcheck shell=bash disable=SC2154  # zsh sets words, CURRENT and funcstack
# zsh completion for migrate. The binary knows its own commands, and reads the runbook for phases and steps.
_migrate() {
  local candidate found=()
  while read -r candidate; do
    found+=("$candidate")
  done < <("${words[1]}" completion words -- "${words[@]:1:$((CURRENT - 1))}" 2>/dev/null)
  if ((${#found[@]})); then compadd -- "${found[@]}"; else _files; fi
}
if [[ ${funcstack[1]} == _migrate ]]; then _migrate; else compdef _migrate migrate; fi
