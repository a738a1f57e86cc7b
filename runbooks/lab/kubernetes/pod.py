"""A simulated pod: its first container's command, as the first process of its own namespaces."""
from __future__ import annotations

import base64
import contextlib
import datetime
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

from api import Api

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
UNKNOWN_REGISTRY = "unknown.invalid/"  # its images cannot be pulled


class CannotStart(Exception):
    """Its argument is the reason for which the container waits."""


def now(precision: str = "seconds") -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec=precision).replace("+00:00", "Z")


def expanded(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


class Pod:
    def __init__(self, api: Api, folder: Path, pod: Any) -> None:
        self.api, self.pod, self.spec = api, pod, pod["spec"]
        self.container = self.spec["containers"][0]
        self.space = f"/api/v1/namespaces/{pod['metadata']['namespace']}"
        self.path = f"{self.space}/pods/{pod['metadata']['name']}"
        self.folder = folder / "pods" / pod["metadata"]["uid"]
        self.log: list[tuple[str, bytes]] = []
        self.deleted = threading.Event()
        self.ended = threading.Event()
        self.grace = 0
        self.started = now()

    def needed(self, path: str) -> Any:
        found = self.api.call("GET", path)
        if found is None:
            raise CannotStart("CreateContainerConfigError")
        return found

    def value_of(self, source: Any) -> str:
        if "secretKeyRef" in source:
            secret = self.needed(f"{self.space}/secrets/{source['secretKeyRef']['name']}")
            return base64.b64decode(secret["data"][source["secretKeyRef"]["key"]]).decode()
        section, field, *key = re.findall(r"(?<=')[^']+(?=')|\w+", source["fieldRef"]["fieldPath"])
        return str(self.pod[section][field][key[0]] if key else self.pod[section][field])

    def variables(self) -> dict[str, str]:
        variables = {"PATH": PATH, "HOME": "/tmp"}
        for one in self.container.get("env", []):
            variables[one["name"]] = (
                self.value_of(one["valueFrom"]) if "valueFrom" in one else expanded(one.get("value", ""), variables))
        return variables

    def folder_of(self, volume: Any) -> Path:
        """Claims are bound to volumes of the type hostPath. A volume of any other type is empty."""
        if "persistentVolumeClaim" in volume:
            claim = self.needed(f"{self.space}/persistentvolumeclaims/{volume['persistentVolumeClaim']['claimName']}")
            volume = self.needed("/api/v1/persistentvolumes/" + claim["spec"]["volumeName"])["spec"]
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        folder: Path = self.folder / str(volume["name"])
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
        return folder

    def start(self) -> subprocess.Popen[bytes]:
        if self.container["image"].startswith(UNKNOWN_REGISTRY):
            raise CannotStart("ImagePullBackOff")
        (self.folder / "root").mkdir(parents=True)
        volumes = {volume["name"]: self.folder_of(volume) for volume in self.spec.get("volumes", [])}
        mounts = []
        for mount in sorted(self.container.get("volumeMounts", []), key=lambda mount: str(mount["mountPath"])):
            mounts += [str(volumes[mount["name"]] / mount.get("subPath", "")), mount["mountPath"],
                       "ro" if mount.get("readOnly") else "rw"]
        variables = self.variables()
        command = self.container.get("command", []) + self.container.get("args", [])
        words = [expanded(word, variables) for word in command] or ["sleep", "infinity"]
        user = {**self.spec.get("securityContext", {}), **self.container.get("securityContext", {})}.get("runAsUser", 0)
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--uts", "--pid", "--kill-child", "bash",
             str(Path(__file__).with_name("container.sh")), str(self.folder / "root"),
             self.spec.get("hostname", self.pod["metadata"]["name"]), str(user), self.container.get("workingDir", "/"),
             *mounts, "--", *(f"{name}={value}" for name, value in variables.items()), *words],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def report(self, phase: str, state: Any) -> None:
        ready = "running" in state
        self.api.call("PATCH", self.path + "/status", {"metadata": {"uid": self.pod["metadata"]["uid"]}, "status": {
            "phase": phase, "startTime": self.started, "podIP": "127.0.0.1",
            "conditions": [{"type": kind, "status": str(ready), "lastTransitionTime": now()}
                           for kind in ("Ready", "ContainersReady")],
            "containerStatuses": [{"name": self.container["name"], "image": self.container["image"], "imageID": "",
                                   "restartCount": 0, "ready": ready, "state": state}]}})

    def keep_log(self, process: subprocess.Popen[bytes]) -> None:
        for line in process.stdout or ():
            self.log.append((now("microseconds"), line))

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """The first process of a namespace gets only the signals that it has a handler for, and SIGKILL."""
        deadline = time.monotonic() + self.grace
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            first = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
            if hook := self.container.get("lifecycle", {}).get("preStop", {}).get("exec"):
                subprocess.run(["nsenter", f"--target={first}", "--mount", "--pid", "--root", "--wd", *hook["command"]],
                               timeout=self.grace)
            os.kill(first, signal.SIGTERM)
            process.wait(max(1, deadline - time.monotonic()))
        process.kill()

    def follow(self, process: subprocess.Popen[bytes]) -> int:
        reader = threading.Thread(target=self.keep_log, args=[process], daemon=True)
        reader.start()
        self.report("Running", {"running": {"startedAt": self.started}})
        while process.poll() is None and not self.deleted.wait(0.1):
            pass
        if process.poll() is None:
            self.stop(process)
        code = process.wait()
        reader.join()
        self.ended.set()
        return 128 - code if code < 0 else code

    def run(self) -> None:
        code = 137
        try:
            code = self.follow(self.start())
            if self.spec["restartPolicy"] == "Always" or (code and self.spec["restartPolicy"] == "OnFailure"):
                self.report("Running", {"waiting": {"reason": "CrashLoopBackOff"}})
                self.deleted.wait()
        except CannotStart as reason:
            self.report("Pending", {"waiting": {"reason": str(reason)}})
            self.deleted.wait()
        self.report("Failed" if code else "Succeeded", {"terminated": {
            "exitCode": code, "reason": "Error" if code else "Completed", "startedAt": self.started,
            "finishedAt": now()}})
        self.deleted.wait()
        self.api.call("DELETE", self.path,
                      {"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod["metadata"]["uid"]}})
