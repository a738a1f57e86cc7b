"""operators.py FOLDER PORT: simulates what two controllers do about suspension, as their documents describe it.

Kubeflow's training operator gives a PyTorchJob its pods, and deletes them while spec.runPolicy.suspend is true.
Kueue gives each Job that names a queue a Workload, and keeps the Job's spec.suspend the opposite of its spec.active.
"""
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "runbooks/lab/kubernetes"))
from api import Api  # noqa: E402

api = Api(Path(sys.argv[1]), int(sys.argv[2]))


def owned_by(job, name, labels):
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "controller": True, "blockOwnerDeletion": True,
             "name": job["metadata"]["name"], "uid": job["metadata"]["uid"]}
    return {"name": name, "labels": labels, "ownerReferences": [owner]}


def run_pytorch_job(job):
    name, pods = job["metadata"]["name"], f"/api/v1/namespaces/{job['metadata']['namespace']}/pods"
    for role, replicas in job["spec"]["pytorchReplicaSpecs"].items():
        pod = f"{name}-{role.lower()}-0"
        found = api.call("GET", f"{pods}/{pod}")
        if job["spec"].get("runPolicy", {}).get("suspend") or "deletionTimestamp" in job["metadata"]:
            if found and "deletionTimestamp" not in found["metadata"]:
                api.call("DELETE", f"{pods}/{pod}")
        elif not found:
            api.call("POST", pods, {"metadata": owned_by(job, pod, {"training.kubeflow.org/job-name": name}),
                                    "spec": replicas["template"]["spec"]})


def admit(job):
    name, space = job["metadata"]["name"], job["metadata"]["namespace"]
    workloads = f"/apis/kueue.x-k8s.io/v1beta2/namespaces/{space}/workloads"
    workload = api.call("GET", f"{workloads}/job-{name}") or api.call("POST", workloads, {
        "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "spec": {"active": True},
        "metadata": owned_by(job, f"job-{name}", {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]})})
    if workload and job["spec"]["suspend"] == workload["spec"]["active"]:
        api.call("PATCH", f"/apis/batch/v1/namespaces/{space}/jobs/{name}",
                 {"spec": {"suspend": not workload["spec"]["active"]}})


def listed(path):
    return (api.call("GET", path) or {"items": []})["items"]


while True:
    for found in listed("/apis/kubeflow.org/v1/pytorchjobs"):
        run_pytorch_job(found)
    for found in listed("/apis/batch/v1/jobs?labelSelector=kueue.x-k8s.io/queue-name"):
        if "deletionTimestamp" not in found["metadata"]:
            admit({**found, "apiVersion": "batch/v1", "kind": "Job"})
    time.sleep(0.4)
