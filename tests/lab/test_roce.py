"""The shipped runbook moves a real job to a site whose fabric is RoCE. The adapters and switches are simulated."""

import unittest

from support.lab import Lab, run, wait_until
from support.move import FAILED, WAITING, Move


class RoceSite(unittest.TestCase):
    def setUp(self):
        self.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm", "roce"]).up()
        self.addCleanup(self.lab.down)
        self.move = Move(self.lab)
        self.move.edit("site.yaml", r"(?m)^fabric:$", "roce: {mtu: 9000}\nfabric:\n  type: roce")
        self.move.edit("inventory.ini", r"(?s)\[sm\]\n.*?\n\n", "")
        (self.move.folder / "cables.csv").unlink()

    def assert_fails(self, words, *phrases):
        said = self.move.migrate(*words, expect=FAILED)
        for phrase in phrases:
            self.assertIn(phrase, said)

    def test_every_phase(self):
        run([self.lab.path / "lab/slurm/site.sh", "train"], check=True)
        self.move.pass_phases_0_and_1()
        self.move.finish("phase2", "lossless-switches", approve=False)
        self.commission()
        self.move.finish("phase3")
        self.move.finish("phase4")
        self.move.finish("phase5", "training-continues")
        self.hand_over()
        self.recheck_after_a_reboot()

    def commission(self):
        self.lab.control("fault", "roce-gid", "gpu02")
        self.assert_fails(["run", "commission"], "Failed status 12", "traffic class", "MTU",
                          "In site.yaml, `gid_index` is `roce.gid_index`")
        self.move.edit("site.yaml", "{mtu: 9000}", "{mtu: 9000, gid_index: 3}")
        self.move.migrate("amend", "--reason", "the switches route only that GID")
        self.move.migrate("run", "phase2")

        self.lab.control("fault", "low-job-memlock", "gpu01")
        self.lab.control("fault", "roce-drops", "gpu02")
        self.assert_fails(["run", "commission"], "gpu01: memlock is 64 KiB inside a job")
        self.lab.control("heal", "low-job-memlock")
        self.assert_fails(["run", "commission"], "gpu02: mlx5_0: packet_seq_err rose by")

        # The simulated switches drop whatever is outside the lossless class, so this passes only if both tools use it.
        self.lab.control("heal", "roce-drops")
        for step in ("loss-at-rest", "rails", "full-allreduce", "allreduce", "loss-under-load"):
            self.move.migrate("redo", step, "--reason", "the switch is repaired")
        self.move.migrate("run", "commission")

    def hand_over(self):
        for step in ("on-call", "patching", "restore-test", "route-traffic-by-hand"):
            self.assertIn(step, self.move.migrate("run", "phase6", expect=WAITING))
            self.move.migrate("attest", "phase6", step, "--reason", "done in the lab")
        wait_until("the soak is over", lambda: "--step" in self.move.migrate("run", "phase6", expect=WAITING))
        self.move.migrate("approve", "phase6", "--step", "release-cloud-by-hand", "--reason", "accepted and soaked")
        self.move.finish("phase6", "release-cloud-by-hand")

    def recheck_after_a_reboot(self):
        self.lab.control("fault", "roce-no-pfc", "gpu01")
        self.lab.control("fault", "acs-on", "gpu02")
        self.assert_fails(["check", "phase6"], "has no PFC on priority 3", "ACS is on")


if __name__ == "__main__":
    unittest.main()
