"""The shipped runbook moves three users' unedited jobs, and each trains as if it had never stopped."""

import csv
import os
import re
import unittest
from pathlib import Path

from support.lab import Lab, wait_until
from support.losses import trainer_states
from support.move import Move, owners_jobs

SOURCES = Path(__file__).parent / "jobs"
ENVIRONMENT = f"PATH={os.environ['MIGRATE_INTEROP']}/bin:$PATH GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1"
STEPS_COMPARED_AFTER_THE_MOVE = 10


def whole_lines(path):
    return path.read_text().split("\n")[:-1]


def csv_metrics(folder):
    for metrics in folder.glob("metrics/*/*/metrics.csv"):
        yield from ((int(row["step"]) + 1, float(row["loss"])) for row in csv.DictReader(whole_lines(metrics)))


def printed_lines(folder):
    for log in folder.glob("*train-*.log"):
        found = (re.fullmatch(r"step (\d+) took .* loss (\S+)", line) for line in whole_lines(log))
        yield from ((int(line[1]), float(line[2])) for line in found if line)


# Owner, name, its settings in site.yaml, and where it records each step's loss in full.
JOBS = [
    ("cho", "classifier", "trainer: plain-loop", printed_lines),
    ("ana", "language-model", "trainer: huggingface", trainer_states),
    ("ben", "regression", "trainer: lightning", csv_metrics),
]
SETTINGS = r"""
require_logs: true
job_defaults: {start_wait: 4m}
trainers:
  plain-loop:
    extends: periodic
    checkpoint: {complete: .metadata, skips_incomplete: true}
    log: {pattern: 'step (\d+) took (\S+) s'}
"""


class ThreeUsersJobs(unittest.TestCase):
    def setUp(self):
        self.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True).up()
        self.addCleanup(self.lab.down)

    def install(self, side, user, name, folder):
        host = {"cloud": "cloudlogin", "colo": "login01"}[side]
        self.lab.on(host, f"mkdir -p {folder}/checkpoints", user=user)
        program = name.replace("-", "_") + ".py"
        self.lab.write(self.lab.home(side, user) / folder / program, (SOURCES / program).read_text(), user)

    def start_in_the_cloud(self, user, name, folder, arguments=""):
        self.install("cloud", user, name, folder)
        script = (SOURCES / f"{name.replace('-', '_')}.sbatch").read_text()
        self.lab.write(self.lab.home("cloud", user) / folder / "job.sbatch", script, user)
        self.lab.on("cloudlogin", f"cd {folder} && {ENVIRONMENT} sbatch job.sbatch {arguments}", user=user)

    def await_step(self, read, folder, step):
        wait_until(f"{folder} reaches step {step}", lambda: any(number >= step for number, _ in read(folder)))

    def test_they_move_in_one_migration_and_lose_nothing(self):
        move = Move(self.lab, owners_jobs(self.lab, [job[:3] for job in JOBS]) + SETTINGS)
        for user, name, _, _ in JOBS:
            self.install("cloud", user, name, name)
            self.install("colo", user, name, name)
        move.pass_phases_0_to_2()
        for user, name, _, _ in JOBS:
            self.start_in_the_cloud(user, name, name)

        for user, name, _, read in JOBS:
            self.await_step(read, self.lab.home("cloud", user) / name, 20)

        # The first attempt is rolled back, so each job is also restarted in the cloud.
        move.finish("phase3")
        move.migrate("rollback", "phase3", "--reason", "a rehearsal")
        self.assertEqual(move.queue("cloudlogin"), [f"{name} RUNNING" for _, name, _, _ in JOBS])
        move.finish("phase3")
        move.finish("phase4")
        move.finish("phase5", "training-continues")
        self.assertEqual(move.queue("cloudlogin"), [f"{name} PENDING" for _, name, _, _ in JOBS])
        self.assertEqual(move.queue("login01", "%j %u %a %q %T"), [
            "classifier cho vision normal RUNNING",
            "language-model ana vision high RUNNING",
            "regression ben speech normal RUNNING",
        ])
        self.compare_with_uninterrupted_runs()

    def compare_with_uninterrupted_runs(self):
        moved = {}
        for user, name, _, read in JOBS:
            before = set(read(self.lab.home("cloud", user) / name))
            folder = self.lab.home("colo", user) / name
            self.await_step(read, folder, max(before)[0] + STEPS_COMPARED_AFTER_THE_MOVE)
            moved[name] = sorted(before | set(read(folder)))
        self.lab.on("login01", "scancel --partition=train")

        self.lab.on("cloudlogin", "scontrol delete $(scontrol -o show reservation | cut -d ' ' -f 1)")
        for user, name, _, _ in JOBS:
            self.start_in_the_cloud(user, name, "whole", "--latency 0.02")
        for user, name, _, read in JOBS:
            last, folder = moved[name][-1][0], self.lab.home("cloud", user) / "whole"
            self.await_step(read, folder, last)
            with self.subTest(name):
                self.assertEqual(moved[name], sorted(loss for loss in set(read(folder)) if loss[0] <= last))


if __name__ == "__main__":
    unittest.main()
