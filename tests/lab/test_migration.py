"""The shipped runbook moves a real PyTorch job between two real Slurm clusters. GPUs and NCCL are simulated."""

import json
import re
import unittest

from support.lab import Lab, run, wait_until
from support.move import BLOCKED, FAILED, WAITING, Move

CLOUD = ("cloud01", "cloud02")


def losses_in(log):
    """(step, loss) in the order logged. The loss is printed in full, so equal text means equal bits."""
    text = log.read_text() if log.exists() else ""
    return [(int(step), loss) for step, loss in re.findall(r"iteration +(\d+)/.* lm loss: (\S+) \|", text)]


# The form of the first release: a loop with the handler, and a script for the SSH account to submit.
RELEASED_JOBS = """\
jobs:
  - name: tiny-model
    from: {cloud}/checkpoints
    to: {colo}/checkpoints
    pattern: step-*.pt
    script: {colo}/train.sh
    arguments: [--checkpoints, {colo}/checkpoints]
    user: null
"""


class ShippedRunbook(unittest.TestCase):
    """The tests share one live job. All leave it training in the cloud but the last, which moves it."""

    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True).up()
        cls.addClassCleanup(cls.lab.down)
        cls.cloud, cls.colo = cls.lab.path / "storage/cloud", cls.lab.path / "storage/colo"
        move = Move(cls.lab, RELEASED_JOBS.format(cloud=cls.cloud, colo=cls.colo))
        cls.folder, cls.migrate, cls.finish, cls.queue = move.folder, move.migrate, move.finish, move.queue
        move.pass_phases_0_to_2()
        submit = (f"cd {cls.cloud} && sbatch --job-name=tiny-model --output=train.log train.sh "
                  "--checkpoints checkpoints --gpu-seconds 0.25")
        run(["ssh", "-F", cls.lab.path / "ssh_config", "cloudlogin", submit], check=True)

    def verdicts(self, phase):
        gate = json.loads(self.lab.migrate("gate", phase, "--json").stdout)
        return {criterion["id"]: criterion["verdict"] for criterion in gate["criteria"]}

    def assert_training_in_the_cloud(self):
        logged = len(losses_in(self.cloud / "train.log"))
        wait_until("the job trains in the cloud", lambda: len(losses_in(self.cloud / "train.log")) >= logged + 2)
        self.assertEqual(self.queue("cloudlogin"), ["tiny-model RUNNING"])

    def saved_steps(self, storage):
        return sorted(int(path.stem[5:]) for path in storage.glob("checkpoints/step-*.pt"))

    def edit_site(self, old, new):
        site = self.folder / "site.yaml"
        self.assertIn(old, site.read_text())
        site.write_text(site.read_text().replace(old, new))
        if old != new:
            self.migrate("amend", "--reason", new)

    def assert_checkpoint_blocks(self, fault, cause, wait="2m"):
        self.edit_site("wait: 2m", f"wait: {wait}")
        self.lab.control("fault", fault, *CLOUD)
        try:
            self.assert_training_in_the_cloud()
            self.assertRegex(self.migrate("run", "phase3", expect=FAILED), cause)
            self.assertEqual(self.queue("cloudlogin"), ["tiny-model RUNNING"])
            self.migrate("run", "phase4", expect=BLOCKED)
        finally:
            self.lab.control("heal", fault)
            self.migrate("rollback", "phase3", "--reason", fault)
            # Or preflight would find them, and the next fault would not be reached.
            for checkpoint in self.cloud.glob("checkpoints/*") if "no-checkpoint" != fault else []:
                checkpoint.unlink()
            self.edit_site(f"wait: {wait}", "wait: 2m")
        self.assert_training_in_the_cloud()

    def test_0_a_slow_cluster_is_refused_while_the_job_trains_on(self):
        self.lab.control("fault", "nccl-slow-12", "gpu02")
        self.lab.control("fault", "slow-steps", "gpu02")
        miss = self.migrate("run", "phase3", expect=BLOCKED)
        for words in ("step-time", "12", "Fabric settings", "NUMA", "Thermal", "gpus_without_nic", "throttled"):
            self.assertIn(words, miss)
        self.assertEqual(self.verdicts("commission"), {"nccl-matches-cloud": "fail", "nccl-floor": "pass",
                                                       "step-time": "fail", "utilisation": "pass"})
        self.assert_training_in_the_cloud()

        # It is as fast as the cloud now, but the site has paid for more.
        self.lab.control("heal")
        self.lab.control("fault", "nccl-slow-7", "gpu02")
        self.edit_site("handover:", "speedup: {workload: 1.25}\nhandover:")
        self.assertIn("+25.0% against 0.08 s", self.migrate("run", "commission", expect=BLOCKED))
        (self.lab.path / "run/slow-steps-percent").write_text("-20")
        self.lab.control("fault", "slow-steps", "gpu01", "gpu02")
        self.migrate("run", "commission")
        self.assertEqual(self.verdicts("commission")["nccl-matches-cloud"], "warn")
        self.lab.control("heal")

    def test_1_a_job_that_ignores_the_signal_is_left_running(self):
        self.assert_checkpoint_blocks("ignore-signal", "ignores SIGUSR1, and is left running")

    def test_2_a_checkpoint_without_optimiser_state_blocks(self):
        self.assert_checkpoint_blocks("no-optimizer-state", r"step-\d+\.pt has no optimiser state")

    def test_3_a_cut_off_checkpoint_blocks(self):
        self.assert_checkpoint_blocks("cut-off-checkpoint", r"step-\d+\.pt is cut off", wait="15s")

    def test_4_an_old_checkpoint_is_not_taken_for_a_new_one(self):
        before = self.saved_steps(self.cloud)
        self.lab.on("cloudlogin", "scancel --signal=USR1 --name=tiny-model")
        wait_until("there is a sound checkpoint", lambda: self.saved_steps(self.cloud) != before)
        self.lab.on("cloudlogin", "scancel --signal=CONT --name=tiny-model")
        self.assert_checkpoint_blocks("no-checkpoint", r"step-\d+\.pt, is from before the signal", wait="2s")

    def test_5_the_job_moves_at_the_second_attempt_and_loses_nothing(self):
        first = self.fail_the_cutover_and_roll_back()
        self.queue_another_job()
        self.finish("phase3")
        moved = self.saved_steps(self.colo)[-1]
        self.assertGreater(moved, first)
        self.finish("phase4")
        self.finish("phase5", "training-continues")
        self.assertEqual(self.queue("login01"), ["tiny-model RUNNING"])
        (job,) = self.queue("login01", "%i")
        self.compare_losses(moved)
        self.hand_over(cancelled=job)
        self.assertIn("later PENDING", self.queue("login01"))
        self.copy_again()
        self.migrate("audit", "verify")

    def copy_again(self):
        newer = self.colo / "checkpoints/step-9999999.pt"
        newer.write_text("saved in the colocation")
        site = self.folder / "site.yaml"
        site.write_text(site.read_text().replace("early: true}", "early: true, extra: delete}"))
        self.migrate("redo", "seed-checkpoints", "--reason", "with the new setting")
        self.migrate("amend", "--reason", "the job prunes its checkpoints")
        self.assertIn("is in use there", self.migrate("run", "seed", expect=FAILED))
        self.assertTrue(newer.exists())

    def queue_another_job(self):
        submit = f"cd {self.cloud} && sbatch --job-name=later --begin=now+1day --wrap true"
        run(["ssh", "-F", self.lab.path / "ssh_config", "cloudlogin", submit], check=True)
        with (self.folder / "site.yaml").open("a") as site:
            site.write(f"queued: {{move: true}}\nmapping: {{paths: {{{self.cloud}: {self.colo}}}}}\n")
        self.migrate("amend", "--reason", "a job is queued")

    def fail_the_cutover_and_roll_back(self):
        self.finish("phase3")
        self.assertEqual(self.queue("cloudlogin"), ["tiny-model PENDING"])
        step = self.saved_steps(self.colo)[-1]
        copy = self.colo / f"checkpoints/step-{step:07}.pt"
        damaged = bytearray(copy.read_bytes())
        damaged[4000] ^= 1
        copy.write_bytes(damaged)
        self.assertIn(f"{copy.name} is corrupt: Bad CRC-32", self.migrate("run", "phase4", expect=FAILED))
        self.assert_training_in_the_cloud()
        self.migrate("rollback", "phase3", "--reason", "the copy is damaged")
        self.assert_training_in_the_cloud()
        return step

    def compare_losses(self, moved):
        (log,) = [path for path in self.colo.glob("migrate-*.log") if "/ 100000" in path.read_text()]
        wait_until("the job has gone on for a while", lambda: len(losses_in(log)) >= 20)
        self.lab.on("login01", "scancel --name=tiny-model")
        resumed = losses_in(log)[:20]
        self.assertEqual(resumed[0][0], moved + 1)
        self.lab.on("login01", f"sbatch --output=whole.log {self.colo}/train.sh --steps {moved + 20} --gpu-seconds 0")
        whole = self.lab.path / "hosts/login01/home/whole.log"
        wait_until("the uninterrupted run ends", lambda: len(losses_in(whole)) == moved + 20)
        # A job that is being ended may log one more step, which is then trained again.
        self.assertEqual(sorted(set(losses_in(self.cloud / "train.log") + resumed)), losses_in(whole))

    def hand_over(self, cancelled):
        released = self.lab.path / "run/shared/released"
        site = self.folder / "site.yaml"
        handover = f"{{soak: 1s, release_cloud: touch {released}, may_have_ended: [{cancelled}]}}"
        site.write_text(site.read_text().replace("{soak: 1s}", handover))
        for step in ("on-call", "patching", "restore-test", "route-traffic-by-hand"):
            self.assertIn(step, self.migrate("run", "phase6", expect=WAITING))
            self.migrate("attest", "phase6", step, "--reason", "done in the lab")
        wait_until("the soak is over", lambda: "--step" in self.migrate("run", "phase6", expect=WAITING))
        self.assertFalse(released.exists())
        self.migrate("approve", "phase6", "--step", "release-cloud", "--reason", "accepted and soaked")
        self.finish("phase6")
        self.assertTrue(released.exists())
        self.assertIn("irreversible", self.migrate("rollback", "phase3", "--reason", "too late", expect=BLOCKED))
        self.migrate("check", "phase6")
        self.lab.control("fault", "driver-drift", "gpu01", "gpu02")
        drift = json.loads(self.lab.migrate("check", "phase6", "--json").stdout)["drift"]
        self.assertEqual([(one["criterion"], one["now"]) for one in drift], [("driver", "580.82.07")] * 2)


if __name__ == "__main__":
    unittest.main()
