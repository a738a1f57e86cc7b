"""The GPU and host checks, through the real binary and SSH, on lab hosts with simulated GPUs."""

import re
import shutil
import unittest

from support.lab import SCRIPT, Lab

STEPS = {
    "health": "uses: gpu.health, with: {profile: profiles/h100.yaml}",
    "diagnostics": "uses: gpu.diagnostics, with: {gpus: 8}",
    "direct": "uses: gpu.direct, with: {adapters: [mlx5_0, mlx5_1]}",
    "versions": "uses: host.versions, with: {manifest: {cuda: 13.0}}",
    "ready": "uses: host.ready, with: {clock: controller, resolve: login01, mounts: /proc, free_space: {/: 1KiB},"
    " services: nvidia-fabricmanager, peers: login01, mtu: 9000, patience: 2m}",
}


class GpuChecks(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=3, rails=2).up()
        cls.addClassCleanup(cls.lab.down)

    def run_steps(self, *names, criteria=None):
        steps = "\n".join(f"- {{id: {name}, hosts: gpu, {STEPS[name]}}}" for name in names)
        self.folder = self.lab.write_runbook(steps, criteria)
        shutil.copytree(SCRIPT.parents[1] / "gpu-colo" / "profiles", self.folder / "profiles")
        return self.lab.migrate("run", "phase1", folder=self.folder)

    def assert_caught(self, step, faults):
        """`faults` maps a fault to its host and to the words that must name it."""
        for fault, (host, _) in faults.items():
            self.lab.control("fault", fault, host)
            self.addCleanup(self.lab.control, "heal", fault)
        done = self.run_steps(step)
        self.assertEqual(done.returncode, 1, done.stdout)
        for host, words in faults.values():
            self.assertRegex(done.stdout, rf"{host}: .*{re.escape(words)}")

    def test_healthy_hosts_pass_every_check_and_are_recorded_as_simulated(self):
        criteria = """
            - {id: simulated, value: health.model, matches: simulated}
            - {id: cool, value: health.temperature, at_most: 50 C}
            - {id: aligned, value: direct.gpus_without_nic, equals: 0}
            - {id: firmware, value: versions.firmware, same: true}
            - {id: jumbo, value: ready.path_mtu, at_least: 9000}
        """
        done = self.run_steps(*STEPS, criteria=criteria)
        self.assertEqual(done.returncode, 0, done.stdout)

    def test_driver_drift(self):
        self.assert_caught("versions", {"driver-drift": ("gpu02", "driver is 580.82.07, and 2 of 3 hosts have")})

    def test_thermal_throttling_is_caught_and_passes_once_repaired(self):
        self.assert_caught("health", {"thermal-throttle": ("gpu03", "GPU 3 (0000:43:00.0): thermal throttling")})
        self.lab.control("heal", "thermal-throttle")
        done = self.lab.migrate("resume", folder=self.folder)
        self.assertEqual(done.returncode, 0, done.stdout)

    def test_lost_gpu_dead_link_and_xid(self):
        faults = {
            "gpu-missing": ("gpu01", "7 GPUs found, not 8"),
            "nvlink-down": ("gpu02", "17 of 18 NVLinks are active"),
            "xid": ("gpu03", "logged Xid 119"),
        }
        self.assert_caught("health", faults)

    def test_acs_and_numa(self):
        faults = {
            "acs-on": ("gpu01", "ACS is on at PCI bridge 0000:12:00.0"),
            "numa-misaligned": ("gpu03", "no adapter on its NUMA node"),
        }
        self.assert_caught("direct", faults)

    def test_failed_diagnostic(self):
        self.assert_caught("diagnostics", {"dcgm-fail": ("gpu02", "'memory' failed on GPU 6")})


if __name__ == "__main__":
    unittest.main()
