"""Burn-in and quarantine on 16 nodes, with real SSH and Slurm. The GPUs and their load are simulated."""

import json
import re
import subprocess
import unittest

from support import binary
from support.lab import Lab, run, wait_until

FAILED, WAITING = 1, 6
NODES = [f"gpu{number:02}" for number in range(1, 17)]

SITE = """\
ssh_config: {lab}/ssh_config
copy: {{datasets: false, early: false}}
fabric: {{devices: [mlx5_0, mlx5_1], rate: 200, standbys: null, manager_interval: 1s, counter_interval: 1s}}
burn_in: {{duration: 3s, sample_every: 300ms, tool: gpu-burn}}
quarantine: {{min_nodes: 14}}
"""

# Phase 4, cut down to what opens the nodes and compares them with a baseline of all 16.
CUTOVER = """\
id: cutover
owner: platform
steps:
  - {id: cloud, hosts: local, uses: nccl.bandwidth, with: {saved_log: cloud.log}}
  - {id: driver, hosts: gpu, effect: read, run: "nvidia-smi -L"}
  - {id: open, hosts: login, uses: slurm.ready, with: {nodes: gpu}, sudo: true}
  - {id: pause, hosts: local, effect: read, run: "test ! -e {lab}/pause"}
  - {id: allreduce, hosts: login, uses: nccl.bandwidth, with: {nodes: gpu, gpus_per_node: 1, as_planned: true}}
gate:
  criteria: [{id: as-fast, value: allreduce.busbw, baseline: cloud.busbw, within: 5%}]
"""


