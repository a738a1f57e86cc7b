"""Writes checkpoints into the current folder with the real torch.save.

Debian's PyTorch can write neither distributed checkpoints nor safetensors, so those two follow the formats' layout.
So do the frameworks' folders below jobs/, each with the steps 10 and 20.
"""
import io
import json
import os
import pickle
import struct
from types import SimpleNamespace as Record

import torch

START_OF_2020 = 1577836800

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


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def save_distributed(items, folder, rank=None):
    """With `rank`, that rank's half of each tensor and an index of its own, as use_collectives=False writes them."""
    os.makedirs(folder, exist_ok=True)
    data = f"__{rank or 0}_0.distcp"
    shapes, places = {}, {}
    with open(f"{folder}/{data}", "wb") as file:
        for name, value in items.items():
            piece = io.BytesIO()
            torch.save(value, piece)
            shapes[name] = Record(size=value.shape) if torch.is_tensor(value) else Record()
            if rank is not None and torch.is_tensor(value) and value.dim():
                half = len(value) // 2
                shapes[name].chunks = [Record(offsets=torch.Size([rank * half]), sizes=torch.Size([half]))]
            places[Index(name)] = Record(relative_path=data, offset=file.tell(), length=piece.tell())
            file.write(piece.getvalue())
    with open(f"{folder}/.metadata" if rank is None else f"{folder}/__{rank}.metadata", "wb") as file:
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


def items_at(step):
    return {"layers.0.weight": torch.ones(4096), "optimizer.state.0.exp_avg": torch.ones(16),
            "lr_scheduler.last_epoch": step, "train_state.step": torch.tensor(step)}


def save_deepspeed(folder, step, stage):
    state = {"module": whole["model"], "lr_scheduler": whole["lr_scheduler"], "global_steps": step, "dp_world_size": 2,
             "mp_world_size": 2}
    for data in (0, 1):
        for part in (0, 1):
            rank = f"zero_pp_rank_{data}_mp_rank_0{part}"
            save(state, f"{folder}/global_step{step}/{rank if stage == 3 else f'mp_rank_0{part}'}_model_states.pt")
            save({"optimizer_state_dict": whole["optimizer"]}, f"{folder}/global_step{step}/{rank}_optim_states.pt")
    write(f"{folder}/latest", f"global_step{step}")


def save_trainer_state(folder, step):
    save(Record(distributed_state=Record(num_processes=2)), f"{folder}/training_args.bin")
    for rank in (0, 1):
        save({"cpu": torch.get_rng_state()}, f"{folder}/rng_state_{rank}.pth")
    write(f"{folder}/trainer_state.json", json.dumps({"global_step": step, "epoch": 1.5}))


def save_huggingface(folder, step):
    save(whole["optimizer"], f"{folder}/optimizer.pt")
    save(whole["lr_scheduler"], f"{folder}/scheduler.pt")
    shards = [f"model-0000{shard}-of-00002.safetensors" for shard in (1, 2)]
    for shard in shards:
        save_safetensors(f"{folder}/{shard}")
    write(f"{folder}/model.safetensors.index.json", json.dumps({"weight_map": dict(zip("ab", shards))}))
    save_trainer_state(folder, step)


def save_megatron(folder, step):
    common = {"iteration": step, "opt_param_scheduler": {"num_steps": 640}, "args": Record(iteration=0)}
    save_distributed({"decoder.weight": torch.ones(4096), "optimizer.state.exp_avg.decoder.weight": torch.ones(16),
                      "common_state/shard_0_1": [common]}, folder)
    write(f"{folder}/metadata.json", '{"sharded_backend": "torch_dist"}')


def save_older_megatron(folder, step, experts):
    args = Record(tensor_model_parallel_size=2, pipeline_model_parallel_size=2, expert_model_parallel_size=experts)
    for tensor in (0, 1):
        for stage in (0, 1):
            rank = f"{folder}/mp_rank_0{tensor}_00{stage}" + (f"_00{tensor}" if experts > 1 else "")
            save({"args": args, "iteration": step, "model": whole["model"], "opt_param_scheduler": {"num_steps": 1}},
                 f"{rank}/model_optim_rng.pt")
            save({"state": torch.ones(16)}, f"{rank}/distrib_optim.pt")


save_distributed(items_at(83), "distributed")
for step in (10, 20):
    iteration = f"iter_{step:07}"
    save_megatron(f"jobs/megatron/{iteration}", step)
    save_older_megatron(f"jobs/older-megatron/{iteration}", step, experts=1)
    save_older_megatron(f"jobs/experts/{iteration}", step, experts=2)
    for job in ("megatron", "older-megatron", "experts"):
        write(f"jobs/{job}/latest_checkpointed_iteration.txt", str(step))
    save_megatron(f"jobs/nemo/m--val_loss={100 - step}.5-step={step}-last/weights", step)
    save_huggingface(f"jobs/huggingface/checkpoint-{step}", step)
    save_deepspeed(f"jobs/huggingface-zero/checkpoint-{step}", step - 1, stage=1)
    save_trainer_state(f"jobs/huggingface-zero/checkpoint-{step}", step)
    save({"state_dict": whole["model"], "optimizer_states": [whole["optimizer"]], "lr_schedulers": [],
          "global_step": step}, f"jobs/lightning/hpc_ckpt_{step // 10}.ckpt")
    save_deepspeed("jobs/zero1", step, stage=1)
    save_deepspeed("jobs/zero3", step, stage=3)
    save_distributed(items_at(step), f"jobs/torchtitan/step-{step}")
    save({**whole, "step": step}, f"jobs/custom/step-{step}.pt")
    for rank in (0, 1):
        save_distributed(items_at(step), f"jobs/own-indexes/step-{step}", rank)
        save({**whole, "step": step, "world_size": 2}, f"jobs/ranks/step-{step}/rank{rank}.pt")
    # Each step is dated that many seconds after 2020 began.
    for parent, folders, files in os.walk("jobs"):
        for path in (os.path.join(parent, name) for name in folders + files):
            if os.stat(path).st_mtime > START_OF_2020 + 60:
                os.utime(path, (START_OF_2020 + step, START_OF_2020 + step))
