"""Runs rsync or rclone, and follows how far it has come."""
from __future__ import annotations

import os
import subprocess
import tempfile
import threading
from typing import IO, Callable, NamedTuple

from job import Refusal

TAIL = 4096
MOST_COMPLAINTS = 1 << 16


class Batch(NamedTuple):
    paths: list[str]
    size: int
    rate: float  # bytes a second; 0 for no cap
    is_sparse: bool  # some file in it has holes
    ignores_times: bool


class Sent(NamedTuple):
    files: int
    size: int  # of those files
    egress: int  # what went over the wire
    complaint: str  # about files that it could not copy
    deleted: int


class Ran(NamedTuple):
    code: int
    last_output: bytes
    complaints: list[str]


def tail_of(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), TAIL, max(0, os.fstat(file.fileno()).st_size - TAIL))


def run_tool(words: list[str], names: bytes, on_output: Callable[[bytes], None],
             environment: dict[str, str] | None = None) -> Ran:
    """The output goes to a file, since there is a line for every file and only the last matters."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        given.write(names)
        given.seek(0)
        try:
            process = subprocess.Popen(words, stdin=given, stdout=output, stderr=errors, env=environment)
        except FileNotFoundError:
            raise Refusal(f"{words[0]} is not installed on {os.uname().nodename}", "Install it there.") from None
        waiter = threading.Thread(target=process.wait, daemon=True)  # a wait with a time-out would poll
        waiter.start()
        waiter.join(0.5)
        while waiter.is_alive():
            on_output(tail_of(output))
            waiter.join(0.5)
        errors.seek(0)
        complaints = errors.read(MOST_COMPLAINTS) + b"\n" + tail_of(errors)
        lines = complaints.decode(errors="replace").splitlines()
        return Ran(process.returncode, tail_of(output), [line for line in lines if line.strip()])


def refuse_if_full(complaints: list[str]) -> None:
    for line in complaints:
        if any(words in line.lower() for words in ("no space left on device", "disk quota exceeded")):
            raise Refusal(f"the target is full: {line[:300]}",
                          "Make room there, and run the step again. It goes on where it stopped.")
