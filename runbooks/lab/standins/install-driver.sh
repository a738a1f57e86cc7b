#!/bin/sh
# install-driver VERSION: a simulated patch. The simulated GPUs report that driver after the next simulated reboot.
# fault: patch-fails  the simulated install-driver of these hosts fails
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"

if has_fault patch-fails; then
  echo 'the simulated driver did not build' >&2
  exit 1
fi
echo "${1:?name a version}" >>"$LAB/hosts/$LAB_NODE/installed-drivers" && echo "installed the simulated driver $1"
