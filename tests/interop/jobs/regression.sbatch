#!/bin/bash
#SBATCH --job-name=regression --account=speech --ntasks-per-node=1 --signal=USR1@90 --output=train-%j.log
srun python regression.py --default_root_dir checkpoints "$@"
