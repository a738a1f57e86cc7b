#!/bin/bash
#SBATCH --job-name=language-model --account=vision --qos=high --gres=gpu:2 --output=train-%j.log
torchrun --standalone --local-addr=127.0.0.1 --nproc-per-node=2 language_model.py --output_dir checkpoints "$@"
