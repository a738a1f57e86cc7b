"""Tells the controller, and the user's own file, how far the pass has come."""
from __future__ import annotations

import os
import time
from collections import deque
from contextlib import suppress

EVERY = 0.5  # seconds
RATE_OVER = 60  # reports


class Progress:
    def __init__(self, own_file: str) -> None:
        self.own_file = own_file
        self.samples = deque([(time.monotonic(), 0)], maxlen=RATE_OVER)
        self.percent = -1

    def report(self, done: int, total: int, is_counting: bool, is_last: bool = False) -> None:
        now = time.monotonic()
        if now - self.samples[-1][0] < EVERY and not is_last:
            return
        done = min(done, total)
        self.samples.append((now, done))
        rate = max(0, done - self.samples[0][1]) / (now - self.samples[0][0])
        # Progress that cannot be written is no reason to stop a copy.
        with suppress(OSError, KeyError):
            path = os.environ["MIGRATE_PROGRESS"]
            with open(path + ".next", "w") as file:
                os.fchmod(file.fileno(), 0o644)
                print(f"bytes={done} total={total} rate={rate:.0f} counting={is_counting:d}", file=file)
            os.replace(path + ".next", path)
        percent = 100 if is_last else 100 * done // max(1, total)
        if self.own_file and percent != self.percent:
            self.percent = percent
            with suppress(OSError), open(self.own_file, "a") as file:
                print(f"{done:,} {percent}% {rate / 1e6:.2f}MB/s", file=file)
