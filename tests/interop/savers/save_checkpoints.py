"""Has the real frameworks write checkpoints into the current folder. Run it under torchrun, with two ranks."""
import json
import os

import lightning
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import transformers
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def save_huggingface():
    config = transformers.GPT2Config(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=2)
    rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 16
    arguments = transformers.TrainingArguments("huggingface", max_steps=10, save_steps=9, use_cpu=True,
                                               per_device_train_batch_size=1, ddp_backend="gloo", disable_tqdm=True)
    transformers.Trainer(transformers.GPT2LMHeadModel(config), arguments, train_dataset=rows).train()


def save_distributed():
    model = torch.nn.Sequential(torch.nn.Linear(16, 7), torch.nn.Linear(7, 1))
    fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 5)
    model(torch.ones(2, 16)).sum().backward()
    optimizer.step()
    weights, moments = get_state_dict(model, optimizer)
    for step in (9, 10):
        state = {"model": weights, "optim": moments, "lr_scheduler": schedule.state_dict(), "step": step}
        dcp.save(state, checkpoint_id=f"distributed/step-{step}")
        dcp.async_save(state, checkpoint_id=f"asynchronous/step-{step}").result()
        dcp.save(state, checkpoint_id=f"own-indexes/step-{step}", use_collectives=False)


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch):
        return self.layer(batch).sum()

    def on_train_batch_end(self, *_):
        # The two calls that Lightning's handler makes before it requeues the job.
        self.trainer.save_checkpoint(self.trainer._checkpoint_connector.hpc_save_path("lightning"))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def save_lightning():
    trainer = lightning.Trainer(default_root_dir="lightning", max_steps=10, accelerator="cpu", devices=2,
                                strategy="ddp", enable_progress_bar=False)
    trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(32, 4)))
    return trainer._checkpoint_connector._hpc_resume_path


dist.init_process_group("gloo")
save_huggingface()
save_distributed()
picks = {"lightning": save_lightning(), "huggingface": transformers.trainer_utils.get_last_checkpoint("huggingface")}
if os.environ["RANK"] == "0":
    with open("picks.json", "w") as file:
        json.dump(picks, file)
