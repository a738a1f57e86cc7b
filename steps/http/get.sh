# shellcheck shell=sh
# A GET by the curl configuration in $REQUEST. The body is followed by a line with the status and the seconds taken.

# The first line of a file, as it stands between a configuration's quotes.
line_of() {
  line=$(sed -e 's/\r$//' -e 's/[\\"]/\\&/g' -e q <"$1") || return
  [ -n "$line" ] || { echo "the first line of $1 is empty" >&2 && return 1; }
  printf %s "$line"
}

# The configuration goes through a pipe, so that `ps` shows neither credentials nor the address, which may hold some.
get() {
  configuration=$REQUEST
  unset REQUEST
  login=
  if [ -n "${TOKEN_FILE:-}" ]; then
    login="header = \"Authorization: Bearer $(line_of "$TOKEN_FILE")\""
  elif [ -n "${PASSWORD_FILE:-}" ]; then
    login="user = \"$ESCAPED_USER:$(line_of "$PASSWORD_FILE")\""
  fi
  printf '%s\n' "$configuration" "$login" | curl --disable --silent --show-error --globoff --proto =http,https \
    --write-out '\n@@status %{http_code} %{time_total}\n' --config -
}
section get get
