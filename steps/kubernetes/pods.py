"""Finds a job's pods, and fetches their logs."""
from __future__ import annotations

import json
import re
from typing import Any

import kubectl

GPU = re.compile(r"/(gpu(\.shared)?|mig-.*)$")
GONE_OR_NOT_STARTED = re.compile(r"\(NotFound\)|waiting to start|does not have a host assigned")


def pods_of(namespace: str, selector: str) -> list[Any]:
    """By rank, as far as their names tell: a master or a launcher comes before its workers."""
    def rank(pod: Any) -> list[str]:
        return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", pod["metadata"]["name"])]

    listing = kubectl.output_of(["get", "pods", "--namespace=" + namespace, "--selector=" + selector, "--output=json"])
    return sorted(json.loads(listing)["items"], key=rank)


def has_gpus(container: Any) -> bool:
    return any(map(GPU.search, container.get("resources", {}).get("limits", {})))


def log_of(pod: Any, options: list[str]) -> bytes:
    container = max(pod["spec"]["containers"], key=has_gpus)
    ran = kubectl.run(["logs", "--namespace=" + pod["metadata"]["namespace"], "--container=" + container["name"],
                       *options, "--", pod["metadata"]["name"]])
    if ran.code != 0 and not GONE_OR_NOT_STARTED.search(ran.err):
        raise SystemExit(ran.err.strip())
    return ran.out


def first_and_last(pods: list[Any]) -> list[Any]:
    """Trainers log from their first rank or their last."""
    return pods if len(pods) <= 4 else pods[:2] + pods[-2:]
