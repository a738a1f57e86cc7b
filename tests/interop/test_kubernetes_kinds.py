"""The Kubernetes kinds, between two real API servers. Kubelets and operators are simulated, and so is the trainer."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import binary
from support.kube import OwnCluster
from support.lab import wait_until

HERE = Path(__file__).parent
TRAINER = HERE.parent / "lab/jobs/stand_in_trainer.py"
TRAIN = ["python3", "/work/train.py", "--signal", "TERM", "--after", "quits", "--folder", "/work/saves"]
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TOKEN = "hf_" + "Zq7" * 12


def crd(group, version, kind, spec):
    plural = kind.lower() + "s"
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
                "name": version, "served": True, "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}]}}


PYTORCH_JOBS = crd("kubeflow.org", "v1", "PyTorchJob", {"type": "object", "properties": {
    "pytorchReplicaSpecs": ANYTHING, "runPolicy": {"type": "object", "properties": {"suspend": {"type": "boolean"}}}}})


def pod(command=TRAIN, container=None, **more):
    return {"spec": {
        "restartPolicy": "Never", "terminationGracePeriodSeconds": 60,
        "containers": [{"name": "pytorch", "image": "cloud.example/train:1", "command": command,
                        "resources": {"limits": {"nvidia.com/gpu": 1}},
                        "volumeMounts": [{"name": "work", "mountPath": "/work"}], **(container or {})}],
        "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": "work"}}], **more}}


def setUpModule():
    global cloud, colo
    cloud, colo = OwnCluster("cloud", ["cloud01", "cloud02"]), OwnCluster("colo", ["gpu01", "gpu02"])
    for cluster in (cloud, colo):
        unittest.addModuleCleanup(cluster.stop)
    for cluster in (cloud, colo):
        cluster.await_ready()
        cluster.apply(PYTORCH_JOBS)
        operators = subprocess.Popen(
            [sys.executable, "-B", HERE / "jobs/operators.py", cluster.folder, str(cluster.port)])
        unittest.addModuleCleanup(operators.wait)
        unittest.addModuleCleanup(operators.kill)
    cloud.apply(crd("kueue.x-k8s.io", "v1beta2", "Workload", ANYTHING))


class WithANamespace(unittest.TestCase):
    count = 0

    def setUp(self):
        WithANamespace.count += 1
        self.space = f"team{self.count}"
        self.folder = Path(tempfile.mkdtemp(prefix="kube-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)
        self.add_side(cloud)

    def add_side(self, cluster):
        work = self.folder / cluster.context
        (work / "saves").mkdir(parents=True)
        shutil.copy(TRAINER, work / "train.py")
        cluster.add_namespace(self.space)
        cluster.add_claim(self.space, "work", work)
        self.addCleanup(cluster.kubectl, "delete", "jobs,pytorchjobs,deployments,pdb,pods", "--all", "-n", self.space)

    def job(self, template, name="train", **metadata):
        return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": template},
                "metadata": {"name": name, "namespace": self.space, **metadata}}

    def pytorch_job(self):
        return {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob",
                "metadata": {"name": "train", "namespace": self.space},
                "spec": {"pytorchReplicaSpecs": {"Master": {"replicas": 1, "template": pod()}}}}

    def start(self, job):
        cloud.apply(job)
        wait_until("it trains", lambda: any("iteration" in self.log_of(cloud, one) for one in self.pods(cloud)))

    def log_of(self, cluster, name):
        return cluster.kubectl("logs", "-n", self.space, name, check=False)

    def pods(self, cluster):
        return [one["metadata"]["name"] for one in cluster.get("pods", "-n", self.space)["items"]
                if one["status"]["phase"] == "Running"]

    def step(self, name, kind, cluster, **given):
        return {"id": name, "hosts": "local", "uses": kind, "cluster": cluster.access(), "with": given}

    def suspend(self, kind="Job", **given):
        return self.step("save", "kubernetes.suspend", cloud, **{
            "job_id": f"{self.space}/{kind}/train", "checkpoint": f"{self.folder}/cloud/saves/step-*.safetensors",
            "signal": "TERM", "save_time": "5s", "settle": "500ms", "restart_wait": "2m", **given})

    def moving(self, kind="Job", **given):
        return [
            self.suspend(kind),
            self.step("depart", "kubernetes.depart", cloud, record="${{ steps.save.record }}"),
            {"id": "copy", "hosts": "local", "effect": "idempotent", "env": {"TOP": str(self.folder)},
             "run": 'cp "$TOP"/cloud/saves/step-*.safetensors "$TOP/colo/saves"'},
            self.step("start", "kubernetes.resume", colo, **{
                "record": "${{ steps.depart.record }}", "resumes_from": 1, "wait": "2m", **given})]

    def write(self, *steps):
        (self.folder / "hosts.ini").write_text(
            "other ansible_connection=local\n[cloud]\ncloud[01:02]\n[gpu]\nfirst kubernetes_name=gpu01\ngpu02\n")
        (self.folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": self.space + self.folder.name.replace("_", "0")[4:], "inventory": "hosts.ini",
            "people": {"ana": {"login": pwd.getpwuid(os.getuid()).pw_name}},
            "owners": {"platform": {"people": ["ana"]}},
            "phases": [{"id": "move", "owner": "platform",
                        "steps": [*steps, {"id": "end", "hosts": "local", "effect": "read", "run": "true"}],
                        "gate": {"criteria": [{"id": "ended", "value": "end.exit_code", "equals": 0}]}}]}))

    def migrate(self, *words, expect=0):
        done = binary.migrate(*words, folder=self.folder, merge=True, env={**os.environ, "HOME": str(self.folder)})
        self.assertEqual(done.returncode, expect, done.stdout)
        return " ".join(done.stdout.split())

    def roll_back(self):
        return self.migrate("rollback", "move", "--reason", "a test")


class Moving(WithANamespace):
    def test_a_custom_resource_moves_through_its_own_field_and_comes_back_though_it_was_deleted(self):
        self.add_side(colo)
        self.start(self.pytorch_job())
        self.write(*self.moving("PyTorchJob"))
        self.migrate("run", "move")
        left = cloud.get("pytorchjob", "train", "-n", self.space)
        self.assertEqual((left["spec"]["runPolicy"], self.pods(cloud)), ({"suspend": True}, []))
        saved = max(int(path.stem[5:]) for path in self.folder.glob("cloud/saves/*.safetensors"))
        self.assertEqual(self.log_of(colo, "train-master-0").split()[1], f"{saved + 1}/")

        cloud.kubectl("delete", "pytorchjob", "train", "-n", self.space)
        said = self.roll_back()
        self.assertIn("was deleted here after it had moved, and is back", said)
        self.assertEqual(colo.get("pytorchjobs,pods", "-n", self.space)["items"], [])
        self.assertEqual(self.log_of(cloud, "train-master-0").split()[1], f"{saved + 1}/")
        self.assertNotIn("annotations", cloud.get("pytorchjob", "train", "-n", self.space)["metadata"])

    def test_a_job_under_a_queue_is_stopped_through_its_workload(self):
        self.start(self.job(pod(), labels={"kueue.x-k8s.io/queue-name": "research"}))
        self.write(self.suspend())
        self.migrate("run", "move")
        self.assertEqual((cloud.get("workload", "job-train", "-n", self.space)["spec"], self.pods(cloud)),
                         ({"active": False}, []))
        self.roll_back()
        self.assertEqual(len(self.pods(cloud)), 1)

    def test_a_field_that_the_kind_lacks_is_noticed(self):
        self.start(self.pytorch_job())
        self.write(self.suspend("PyTorchJob", kinds={"PyTorchJob": {"suspend": "spec.suspend"}}))
        self.assertIn('does not show the patch {"spec":{"suspend":true}', self.migrate("run", "move", expect=1))
        self.roll_back()
        self.assertEqual(self.log_of(cloud, "train-master-0").split()[1], "1/")

    def test_suspended_does_not_mean_saved(self):
        self.start(self.job(pod([*TRAIN, "--signal", "none", "--save-at", "3"], terminationGracePeriodSeconds=2)))
        wait_until("it has saved once", (self.folder / "cloud/saves/saved-by-0").exists)
        self.write(self.suspend(save_time="1s"))
        self.assertRegex(self.migrate("run", "move", expect=1),
                         "is suspended, but has not saved: the newest.*Its log ends: iteration")
        self.roll_back()
        self.assertEqual(self.log_of(cloud, "job/train").split()[1], "4/")

    def test_a_job_without_a_handler_moves_at_its_next_save(self):
        asked = self.folder / "cloud/save-now"
        command = [*TRAIN, "--signal", "none", "--save-if", "/work/save-now"]
        self.start(self.job(pod(command, terminationGracePeriodSeconds=1)))
        self.write(self.suspend(save="periodic", wait="2s"))
        self.assertIn("is left running", self.migrate("run", "move", expect=1))
        self.write(self.suspend(save="newest", accept_lost_steps="any"))
        asked.touch()
        wait_until("it has saved", lambda: not asked.exists())
        self.assertRegex(self.migrate("run", "move", "--retry-failed"), r"The move costs it \d+ steps? since")
        self.assertEqual(self.pods(cloud), [])

    def test_a_job_that_starts_from_nothing_is_caught_and_one_that_fails_shows_its_log(self):
        self.add_side(colo)
        self.start(self.job(pod()))
        (self.folder / "colo/saves/cannot-start").touch()
        self.write(*self.moving(resumes_from=1000))
        said = self.migrate("run", "move", expect=1)
        self.assertRegex(said, "exited with 1 .*Its log ends: cannot load the checkpoint")
        (self.folder / "colo/saves/cannot-start").unlink()
        self.assertIn("did not resume from its checkpoint", self.migrate("run", "move", "--retry-failed", expect=1))

    def test_a_job_that_was_resumed_meanwhile_does_not_start_twice(self):
        self.add_side(colo)
        self.start(self.job(pod()))
        steps = self.moving()
        self.write(steps[0], {"id": "pause", "manual": "Wait"}, *steps[1:])
        self.migrate("run", "move", expect=6)
        cloud.kubectl("patch", "job", "train", "-n", self.space, "--patch", '{"spec": {"suspend": false}}')
        self.migrate("attest", "move", "pause", "--reason", "done")
        self.assertIn("is not stopped", self.migrate("run", "move", expect=1))
        self.assertEqual(colo.get("jobs", "-n", self.space)["items"], [])

    def test_a_job_that_could_not_come_back_is_not_deleted_and_its_twin_is_noticed(self):
        self.add_side(colo)
        colo.kubectl("create", "secret", "generic", "hub", "-n", self.space, "--from-literal=token=a")
        job = self.job(pod(container={"env": [{"name": "HF_TOKEN", "value": TOKEN}]}))
        self.start(job)
        record = "${{ steps.depart.record }}"
        self.write(*self.moving(environment={"HF_TOKEN": {"secret": "hub", "key": "token"}}),
                   self.step("back", "kubernetes.way_back", cloud, record=record),
                   self.step("once", "kubernetes.vacated", cloud, only_moved=True, moved=record))
        self.migrate("run", "move")
        cloud.kubectl("delete", "job", "train", "-n", self.space)
        self.assertIn("is left running on the new cluster", self.migrate("rollback", "move", "--reason", "x", expect=1))
        self.assertEqual(len(self.pods(colo)), 1)
        job["spec"]["suspend"] = True
        cloud.apply(job)
        self.roll_back()
        self.assertEqual((len(self.pods(cloud)), self.pods(colo)), (1, []))

        self.migrate("run", "move")
        cloud.kubectl("delete", "job", "train", "-n", self.space)
        cloud.apply(self.job(pod()))
        self.assertIn("has moved, but is not suspended here", self.migrate("check", "move", expect=1))

    def test_a_job_stays_held_while_its_copy_cannot_be_taken_back(self):
        self.add_side(colo)
        cloud.apply(self.job(pod(nodeSelector={"kubernetes.io/hostname": "gpu01"})))
        start = self.step("start", "kubernetes.resume", colo, record="${{ steps.depart.record }}")
        self.write(self.step("find", "kubernetes.jobs", cloud, namespace=self.space),
                   self.step("hold", "kubernetes.hold", cloud, job_id="${{ steps.find.job_ids }}"),
                   self.step("depart", "kubernetes.depart", cloud, record="${{ steps.find.record }}"),
                   {**start, "hosts": "other"}, {"id": "route", "hosts": "other", "run": "true", "undo": "false"})
        self.migrate("run", "move")
        said = self.migrate("rollback", "move", "--reason", "a test", expect=1)
        self.assertIn("step depart was not undone on local: step start must be undone first", said)
        self.assertTrue(cloud.get("job", "train", "-n", self.space)["spec"]["suspend"])

    def test_queued_jobs_move_and_one_that_its_owner_paused_stays_paused(self):
        self.add_side(colo)
        paused = self.job(pod(), "paused")
        paused["spec"]["suspend"] = True
        cloud.apply(paused, self.job(pod(nodeSelector={"kubernetes.io/hostname": "gpu01"}), "waiting"))
        self.write(self.step("find", "kubernetes.jobs", cloud, namespace=self.space, state="queued"),
                   self.step("hold", "kubernetes.hold", cloud, job_id="${{ steps.find.job_ids }}"),
                   self.step("depart", "kubernetes.depart", cloud, record="${{ steps.find.record }}"),
                   self.step("start", "kubernetes.resume", colo, record="${{ steps.depart.record }}"),
                   self.step("empty", "kubernetes.vacated", cloud, namespaces=self.space))

        def suspended(cluster):
            return [job["spec"]["suspend"] for job in cluster.get("jobs", "-n", self.space)["items"]]

        self.migrate("run", "move")
        self.assertEqual((suspended(cloud), suspended(colo)), ([True, True], [True, False]))
        self.roll_back()
        self.assertEqual((suspended(cloud), suspended(colo)), ([True, False], []))


class Preflight(WithANamespace):
    def test_a_grace_period_shorter_than_the_save_leaves_the_job_running(self):
        self.start(self.job(pod(terminationGracePeriodSeconds=30)))
        before = self.pods(cloud)
        self.write(self.suspend(save_time="2m"))
        self.assertIn("its pods are killed 30s after the signal, and its save takes 2m",
                      self.migrate("run", "move", expect=1))
        self.roll_back()
        self.assertEqual(self.pods(cloud), before)

    def test_no_finished_work_is_repeated_or_left_behind(self):
        self.add_side(colo)
        sweep = self.job(pod(["sh", "-c", 'test "$JOB_COMPLETION_INDEX" = 0 || exec "$@"', "sh", *TRAIN]))
        sweep["spec"].update(completionMode="Indexed", completions=2, parallelism=1)
        self.start(sweep)
        self.write(self.suspend())
        self.assertIn("has finished 1 completion, which would run again", self.migrate("run", "move", expect=1))

        cloud.kubectl("patch", "job", "train", "-n", self.space, "--patch", '{"spec": {"suspend": true}}')
        cloud.kubectl("create", "--filename=-", given=json.dumps({
            "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly", "namespace": self.space},
            "spec": {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": pod()}}}}))
        wait_until("it has stopped", lambda: not self.pods(cloud))
        self.roll_back()
        self.write(self.step("find", "kubernetes.jobs", cloud, namespace=self.space),
                   self.step("admit", "kubernetes.admit", colo, record="${{ steps.find.record }}",
                             entries=[{"namespace": self.space}]),
                   self.step("empty", "kubernetes.vacated", cloud, namespaces=self.space))
        said = self.migrate("check", "move", expect=1)
        self.assertIn("so no checkpoint of it has been copied", said)
        self.assertIn("CronJob/nightly starts jobs that need GPUs", said)

    def test_all_that_the_other_side_lacks_is_named_and_no_secret_is_stored(self):
        cloud.kubectl("create", "secret", "generic", "wandb", "-n", self.space, f"--from-literal=key={TOKEN[::-1]}")
        cloud.kubectl("create", "serviceaccount", "trainer", "-n", self.space)
        others = [f"other-{number}-{TOKEN[3:]}" for number in range(4)]
        spelled = {"CFG": json.dumps({"api_key": others[0]}), "HEADER": "Authorization: Bearer " + others[1],
                   "SOURCE": "https://store.example/a?sv=1&sig=" + others[2]}
        cloud.apply(self.job(pod(["true"], {"env": [{"name": name, "value": text} for name, text in spelled.items()]},
                                 nodeSelector={"no": "node"}),
                             "spelled", annotations={"a.example/api-token": others[3]}))
        variables = [{"name": "HF_TOKEN", "value": TOKEN},
                     {"name": "WANDB", "valueFrom": {"secretKeyRef": {"name": "wandb", "key": "key"}}}]
        self.start(self.job(pod(container={"env": variables}, serviceAccountName="trainer",
                                nodeSelector={"kubernetes.io/os": "linux"}),
                            labels={"kueue.x-k8s.io/queue-name": "research"}))
        find = [self.step("other", "kubernetes.jobs", cloud, namespace=self.space, job="spelled"),
                self.step("find", "kubernetes.jobs", cloud, namespace=self.space, job="train")]

        def admit(expect, **given):
            self.write(*find,
                       self.step("admit", "kubernetes.admit", colo, record="${{ steps.find.record }}", **given))
            return self.migrate("run", "move", expect=expect)

        said = admit(1, mapping={"node_labels": {"kubernetes.io/os": "pool=h200"}})
        for lack in (f"the namespace {self.space} is missing", f"the claim {self.space}/work is missing",
                     f"the secret {self.space}/wandb is missing",
                     f"the service account {self.space}/trainer is missing",
                     "as is the CRD localqueues.kueue.x-k8s.io", "spells out the secret HF_TOKEN",
                     "2 of 2 nodes lack the label pool=h200"):
            self.assertIn(lack, said)

        self.add_side(colo)
        colo.kubectl("create", "secret", "generic", "keys", "-n", self.space, f"--from-literal=hf={TOKEN}")
        mended = {"environment": {"HF_TOKEN": {"secret": "keys", "key": "hf"}}, "mapping": {
            "secrets": {"wandb": "keys"}, "service_accounts": {"trainer": ""}, "queues": {"research": ""},
            "images": {"cloud.example/": "colo.example/"}}}
        self.assertIn(f"the secret {self.space}/keys has no key key", admit(1, **mended))

        mended["environment"]["WANDB"] = ""
        colo.kubectl("label", "namespace", self.space, "pod-security.kubernetes.io/enforce=restricted")
        self.assertRegex(admit(1, **mended), "a dry run of a pod of .* violates PodSecurity")
        colo.kubectl("label", "namespace", self.space, "pod-security.kubernetes.io/enforce-")
        self.assertIn("+ spec.template.spec.containers[pytorch].image: colo.example/train:1", admit(0, **mended))
        self.assertEqual(colo.get("jobs,pods", "-n", self.space)["items"], [])

        stored = b"".join(path.read_bytes() for path in self.folder.rglob("*") if path.is_file())
        self.assertIn(b"@withheld:HF_TOKEN@", stored)
        for secret in (TOKEN, TOKEN[::-1], *others):
            self.assertNotIn(secret.encode(), stored)


class Nodes(WithANamespace):
    def cordoned(self, cluster):
        return [node["metadata"]["name"] for node in cluster.get("nodes")["items"] if node["spec"].get("unschedulable")]

    def test_a_drain_spares_jobs_and_honours_a_budget(self):
        self.start(self.job(pod()))
        self.write(self.step("drain", "kubernetes.drain", cloud, nodes="cloud", wait="1s"))
        self.assertIn(f"nothing is evicted, because jobs run there: {self.space}/Job/train",
                      self.migrate("run", "move", expect=1))
        self.roll_back()
        self.assertEqual((self.cordoned(cloud), len(self.pods(cloud))), ([], 1))

        cloud.kubectl("delete", "job", "train", "-n", self.space, "--cascade=foreground")
        cloud.apply({"apiVersion": "apps/v1", "kind": "Deployment",
                     "metadata": {"name": "serve", "namespace": self.space},
                     "spec": {"selector": {"matchLabels": {"app": "serve"}}, "template": {
                         **pod(["sleep", "infinity"], restartPolicy="Always", terminationGracePeriodSeconds=1),
                         "metadata": {"labels": {"app": "serve"}}}}})
        cloud.kubectl("create", "pdb", "serve", "-n", self.space, "--selector=app=serve", "--min-available=1")
        cloud.kubectl("wait", "pdb/serve", "-n", self.space, "--for=jsonpath={.status.currentHealthy}=1",
                      "--timeout=2m")
        self.assertIn(f"the disruption budget {self.space}/serve allows no eviction",
                      self.migrate("run", "move", expect=1))
        self.assertEqual(len(self.pods(cloud)), 1)
        cloud.kubectl("delete", "pdb", "serve", "-n", self.space)
        self.write(self.step("drain", "kubernetes.drain", cloud, nodes="cloud", wait="1m"))
        self.migrate("run", "move")
        self.assertEqual((self.cordoned(cloud), self.pods(cloud)), (["cloud01", "cloud02"], []))
        self.roll_back()
        self.assertEqual(self.cordoned(cloud), [])

    def test_only_its_own_cordons_are_lifted(self):
        colo.kubectl("cordon", "gpu02")
        self.addCleanup(colo.kubectl, "uncordon", "gpu01", "gpu02")
        self.write(self.step("close", "kubernetes.cordon", colo, nodes="gpu"),
                   self.step("open", "kubernetes.ready", colo, nodes="gpu", gpus=8, wait="3s"))
        said = self.migrate("run", "move", expect=1)
        self.assertIn("gpu02: cordoned by someone else", said)
        self.assertEqual(self.cordoned(colo), ["gpu02"])

        self.assertIn("in Kubernetes, gpu01 is cordoned (quarantined by migrate: a fan",
                      self.migrate("quarantine", "first", "--reason", "a fan"))
        self.roll_back()
        self.assertEqual(self.cordoned(colo), ["gpu01", "gpu02"])

    def test_a_node_must_offer_its_gpus_through_a_live_plugin(self):
        for given, fault in [({"gpus": 4}, "gpu02: 8 allocatable GPUs, not 4"),
                             ({"device_plugin": "amd"}, "no ready pod of a DaemonSet that matches amd")]:
            self.write(self.step("open", "kubernetes.ready", colo, nodes="gpu02", wait="0s", **given))
            self.assertIn(fault, self.migrate("run", "move", expect=1))


if __name__ == "__main__":
    unittest.main()
