# shellcheck shell=sh
# Runs the site's own $COMMAND. One that sets the share finds it in $PERCENT.
section command sh -ec "$COMMAND"
