"""Creates the request's `manifest`, waits for its end, prints its pods' logs and deletes it.

Nodes' names take the place of pods' host names. With `timed`, each line stands behind its time, and the last is
`end STATE NODES`. Without, the exit code tells whether the job succeeded.
"""
from __future__ import annotations

import calendar
import json
import os
import re
import signal
import sys
import time
from typing import Any

import kubectl
import pods

REQUEST = kubectl.REQUEST
PLACE = ["--namespace=" + REQUEST["manifest"]["metadata"]["namespace"], "--", REQUEST["resource"],
         REQUEST["manifest"]["metadata"]["name"]]
HANDED_ON = re.compile(r"(NCCL|UCX|FI|CUDA|SHARP)_\w+")
STUCK = re.compile(r"ImagePull|ImageName|CreateContainer|CrashLoop")
STUCK_FOR_GOOD_SECONDS = 60


def add_variables(tree: Any) -> None:
    if isinstance(tree, dict):
        ours = {name: value for name, value in os.environ.items() if HANDED_ON.fullmatch(name)}
        for container in tree.get("containers", []):
            own = [variable for variable in container.get("env", []) if variable["name"] not in ours]
            container["env"] = [{"name": name, "value": value} for name, value in ours.items()] + own
    for part in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        add_variables(part)


def state_of_job() -> str:
    job = json.loads(kubectl.output_of(["get", "--output=json", *PLACE]))
    true = {one["type"] for one in job.get("status", {}).get("conditions", []) if one["status"] == "True"}
    return "FAILED" if true & set(REQUEST["failed"]) else "COMPLETED" if true & set(REQUEST["succeeded"]) else ""


def complaints_of(pod: Any) -> list[str]:
    status = pod["status"]
    waiting = [one["state"].get("waiting", {}) for one in status.get("containerStatuses", [])]
    unplaced = [one for one in status.get("conditions", [])
                if (one["type"], one["status"]) == ("PodScheduled", "False")]
    return [f"{one.get('reason', '')} {one.get('message', '')}".strip() for one in waiting + unplaced if one]


def follow(seen: dict[str, Any]) -> str:
    """Gives its last state. An operator may delete pods when the job ends, so `seen` keeps them by name."""
    started = last_well = time.monotonic()
    running_since = None
    while True:
        state = state_of_job()
        found = pods.pods_of(REQUEST["manifest"]["metadata"]["namespace"], REQUEST["selector"])
        seen.update((pod["metadata"]["name"], pod) for pod in found)
        if state:
            return state
        now = time.monotonic()
        complaints = "; ".join(sorted({text for pod in found for text in complaints_of(pod)}))
        if not STUCK.search(complaints):
            last_well = now
        if running_since is None and found and all(pod["status"].get("phase") != "Pending" for pod in found):
            running_since = now
        has_queued_too_long = running_since is None and now - started > REQUEST["queue_seconds"]
        if has_queued_too_long or now - last_well > STUCK_FOR_GOOD_SECONDS:
            raise SystemExit(f"its pods did not start: {complaints or 'it has none'}")
        if running_since is not None and now - running_since > REQUEST.get("run_seconds", float("inf")):
            print("the job has reached its time limit", file=sys.stderr)
            return "TIMEOUT"
        time.sleep(min(10, 0.5 + (now - started) / 20))


def with_seconds(line: str) -> str:
    """kubectl puts a time such as 2026-03-01T02:00:00.123456789Z before each line."""
    found = re.match(r"(\S{19})(\.\d+)?Z (.*)", line, re.DOTALL)
    if not found:
        return "0 " + line
    seconds = calendar.timegm(time.strptime(found[1], "%Y-%m-%dT%H:%M:%S")) + float(found[2] or 0)
    return "\n".join(f"{seconds:.3f} {part}" for part in found[3].split("\r"))


def print_logs(seen: list[Any]) -> None:
    nodes = {pod["spec"].get("hostname", pod["metadata"]["name"]): pod["spec"]["nodeName"] for pod in seen}
    host_names = re.compile(r"\b(%s)(?![\w-])" % "|".join(map(re.escape, nodes)))
    for pod in pods.first_and_last(seen) if REQUEST["timed"] else seen:
        log = pods.log_of(pod, ["--timestamps"] if REQUEST["timed"] else []).decode(errors="replace")
        for line in filter(None, host_names.sub(lambda found: str(nodes[found[1]]), log).split("\n")):
            print(with_seconds(line) if REQUEST["timed"] else line)


def main() -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    add_variables(REQUEST["manifest"])
    seen: dict[str, Any] = {}
    try:
        kubectl.output_of(["create", "--validate=strict", "--filename=-"], REQUEST["manifest"])
        state = follow(seen)
        placed = [pod for pod in seen.values() if "nodeName" in pod["spec"]]
        print_logs(placed)
    finally:
        kubectl.run(["delete", "--cascade=foreground", "--ignore-not-found", "--timeout=2m", *PLACE])
    if REQUEST["timed"]:
        ranks = [pod for pod in placed if any(map(pods.has_gpus, pod["spec"]["containers"]))]
        print("end", state, len({pod["spec"]["nodeName"] for pod in ranks}))
    elif state != "COMPLETED":
        raise SystemExit(f"the job ended {state}")
