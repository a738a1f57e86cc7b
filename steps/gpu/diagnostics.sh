# shellcheck shell=sh
section diag launch dcgmi diag -r "$LEVEL" -j
