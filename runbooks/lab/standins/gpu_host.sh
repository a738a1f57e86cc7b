# shellcheck shell=sh disable=SC2034
# The simulated GPU host that the stand-ins for nvidia-smi, dcgmi, lspci and the like describe.
# fault: driver-drift  these hosts have an older simulated GPU driver
# fault: gpu-missing  simulated GPU 7 of these hosts is gone

has_fault() { [ -f "$LAB/faults/$1" ] && grep -qsx "$LAB_NODE" "$LAB/faults/$1"; }

model='NVIDIA H100 80GB HBM3 (simulated)'
driver=580.105.08
if [ -f "$LAB/hosts/$LAB_NODE/driver" ]; then read -r driver <"$LAB/hosts/$LAB_NODE/driver"; fi
if has_fault driver-drift; then driver=580.82.07; fi

gpus='0 1 2 3 4 5 6 7'
if has_fault gpu-missing; then gpus='0 1 2 3 4 5 6'; fi
case $LAB_NODE in
  gpu[0-9]* | cloud[0-9]*) ;;
  *) gpus= ;;
esac

# udev may have renamed the adapters. The host's ibstat knows.
adapter_prefix() { if ibstat mlx5_ib0 >/dev/null 2>&1; then echo mlx5_ib; else echo mlx5_; fi; }
