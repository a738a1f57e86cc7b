#!/bin/bash
#SBATCH --job-name=language-model --account=vision --qos=high --gres=gpu:2 --output=train-%j.log
# Otherwise the Trainer tries to restore its optimiser to "cpu:0", which PyTorch refuses.
export ACCELERATE_TORCH_DEVICE=cpu
torchrun --standalone --local-addr=127.0.0.1 --nproc-per-node=2 language_model.py --output_dir checkpoints "$@"
