"""Trains a tiny GPT-2 with HuggingFace's Trainer, under torchrun, with loader workers."""

import argparse
import os
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint


class Sequences(torch.utils.data.Dataset):
    """Arithmetic sequences of tokens, from storage that takes `latency` seconds for each."""

    def __init__(self, latency):
        self.latency = latency

    def __len__(self):
        return 40_000

    def __getitem__(self, index):
        time.sleep(self.latency)
        tokens = (index + torch.arange(16) * (1 + index % 7)) % 64
        return {"input_ids": tokens, "labels": tokens}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--output_dir", required=True)
    parser.add_argument("--latency", type=float, default=0.25)
    options = parser.parse_args()
    set_seed(1)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=16, n_embd=16, n_layer=1, n_head=2, bos_token_id=0,
                                       eos_token_id=0, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0))
    arguments = TrainingArguments(
        output_dir=options.output_dir, use_cpu=True, ddp_backend="gloo", per_device_train_batch_size=4,
        learning_rate=1e-3, max_steps=5000, logging_steps=1, save_steps=25, dataloader_num_workers=1,
        enable_jit_checkpoint=True, report_to=[])
    os.makedirs(options.output_dir, exist_ok=True)
    trainer = Trainer(model=model, args=arguments, train_dataset=Sequences(options.latency))
    trainer.train(resume_from_checkpoint=get_last_checkpoint(options.output_dir))


if __name__ == "__main__":
    main()
