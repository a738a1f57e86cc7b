"""Sends files with rclone, and names its ends."""
from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any, Callable

from entries import decoded
from job import Job, Refusal, is_bucket
from selection import Selection
from tool import Batch, Sent, cap_of, refuse_if_full, run_tool

REMEDY = "Check the path, `endpoint` or `remote`, and the credentials in the step's `env`."
# rclone gives these another spelling, so that its listings would not match the folder's.
RESPELLED = re.compile("[\x00-\x1f\x7f\u201b\u2400-\u2421\uff0f\udc80-\udcff]|(^|/)\uff0e{1,2}(/|$)")


def credentials() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("AWS_", "RCLONE_"))}


def define_remotes(job: Job) -> None:
    """`source` and `target`, in the environment, where the step's own RCLONE_CONFIG_ variables win."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    settings = {"endpoint": endpoint, "region": os.environ.get("AWS_REGION", ""), **job.store}
    settings = {"type": "s3", "env_auth": "true", "provider": "Other" if settings["endpoint"] else "AWS", **settings}
    for remote, place in (("SOURCE", job.source), ("TARGET", job.destination)):
        for name, value in settings.items():
            if value and is_bucket(place) and not job.remote:
                os.environ.setdefault(f"RCLONE_CONFIG_{remote}_{name.upper()}", value)


def source_of(job: Job) -> str:
    return f"{job.remote or 'source'}:{job.source[5:]}/" if is_bucket(job.source) else job.source + "/"


def destination_of(job: Job) -> str:
    if is_bucket(job.destination):
        return f"{job.remote or 'target'}:{job.destination[5:]}/"
    return f"{job.destination}/" if is_bucket(job.source) else f"{job.remote}:{job.destination}/"


def refuse_nested_buckets(job: Job) -> None:
    servers = {os.environ.get(f"RCLONE_CONFIG_{remote}_ENDPOINT", "").rstrip("/") for remote in ("SOURCE", "TARGET")}
    outer, inner = sorted((job.source, job.destination), key=len)
    if is_bucket(outer) and (inner + "/").startswith(outer + "/") and (job.remote or len(servers) == 1):
        raise Refusal(f"{inner} lies inside {outer}", "Choose another `to`.")


def can_carry(path: str) -> bool:
    return not RESPELLED.search(decoded(path))


def as_lines(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(decoded(path)) + b"\n" for path in paths)


def log_entries(output: bytes) -> list[dict[str, Any]]:
    entries = []
    for line in output.splitlines():
        with suppress(ValueError):  # the first may be cut off
            entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict)]


class Rclone:
    def __init__(self, job: Job, selection: Selection, on_advance: Callable[[int], None]) -> None:
        self.job, self.selection, self.on_advance = job, selection, on_advance

    def send(self, batch: Batch) -> Sent:
        options = ["--files-from-raw=-", "--no-traverse", *self.selection.options]
        return self.run("copy", options + ["--ignore-times"] * batch.ignores_times, as_lines(batch.paths),
                        batch.rate)

    def send_whole(self, rate: float) -> Sent:
        options = [*self.job.options, *(f"--exclude={pattern}" for pattern in self.job.excludes)]
        return self.run("sync" if self.job.extra == "delete" else "copy", options, b"", rate)

    def run(self, verb: str, options: list[str], names: bytes, rate: float) -> Sent:
        # An MD5 that an uploader has written beside an object says nothing of what is stored.
        words = ["rclone", verb, "--s3-disable-checksum", *options, "--stats=1s", "--stats-log-level=NOTICE",
                 "--use-json-log", "--log-file=/dev/stdout", *cap_of(rate)]
        ran = run_tool([*words, "--", source_of(self.job), destination_of(self.job)], names, self.note_advance)
        entries = log_entries(ran.last_output)
        stats: dict[str, Any] = next((entry["stats"] for entry in reversed(entries) if "stats" in entry), {})
        complaint = ""
        if ran.code != 0:
            said = [stats.get("lastError"), *(entry.get("msg") for entry in reversed(entries)), *ran.complaints]
            complaint = "rclone: " + " ".join(next(filter(None, said), f"it exited {ran.code}").split())[:300]
            refuse_if_full([complaint])
            if not stats:
                raise Refusal(complaint, "Check `options`. " + REMEDY)
        return Sent(stats.get("transfers", 0), stats.get("bytes", 0), stats.get("bytes", 0), complaint,
                    stats.get("deletes", 0))

    def note_advance(self, output: bytes) -> None:
        for entry in log_entries(output)[-1:]:
            self.on_advance(entry.get("stats", {}).get("bytes", 0))
