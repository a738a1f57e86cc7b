"""Phase 3 of the shipped runbook is stopped after each of its steps in turn, and rolled back. No job is lost."""

import re
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.lab import Lab, needs_site, wait_until
from support.move import FAILED, Move, owners_jobs

STAND_IN = (Path(__file__).parent / "jobs/stand_in_trainer.py").read_text()
# One for each thing that a trainer may do: owner, name, the stand-in's options, and its settings in site.yaml.
JOBS = [
    ("ana", "quits", "--signal TERM --after quits", "signal: TERM, after: quits"),
    ("ben", "requeues", "--after requeues", "after: requeues"),
    ("cho", "unaware", "--signal none --save-at 2", "trainer: periodic, save: newest, accept_lost_steps: any"),
    ("cho", "waits", "--after waits", "after: waits"),
]
SETTINGS = """\
require_logs: true
job_defaults: {pattern: "*.safetensors", require: [model], start_wait: 4m}
"""
# Much of a round is spent waiting for Slurm, so several labs share the steps.
LABS = 3


class BusyCloud:
    """A lab whose cloud runs the jobs, and a migration of preflight and phase 3 alone."""

    def __init__(self, lab):
        self.lab = lab
        for user, name, options, _ in JOBS:
            self.submit(user, name, options)
        self.lab.on("cloudlogin", "sbatch --job-name=later --begin=now+1day --wrap true", user="ben")
        jobs = owners_jobs(self.lab, [(user, name, settings) for user, name, _, settings in JOBS])
        self.move = Move(self.lab, jobs + SETTINGS)
        self.move.edit("migration.yaml", r"(?ms)^downtime:.*",
                       "phases: [phases/2c-preflight.yaml, phases/3-checkpoint.yaml]\n")
        self.move.edit("migration.yaml", "unknown: error", "unknown: warning")
        for line in ("after", "after_wave", " *measured_rate"):
            self.move.edit("phases/2c-preflight.yaml", f"(?m)^{line}: .*\n", "")
        self.move.edit("phases/3-checkpoint.yaml", " *measured_rate: .*\n", "")

    def submit(self, user, name, options):
        for side, host in [("colo", "login01"), ("cloud", "cloudlogin")]:
            self.lab.on(host, f"mkdir -p {name}/checkpoints", user=user)
            self.lab.write(self.lab.home(side, user) / name / "trainer.py", STAND_IN, user)
        command = f"srun /usr/bin/python3 trainer.py --folder checkpoints {options}"
        self.lab.write(self.lab.home("cloud", user) / name / "job.sh", f"#!/bin/sh\n{command}\n", user)
        self.lab.on("cloudlogin", f"cd {name} && sbatch --job-name={name} job.sh", user=user)

    def add_stops(self):
        """Puts a step after the drain and each step of the move, which fails while the file `stop` names that one."""
        text = (self.move.folder / "phases/3-checkpoint.yaml").read_text()
        steps = ["drain", *re.findall(r"(?m)^      - id: (\S+)$", text.partition("- id: move")[2])[2:]]
        places = ["  - id: keep-nodes", *(f"      - id: {name}" for name in steps[2:]), "gate:"]
        for step, following in zip(steps, places):
            indent = "  " if step == "drain" else "      "
            test = f"grep -vx {step} {self.lab.path}/stop"
            stop = f"{indent}- {{id: after-{step}, hosts: local, effect: read, run: {test}}}\n"
            self.move.edit("phases/3-checkpoint.yaml", f"(?m)^(?={following}$)", stop)
        # Each job stays where it is stopped, for the rollback.
        self.move.edit("phases/3-checkpoint.yaml", r"    on_failure: undo\n.*\n(?=    steps:\n      - id: record)", "")
        return steps

    def await_a_step_of_each_job(self):
        for user, name, _, _ in JOBS:
            progress = self.lab.home("cloud", user) / name / "checkpoints/step-of-0"
            wait_until(f"{name} has begun", progress.exists)
            before = progress.stat().st_mtime_ns
            wait_until(f"{name} takes a step", lambda: progress.stat().st_mtime_ns != before)


@needs_site
class Rollback(unittest.TestCase):
    def assert_as_before(self, cloud):
        running = [f"{name} {user} RUNNING" for user, name, _, _ in JOBS]
        self.assertEqual(cloud.move.queue("cloudlogin", "%j %u %T"), ["later ben PENDING", *running])
        # A released job has its reason back only after the scheduler's next pass.
        wait_until("the queued job waits for its time", lambda: "BeginTime" in cloud.move.queue("cloudlogin", "%r"))
        cloud.await_a_step_of_each_job()
        self.assertEqual(cloud.lab.on("cloudlogin", "sinfo --noheader --format=%a").stdout, "up\n")
        self.assertIn("No reservations", cloud.lab.on("cloudlogin", "scontrol show reservation").stdout)

    def stop_and_roll_back(self, share):
        with Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True) as lab:
            cloud = BusyCloud(lab)
            steps = cloud.add_stops()[share::LABS]
            cloud.await_a_step_of_each_job()
            for step in steps:
                (lab.path / "stop").write_text(step)
                self.assertIn(f"after-{step} failed", cloud.move.migrate("run", "phase3", expect=FAILED))
                cloud.move.migrate("rollback", "phase3", "--reason", f"stopped after {step}")
                self.assert_as_before(cloud)
            return steps

    def test_every_job_trains_again_wherever_phase_3_stops(self):
        with ThreadPoolExecutor(LABS) as pool:
            tried = {step for steps in pool.map(self.stop_and_roll_back, range(LABS)) for step in steps}
        self.assertLess({"drain", "checkpoint", "verify", "hold", "verify-copy"}, tried)


if __name__ == "__main__":
    unittest.main()
