#!/bin/bash
# hold-namespace.sh FOLDER side|host NAME: furnishes the new namespaces that it was started in, and keeps them alive.
set -euo pipefail
# shellcheck source=/dev/null
. "$1/settings"
# shellcheck source=lib/processes.sh
. "$LAB/lab/lib/processes.sh"
# shellcheck source=lib/site.sh
. "$LAB/lab/lib/site.sh"

"build_$2" "$3"
echo ready
exec sleep infinity
