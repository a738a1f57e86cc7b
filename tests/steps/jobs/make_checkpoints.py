"""Writes checkpoints into the current folder with the real torch.save.

Debian's PyTorch can write neither distributed checkpoints nor safetensors, so those two follow the formats' layout.
"""
import io
import json
import os
import pickle
import struct
from types import SimpleNamespace as Record

import torch

model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Linear(64, 1))
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 5)
unstepped = optimizer.state_dict()
model(torch.ones(2, 16)).sum().backward()
optimizer.step()
whole = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "lr_scheduler": schedule.state_dict(),
         "step": 83}


class Trap:
    def __reduce__(self):
        return os.mkdir, (os.path.abspath("unpickled"),)


class Index:
    def __init__(self, fqn):
        self.fqn = fqn


def save(value, path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    torch.save(value, path)


def save_safetensors(path):
    header = json.dumps({"layer.weight": {"dtype": "F32", "shape": [1024], "data_offsets": [0, 4096]}}).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header + bytes(4096))


def save_distributed(items, folder):
    os.mkdir(folder)
    shapes, places = {}, {}
    with open(f"{folder}/__0_0.distcp", "wb") as file:
        for name, value in items.items():
            piece = io.BytesIO()
            torch.save(value, piece)
            shapes[name] = Record(size=value.shape) if torch.is_tensor(value) else Record()
            places[Index(name)] = Record(relative_path="__0_0.distcp", offset=file.tell(), length=piece.tell())
            file.write(piece.getvalue())
    with open(f"{folder}/.metadata", "wb") as file:
        pickle.dump(Record(state_dict_metadata=shapes, storage_data=places), file)


save(whole, "whole.pt")
for part in whole:
    save({key: value for key, value in whole.items() if key != part}, f"without-{part}.pt")
save({**whole, "optimizer": unstepped}, "empty-optimizer.pt")
save({**whole, "optimizer": None, "args": Record(optimizer={"beta": torch.ones(2)})}, "optimizer-in-settings.pt")
save({**whole, "extra": Trap()}, "trap.pt")
save({"state_dict": whole["model"], "optimizer_states": [whole["optimizer"]], "global_step": torch.tensor(83),
      "lr_schedulers": [whole["lr_scheduler"]]}, "lightning.ckpt")
save({"net": whole["model"], "adam": whole["optimizer"], "warmup": whole["lr_scheduler"], "tick": 83}, "odd-names.pt")
torch.save(whole, "legacy.pt", _use_new_zipfile_serialization=False)
for folder, steps in (("ranks", (83, 83, 83)), ("mixed", (83, 82, 83))):
    for rank, step in enumerate(steps):
        save({**whole, "step": step}, f"{folder}/rank{rank}.pt")
save(whole["optimizer"], "trainer/optimizer.pt")
save(whole["lr_scheduler"], "trainer/scheduler.pt")
for shard in (1, 2):
    save_safetensors(f"trainer/model-0000{shard}-of-00002.safetensors")
with open("trainer/trainer_state.json", "w") as state:
    json.dump({"global_step": 83}, state)
save_distributed({"layers.0.weight": torch.ones(4096), "optimizer.state.0.exp_avg": torch.ones(16),
                  "lr_scheduler.last_epoch": 83, "train_state.step": torch.tensor(83)}, "distributed")
