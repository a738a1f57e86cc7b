"""Two months of the gpu-patch runbook, on real Slurm and sshd. The GPUs, the patch and the reboot are simulated."""

import json
import shutil
import subprocess
import tempfile
import unittest

from support import binary
from support.lab import DEADLINE, Lab, needs_site, run, wait_until
from support.move import BLOCKED, FAILED, WAITING

JANUARY, FEBRUARY = "590.1.1", "590.2.2"
SITE = """\
ssh_config: {lab}/ssh_config
patch: {{command: install-driver {driver}}}
versions: {{driver: {driver}}}
roll: {{canary: gpu01, soak: 1s, batch: [2], max_failures: 1}}
settle: {{attempts: 1}}
management: {{clock: none, services: null}}
storage: {{mounts: [/]}}
fabric: {{devices: [mlx5_0, mlx5_1], rate: 200}}
"""
IN_SERVICE = "idle none"
BY_ADMIN = "drained fan 2 is 'loud'"
UNPROVEN = "drained migrate patch: patched and rebooted, but has not passed its checks"
UNPATCHED = "drained migrate patch: its patch has not finished"


def init(folder):
    binary.migrate("init", folder, "--runbook", "gpu-patch", expect=0)


@needs_site
class Patching(unittest.TestCase):
    def setUp(self):
        self.lab = self.enterContext(Lab(gpus=5, rails=2, parts=["slurm"], operator=True))
        self.folder = self.lab.path / "patching"
        init(self.folder)
        self.migrate("validate")
        shutil.copy(self.lab.path / "inventory.ini", self.folder)
        run([self.lab.path / "lab/slurm/site.sh", "own", self.folder], check=True)

    def want(self, driver):
        (self.folder / "site.yaml").write_text(SITE.format(lab=self.lab.path, driver=driver))

    def migrate(self, *words, expect=0):
        return " ".join(binary.migrate(*words, folder=self.folder, expect=expect, merge=True).stdout.split())

    def slurm(self, command, user=None):
        return self.lab.on("login01", command, user=user).stdout.strip()

    def nodes(self):
        """The state and reason of each, from gpu01 on. A resumed node has a * until Slurm has pinged it."""
        return self.slurm("sinfo --noheader --Node --sort=N --format='%T %E'").replace("idle*", "idle").splitlines()

    def patches(self):
        """Every driver that was ever installed on each, from gpu01 on."""
        files = [host / "installed-drivers" for host in sorted(self.lab.path.glob("hosts/gpu*"))]
        return [file.read_text().split() if file.exists() else [] for file in files]

    def items(self):
        phases = json.loads(binary.migrate("status", "--json", folder=self.folder).stdout)["phases"]
        fleet = next(phase for phase in phases if phase["id"] == "patch/fleet")
        return {item["item"]: item["state"] for item in fleet["groups"][0]["items"]}

    def pass_the_canary(self):
        self.migrate("run", "patch/canary")
        wait_until("the soak is over", lambda: "for approval" in self.migrate("run", "--all", expect=WAITING))
        self.migrate("run", "patch/fleet", expect=BLOCKED)
        self.migrate("approve", "soak/canary", "--reason", "its jobs ran well")
        self.migrate("run", "soak/canary")

    def roll_past_a_job(self):
        """The first batch is gpu02 and gpu03, and a job runs on gpu02."""
        home = self.lab.home("colo", "ana")
        self.slurm("sbatch -w gpu02 --wrap 'touch began; until [ -e enough ]; do sleep 0.2; done; touch ended'", "ana")
        wait_until("the job runs", (home / "began").exists)
        output = self.enterContext(tempfile.TemporaryFile("w+"))
        roll = self.enterContext(subprocess.Popen(binary.command("run", "--all", folder=self.folder),
                                                  stdin=subprocess.DEVNULL, stdout=output, stderr=output))
        self.addCleanup(roll.kill)
        wait_until("gpu03 has failed", lambda: self.items()["gpu03"] == "failed" or roll.poll() is not None)
        self.assertEqual(self.nodes()[1], "draining migrate patch: waiting for its jobs to end")
        self.assertEqual(self.patches(), [[JANUARY], [], [JANUARY], [], []])
        (home / "enough").touch()
        code = roll.wait(DEADLINE)
        output.seek(0)
        said = " ".join(output.read().split())
        self.assertEqual(code, FAILED, said)
        self.assertTrue((home / "ended").exists())
        return said

    def first_month(self):
        self.want(JANUARY)
        self.slurm("scontrol update PartitionName=train State=UP")
        self.slurm(f'scontrol update NodeName=gpu04 State=DRAIN Reason="\\"{BY_ADMIN.removeprefix("drained ")}\\""')
        self.lab.control("fault", "driver-drift", "gpu03")
        self.pass_the_canary()
        self.assertEqual(self.patches(), [[JANUARY], [], [], [], []])

        self.assertIn(f"driver is 580.82.07, and the manifest says {JANUARY}", self.roll_past_a_job())
        self.assertEqual(self.nodes(), [IN_SERVICE, IN_SERVICE, UNPROVEN, BY_ADMIN, IN_SERVICE])

        self.migrate("quarantine", "gpu03", "--slurm", "login", "--sudo", "--reason", "old driver")
        self.migrate("run", "--all")
        self.assertRegex(self.nodes()[2], "^drained quarantined by migrate: old driver")

        self.lab.control("heal", "driver-drift")
        reinstate = ("reinstate", "gpu03", "--slurm", "login", "--sudo", "--reason", "mended")
        self.migrate(*reinstate, expect=WAITING)
        self.migrate("run", "--all")
        self.migrate(*reinstate)
        self.assertEqual(self.nodes(), [IN_SERVICE] * 3 + [BY_ADMIN, IN_SERVICE])
        self.assertEqual(self.patches(), [[JANUARY]] * 5)

    def second_month(self):
        self.want(FEBRUARY)
        self.migrate("repeat", "february", "--reason", "monthly patching")
        self.slurm("scontrol update PartitionName=train State=DOWN")
        self.lab.control("fault", "patch-fails", "gpu02", "gpu03")
        self.pass_the_canary()

        # Two failures are one too many, so the second batch does not begin.
        self.migrate("run", "--all", expect=FAILED)
        self.assertEqual(self.nodes(), [IN_SERVICE, UNPATCHED, UNPATCHED, BY_ADMIN, IN_SERVICE])
        self.assertEqual(self.patches(), [[JANUARY, FEBRUARY]] + [[JANUARY]] * 4)

        # A retry does not patch a node that somebody has resumed.
        self.lab.control("heal", "patch-fails")
        self.slurm("scontrol update NodeName=gpu02 State=RESUME")
        self.migrate("leave", "upgrade/fleet", "--item", "gpu03", "--reason", "next month")
        self.assertIn("nothing was run", self.migrate("run", "--all", "--retry-failed", expect=FAILED))
        self.assertEqual(self.patches()[1], [JANUARY])
        self.migrate("redo", "drain/fleet", "--item", "gpu02", "--reason", "it was resumed")
        self.migrate("run", "--all", "--retry-failed")

        self.assertEqual(self.nodes(), [IN_SERVICE, IN_SERVICE, UNPATCHED, BY_ADMIN, IN_SERVICE])
        both = [JANUARY, FEBRUARY]
        self.assertEqual(self.patches(), [both, both, [JANUARY], both, both])
        self.assertEqual(self.slurm("sinfo --noheader --summarize --format=%a"), "down")

    def test_two_months(self):
        self.first_month()
        self.second_month()


if __name__ == "__main__":
    unittest.main()
