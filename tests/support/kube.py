"""Real Kubernetes control planes with simulated kubelets (runbooks/lab/kubernetes), for tests of the real binary."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support.lab import run, wait_until

ROOT = Path(__file__).resolve().parents[2]
RIGHTS = ROOT / "runbooks" / "gpu-colo" / "kubernetes" / "rights.yaml"
PROGRAMS = Path(os.environ.get("MIGRATE_KUBERNETES", "/var/cache/migrate-kubernetes")) / "bin"
os.environ["PATH"] += f":{PROGRAMS}"


class Cluster:
    """One that runs in `folder`, as its administrator sees it. The folder's name is the context's."""

    def __init__(self, folder):
        self.folder = folder
        self.context = folder.name

    def kubectl(self, *words, check=True, given=None):
        line = [PROGRAMS / "kubectl", "--kubeconfig", self.folder / "admin.conf", "--cache-dir", self.folder / "cache"]
        return run([*line, *words], check=check, **({"input": given, "stdin": None} if given else {})).stdout

    def apply(self, *objects):
        """Each is YAML text, or a dictionary."""
        text = "\n---\n".join(one if isinstance(one, str) else json.dumps(one) for one in objects)
        self.kubectl("apply", "--filename=-", given="---\n" + text)

    def get(self, *words):
        return json.loads(self.kubectl("get", "--output=json", *words))

    def add_namespace(self, name):
        self.kubectl("create", "namespace", name)
        wait_until(f"{name} has its account", lambda: self.get("serviceaccounts", "--namespace", name)["items"])

    def add_claim(self, namespace, name, folder):
        volume = f"{namespace}-{name}"
        size = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume},
             "spec": {**size, "capacity": {"storage": "1Ti"}, "hostPath": {"path": str(folder)}}},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": namespace},
             "spec": {**size, "resources": {"requests": {"storage": "1Ti"}}, "volumeName": volume}})
        self.kubectl("wait", "--namespace", namespace, f"pvc/{name}", "--for=jsonpath={.status.phase}=Bound",
                     "--timeout=120s")

    def grant_rights(self):
        """Gives the user ops the role that the shipped runbook asks for, and no more."""
        self.apply(RIGHTS.read_text())
        self.kubectl("create", "clusterrolebinding", "migrate", "--clusterrole=migrate", "--user=ops")

    def access(self):
        """The parameters by which a step on this machine reaches it as ops."""
        return {"context": self.context, "kubeconfig": str(self.folder / "ops.conf"),
                "kubectl": [str(PROGRAMS / "kubectl"), f"--cache-dir={self.folder}/cache"]}


def free_ports(count):
    """The first of a run, above the labs' ports and below those that the kernel hands out."""
    while True:
        first = random.randrange(32_000, 32_760, count)
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first
        except OSError:
            continue


class OwnCluster(Cluster):
    """One without a lab. It starts at once, so that several can; then call await_ready(), and in the end stop()."""

    def __init__(self, context, nodes):
        super().__init__(Path(tempfile.mkdtemp(prefix="kube-", dir="/tmp")) / context)
        self.port = free_ports(4)
        self.process = subprocess.Popen(
            ["bash", ROOT / "runbooks/lab/kubernetes/cluster.sh", self.folder, str(self.port), *nodes],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, start_new_session=True)

    def await_ready(self):
        if self.process.stdout.readline() != "ready\n":
            raise AssertionError(f"the cluster {self.context} did not start")
        self.grant_rights()

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        shutil.rmtree(self.folder.parent, ignore_errors=True)
