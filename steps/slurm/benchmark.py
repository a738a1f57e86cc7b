#!/usr/bin/env python3
"""Submits the job in $SBATCH (a JSON list of words) and follows its log, $LOG with %j for the job's id.

Prints each line behind the time at which it was seen, then `end STATE NODES`. The job never outlives this program.
"""
from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from typing import BinaryIO

ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "BOOT_FAIL",
         "DEADLINE")


def output_of(words: list[str]) -> str:
    try:
        done = subprocess.run(words, stdout=subprocess.PIPE, universal_newlines=True)
    except OSError as error:
        raise SystemExit(f"{words[0]}: {error.strerror}")
    if done.returncode:
        raise SystemExit(done.returncode)
    return done.stdout.strip()


class Log:
    def __init__(self, path: str) -> None:
        self.path = path
        self.file: BinaryIO | None = None
        self.rest = b""

    def relay(self) -> None:
        if self.file is None and os.path.exists(self.path):
            self.file = open(self.path, "rb")
        if self.file is not None:
            *lines, self.rest = (self.rest + self.file.read().replace(b"\r", b"\n")).split(b"\n")
            sys.stdout.buffer.writelines(b"%.3f %s\n" % (time.time(), line) for line in lines)
            sys.stdout.flush()


def follow(job: str, log: Log) -> str:
    started = time.monotonic()
    last = ""
    while True:
        state = output_of(["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T %D %r"])
        if state != last:
            print(f"job {job}: {state}", file=sys.stderr, flush=True)
            last = state
        if not state or state.startswith(ENDED):
            log.relay()
            return state
        # The log is read often, since that dates the steps; the scheduler is asked less and less.
        for _ in range(min(100, 5 + int(time.monotonic() - started) // 4)):
            time.sleep(0.1)
            log.relay()


def main() -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    path = os.environ.pop("LOG")
    job = output_of(json.loads(os.environ.pop("SBATCH"))).split(";")[0]
    if not job.isdigit():
        raise SystemExit(f"sbatch gave no job id: {job!r}")
    try:
        state = follow(job, Log(job.join(path.rsplit("%j", 1))))
    except BaseException:
        subprocess.run(["scancel", job])
        raise
    print("end", *state.split()[:2])


if __name__ == "__main__":
    main()
