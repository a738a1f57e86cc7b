"""Answers a request for an excerpt from the logs of the pods at its `places`, each a namespace and a selector."""
from __future__ import annotations

import os
import tempfile
from typing import Any

import excerpt
import kubectl
import pods

LAST_LINES = 20_000


def current(found: list[Any]) -> list[Any]:
    """A pod that has failed says nothing of the one that took its place."""
    staying = [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]
    for phase in ("Running", "Succeeded", "Failed"):
        of_that_phase = [pod for pod in staying if pod["status"].get("phase") == phase]
        if of_that_phase:
            return of_that_phase
    return []


def main() -> None:
    request = kubectl.REQUEST
    options = [f"--tail={LAST_LINES}"] if request["want"] == "end" else []
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for namespace, selector in request["places"]:
            for pod in pods.first_and_last(current(pods.pods_of(namespace, selector))):
                path = os.path.join(folder, pod["metadata"]["uid"])
                files[f"pod {namespace}/{pod['metadata']['name']}"] = path
                with open(path, "wb") as file:
                    file.write(pods.log_of(pod, options))
        excerpt.answer(request, files)
