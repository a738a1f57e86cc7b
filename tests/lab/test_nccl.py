"""The bandwidth checks through the real binary, SSH, Slurm, fio and iperf3. GPU and RDMA tools are simulated."""

import json
import os
import re
import unittest

from support.lab import Lab


class BandwidthTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=16, rails=2, parts=["slurm"]).up()
        cls.addClassCleanup(cls.lab.down)
        cls.lab.on("login01", "scontrol update PartitionName=train State=UP")

    def fault(self, name, *hosts):
        self.lab.control("fault", name, *hosts)
        self.addCleanup(self.lab.control, "heal", name)

    def run_phase(self, exit_code, steps, criteria=None, files=None):
        """Runs the steps as a migration of their own, and returns what it printed, with its lines joined."""
        folder = self.lab.write_runbook(steps, criteria)
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        done = self.lab.migrate("run", "phase1", folder=folder)
        self.assertEqual(done.returncode, exit_code, done.stdout)
        return " ".join(done.stdout.split())

    def check(self, exit_code, kind, hosts, criteria=None, **parameters):
        step = {"id": "check", "hosts": hosts, "uses": kind, "with": parameters}
        return self.run_phase(exit_code, f"- {json.dumps(step)}", criteria)

    def job_sizes(self):
        """The number of nodes in each job that Slurm has run, oldest first."""
        # From the log, because squeue forgets a job soon after it has ended.
        log = (self.lab.path / "logs/slurmctld-colo.log").read_text()
        nodes = {int(job): names for job, names in re.findall(r"JobId=(\d+) NodeList=(gpu\S+)", log)}
        return [sum(int(last or first) - int(first) + 1 for first, last in re.findall(r"(\d+)(?:-(\d+))?", nodes[job]))
                for job in sorted(nodes)]

    def test_a_saved_baseline_counts_only_at_the_same_rank_count(self):
        saved = self.lab.on("cloudlogin", """
            NCCL_DEBUG=INFO mpirun --tag-output --host gpu09:8,gpu10:8 all_reduce_perf -b 1G -e 8G -f 2""").stdout
        steps = """
            - {id: cloud, hosts: local, uses: nccl.bandwidth, with: {saved_log: cloud.log}}
            - {id: colo, hosts: login, uses: nccl.bandwidth, with: {nodes: "gpu[01-02]", size: 8GiB%s}}"""
        criteria = "- {id: matches, value: colo.busbw, baseline: cloud.busbw, within: 5%}"
        self.run_phase(0, steps % "", criteria, {"cloud.log": saved})
        refused = self.run_phase(3, steps % ", gpus_per_node: 1, launcher: mpirun", criteria, {"cloud.log": saved})
        self.assertIn("16 ranks", refused)

    def test_socket_fallback_and_missing_gdrdma_are_named(self):
        self.fault("nccl-socket", "gpu02")
        self.fault("nccl-no-gdrdma", "gpu04")
        said = self.check(1, "nccl.bandwidth", "login", nodes="gpu[01-04]", gpus_per_node=2)
        self.assertIn("gpu02: NCCL fell back to TCP sockets", said)
        self.assertIn("gpu04: no GPUDirect RDMA", said)

    def test_one_host_without_gdrdma_fails_at_full_speed(self):
        self.fault("nccl-no-gdrdma", "gpu03")
        said = self.check(1, "nccl.bandwidth", "login", nodes="gpu[01-04]", gpus_per_node=1, at_least=180)
        self.assertIn("gpu03: no GPUDirect RDMA", said)
        self.assertNotIn("required", said)

    def test_bisection_names_one_slow_node_among_sixteen(self):
        self.fault("nccl-slow-12", "gpu11")
        step = "- {id: search, hosts: login, uses: nccl.bisect, with: {nodes: gpu, gpus_per_node: 1, at_least: 175}}"
        folder = self.lab.write_runbook(step)
        earlier = len(self.job_sizes())
        done = self.lab.migrate("run", "phase1", folder=folder)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertEqual(set(re.findall(r"(\S+) is slow", done.stdout)), {"gpu11"})
        # Five rounds: all, halves, quarters, pairs, and each of the slow pair beside a good node.
        self.assertEqual(self.job_sizes()[earlier:], [16] + [8] * 2 + [4] * 4 + [2] * 4 + [2] * 2)

        excluded = self.lab.migrate("exclude", "gpu11", "--reason", "slow", folder=folder)
        self.assertEqual(excluded.returncode, 0, excluded.stdout)
        again = self.lab.migrate("run", "phase1", folder=folder)
        self.assertEqual(again.returncode, 0, again.stdout)
        self.assertEqual(self.job_sizes()[-1], 15)

    def test_rdma_pairs_pass_and_a_slow_adapter_is_named(self):
        self.check(0, "rdma.bandwidth", "gpu[01-03]", "- {id: rate, value: check.bandwidth, at_least: 190 Gb/s}",
                   devices="mlx5_[0-1]")
        self.fault("rdma-slow", "gpu04")
        said = self.check(1, "rdma.bandwidth", "gpu[01-04]", devices="mlx5_0")
        self.assertIn("gpu04>gpu02/mlx5_0 reached 98 Gb/s", said)
        self.assertNotIn("gpu01>gpu03/mlx5_0 reached", said)

    def test_a_circuit_and_a_file_system_are_measured_by_the_real_tools(self):
        address, port = self.lab.on("cloudlogin", 'getent hosts login01 | cut -d " " -f 1; . "$LAB/settings"; '
                                                  'echo $((LAB_PORT + 380))').stdout.split()
        shared = self.lab.path / "shared"
        shared.mkdir()
        self.run_phase(0, f"""
            - id: circuit
              hosts: cloud_login
              uses: net.throughput
              with: {{server: login, listen: {address}, port: {port}, streams: 2, duration: 1s, warm_up: 0s}}
            - id: storage
              hosts: gpu[01-02]
              uses: storage.throughput
              with: {{directory: {shared}, size: 4MiB, jobs: 2, direct: false}}""", """
            - {id: circuit, value: circuit.bits_per_s, at_least: 100 kb/s}
            - {id: reads, value: storage.read_bytes_per_s, at_least: 10 kB/s}""")
        self.assertEqual(os.listdir(shared), [])

    def test_a_roce_port_without_pfc_is_named(self):
        sysfs = self.lab.path / "sysfs"
        port = "class/infiniband/mlx5_0/ports/1"
        for path, text in {
            f"{port}/link_layer": "Ethernet", f"{port}/state": "4: ACTIVE",
            f"{port}/gids/0": "0000:0000:0000:0000:0000:ffff:0a00:0001",
            f"{port}/gid_attrs/types/0": "RoCE v2", f"{port}/gid_attrs/ndevs/0": "eth2",
            "class/net/eth2/mtu": "9000",
            "class/net/eth2/ecn/roce_np/enable/3": "1", "class/net/eth2/ecn/roce_rp/enable/3": "1",
        }.items():
            (sysfs / path).parent.mkdir(parents=True, exist_ok=True)
            (sysfs / path).write_text(text + "\n")
        step = f"""
            - {{id: roce, hosts: "gpu[01-02]", uses: roce.lossless, with: {{devices: mlx5_0}},
                env: {{SYSFS_PATH: {sysfs}}}}}"""
        self.run_phase(0, step)
        self.fault("roce-no-pfc", "gpu02")
        self.assertRegex(self.run_phase(1, step), r"gpu02.{0,40}mlx5_0 \(eth2\) has no PFC on priority 3")


if __name__ == "__main__":
    unittest.main()
