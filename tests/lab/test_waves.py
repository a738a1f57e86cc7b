"""The shipped runbook moves a pilot and a second wave, unattended, and no job that fails on the way is lost."""

import json
import re
import unittest
from pathlib import Path

from support.lab import Lab, needs_site, wait_until
from support.move import BLOCKED, FAILED, WAITING, Move

STAND_IN = (Path(__file__).parent / "jobs/stand_in_trainer.py").read_text()
CLOUD, COLO = "cloudlogin", "login01"
OWNERS = {"llm": "ana", "speech": "ben", "vision": "cho", "bystander": "cho"}
# While `spoil` exists, the job leaves a file among its checkpoints that nobody may read. While `broken` does, it fails.
SCRIPT = """\
#!/bin/sh
#SBATCH --gpus-per-node=2 --output=train.log --open-mode=append
[ ! -e broken ] || exit 1
{more}
srun /usr/bin/python3 trainer.py --folder checkpoints --signal TERM --after quits --save-at 5
[ ! -e spoil ] || install -m 0 job.sh checkpoints/unreadable
"""
SETTINGS = """\
jobs:
  - {{name: speech, start_wait: 5m}}
  - {{owner: [ana, ben, cho], from: "{lab}/storage/cloud/home/%u/%x/checkpoints"}}
job_defaults: {{pattern: "*.safetensors", require: [model], start_wait: 4m, signal: TERM, after: quits}}
mapping: {{paths: {{{lab}/storage/cloud: {lab}/storage/colo}}}}
as_owners: true
require_logs: true
waves:
  - {{name: pilot, nodes: "gpu[01-02]", jobs: [llm, speech, {{owner: cho, name: "v*"}}]}}
  - {{name: rest, nodes: "gpu[03-05]"}}
cutover: {{unattended: true, save_time: 10s}}
downtime_budget: 30m
"""


