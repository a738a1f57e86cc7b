# shellcheck shell=sh
# Runs $SCRIPT with the variables in $SETTINGS, for at most $LIMIT seconds; with $AS_ROOT, as root. Follows as_owner.sh.
eval "set -- ${SETTINGS?}"
as_owner "${AS_ROOT:+root}" timeout -k 5 "${LIMIT:?}" env "$@" sh -ec "${SCRIPT:?}" </dev/null
