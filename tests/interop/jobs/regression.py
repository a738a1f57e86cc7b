"""Fits a function with Lightning, which by default saves on SIGUSR1 under Slurm and then requeues the job."""

import argparse
import time

import lightning
import torch
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger


class Ticks(torch.utils.data.Dataset):
    """Sets the pace, as slow storage would."""

    def __init__(self, latency):
        self.latency = latency

    def __len__(self):
        return 5000

    def __getitem__(self, index):
        time.sleep(self.latency)
        return index


class Fit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))

    def training_step(self, batch, index):
        # Lightning starts a loader afresh when it resumes, so the points are drawn by the step.
        points = torch.randn(256, 4, generator=torch.Generator().manual_seed(self.global_step))
        loss = (self.net(points) - points.sum(1, keepdim=True).sin()).square().mean()
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), 1e-4)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--default_root_dir", required=True)
    parser.add_argument("--latency", type=float, default=0.5)
    options = parser.parse_args()
    lightning.seed_everything(1)
    trainer = lightning.Trainer(
        accelerator="cpu", default_root_dir=options.default_root_dir, max_epochs=1, log_every_n_steps=1,
        logger=CSVLogger("metrics", flush_logs_every_n_steps=1), callbacks=[TQDMProgressBar()],
        enable_checkpointing=False)
    trainer.fit(Fit(), torch.utils.data.DataLoader(Ticks(options.latency)))


if __name__ == "__main__":
    main()
