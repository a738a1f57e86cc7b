"""A small, deterministic, data-parallel PyTorch job that saves on SIGUSR1, and then waits for SIGCONT.

The training is real and runs on CPUs. The GPU is simulated: each step sleeps for the time that a GPU would take, and
logs that time, so that step times do not depend on how busy this machine is.
"""
from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import time
from pathlib import Path
from typing import Any

received: set[int] = set()


def note_signal(number: int, _: object) -> None:
    received.add(number)


# Before the slow import, during which the signal would kill the job.
signal.signal(signal.SIGUSR1, note_signal)
signal.signal(signal.SIGCONT, note_signal)
torch: Any = importlib.import_module("torch")

LAB = Path(os.environ["LAB"])
RANK, RANKS = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
BATCH = 32


def fault(name: str) -> bool:
    listing = LAB / "faults" / name
    return listing.exists() and os.environ["SLURMD_NODENAME"] in listing.read_text().split()


def combine(value: float, how: str) -> float:
    tensor = torch.tensor([value], dtype=torch.float64)
    torch.distributed.all_reduce(tensor, getattr(torch.distributed.ReduceOp, how))
    return float(tensor.item())


def all_received(number: int) -> bool:
    if not combine(number in received, "MIN"):
        return False
    received.discard(number)
    return True


def slowdown() -> float:
    # fault: slow-steps  HOST...: training steps take 12% longer, or the percentage in run/slow-steps-percent
    percent = LAB / "run" / "slow-steps-percent"
    if fault("slow-steps"):
        return 1 + (float(percent.read_text()) if percent.exists() else 12) / 100
    return 1.15 if fault("thermal-throttle") else 1


class Trainer:
    def __init__(self, checkpoints: Path | None) -> None:
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)
        self.parts = {"model": model, "optimizer": optimizer,
                      "lr_scheduler": torch.optim.lr_scheduler.StepLR(optimizer, 7, 0.99)}
        self.checkpoints = checkpoints
        self.step = 0
        saved = sorted(checkpoints.glob("step-*.pt")) if checkpoints else []
        if saved:
            state = torch.load(saved[-1])
            for name, part in self.parts.items():
                part.load_state_dict(state[name])
            self.step = state["step"]
        self.parallel = torch.nn.parallel.DistributedDataParallel(model)

    def train_step(self) -> float:
        inputs = torch.randn(BATCH, 16, generator=torch.Generator().manual_seed(self.step * RANKS + RANK))
        loss = (self.parallel(inputs) - inputs.sum(1, keepdim=True).sin()).square().mean()
        self.parts["optimizer"].zero_grad()
        loss.backward()
        self.parts["optimizer"].step()
        self.parts["lr_scheduler"].step()
        self.step += 1
        return combine(loss.item(), "SUM") / RANKS

    def save(self) -> None:
        # fault: no-checkpoint  HOST...: the trainer takes the signal, but writes nothing
        if RANK != 0 or self.checkpoints is None or fault("no-checkpoint"):
            return
        state = {"step": self.step, **{name: part.state_dict() for name, part in self.parts.items()}}
        # fault: no-optimizer-state  HOST...: checkpoints lack the optimiser's state
        if fault("no-optimizer-state"):
            del state["optimizer"]
        archive = io.BytesIO()
        torch.save(state, archive)
        path = self.checkpoints / f"step-{self.step:07}.pt"
        with open(f"{path}.tmp", "wb") as file:
            # fault: cut-off-checkpoint  HOST...: checkpoints lose their last kilobyte
            file.write(archive.getvalue()[:-1024 if fault("cut-off-checkpoint") else None])
            file.flush()
            os.fsync(file.fileno())
        os.rename(f"{path}.tmp", path)
        print(f"saved {path}", flush=True)

    def answer_signals(self) -> None:
        waiting = False
        while True:
            if all_received(signal.SIGUSR1):
                received.discard(signal.SIGCONT)
                self.save()
                waiting = True
            if not waiting or all_received(signal.SIGCONT):
                return
            time.sleep(0.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, help="resume from this folder, and save into it")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--save-at", type=int, default=0, help="a step at which it saves unasked, and trains on")
    parser.add_argument("--gpu-seconds", type=float, default=0.1, help="the simulated GPU's time for a step")
    options = parser.parse_args()
    run = "-".join(os.environ.get(f"SLURM_{name}", "0") for name in ("CLUSTER_NAME", "JOB_ID", "RESTART_COUNT"))
    torch.distributed.init_process_group("gloo", f"file://{LAB}/run/shared/ranks-{run}", rank=RANK, world_size=RANKS)
    trainer = Trainer(options.checkpoints)
    while trainer.step < options.steps:
        # fault: ignore-signal  HOST...: the trainer ignores SIGUSR1
        signal.signal(signal.SIGUSR1, signal.SIG_IGN if fault("ignore-signal") else note_signal)
        loss = trainer.train_step()
        seconds = options.gpu_seconds * combine(slowdown(), "MAX")
        time.sleep(seconds)
        if RANK == 0:
            print(f" iteration {trainer.step:7}/{options.steps:7} | elapsed time per iteration (ms): "
                  f"{seconds * 1000:.1f} | global batch size: {BATCH * RANKS} | lm loss: {loss!r} | GPU: simulated",
                  flush=True)
        if trainer.step == options.save_at:
            trainer.save()
        trainer.answer_signals()
    # The ranks leave together and at once, so that neither's shutdown can disturb the other.
    torch.distributed.barrier()
    os._exit(0)


if __name__ == "__main__":
    main()
