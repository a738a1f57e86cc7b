# shellcheck shell=sh
# GET $URL. The body is followed by a line with the status and the seconds taken.
set -- --disable --silent --show-error --globoff --proto =http,https --max-time "$SECONDS_ALLOWED" \
  --write-out '\n@@status %{http_code} %{time_total}\n'
[ -z "${CA_FILE:-}" ] || set -- "$@" --cacert "$CA_FILE"
[ -z "${QUERY:-}" ] || set -- "$@" --get --data-urlencode "query=$QUERY"

# The token goes through a pipe, so that `ps` does not show it.
get() { { [ -z "${TOKEN:-}" ] || printf 'Authorization: Bearer %s\n' "$TOKEN"; } | curl "$@" --header @- --url "$URL"; }
section get get "$@"
