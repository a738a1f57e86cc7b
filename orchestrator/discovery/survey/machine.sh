# shellcheck shell=sh
# A host's GPUs, adapters and mounts. A dead GPU can hang nvidia-smi, so each tool has a time limit of its own.
LAUNCHER='timeout -k 5 40'
export LAUNCHER
section gpus gpu_details
section topology launch nvidia-smi topo -m
section ibstat launch ibstat
# It reads the kernel's table, and so waits for no file server.
section mounts findmnt --json --list --output TARGET,FSTYPE,OPTIONS
