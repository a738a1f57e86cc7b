"""Phase 6 copies a Deployment between two real control planes, and moves its requests by an HTTPRoute's weights."""

import json
import subprocess
import threading
import unittest
from pathlib import Path

from support import kube
from support.handover import IN_THE_CLOUD, QUERIES, HandoverTest
from support.sshd import enter_namespace, wait_until

TOKEN = "hf_aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3z"


def deployment(name, namespace="serving", **container):
    labels = {"app": name}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": namespace},
            "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {
                "metadata": {"labels": labels},
                "spec": {"terminationGracePeriodSeconds": 1,
                         "containers": [{"name": "server", "image": "cloud.example.org/chat:1",
                                         "command": ["sleep", "3600"], **container}]}}}}


def route(weights):
    return {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute",
            "metadata": {"name": "chat", "namespace": "live"},
            "spec": {"parentRefs": [{"name": "edge"}], "rules": [
                {"backendRefs": [{"name": "docs", "port": 80}]},
                {"backendRefs": [{"name": name, "port": 80, "weight": weight} for name, weight in weights.items()]}]}}


class SimulatedGateway:
    """Stands in for a gateway's controller: it gives HAProxy the route's weights, and then reports them as taken."""

    def __init__(self, cluster, haproxy):
        self.cluster, self.haproxy = cluster, haproxy
        self.takes = lambda weights: True
        self.watch = subprocess.Popen(
            [kube.PROGRAMS / "kubectl", f"--kubeconfig={cluster.folder}/admin.conf",
             f"--cache-dir={cluster.folder}/cache", "get", "httproutes", "--namespace=live", "--watch",
             "--output=jsonpath={@}{'\\n'}"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self):
        for line in self.watch.stdout:
            seen = json.loads(line)
            weights = {one["name"]: one["weight"] for one in seen["spec"]["rules"][1]["backendRefs"]}
            conditions = [{"type": kind, "status": "True", "observedGeneration": seen["metadata"]["generation"]}
                          for kind in ("Accepted", "ResolvedRefs")]
            status = {"parents": [{"parentRef": {"name": "edge"}, "conditions": conditions}]}
            if seen.get("status") == status or not self.takes(weights):
                continue
            for name in sorted(weights, key=weights.get, reverse=True):
                self.haproxy.say(f"set server chat/{name} weight {weights[name]}")
            self.cluster.kubectl("patch", "httproute/chat", "--namespace=live", "--subresource=status", "--type=merge",
                                 "--patch", json.dumps({"status": status}))


class Services(HandoverTest):
    @classmethod
    def setUpClass(cls):
        cls.old, cls.new = kube.OwnCluster("cloud", ["cloud01"]), kube.OwnCluster("colo", ["gpu01"])
        for cluster in (cls.old, cls.new):
            cls.addClassCleanup(cluster.stop)
        for cluster, namespace in ((cls.old, "serving"), (cls.new, "live")):
            cluster.await_ready()
            cluster.add_namespace(namespace)
        cls.new.apply(Path(__file__).with_name("httproute-crd.yaml").read_text())
        cls.new.kubectl("wait", "crd/httproutes.gateway.networking.k8s.io", "--for=condition=Established")
        cls.new.apply(route(IN_THE_CLOUD))
        super().setUpClass()
        cls.gateway = SimulatedGateway(cls.new, cls.haproxy)
        cls.addClassCleanup(cls.gateway.watch.kill)

    def setUp(self):
        super().setUp()
        self.gateway.takes = lambda weights: True
        wait_until(lambda: "status" in self.new.get("httproute/chat", "--namespace=live"), "the gateway")

    def describe(self, **service):
        self.write_migration({"route": "live/chat", "stages": [10, 100], "soak": "4s", **QUERIES, **service},
                             clusters={"cloud": self.old.access(), "colo": self.new.access()},
                             mapping={"namespaces": {"serving": "live"}, "images": {"cloud.": "colo."}})

    def route_weights(self):
        rules = self.new.get("httproute/chat", "--namespace=live")["spec"]["rules"]
        return {one["name"]: one["weight"] for rule in rules for one in rule["backendRefs"]}

    def names_in_the_colo(self, resources):
        return [one["metadata"]["name"] for one in self.new.get(resources, "--namespace=live")["items"]]

    def roll_back(self):
        self.migrate("rollback", "phase6", "--reason", "a drill")

    def test_a_service_is_copied_and_moved_with_no_failed_request_and_rolled_back(self):
        self.old.apply(deployment("chat", env=[{"name": "HF_TOKEN", "value": TOKEN}]))
        self.describe(deployment="serving/chat")
        self.assertIn("spells out the secret HF_TOKEN", self.migrate("run", "phase6", expect=1))
        self.describe(deployment="serving/chat", environment={"HF_TOKEN": {"secret": "hub", "key": "token"}})
        self.assertIn("the secret live/hub is missing", self.migrate("run", "phase6", "--retry-failed", expect=1))
        self.new.kubectl("create", "secret", "generic", "hub", "--namespace=live", "--from-literal=token=other")

        first = len(self.clients.seen)
        self.assertIn("phase6 passed", self.migrate("run", "phase6", "--retry-failed"))
        copy = self.new.get("deployment/chat", "--namespace=live")
        self.assertEqual(copy["status"]["availableReplicas"], 2)
        self.assertEqual(copy["spec"]["template"]["spec"]["containers"][0]["image"], "colo.example.org/chat:1")
        self.assertEqual(self.route_weights(), {"docs": 1, "cloud1": 0, "cloud2": 0, "colo1": 100})
        self.assertEqual(set(self.clients.next_answers()), {"colo"})
        for path in (self.site.folder / ".migrate").glob("state.db*"):
            self.assertNotIn(TOKEN.encode(), path.read_bytes())

        self.roll_back()
        self.assertEqual(self.route_weights(), {"docs": 1, **IN_THE_CLOUD})
        self.assertEqual(set(self.clients.next_answers()), {"cloud"})
        self.assertNotIn("failed", self.clients.seen[first:])
        self.assertEqual(self.names_in_the_colo("deployments,pods"), [])
        self.assertEqual(self.old.get("deployment/chat", "--namespace=serving")["status"]["availableReplicas"], 2)

    def test_weights_that_the_gateway_does_not_take_are_put_back(self):
        self.gateway.takes = lambda weights: weights["colo1"] == 0
        self.describe(apply_wait="3s")
        self.assert_shifted_back(self.migrate("run", "phase6", expect=1), "has not reported Accepted")
        self.assertEqual(self.route_weights(), {"docs": 1, **IN_THE_CLOUD})

    def test_a_deployment_that_does_not_come_up_gets_no_requests_and_is_created_once(self):
        self.old.apply(deployment("large", resources={"limits": {"nvidia.com/gpu": 8}}))
        self.describe(deployment="serving/large", start_wait="2s")
        for _ in range(2):
            self.assertIn("of its 2 replicas are available", self.migrate("run", "phase6", "--retry-failed", expect=1))
        self.assertEqual(self.writes(), ["create"])
        self.roll_back()
        self.assertEqual(self.names_in_the_colo("deployments,pods"), [])

    def test_somebody_elses_deployment_is_left_alone(self):
        self.old.apply(deployment("theirs"))
        self.new.apply(deployment("theirs", "live"))
        self.addCleanup(self.new.kubectl, "delete", "deployment/theirs", "--namespace=live", "--cascade=foreground")
        self.describe(deployment="serving/theirs")
        self.assertIn("has another deployments live/theirs", self.migrate("run", "phase6", expect=1))
        self.roll_back()
        self.assertEqual(self.names_in_the_colo("deployments"), ["theirs"])

    def test_a_deployment_from_a_file_must_pass_a_dry_run(self):
        self.describe()
        path = self.site.folder / "migration.yaml"
        runbook = json.loads(path.read_text())
        runbook["phases"][0].update(
            steps=[{"id": "deploy", "hosts": "login", "uses": "kubernetes.deploy",
                    "with": {**self.new.access(), "manifest": "written.yaml", "replicas": 1}}],
            gate={"criteria": [{"id": "up", "value": "deploy.available", "equals": 1}]})
        path.write_text(json.dumps(runbook))
        path.with_name("written.yaml").write_text(json.dumps(deployment("written", "live", comand=["true"])))
        self.assertRegex(self.migrate("run", "phase6", expect=1), "a dry run could not .* unknown field .*comand")
        self.assertEqual(self.writes(), [])
        path.with_name("written.yaml").write_text(json.dumps(deployment("written", "live")))
        self.migrate("run", "phase6", "--retry-failed")
        self.roll_back()
        self.assertEqual(self.names_in_the_colo("deployments"), [])


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
