"""Runs rsync or rclone, and follows how far it has come."""
from __future__ import annotations

import os
import subprocess
import tempfile
from typing import IO, Callable, NamedTuple

from job import Refusal

TAIL = 4096
MOST_COMPLAINTS = 1 << 16


class Sent(NamedTuple):
    files: int
    size: int  # of those files
    egress: int  # what went over the wire
    complaint: str  # about files that it could not copy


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
        while not has_ended(process, 0.5):
            on_output(tail_of(output))
        errors.seek(0)
        complaints = errors.read(MOST_COMPLAINTS) + b"\n" + tail_of(errors)
        lines = complaints.decode(errors="replace").splitlines()
        return Ran(process.returncode, tail_of(output), [line for line in lines if line.strip()])


def has_ended(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def refuse_if_full(complaints: list[str]) -> None:
    for line in complaints:
        if any(words in line.lower() for words in ("no space left on device", "disk quota exceeded")):
            raise Refusal(f"the target is full: {line[:300]}",
                          "Make room there, and run the step again. It goes on where it stopped.")
