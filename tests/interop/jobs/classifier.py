"""Trains a classifier in a plain loop that handles no signal, and writes a distributed checkpoint now and then."""

import argparse
import os
import time
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoints", type=Path, required=True)
    parser.add_argument("--latency", type=float, default=0.5)
    options = parser.parse_args()
    rank, ranks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    torch.distributed.init_process_group("gloo", f"file://{os.environ['RENDEZVOUS']}", rank=rank, world_size=ranks)
    torch.manual_seed(1)
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 8)))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 7, 0.99)

    def state_at(step):
        weights, moments = get_state_dict(model, optimizer)
        return {"model": weights, "optimizer": moments, "scheduler": scheduler.state_dict(), "step": step}

    # On every start, because the first call takes an empty optimiser step.
    state = state_at(0)
    saved = sorted(options.checkpoints.glob("step-*/.metadata"))
    if saved:
        dcp.load(state, checkpoint_id=saved[-1].parent)
        set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])

    for step in range(state["step"] + 1, 5001):
        began = time.monotonic()
        time.sleep(options.latency)
        inputs = torch.randn(256, 8, generator=torch.Generator().manual_seed(step * ranks + rank))
        loss = torch.nn.functional.cross_entropy(model(inputs), inputs.argmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        if rank == 0:
            print(f"step {step} took {time.monotonic() - began:.3f} s, loss {loss.item()!r}", flush=True)
        if step % 20 == 0:
            dcp.save(state_at(step), checkpoint_id=options.checkpoints / f"step-{step:06}")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
