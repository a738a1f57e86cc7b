# shellcheck shell=sh
section gpus gpu_details
section nvlinks launch nvidia-smi nvlink -s
section fabric-manager systemctl is-active nvidia-fabricmanager
section fabric-manager-version nv-fabricmanager --version
if [ "${IMEX:-}" = true ]; then section imex systemctl is-active nvidia-imex; fi