@needs_site
class Waves(unittest.TestCase):
    def setUp(self):
        self.lab = self.enterContext(Lab(gpus=5, cloud=3, rails=2, parts=["slurm"], operator=True))
        self.move = Move(self.lab, SETTINGS.format(lab=self.lab.path))
        self.migrate = self.move.migrate
        self.move.pass_phases_0_to_2()
        for name, user in OWNERS.items():
            for side, host in [("colo", COLO), ("cloud", CLOUD)]:
                self.lab.on(host, f"mkdir -p {name}/checkpoints", user=user)
                self.lab.write(self.folder(side, name) / "trainer.py", STAND_IN, user)
                more = "[ ! -e old ] || rm -r old" if name == "vision" else ""
                self.lab.write(self.folder(side, name) / "job.sh", SCRIPT.format(more=more), user)
            # They share a node, so the jobs that move on keep it reserved.
            self.lab.on(CLOUD, f"cd {name} && sbatch --job-name={name} --nodelist=cloud03 job.sh", user=user)
        for name in OWNERS:
            wait_until(f"{name} has saved", (self.folder("cloud", name) / "checkpoints/saved-by-0").exists)

    def folder(self, side, name):
        return self.lab.home(side, OWNERS[name]) / name

    def steps(self, side, name):
        text = (self.folder(side, name) / "train.log").read_text()
        return [(int(step), float(time)) for step, time in re.findall(r"iteration +(\d+)/.* at (\S+)\n", text)]

    def assert_training(self, side, *names):
        for name in names:
            logged = len(self.steps(side, name))
            wait_until(f"{name} takes a step", lambda: len(self.steps(side, name)) > logged)

    def clocks(self):
        status = json.loads(self.lab.migrate("status", "--json").stdout)
        return {(clock["wave"], job["item"]): job for clock in status.get("downtimes", []) for job in clock["items"]}

    def test_jobs_that_fail_train_on_and_move_with_the_next_wave(self):
        self.migrate("run", "commission/pilot", "seed")
        self.a_rehearsal_starts_what_it_safely_can_and_leaves_no_trace()
        self.preflight_finds_a_namesake_and_a_budget_that_is_too_small()
        self.one_job_fails_to_copy_and_another_to_start()
        self.the_next_wave_is_edited_and_proven_without_touching_the_first()
        self.a_bad_node_in_the_downtime_leaves_a_way_back_and_a_way_forward()
        self.downtime_is_summed_over_the_attempts()

    def a_rehearsal_starts_what_it_safely_can_and_leaves_no_trace(self):
        def colo_files():
            return {path: path.stat().st_mtime_ns for name in OWNERS for path in self.folder("colo", name).rglob("*")
                    if ".rehearsal" not in str(path)}

        before, running = colo_files(), self.move.queue(CLOUD, "%i %T %S")
        said = self.migrate("run", "--rehearsal", "phase0", "phase1", "phase2", "phase3/pilot")
        for name in ("llm", "speech"):
            self.assertIn(f"({name}) started from its checkpoint at a loss of 1, and had 1", said)
            log = self.folder("colo", name) / "checkpoints.rehearsal/trial.log"
            self.assertRegex(log.read_text(), r"\A iteration +6/")
        self.assertIn("(vision) was copied but not started: its script has 'rm'", said)
        self.assertRegex(said, "not tried in phase3/pilot: [a-z, -]*checkpoint, verify, hold")
        self.assertEqual(colo_files(), before)
        self.assertEqual((self.move.queue(CLOUD, "%i %T %S"), self.move.queue(COLO)), (running, []))

    def preflight_finds_a_namesake_and_a_budget_that_is_too_small(self):
        self.move.edit("site.yaml", "downtime_budget: 30m", "downtime_budget: 1s")
        self.lab.on(COLO, "cd llm && sbatch --job-name=llm --hold job.sh", user="ana")
        self.assertIn("(llm) of ana is already PENDING on this", self.migrate("run", "phase3/pilot", expect=FAILED))
        self.lab.on(COLO, "scancel --name=llm", user="ana")
        said = self.migrate("run", "phase3/pilot", expect=BLOCKED)
        self.assertIn("no rehearsal has started vision, so", said)
        self.assertIn("fits-budget", said)
        self.assertEqual(self.clocks(), {})
        self.move.edit("site.yaml", "downtime_budget: 1s", "downtime_budget: 30m")
        self.migrate("amend", "--reason", "the budget was mistyped")
        self.migrate("run", "phase3/pilot", expect=WAITING)
        self.migrate("approve", "preflight/pilot", "--reason", "go")

    def one_job_fails_to_copy_and_another_to_start(self):
        bystander = self.move.queue(CLOUD, "%j %i %S")[0]
        self.lab.on(CLOUD, "touch speech/spoil", user="ben")
        self.lab.on(COLO, "touch vision/broken", user="cho")
        said = self.migrate("run", "phase3/pilot", "phase4/pilot")
        self.assertIn("move/pilot has left behind speech", said)
        self.assertIn("resume/pilot has left behind vision", said)
        self.assertEqual(self.move.queue(CLOUD),
                         ["bystander RUNNING", "llm PENDING", "speech RUNNING", "vision RUNNING"])
        self.assertEqual(self.move.queue(CLOUD, "%j %i %S")[0], bystander)
        self.assertIn(self.move.queue(COLO, "%j %T %N"), (["llm RUNNING gpu01"], ["llm RUNNING gpu02"]))
        self.assert_training("cloud", "speech", "vision", "bystander")
        self.assertEqual({name: (job["arrived"], job["running"]) for (_, name), job in self.clocks().items()},
                         {"llm": (True, False), "speech": (False, False), "vision": (False, False)})
        self.migrate("run", "commission/rest")
        self.assertIn("waits until the wave before it", self.migrate("run", "preflight/rest", expect=BLOCKED))
        self.a_moved_job_cannot_be_released_by_its_owner_and_is_noticed_if_it_runs_again()
        self.move.finish("phase5/pilot", "training-continues")

    def a_moved_job_cannot_be_released_by_its_owner_and_is_noticed_if_it_runs_again(self):
        held = dict(map(str.split, self.move.queue(CLOUD, "%j %i")))["llm"]
        self.assertIn("denied", self.lab.on(CLOUD, f"scontrol release {held}", user="ana", check=False).stdout)
        self.lab.on(CLOUD, f"scontrol update JobId={held} StartTime=now+1day; scontrol release {held}")
        self.assertIn("has moved, but is PENDING here too", self.migrate("run", "phase5/pilot", expect=FAILED))
        self.lab.on(CLOUD, f"scontrol hold {held}")

    def the_next_wave_is_edited_and_proven_without_touching_the_first(self):
        moved = self.move.queue(COLO, "%j %i %S")
        self.lab.on(CLOUD, "rm -f speech/spoil speech/checkpoints/unreadable", user="ben")
        self.lab.on(COLO, "rm vision/broken", user="cho")
        self.move.edit("site.yaml", "start_wait: 5m", "start_wait: 5m, options: [--time=90]")
        self.assertIn("kept as passed: ", self.migrate("status"))
        self.assertIn("earlier attempts have already cost", self.migrate("run", "preflight/rest", expect=WAITING))
        self.migrate("approve", "preflight/rest", "--reason", "go")
        self.assertEqual(self.move.queue(COLO, "%j %i %S"), moved)

    def a_bad_node_in_the_downtime_leaves_a_way_back_and_a_way_forward(self):
        self.lab.control("fault", "ecc-error", "gpu04")
        said = self.migrate("run", "phase3/rest", "phase4/rest", expect=FAILED)
        self.assertIn("bystander, speech, vision are stopped", said)
        self.assertIn("rollback phase3/rest", said)
        self.assertIn("run phase4/rest", self.migrate("quarantine", "gpu04", "--reason", "ECC errors"))
        self.assertIn("no-go", self.migrate("report"))
        self.migrate("run", "phase4/rest")
        self.move.finish("phase5/rest", "training-continues")
        self.assertEqual(self.move.queue(COLO), [f"{name} RUNNING" for name in sorted(OWNERS)])
        self.assertIn("speech 1:30:00", self.move.queue(COLO, "%j %l"))

    def downtime_is_summed_over_the_attempts(self):
        clocks = self.clocks()
        for name, wave in [("llm", "pilot"), ("bystander", "rest"), ("speech", "rest"), ("vision", "rest")]:
            steps = self.steps("cloud", name) + self.steps("colo", name)[:1]
            self.assertEqual([step for step, _ in steps], list(range(1, len(steps) + 1)))
            gaps = sorted(later - earlier for (_, earlier), (_, later) in zip(steps, steps[1:]))
            job = clocks[wave, name]
            self.assertEqual(job["stops"], 2 if name in ("speech", "vision") else 1)
            self.assertGreater(job["seconds"] + 1, sum(gaps[-job["stops"]:]))
            self.assertAlmostEqual(job["gpu_hours"], 2 * job["seconds"] / 3600)
        report = self.lab.migrate("report", "--format", "markdown", "--output", "-").stdout
        old, new = (dict(map(str.split, self.move.queue(host, "%j %i")))["vision"] for host in (CLOUD, COLO))
        step = self.steps("cloud", "vision")[-1][0]
        self.assertIn(f"| vision | cho | rest | moved | {old} | {new} | {step} | 1 | 1 | ", report)


if __name__ == "__main__":
    unittest.main()
