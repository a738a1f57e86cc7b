"""Stands in for a trainer: logs steps as Megatron does, saves safetensors files, and resumes from the newest one."""
import argparse
import json
import multiprocessing
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--signal", default="USR1", help="on which it saves; `none` for no handler")
parser.add_argument("--after", default="goes_on", choices=["goes_on", "waits", "quits", "requeues"])
parser.add_argument("--linger", type=Path, help="after saving, it quits only once this file exists")
parser.add_argument("--save-at", type=int, default=0, help="a step at which it saves unasked")
parser.add_argument("--save-if", type=Path, help="it saves unasked whenever this file appears")
parser.add_argument("--spawn", type=int, default=0, help="ranks that it spawns and then only waits for")
parser.add_argument("--loader", help="the start method of a PyTorch DataLoader's worker")
parser.add_argument("--bytes", type=int, default=1, help="the size of its weights")
parser.add_argument("--folder", type=Path, default=Path("."))
options = parser.parse_args()

received = set()
if options.signal != "none":
    for number in (signal.Signals["SIG" + options.signal], signal.SIGCONT):
        signal.signal(number, lambda number, _: received.add(number))


def save(step, rank):
    header = json.dumps({"__metadata__": {"step": str(step)},
                         "weight": {"dtype": "U8", "shape": [options.bytes], "data_offsets": [0, options.bytes]}})
    if rank == 0:
        contents = struct.pack("<Q", len(header)) + header.encode() + os.urandom(options.bytes)
        (options.folder / f"step-{step:06}.safetensors").write_bytes(contents)
    (options.folder / f"saved-by-{rank}").touch()


def batches():
    if options.loader is None:
        return range(10**6)
    import torch
    return torch.utils.data.DataLoader(range(10**6), num_workers=1, multiprocessing_context=options.loader)


def act_on_signal():
    while options.after == "waits" and signal.SIGCONT not in received:
        time.sleep(0.1)
    while options.linger and not options.linger.exists():
        time.sleep(0.1)
    if options.after == "requeues":
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=True)
    if options.after == "quits":
        sys.exit(0)


def train(rank):
    options.folder.mkdir(exist_ok=True)
    step = max((int(path.stem[5:]) for path in options.folder.glob("step-*.safetensors")), default=0)
    if (options.folder / "cannot-start").exists():
        sys.exit("cannot load the checkpoint")
    for _ in batches():
        step += 1
        time.sleep(0.2)
        # Only its date changes, because rsync fails on a file that is emptied while it is being sent.
        (options.folder / f"step-of-{rank}").touch()
        if rank == 0:
            print(f" iteration {step:8}/ 1000000 | elapsed time per iteration (ms): 200.0 | lm loss: 1.0E+00 |",
                  f"at {time.time():.3f}", flush=True)
        if (options.folder / "cannot-go-on").exists():
            time.sleep(2)
            sys.exit("out of memory")
        if step == options.save_at or (options.save_if and options.save_if.exists()):
            save(step, rank)
            if options.save_if:
                options.save_if.unlink(missing_ok=True)
        if received - {signal.SIGCONT}:
            received.clear()
            save(step, rank)
            act_on_signal()


if __name__ == "__main__":
    if options.spawn:
        ranks = [multiprocessing.get_context("spawn").Process(target=train, args=[n]) for n in range(options.spawn)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
        sys.exit("the parent outlived its ranks")
    train(int(os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or 0))
