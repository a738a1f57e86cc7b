"""The shipped runbook moves an unedited PyTorch Job between two real API servers. The kubelets are simulated."""

import json
import os
import unittest
from pathlib import Path

from support.kube import Cluster
from support.lab import Lab, run, wait_until
from support.losses import trainer_states
from support.move import FAILED, WAITING, Move

SOURCES = Path(__file__).parent / "jobs"
JOB = (SOURCES / "language_model.yaml").read_text().replace("@ENVIRONMENT@", os.environ["MIGRATE_INTEROP"])
TOKEN = "a-Token-that-only-the-clusters-know"
STEPS_COMPARED_AFTER_THE_MOVE = 10
SETTINGS = """jobs:
  - {{namespace: research, trainer: huggingface, from: "{cloud}/%x/checkpoints"}}
as_owners: true
require_logs: true
job_defaults: {{start_wait: 4m, save_time: 20s}}
mapping:
  paths: {{{cloud}: {colo}}}
  namespaces: {{research: ml}}
  claims: {{fsx: data}}
  images: {{cloud.example/: colo.example/}}
  node_labels: {{node.kubernetes.io/instance-type: ""}}
"""


class APyTorchJob(unittest.TestCase):
    def setUp(self):
        self.lab = Lab(gpus=2, cloud=2, rails=2, parts=["kubernetes"], operator=True).up()
        self.addCleanup(self.lab.down)
        self.cloud, self.colo = (Cluster(self.lab.path / "run/kubernetes" / side) for side in ("cloud", "colo"))
        self.homes = {side: self.lab.home(side, "ana") for side in ("cloud", "colo")}
        self.move = Move(self.lab, SETTINGS.format(**self.homes))
        run([self.lab.path / "lab/kubernetes/site.sh", self.move.folder], check=True)
        for side, claim in (("cloud", "fsx"), ("colo", "data")):
            self.move.edit("site.yaml", f"context: {side}", f"context: {side}, claims: {{{claim}: {self.homes[side]}}}")
        self.cloud.kubectl("label", "nodes", "--all", "node.kubernetes.io/instance-type=p5.48xlarge")
        self.provide(self.cloud, "research", "fsx")

    def provide(self, cluster, namespace, claim):
        cluster.add_namespace(namespace)
        cluster.add_claim(namespace, claim, self.homes[cluster.context])
        cluster.kubectl("create", "secret", "generic", "hub", "-n", namespace, f"--from-literal=token={TOKEN}")
        self.install(cluster.context, "language-model")

    def install(self, side, folder):
        self.lab.on({"cloud": "cloudlogin", "colo": "login01"}[side], f"mkdir -p {folder}/checkpoints", user="ana")
        program = "language_model.py"
        self.lab.write(self.homes[side] / folder / program, (SOURCES / program).read_text(), "ana")

    def losses(self, side, folder="language-model"):
        return set(trainer_states(self.homes[side] / folder))

    def await_step(self, step, side, folder="language-model"):
        wait_until(f"it has saved step {step}", lambda: any(number >= step for number, _ in self.losses(side, folder)))

    def running(self, cluster, namespace):
        return [pod["status"]["phase"] for pod in cluster.get("pods", "-n", namespace)["items"]]

    def test_it_loses_nothing_and_a_rollback_has_it_train_in_the_cloud(self):
        move = self.move
        self.cloud.apply(JOB)
        move.pass_phases_0_to_2()
        self.await_step(25, "cloud")

        said = move.migrate("run", "preflight", expect=FAILED)
        for lack in ("the namespace ml is missing", "the claim ml/data is missing", "the secret ml/hub is missing"):
            self.assertIn(lack, said)
        self.provide(self.colo, "ml", "data")

        said = move.migrate("run", "--rehearsal", "phase0", "phase1", "phase2", "phase3")
        self.assertIn("ml/Job/language-model started from its checkpoint at a loss of", said)
        self.assertEqual(self.running(self.cloud, "research"), ["Running"])
        self.assertEqual(self.colo.get("jobs", "-n", "ml")["items"], [])

        move.finish("phase3")
        self.assertEqual(self.running(self.cloud, "research"), [])
        self.assertIn("migrate/cordoned", json.dumps([node["metadata"] for node in self.cloud.get("nodes")["items"]]))
        stopped_at = max(self.losses("cloud"))[0]
        move.migrate("rollback", "phase3", "--reason", "a drill")
        self.assertIn(f" {stopped_at + 1}/5000 ", self.cloud.kubectl("logs", "job/language-model", "-n", "research"))
        self.assertEqual(self.running(self.cloud, "research"), ["Running"])
        self.assertNotIn("migrate/", json.dumps([node["metadata"] for node in self.cloud.get("nodes")["items"]]))

        move.finish("phase3")
        move.finish("phase4")
        move.finish("phase5", "training-continues")
        self.assertEqual((self.running(self.cloud, "research"), self.running(self.colo, "ml")), ([], ["Running"]))
        move.migrate("run", "phase6", expect=WAITING)
        for step in ("on-call", "patching", "restore-test"):
            move.migrate("attest", "phase6", step, "--reason", "seen in the lab")
            move.migrate("run", "phase6", expect=WAITING)
        self.compare_with_an_uninterrupted_run()

        stored = b"".join(path.read_bytes() for folder in (move.folder, *self.lab.path.glob("hosts/*/spool"))
                          for path in folder.rglob("*") if path.is_file())
        self.assertNotIn(TOKEN.encode(), stored)

    def compare_with_an_uninterrupted_run(self):
        self.await_step(max(self.losses("cloud"))[0] + STEPS_COMPARED_AFTER_THE_MOVE, "colo")
        moved = sorted(self.losses("cloud") | self.losses("colo"))
        self.colo.kubectl("delete", "job", "language-model", "-n", "ml", "--wait=false")
        self.cloud.kubectl("uncordon", "cloud01", "cloud02")
        self.install("cloud", "whole")
        faster = JOB.replace("checkpoints]", 'checkpoints, --latency, "0.01"]')
        self.cloud.apply(faster.replace("language-model", "whole"))
        self.await_step(moved[-1][0], "cloud", "whole")
        self.assertEqual(moved, sorted(loss for loss in self.losses("cloud", "whole") if loss[0] <= moved[-1][0]))


if __name__ == "__main__":
    unittest.main()
