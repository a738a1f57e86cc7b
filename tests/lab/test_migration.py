"""The shipped runbook moves a real PyTorch job between two real Slurm clusters. GPUs and NCCL are simulated."""

import json
import re
import time
import unittest

from support.lab import DEADLINE, Lab, run

FAILED, BLOCKED, WAITING = 1, 3, 6
CLOUD = ("cloud01", "cloud02")


def losses_in(log):
    """(step, loss) in the order logged. The loss is printed in full, so equal text means equal bits."""
    text = log.read_text() if log.exists() else ""
    return [(int(step), loss) for step, loss in re.findall(r"iteration +(\d+)/.* lm loss: (\S+) \|", text)]


class InLab(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"]).up()
        cls.addClassCleanup(cls.lab.down)
        cls.folder = cls.lab.path / "migration"

    @classmethod
    def migrate(cls, *words, expect=0):
        """Gives the output with its line breaks and indentation folded away."""
        done = cls.lab.migrate(*words, folder=cls.folder)
        if done.returncode != expect:
            raise AssertionError(f"migrate {' '.join(words)} exited {done.returncode}, not {expect}:\n{done.stdout}")
        return " ".join(done.stdout.split())

    def wait_until(self, what, holds):
        deadline = time.monotonic() + DEADLINE / 2
        while not holds():
            self.assertLess(time.monotonic(), deadline, f"gave up waiting until {what}")
            time.sleep(0.25)

    def queue(self, host):
        return self.lab.on(host, "squeue --noheader --sort=j --format='%j %T'").stdout.splitlines()


class ShippedRunbook(InLab):
    """The tests share one live job. Each of the first four leaves it training in the cloud; the last moves it."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cloud, cls.colo = cls.lab.path / "storage/cloud", cls.lab.path / "storage/colo"
        cls.lab.migrate("init", cls.folder, folder=cls.lab.path)
        site = cls.lab.path / "lab/slurm/site.sh"
        run([site, "configure", cls.folder], check=True)
        run([site, "own", cls.folder], check=True)
        cls.finish("phase0", "representative", approve=False)
        cls.finish("phase1", "cross-connects", "power-and-cooling", "floor-and-cable-plan", "out-of-band-access",
                   "support")
        cls.migrate("run", "phase2")
        run([site, "train"], check=True)

    @classmethod
    def finish(cls, phase, *attestations, approve=True):
        cls.migrate("run", phase, expect=WAITING)
        for attestation in attestations:
            cls.migrate("attest", phase, attestation, "--reason", "seen in the lab")
        if approve:
            cls.migrate("approve", phase, "--reason", "seen in the lab")
        cls.migrate("run", phase)

    def verdicts(self, phase):
        gate = json.loads(self.lab.migrate("gate", phase, "--json").stdout)
        return {criterion["id"]: criterion["verdict"] for criterion in gate["criteria"]}

    def assert_training_in_the_cloud(self):
        logged = len(losses_in(self.cloud / "train.log"))
        self.wait_until("the job trains in the cloud", lambda: len(losses_in(self.cloud / "train.log")) >= logged + 2)
        self.assertEqual(self.queue("cloudlogin"), ["tiny-model RUNNING"])

    def saved_steps(self, storage):
        return sorted(int(path.stem[5:]) for path in storage.glob("checkpoints/step-*.pt"))

    def assert_checkpoint_blocks(self, fault, cause, wait="2m"):
        site = self.folder / "site.yaml"
        usual = site.read_text()
        site.write_text(usual.replace("wait: 2m", f"wait: {wait}"))
        self.lab.control("fault", fault, *CLOUD)
        try:
            self.assert_training_in_the_cloud()
            self.assertRegex(self.migrate("run", "phase3", expect=FAILED), cause)
            self.assertEqual(self.queue("cloudlogin"), ["tiny-model RUNNING"])
            self.migrate("run", "phase4", expect=BLOCKED)
        finally:
            self.lab.control("heal", fault)
            self.migrate("rollback", "phase3", "--reason", fault)
            site.write_text(usual)
        self.assert_training_in_the_cloud()

    def test_1_a_job_that_ignores_the_signal_is_left_running(self):
        self.assert_checkpoint_blocks("ignore-signal", "ignores SIGUSR1, and is left running")

    def test_2_a_checkpoint_without_optimiser_state_blocks(self):
        self.assert_checkpoint_blocks("no-optimizer-state", r"step-\d+\.pt has no optimiser state")

    def test_3_a_cut_off_checkpoint_blocks(self):
        self.assert_checkpoint_blocks("cut-off-checkpoint", r"step-\d+\.pt is cut off", wait="15s")

    def test_4_an_old_checkpoint_is_not_taken_for_a_new_one(self):
        before = self.saved_steps(self.cloud)
        self.lab.on("cloudlogin", "scancel --signal=USR1 --name=tiny-model")
        self.wait_until("there is a sound checkpoint", lambda: self.saved_steps(self.cloud) != before)
        self.lab.on("cloudlogin", "scancel --signal=CONT --name=tiny-model")
        self.assert_checkpoint_blocks("no-checkpoint", r"step-\d+\.pt, is from before the signal", wait="2s")

    def test_5_the_job_moves_at_the_second_attempt_and_loses_nothing(self):
        first = self.fail_the_cutover_and_roll_back()
        self.finish("phase3")
        moved = self.saved_steps(self.colo)[-1]
        self.assertGreater(moved, first)
        self.cut_over()
        self.accept()
        self.compare_losses(moved)
        self.hand_over()
        self.migrate("audit", "verify")

    def fail_the_cutover_and_roll_back(self):
        self.finish("phase3")
        self.assertEqual(self.queue("cloudlogin"), ["tiny-model PENDING"])
        step = self.saved_steps(self.colo)[-1]
        copy = self.colo / f"checkpoints/step-{step:07}.pt"
        damaged = bytearray(copy.read_bytes())
        damaged[4000] ^= 1
        copy.write_bytes(damaged)
        self.assertIn(f"{copy.name} is corrupt: Bad CRC-32", self.migrate("run", "phase4", expect=FAILED))
        self.migrate("rollback", "phase3", "--reason", "the copy is damaged")
        self.assert_training_in_the_cloud()
        return step

    def cut_over(self):
        self.lab.control("fault", "nccl-slow-12", "gpu02")
        self.assertIn("nccl-matches-cloud", self.migrate("run", "phase4", expect=BLOCKED))
        self.assertEqual(self.verdicts("phase4"), {"nccl-matches-cloud": "fail", "nccl-floor": "pass"})
        self.migrate("run", "phase5", expect=BLOCKED)
        self.lab.control("heal", "nccl-slow-12")
        self.lab.control("fault", "nccl-slow-7", "gpu02")
        self.finish("phase4")
        self.assertEqual(self.verdicts("phase4")["nccl-matches-cloud"], "warn")
        self.lab.control("heal", "nccl-slow-7")

    def accept(self):
        percent = self.lab.path / "run/slow-steps-percent"
        self.lab.control("fault", "slow-steps", "gpu02")
        miss = self.migrate("run", "phase5", expect=BLOCKED)
        for words in ("step-time", "12", "Fabric settings", "NUMA", "Thermal", "gpus_without_nic", "throttled"):
            self.assertIn(words, miss)
        self.assertEqual(self.queue("login01"), [])
        percent.write_text("7")
        self.migrate("run", "phase5", expect=WAITING)
        self.assertEqual(self.verdicts("phase5")["step-time"], "warn")
        self.migrate("run", "phase6", expect=BLOCKED)
        percent.write_text("-20")
        self.migrate("redo", "workload", "--reason", "tuned")
        self.finish("phase5", "training-continues")
        self.assertEqual(set(self.verdicts("phase5").values()), {"pass"})
        self.assertEqual(self.queue("login01"), ["tiny-model RUNNING"])

    def compare_losses(self, moved):
        (log,) = [path for path in self.colo.glob("migrate-*.log") if "/ 100000" in path.read_text()]
        self.wait_until("the job has gone on for a while", lambda: len(losses_in(log)) >= 20)
        self.lab.on("login01", "scancel --name=tiny-model")
        resumed = losses_in(log)[:20]
        self.assertEqual(resumed[0][0], moved + 1)
        self.lab.on("login01", f"sbatch --output=whole.log {self.colo}/train.sh --steps {moved + 20} --gpu-seconds 0")
        whole = self.lab.path / "hosts/login01/home/whole.log"
        self.wait_until("the uninterrupted run ends", lambda: len(losses_in(whole)) == moved + 20)
        # A job that is being ended may log one more step, which is then trained again.
        self.assertEqual(sorted(set(losses_in(self.cloud / "train.log") + resumed)), losses_in(whole))

    def hand_over(self):
        released = self.lab.path / "released"
        site = self.folder / "site.yaml"
        site.write_text(site.read_text().replace("{soak: 1s}", f"{{soak: 1s, release_cloud: touch {released}}}"))
        for step in ("on-call", "patching", "restore-test", "route-traffic-by-hand"):
            self.assertIn(step, self.migrate("run", "phase6", expect=WAITING))
            self.migrate("attest", "phase6", step, "--reason", "done in the lab")
        self.wait_until("the soak is over", lambda: "--step" in self.migrate("run", "phase6", expect=WAITING))
        self.assertFalse(released.exists())
        self.migrate("approve", "phase6", "--step", "release-cloud", "--reason", "accepted and soaked")
        self.finish("phase6")
        self.assertTrue(released.exists())
        self.assertIn("irreversible", self.migrate("rollback", "phase3", "--reason", "too late", expect=BLOCKED))
        self.migrate("check", "phase6")
        self.lab.control("fault", "driver-drift", "gpu01", "gpu02")
        drift = json.loads(self.lab.migrate("check", "phase6", "--json").stdout)["drift"]
        self.assertEqual([(one["criterion"], one["now"]) for one in drift], [("driver", "580.82.07")] * 2)


SAVER = r"""
import signal, struct, sys, time
header = b'{"weight": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}'
def save(*_):
    with open(sys.argv[1] + ".safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header + b"w")
signal.signal(signal.SIGUSR1, save)
open(sys.argv[1] + ".ready", "w").close()
time.sleep(3600)
"""


class SlurmTraps(InLab):
    """Jobs on which the obvious Slurm command does nothing, or does harm."""

    def start(self, name, command, options=""):
        home = self.lab.path / "hosts/cloudlogin/home"
        (home / "saver.py").write_text(SAVER)
        (home / f"{name}.sh").write_text(f"#!/bin/bash\n{command}\n")
        job = self.lab.on("cloudlogin", f"sbatch --parsable --job-name={name} {options} {name}.sh").stdout.strip()
        self.addCleanup(self.wait_until, f"{name} is gone", lambda: name not in " ".join(self.queue("cloudlogin")))
        self.addCleanup(self.lab.on, "cloudlogin", f"scancel {job}")
        self.wait_until(f"{name} is ready", (home / f"{name}.ready").exists)
        return job

    def run_steps(self, steps, expect=0):
        type(self).folder = self.lab.write_runbook(steps)
        return self.migrate("run", "phase1", expect=expect)

    def checkpointing(self, names, deliver="handlers"):
        return f"""
            - id: save
              hosts: cloud_login
              for_each: {names}
              uses: slurm.checkpoint
              with: {{job: "${{{{ item }}}}", checkpoint: "${{{{ item }}}}.safetensors", deliver: {deliver},
                     settle: 1s, wait: 2m}}"""

    def test_the_signal_passes_shells_by_and_even_a_no_requeue_job_is_held_and_released(self):
        self.start("bare", "python3 saver.py bare; echo", "--no-requeue")
        self.start("wrapped", "srun bash -c 'python3 saver.py wrapped; echo'")
        self.assertIn("has no srun step", self.run_steps(self.checkpointing("[bare]", "steps"), expect=FAILED))
        self.run_steps(self.checkpointing("[bare, wrapped]") + """
            - id: hold
              hosts: cloud_login
              for_each: [bare, wrapped]
              uses: slurm.hold
              with: {job: "${{ item }}", job_id: "${{ steps.save.job_id }}"}""")
        self.assertEqual(self.queue("cloudlogin"), ["bare PENDING", "wrapped PENDING"])
        self.migrate("rollback", "phase1", "--reason", "back")
        self.wait_until("both run again", lambda: self.queue("cloudlogin") == ["bare RUNNING", "wrapped RUNNING"])

    def test_a_batch_script_that_traps_the_signal_gets_it(self):
        self.start("trapping", "python3 saver.py trapping & trap 'kill -USR1 $!' USR1; while :; do wait; done")
        self.run_steps(self.checkpointing("[trapping]", "batch"))
        self.assertEqual(self.queue("cloudlogin"), ["trapping RUNNING"])

    def test_a_job_without_a_handler_is_not_killed(self):
        self.start("deaf", "touch deaf.ready; srun sleep 3600")
        self.assertIn("ignores SIGUSR1", self.run_steps(self.checkpointing("[deaf]"), expect=FAILED))
        self.assertEqual(self.queue("cloudlogin"), ["deaf RUNNING"])

    def test_a_suspended_job_is_not_signalled_and_keeps_its_nodes_from_being_empty(self):
        self.lab.on("cloudlogin", f"scontrol suspend {self.start('asleep', 'srun python3 saver.py asleep')}")
        self.assertIn("is SUSPENDED", self.run_steps(self.checkpointing("[asleep]"), expect=FAILED))
        drain = "- {id: drain, hosts: cloud_login, uses: slurm.drain, with: {wait: 0s}}"
        self.assertIn("is SUSPENDED on cloud0", self.run_steps(drain, expect=FAILED))
        self.migrate("rollback", "phase1", "--reason", "back")
        self.assertNotRegex(self.lab.on("cloudlogin", "sinfo --noheader --format='%a %T'").stdout, "down|drain")


if __name__ == "__main__":
    unittest.main()
