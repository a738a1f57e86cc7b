"""Runs rsync or rclone, and follows how far it has come."""
from __future__ import annotations

import math
import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from typing import IO, Callable, NamedTuple

from job import LinkLost, Refusal

TAIL = 4096
MOST_COMPLAINTS = 1 << 16
MAKE_ROOM = "Make room there, and run the step again. It goes on where it stopped."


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


def cap_of(rate: float) -> list[str]:
    """Both tools take this option."""
    return [f"--bwlimit={max(1, int(rate / 1024))}k"] if rate else []


def tail_of(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), TAIL, max(0, os.fstat(file.fileno()).st_size - TAIL))


def bytes_read_by(process: int) -> int:
    """From files and from its peer. 0 where the kernel does not tell."""
    with suppress(OSError), open(f"/proc/{process}/io") as counters:
        return int(counters.readline().split()[1])
    return 0


def run_tool(words: list[str], names: bytes, on_output: Callable[[bytes], None], patience: float = math.inf) -> Ran:
    """The output goes to a file, since there is a line for every file and only the last matters."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        given.write(names)
        given.seek(0)
        try:
            process = subprocess.Popen(words, stdin=given, stdout=output, stderr=errors)
        except FileNotFoundError:
            raise Refusal(f"{words[0]} is not installed on {os.uname().nodename}", "Install it there.") from None
        waiter = threading.Thread(target=process.wait, daemon=True)  # a wait with a time-out would poll
        waiter.start()
        waiter.join(0.5)
        read, moved = -1, time.monotonic()
        while waiter.is_alive():
            if (now_read := bytes_read_by(process.pid)) != read or not now_read:
                read, moved = now_read, time.monotonic()
            if time.monotonic() - moved > patience:
                raise LinkLost(f"{words[0]} stood still for {patience:.0f}s")
            on_output(tail_of(output))
            waiter.join(0.5)
        errors.seek(0)
        complaints = errors.read(MOST_COMPLAINTS) + b"\n" + tail_of(errors)
        lines = complaints.decode(errors="replace").splitlines()
        return Ran(process.returncode, tail_of(output), [line for line in lines if line.strip()])


def refuse_if_full(complaints: list[str]) -> None:
    for line in complaints:
        if any(words in line.lower() for words in ("no space left on device", "disk quota exceeded")):
            raise Refusal(f"the target is full: {line[:300]}", MAKE_ROOM)