class BurnInAndQuarantine(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(gpus=16, rails=2, parts=["slurm"]).up()
        cls.addClassCleanup(cls.lab.down)
        for node in NODES:
            sysfs = cls.lab.path / "hosts" / node / "sys"
            for path, text in {"infiniband/mlx5_0/ports/1/counters/symbol_error": "0", "dmi/id/sys_vendor": "Simulated",
                               "dmi/id/product_name": "X8", "dmi/id/product_serial": f"SN-{node}"}.items():
                (sysfs / "class" / path).parent.mkdir(parents=True, exist_ok=True)
                (sysfs / "class" / path).write_text(text + "\n")
            with (sysfs.parent / "env").open("a") as env:
                env.write(f"export SYSFS_PATH={sysfs}\n")
        # A check that cannot be made must not hide the node's real fault.
        (cls.lab.path / "hosts/gpu03/sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error").unlink()

    def setUp(self):
        self.addCleanup(self.lab.control, "heal")

    def migrate(self, *words, expect=0):
        done = self.lab.migrate(*words, folder=self.folder)
        self.assertEqual(done.returncode, expect, done.stdout)
        return " ".join(done.stdout.split())

    def start(self, *words):
        process = subprocess.Popen(binary.command(*words, folder=self.folder), stdin=subprocess.DEVNULL,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def await_load(self, process, nodes):
        def loaded():
            if process.poll() is not None:
                self.fail(process.stdout.read())
            return all((self.lab.path / f"run/shared/load-{node}").exists() for node in nodes)
        wait_until("all the nodes are under load at once", loaded)

    def in_slurm(self, node):
        return self.lab.on("login01", f"sinfo --noheader --nodes={node} --format='%T %E'").stdout.strip()

    def burned(self, step):
        """The hosts of each attempt."""
        lines = binary.migrate("audit", "--step", step, "--json", folder=self.folder).stdout.splitlines()
        events = map(json.loads, lines)
        return [event["hosts"] for event in events if event["type"] == "attempt.started"]

    def write_shipped_runbook(self):
        self.folder = folder = self.lab.path / "migration"
        self.lab.migrate("init", folder, folder=self.lab.path)
        run([self.lab.path / "lab/slurm/site.sh", "own", folder], check=True)
        (folder / "cables.csv").write_text((self.lab.path / "cables.csv").read_text())
        (folder / "inventory.ini").write_text(re.sub(
            r"(?m)^gpu(\d+) ", lambda node: f"{node[0]}rack=r{(int(node[1]) + 3) // 4} slot=U{node[1]} ",
            (self.lab.path / "inventory.ini").read_text()))
        (folder / "lab.yaml").write_text(SITE.format(lab=self.lab.path))
        (folder / "cutover.yaml").write_text(CUTOVER.replace("{lab}", str(self.lab.path)))
        (folder / "cloud.log").write_text(self.lab.on("cloudlogin", f"""
            NCCL_DEBUG=INFO mpirun --tag-output --host {':1,'.join(NODES)}:1 all_reduce_perf -b 8G -e 8G""").stdout)
        # Of `commission`, only the burn-in is taken, as the last step of phase 2.
        commission, fabric = (folder / "phases" / name for name in ("2a-commission.yaml", "2-fabric.yaml"))
        burn_in = re.search(r"(?ms)^  - id: burn-in$.*?\n\n", commission.read_text())[0]
        fabric.write_text(fabric.read_text().replace("gate:", burn_in.replace("${{ wave.nodes }}", "gpu") + "gate:"))
        top = (folder / "migration.yaml").read_text().partition("downtime:")[0]
        (folder / "migration.yaml").write_text(top.replace("  - site.yaml\n", "  - site.yaml\n  - lab.yaml\n") +
                                               "phases: [phases/2-fabric.yaml, cutover.yaml]\n")

    def test_bad_nodes_are_named_and_set_aside_and_one_returns(self):
        self.write_shipped_runbook()
        self.burn_in_through_a_lost_controller()
        self.quarantine_two()
        self.migrate("run", "--all")
        self.assertEqual(self.burned("burn-in"), [NODES])
        self.assertIn("gpu[01-02,04-06,08-16]", self.migrate("gate", "cutover", "--json"))
        self.migrate("report")
        plot = (self.folder / "report.html").read_text().partition("over the burn-in")[2]
        for line in ("median of 16 nodes", "rack r4", "gpu03 GPU 3", "gpu07 GPU 2"):
            self.assertIn(line, plot)
        self.bring_one_back()
        self.set_one_aside_and_back_after_the_opening()
        self.migrate("audit", "verify")

    def burn_in_through_a_lost_controller(self):
        for fault in (["late-throttle", "gpu03"], ["straggler", "gpu07"], ["hot-inlet", *NODES[12:]],
                      ["endless-load", *NODES]):
            self.lab.control("fault", *fault)
        controller = self.start("run", "phase2", "--fanout", "4")
        self.await_load(controller, NODES)
        controller.kill()
        controller.wait()
        self.lab.control("heal", "endless-load")
        said = self.migrate("run", "phase2", expect=FAILED)
        self.assertIn("burn-in failed on gpu[03,07]", said)
        self.assertRegex(said, r"gpu03: GPU 3 \S+ throttled after \S+ under load")
        self.assertRegex(said, r"gpu07: GPU 2 \S+ is a straggler: 41650 Gflop/s, 15% below")
        self.assertEqual(re.findall(r"rack \S+ is hot: \S+", said), ["rack r4 is hot: gpu[13-16]"])
        self.assertNotRegex(said, r"\) is hot|node is hot")

    def quarantine_two(self):
        self.migrate("exclude", "gpu07", "--reason", "slow")
        quarantine = ("quarantine", "gpu[03,07]", "--reason", "failed the burn-in")
        deaf = self.lab.path / "hosts/login01/bin/scontrol"
        real = self.lab.on("login01", "command -v scontrol").stdout.strip()
        for refusal in ("exit 1", "exit 0"):
            deaf.write_text(f'#!/bin/sh\n[ "$1" != update ] || {refusal}\nexec {real} "$@"\n')
            deaf.chmod(0o755)
            self.assertIn("is not quarantined", self.migrate(*quarantine, expect=FAILED))
            self.assertNotIn("gpu03", json.dumps(json.loads(self.migrate("status", "--json"))["excluded"]))
        deaf.unlink()
        tickets = json.loads(self.migrate(*quarantine, "--json"))["tickets"]
        self.assertRegex(self.in_slurm("gpu03"), r"^drained quarantined by migrate: failed the burn-in; .* throttled")
        self.assertRegex(self.in_slurm("gpu07"), r"^drained .* straggler")
        with open(tickets["gpu07"]) as file:
            ticket = file.read()
        for words in ("Serial: SN-gpu07", "Rack: r2", "Slot: U07", "is a straggler", "test-output.txt"):
            self.assertIn(words, ticket)
        self.assertEqual(re.findall(r"\*\*yes\*\*.* (SIM-\S+)", ticket), ["SIM-gpu07-2"])

    def bring_one_back(self):
        self.migrate("reinstate", "gpu07", "--reason", "the vendor says so")
        self.assertIn("is a straggler", self.migrate("run", "--all", expect=FAILED))
        self.assertRegex(self.in_slurm("gpu07"), "^drained")
        self.lab.control("heal", "straggler")
        self.migrate("run", "--all")
        self.assertEqual(self.burned("burn-in"), [NODES, ["gpu07"], ["gpu07"]])
        self.assertRegex(self.in_slurm("gpu07"), "^(idle|completing)")
        self.assertRegex(self.in_slurm("gpu03"), "^drained")

    def set_one_aside_and_back_after_the_opening(self):
        (self.lab.path / "pause").touch()
        self.migrate("redo", "pause", "--reason", "to stop behind the opening")
        self.migrate("run", "--all", expect=FAILED)
        self.migrate("quarantine", "gpu05", "--reason", "suspect")
        self.assertIn("`ready` step then resumes it", self.migrate("reinstate", "gpu05", "--reason", "cleared"))
        self.assertRegex(self.in_slurm("gpu05"), "^drained")
        (self.lab.path / "pause").unlink()
        self.migrate("run", "--all")
        self.assertRegex(self.in_slurm("gpu05"), "^(idle|completing)")

    def write_burn_in(self, hosts, tool):
        step = {"id": "burn", "hosts": hosts, "uses": "gpu.burn_in",
                "with": {"duration": "1s", "sample_every": "100ms", "tool": tool}}
        self.folder = self.lab.write_runbook("- " + json.dumps(step))
        runbook = self.folder / "migration.yaml"
        runbook.write_text(runbook.read_text().replace("ssh: {", "ssh: {reconnect_timeout: 1s, "))

    def test_a_controller_that_is_cut_off_loses_nothing(self):
        nodes = NODES[8:11]
        self.write_burn_in("gpu[09-11]", "dcgm")
        self.lab.control("fault", "nvlink-errors", "gpu10")
        self.lab.control("fault", "endless-load", *nodes)
        controller = self.start("run", "phase1")
        self.await_load(controller, nodes)
        self.lab.control("fault", "host-down", *nodes)
        self.assertIn("the next run attaches", " ".join(controller.stdout.read().split()))
        self.lab.control("heal", "host-down")
        self.lab.control("heal", "endless-load")
        self.assertRegex(self.migrate("run", "phase1", expect=FAILED), r"failed on gpu10 .* GPU 2 link 4 CRC Errors \+")
        self.assertEqual(self.burned("burn"), [nodes])

    def test_a_node_that_is_lost_costs_the_others_nothing(self):
        self.write_burn_in("gpu[12-14]", "gpu-burn")
        self.lab.control("fault", "endless-load", "gpu12")
        controller = self.start("run", "phase1")
        self.await_load(controller, ["gpu12"])
        self.lab.control("fault", "host-down", "gpu12")
        self.assertIn("burn on gpu12 is unknown", " ".join(controller.stdout.read().split()))
        said = self.migrate("quarantine", "gpu12", "--no-slurm", "--reason", "it died")
        self.assertIn("lacks serials: the host is unreachable", said)
        self.migrate("run", "phase1")
        self.assertEqual(self.burned("burn"), [NODES[11:14]])
        self.lab.control("heal")
        wait_until("its load has ended", lambda: not (self.lab.path / "run/shared/load-gpu12").exists())

    def test_a_node_of_a_cluster_at_work_takes_jobs_only_once_it_is_proven(self):
        self.write_burn_in("gpu[09-11]", "gpu-burn")
        self.lab.control("fault", "load-dies", "gpu09")
        self.assertIn("No clients are alive", self.migrate("run", "phase1", expect=FAILED))
        self.lab.on("login01", "scontrol update NodeName=gpu11 State=DRAIN Reason='fan 3'")
        self.addCleanup(self.lab.on, "login01", "scontrol update NodeName=gpu[09,11] State=RESUME", check=False)
        decision = ("gpu[09,11]", "--slurm", "login01", "--reason", 'it said "$(no)"')
        self.migrate("quarantine", *decision)
        self.assertIn("'$(no)'", self.in_slurm("gpu09"))
        self.migrate("run", "phase1")
        self.lab.control("heal", "load-dies")
        for _ in range(2):
            self.assertIn("stays drained", self.migrate("reinstate", *decision, expect=WAITING))
        self.assertRegex(self.in_slurm("gpu09"), "^drained")
        self.migrate("run", "phase1")
        self.assertEqual(self.burned("burn")[1:], [["gpu09", "gpu11"]])
        self.migrate("reinstate", *decision)
        self.assertRegex(self.in_slurm("gpu09"), "^idle")
        self.assertEqual(self.in_slurm("gpu11"), "drained fan 3")


if __name__ == "__main__":
    unittest.main()
