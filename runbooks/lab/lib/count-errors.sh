#!/bin/bash
# count-errors.sh FOLDER SWITCH-PORT: raises the port's symbol error counter until it is full.
set -eu
LAB=$1
# shellcheck source=processes.sh
. "$LAB/lab/lib/processes.sh"
# shellcheck source=fabric.sh
. "$LAB/lab/lib/fabric.sh"

for ((count = 3; count <= 65535; count += 3)); do
  simulate "PerformanceSet $2 PortCounters.SymbolErrorCounter=$count"
  sleep 0.2
done
