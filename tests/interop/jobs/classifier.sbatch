#!/bin/bash
#SBATCH --job-name=classifier --nodes=2 --ntasks-per-node=1 --no-requeue --open-mode=append --output=train-%j.log
export RENDEZVOUS=$PWD/rendezvous-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
srun python classifier.py --checkpoints checkpoints "$@"
