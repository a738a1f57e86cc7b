#!/bin/sh
# A simulated `nv-fabricmanager --version`.
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"
echo "Fabric Manager version is : $driver (simulated)"
