"""kubelet.py FOLDER API-PORT OWN-PORT NODE...: simulates the kubelets of a cluster. It needs root.

As on a real node: a pod's own root, host name and process ids, its user, volumes and variables, its log, and on
deletion preStop, SIGTERM, the grace period and SIGKILL. There are no images, probes, limits, restarts, init containers
or pod network. Each node claims 8 GPUs, and stops reporting while the file FOLDER/down-NODE exists.
"""
from __future__ import annotations

import http.server
import ssl
import sys
import threading
import time
import urllib.parse
from pathlib import Path

from api import Api
from pod import Pod, now

FOLDER, NODES = Path(sys.argv[1]), sys.argv[4:]
API = Api(FOLDER, int(sys.argv[2]))
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
pods: dict[str, Pod] = {}  # by NAMESPACE/NAME


def register(node: str) -> None:
    size = {"cpu": "64", "memory": "512Gi", "pods": "110", "nvidia.com/gpu": "8"}
    API.call("POST", "/api/v1/nodes", {
        "metadata": {"name": node, "labels": {"kubernetes.io/hostname": node, "kubernetes.io/os": "linux"}},
        "status": {"capacity": size, "allocatable": size, "nodeInfo": {"kubeletVersion": "simulated"},
                   "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                   "daemonEndpoints": {"kubeletEndpoint": {"Port": int(sys.argv[3])}}}})
    API.call("POST", LEASES, {"metadata": {"name": node}, "spec": {"holderIdentity": node, "leaseDurationSeconds": 40}})


def report_nodes() -> None:
    while True:
        for node in NODES:
            if (FOLDER / f"down-{node}").exists():
                continue
            API.call("PATCH", f"{LEASES}/{node}", {"spec": {"renewTime": now("microseconds")}})
            API.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"conditions": [
                {"type": "Ready", "status": "True", "reason": "Simulated", "lastHeartbeatTime": now()}]}})
        time.sleep(8)


class Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        options = dict(urllib.parse.parse_qsl(url.query))
        pod = pods.get("/".join(url.path.split("/")[2:4]))
        if pod is None:
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        sent = max(0, len(pod.log) - int(options.get("tailLines", len(pod.log))))
        while True:
            is_last = options.get("follow") != "true" or pod.ended.is_set()
            lines = pod.log[sent:]
            sent += len(lines)
            self.wfile.write(b"".join(seen.encode() + b" " + line if options.get("timestamps") == "true" else line
                                      for seen, line in lines))
            if is_last:
                return
            pod.ended.wait(0.2)


def main() -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Logs)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(FOLDER / "server.crt", FOLDER / "server.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    for node in NODES:
        register(node)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    threading.Thread(target=report_nodes, daemon=True).start()
    for event in API.watch("/api/v1/pods"):
        found = event["object"]
        if found.get("spec", {}).get("nodeName") not in NODES:
            continue
        name = "{namespace}/{name}".format(**found["metadata"])
        if name not in pods or pods[name].pod["metadata"]["uid"] != found["metadata"]["uid"]:
            pods[name] = Pod(API, FOLDER, found)
            threading.Thread(target=pods[name].run, daemon=True).start()
        if not pods[name].deleted.is_set() and (event["type"] == "DELETED" or "deletionTimestamp" in found["metadata"]):
            pods[name].grace = found["metadata"].get("deletionGracePeriodSeconds", 0)
            pods[name].deleted.set()


if __name__ == "__main__":
    main()
