#!/bin/sh
#SBATCH --nodes=2 --ntasks-per-node=1 --requeue --open-mode=append
# The lab's batch script. Its arguments are train.py's.
export GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
srun /usr/bin/python3 "$LAB/lab/slurm/train.py" "$@"
