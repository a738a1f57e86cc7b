"""The shipped runbook's fabric phase and the ib.* kinds, through the real binary on real OpenSM."""

import json
import os
import pwd
import shutil
import tempfile
import unittest
from pathlib import Path

from support.lab import SCRIPT, Lab

SHIPPED = SCRIPT.parents[1] / "gpu-colo"
PASSED, FAILED = 0, 1


class FabricTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=4, rails=4).up()
        cls.addClassCleanup(cls.lab.down)

    def tearDown(self):
        self.lab.control("heal")

    def fabric_phase(self, **fabric):
        """A new migration that has only the shipped phase 2."""
        folder = Path(tempfile.mkdtemp(dir=self.lab.path)) / "migration"
        shutil.copytree(SHIPPED, folder)
        for name in ("inventory.ini", "cables.csv"):
            shutil.copy(self.lab.path / name, folder)
        usual = {"devices": "mlx5_[0-3]", "cabled": "gpu", "standbys": None}
        quick = {"manager_interval": "200ms", "counter_interval": "1s"}
        (folder / "site.yaml").write_text(json.dumps({"fabric": {**usual, **quick, **fabric}}))
        runbook = {
            "version": 1,
            "name": folder.parent.name.replace("_", "0"),
            "inventory": "inventory.ini",
            "ssh": {"config": str(self.lab.path / "ssh_config")},
            "vars": ["defaults.yaml", "site.yaml"],
            "people": {"operator": {"login": pwd.getpwuid(os.getuid()).pw_name}},
            "owners": {"network": ["operator"], "installation": ["operator"]},
            "phases": ["phases/2-fabric.yaml"],
        }
        (folder / "migration.yaml").write_text(json.dumps(runbook))
        return folder

    def expect(self, folder, code, *phrases, phase="phase2"):
        done = self.lab.migrate("run", phase, folder=folder)
        self.assertEqual(done.returncode, code, done.stdout)
        for phrase in phrases:
            self.assertIn(phrase, " ".join(done.stdout.split()))

    def test_each_fault_is_caught_and_named(self):
        cases = {
            "no-manager": ["no subnet manager has configured it", "systemctl start opensm"],
            "dead-manager": ["the port stays Active, but the manager is dead"],
            "hung-manager": ["the subnet manager at LID 1 does not answer"],
            "two-masters": ["2 subnet managers are MASTER", "seen from sm01", "seen from sm02"],
            "cable-out gpu03 mlx5_1": ["missing link: gpu03 mlx5_1 to leaf02 port 3"],
            "narrow-link gpu03 mlx5_1": ["narrow link: gpu03 mlx5_1 to leaf02 port 3 runs at 1xHDR"],
            "slow-link gpu04 mlx5_2": ["slow link: gpu04 mlx5_2 to leaf03 port 4 runs at 4xEDR"],
            "rising-errors gpu02 mlx5_3": ["leaf04 port 2, cabled to gpu02 mlx5_3 port 1: SymbolErrorCounter rose"],
            "swapped-cables gpu02 mlx5_0 gpu02 mlx5_1": [
                "swapped cables",
                "Move the cable of gpu02 mlx5_0 from leaf02 port 2 to leaf01 port 2",
            ],
            "mute-switch leaf03": ["switch leaf03 is missing or does not answer", "behind spine01 port 5"],
        }
        for fault, phrases in cases.items():
            with self.subTest(fault):
                self.lab.control("heal")
                self.lab.control("fault", *fault.split())
                self.expect(self.fabric_phase(), FAILED, *phrases)

    def test_the_phase_resumes_after_a_repair(self):
        folder = self.fabric_phase()
        self.lab.control("fault", "cable-out", "gpu01", "mlx5_2")
        self.expect(folder, FAILED, "missing link")
        self.lab.control("heal")
        self.expect(folder, PASSED)

    def test_switches_pass_before_any_gpu_node_is_cabled(self):
        self.lab.control("fault", "switches-only")
        self.expect(self.fabric_phase(cabled="gpu"), FAILED, "missing link: gpu01 mlx5_0")
        self.expect(self.fabric_phase(cabled="sm"), PASSED)

    def test_a_standby_is_required_when_the_site_has_one(self):
        folder = self.fabric_phase(standbys=1)
        self.expect(folder, FAILED, "0 standby subnet managers; it needs 1")
        self.lab.control("manager", "start", "sm02")
        self.addCleanup(self.lab.control, "manager", "stop", "sm02")
        self.expect(folder, PASSED)

    def test_the_gpu_hosts_own_view_of_every_rail(self):
        steps = """
            - {id: ports, hosts: gpu, uses: ib.ports, with: {devices: "mlx5_[0-3]", rate: 200 Gb/s, mtu: 2048}}
            - {id: master, hosts: gpu, uses: ib.subnet_manager, with: {devices: "mlx5_[0-3]", interval: 200ms}}
            - {id: rail, hosts: gpu04, uses: ib.topology, with: {plan: cables.csv, rails: "mlx5_[0-3]", device: mlx5_3}}
            """
        self.expect(self.lab.write_runbook(steps), PASSED, phase="phase1")
        for fault, phrase in {
            "cable-out gpu03 mlx5_1": "mlx5_1 is Down/Polling",
            "slow-link gpu03 mlx5_1": "mlx5_1 runs at 100 Gb/s; the design has 200",
            "two-masters": "seen from gpu[01-04] mlx5_0",
            "swapped-cables gpu02 mlx5_0 gpu02 mlx5_1": "wrong rail: gpu02 mlx5_1 is on leaf01 port 2",
        }.items():
            with self.subTest(fault):
                self.lab.control("heal")
                self.lab.control("fault", *fault.split())
                self.expect(self.lab.write_runbook(steps), FAILED, phrase, phase="phase1")

    def test_errors_count_from_an_earlier_step(self):
        steps = """
            - {id: idle, hosts: sm01, uses: ib.counters, with: {min_nodes: 25, interval: 1s}}
            - id: load
              hosts: login
              run: |
                "$LAB/lab.sh" fault rising-errors gpu01 mlx5_1
                until ibqueryerrors | grep -q SymbolError; do sleep 0.1; done
            - {id: loaded, hosts: sm01, uses: ib.counters, with: {min_nodes: 25, since: "${{ steps.idle.snapshot }}"}}
            """
        self.expect(self.lab.write_runbook(steps), FAILED, "leaf02 port 1, cabled to gpu01 mlx5_1", phase="phase1")


if __name__ == "__main__":
    unittest.main()
