"""`migrate init`, and the runbook and alert rules that it writes."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from support import binary
from support.lab import run

SOURCE = Path(__file__).resolve().parents[2] / "runbooks" / "gpu-colo"


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Shipped(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name) / "a move"
        binary.migrate("init", self.folder, expect=0)

    def migrate(self, *words, expect=0):
        return binary.migrate(*words, folder=self.folder, expect=expect, merge=True).stdout

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        (self.folder / name).write_text(text.replace(old, new))

    def assign_owners(self):
        (self.folder / "people.yaml").write_text("ana: {}\n")
        self.edit("owners.yaml", "people: []", "people: [ana]")

    def test_init_writes_the_runbook_and_overwrites_nothing(self):
        self.assertEqual(files_in(self.folder), files_in(SOURCE))
        (self.folder / "cables.csv").unlink()
        (self.folder / "site.yaml").write_text("mine")
        before = files_in(self.folder)
        self.assertIn("already exists", self.migrate("init", expect=2))
        self.assertEqual(files_in(self.folder), before)

    def test_nothing_starts_until_all_eight_layers_have_owners(self):
        self.migrate("validate")
        refusal = self.migrate("run", "phase0", expect=3)
        layers = re.findall(r"^(\w+):$", (self.folder / "owners.yaml").read_text(), re.MULTILINE)
        self.assertEqual(len(layers), 8)
        for layer in layers:
            self.assertIn(layer, refusal)

    def test_roce_needs_one_variable_and_no_subnet_manager(self):
        self.edit("site.yaml", "type: infiniband", "type: roce")
        self.edit("inventory.ini", "[sm]\nsm[01:02]\n", "")
        (self.folder / "cables.csv").unlink()
        self.migrate("validate")

    def test_monitoring_is_judged_before_the_cloud_is_released(self):
        steps = (self.folder / "phases/6-handover.yaml").read_text().partition("id: release-cloud")[0]
        for criterion in ("all-gpus-report", "quiet", "still-quiet"):
            self.assertIn(f"id: {criterion}", steps)

    def test_a_profile_without_a_floor_asks_for_one(self):
        self.edit("migration.yaml", "profiles/h100", "profiles/a100")
        self.assertIn("cluster_busbw", self.migrate("validate", expect=2))
        self.edit("site.yaml", "\nstorage:", "\nnccl: {cluster_busbw: 300}\nstorage:")
        self.migrate("validate")

    def test_a_baseline_is_imported_without_touching_a_host(self):
        self.assign_owners()
        ranks = "".join(f"#  Rank {rank} Group 0 Pid 1 on cloud0{rank // 8 + 1} device {rank % 8} [0x1b] NVIDIA H100\n"
                        for rank in range(32))
        (self.folder / "nccl.log").write_text(
            "# nThread 1 nGpus 1 minBytes 8589934592 maxBytes 8589934592 step: 2(factor) warmup iters: 5 iters: 20\n"
            f"# Using devices\n{ranks}"
            "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
            "8589934592 2147483648 float sum -1 46230 185.81 360.00 0 46230 185.81 360.00 0\n"
            "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 360.00\n")
        (self.folder / "job.log").write_text("".join(
            f" iteration {step}/ 30 | elapsed time per iteration (ms): 900.0 |\n" for step in range(1, 31)))
        (self.folder / "gpus.csv").write_text("0, 97 %, 0x0000000000000000\n")
        self.edit("site.yaml", "\nstorage:", "\nbaseline: {host: local, survey: false, nccl_log: nccl.log, "
                  "nccl_transport: any, workload_log: job.log, gpu_samples: gpus.csv}\nstorage:")
        self.migrate("run", "phase0", expect=6)
        gate = json.loads(self.migrate("gate", "phase0", "--json"))
        self.assertEqual([one["id"] for one in gate["criteria"] if one["verdict"] != "pass"], ["representative"])
        self.assertIn("sequence length 4096, 32 GPUs", self.migrate("audit", "--json"))

    def test_every_alert_fires_when_it_should_and_reads_exported_fields(self):
        folder = self.folder / "monitoring"
        run(["promtool", "test", "rules", "alerts-test.yaml"], check=True, cwd=folder)
        rules = (folder / "alerts.yaml").read_text()
        fired = re.findall(r"- alertname: (\w+)", (folder / "alerts-test.yaml").read_text())
        self.assertEqual(set(re.findall(r"- alert: (\w+)", rules)), set(fired))
        exported = re.findall(r"^DCGM\w+", "".join(map(Path.read_text, folder.glob("dcgm-counters*.csv"))), re.M)
        self.assertEqual(set(re.findall(r"DCGM_\w+", rules)), set(exported))

    def test_no_xid_of_which_the_health_check_only_warns_pages_anybody(self):
        parameters = json.loads(binary.migrate("steps", "gpu.health", "--json").stdout)["parameters"]
        (harmless,) = [parameter["default"] for parameter in parameters if parameter["name"] == "warn_xids"]
        rule = (self.folder / "monitoring/alerts.yaml").read_text().partition("alert: GpuXid\n")[2].split("labels:")[0]
        of_gpus = {code for code in re.findall(r"\d+", str(harmless)) if len(code) < 5}
        self.assertEqual(set(re.findall(r"!= (\d+)", rule)), of_gpus)

    def test_an_nvl72_site_has_four_gpus_a_node_and_its_cloud_eight(self):
        self.edit("migration.yaml", "profiles/h100", "profiles/gb200")
        self.edit("site.yaml", "\nstorage:", "\nbaseline: {gpus_per_node: 8}\nstorage:")
        self.migrate("validate")

    def test_a_misspelt_key_is_an_error_but_in_a_folder_that_does_not_ask_for_that(self):
        self.edit("site.yaml", "\nstorage:", "\nwindows: {start: 2027-03-06}\nstorage:")
        self.assertRegex(self.migrate("validate", expect=2), r"(?s)site.yaml:\d+:1: .* key 'windows'.*'window'")
        top = self.folder / "migration.yaml"
        top.write_text(re.sub(r"check_vars:\n(  .*\n)+", "", top.read_text()))
        self.assertRegex(self.migrate("validate"), r"warning: .*site.yaml:\d+: unknown key 'windows'")

    def test_the_baseline_must_fit_the_smallest_wave(self):
        waves = 'waves: [{name: pilot, nodes: "gpu[01-02]"}, {name: rest, nodes: "gpu[03-04]"}, {name: late}]'
        self.edit("site.yaml", "\nstorage:", f"\n{waves}\nbaseline: {{gpus: 24}}\nstorage:")
        self.assertIn("24 GPUs could never compare", self.migrate("validate", expect=2))
        self.edit("site.yaml", "gpus: 24", "gpus: 16")
        phases = [phase["id"] for phase in json.loads(self.migrate("status", "--json"))["phases"]]
        self.assertEqual([phase for phase in phases if phase.endswith("/late")],
                         ["preflight/late", "phase3/late", "phase4/late", "phase5/late"])

    def test_a_cable_plan_may_be_netboxs_export(self):
        (self.folder / "cables.csv").write_text(
            "ID,Label,Termination A,Termination B,Device A,Device B,Status,Type\n"
            "7,C-7,mlx5_0,3,gpu01,leaf01,Connected,Active Optical Cabling (AOC)\n")
        self.migrate("validate")


if __name__ == "__main__":
    unittest.main()
