# shellcheck shell=sh
section gpus gpu_details
