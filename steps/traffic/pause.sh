# shellcheck shell=sh
section sleep sleep "$PAUSE_SECONDS"
