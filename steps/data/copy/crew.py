"""The lead's connections to its movers."""
from __future__ import annotations

import queue
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import IO, Callable, Iterator, NamedTuple, Tuple

from frames import dumps, last_words, loads, read_frame, start_program, write_frame
from job import LinkLost, Mover, Refusal
from messages import Advance, Briefing, Ending, Outcome, Ready, Tally, Task
from mover import WHOLE_MOVER

MODULES = ["bundle", "job", "entries", "selection", "messages", "frames", "side", "traits", "folder", "far_folder",
           "tool", "rsync", "rclone", "store", "ends", "records", "second_look", "survey", "fidelity", "delivery",
           "mover"]
# Before each new start of a mover that has done nothing since its last, as parts of the patience. One that has never
# worked is more likely set up wrongly than cut off, so it is not waited for.
PAUSES = (0, 0.125, 0.25, 0.5, 1)
FIRST_PAUSES = (0, 0)


class Link:
    """One life of one mover. Two threads serve its pipes, so that a dead one holds up nobody."""

    def __init__(self, mover: Mover, briefing: Briefing, inbox: queue.Queue[tuple[Link, bytes]]) -> None:
        self.mover, self.patience = mover, briefing.job.patience
        self.heard: float | None = None if mover.is_queued else time.monotonic()
        self.idle: list[int] = []
        self.tasks: dict[int, Task] = {}
        self.advances: dict[int, int] = {}
        self.outbox: queue.Queue[bytes | None] = queue.Queue()
        self.outbox.put(dumps(briefing))
        self.errors = tempfile.TemporaryFile()
        try:
            self.process = subprocess.Popen(mover.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            stderr=self.errors)
        except FileNotFoundError:
            raise Refusal(f"{mover.command[0]} is not installed", "The step's host needs it to reach movers.") from None
        threading.Thread(target=self.listen, args=(inbox,), daemon=True).start()

    def listen(self, inbox: queue.Queue[tuple[Link, bytes]]) -> None:
        assert self.process.stdin and self.process.stdout
        with suppress(LinkLost):
            start_program(self.process.stdin, self.process.stdout, MODULES, "serve_lead")
            threading.Thread(target=self.speak, args=(self.process.stdin,), daemon=True).start()
            while True:
                frame = read_frame(self.process.stdout)
                self.heard = time.monotonic()
                inbox.put((self, frame))
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        inbox.put((self, b""))

    def speak(self, pipe: IO[bytes]) -> None:
        with suppress(LinkLost, OSError), pipe:
            while True:
                try:
                    frame = self.outbox.get(timeout=self.patience / 8)
                except queue.Empty:
                    frame = bytes([WHOLE_MOVER])
                if frame is None:
                    return
                write_frame(pipe, frame)

    def hang_up(self) -> None:
        self.outbox.put(None)
        with suppress(OSError):
            self.process.terminate()


Seat = Tuple[Link, int]  # a mover, and one of its streams


class Done(NamedTuple):
    task: Task
    outcome: Outcome | None  # none if its mover was lost


class Crew:
    def __init__(self, briefing: Briefing, tally: Tally, find_witnesses: Callable[[], list[str]]) -> None:
        self.briefing, self.job, self.tally, self.find_witnesses = briefing, briefing.job, tally, find_witnesses
        self.restarts: list[tuple[float, Mover]] = []
        self.inbox: queue.Queue[tuple[Link, bytes]] = queue.Queue()
        self.links: list[Link] = []
        self.closed: list[Link] = []
        self.failures: Counter[str] = Counter()
        self.target_failures: Counter[int] = Counter()
        self.workers: set[str] = set()
        self.room: Ready | None = None
        self.first_loss = ""

    def __enter__(self) -> Crew:
        for mover in self.job.movers:
            self.start(mover)
        return self

    def __exit__(self, *_: object) -> None:
        for link in self.links:
            link.hang_up()
        deadline = time.monotonic() + 5
        for link in self.links + self.closed:
            try:
                link.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                link.process.kill()

    def start(self, mover: Mover) -> None:
        everyone = range(len(self.job.targets) or 1)
        fewest = min(self.target_failures[target] for target in everyone)
        targets = [target for target in everyone if self.target_failures[target] == fewest]
        first = self.job.movers.index(mover) * self.job.streams
        chosen = [targets[(first + stream) % len(targets)] for stream in range(self.job.streams)]
        self.links.append(Link(mover, self.briefing._replace(targets=chosen), self.inbox))

    @property
    def streams(self) -> int:
        return len(self.links) * self.job.streams

    def tasks(self) -> list[Task]:
        return [task for link in self.links for task in link.tasks.values()]

    def advance(self) -> int:
        return sum(done for link in self.links for done in link.advances.values())

    def has_idle_stream(self) -> bool:
        return any(link.idle for link in self.links)

    def idlest_seat(self) -> Seat:
        link = max(self.links, key=lambda one: len(one.idle))
        return link, link.idle[-1]

    def assign(self, task: Task, seat: Seat) -> None:
        link, stream = seat
        link.idle.remove(stream)
        link.tasks[stream] = task
        link.outbox.put(bytes([stream]) + dumps(task))

    def news(self, seconds: float) -> Iterator[Done]:
        for due, mover in [restart for restart in self.restarts if restart[0] <= time.monotonic()]:
            self.restarts.remove((due, mover))
            self.briefing = self.briefing._replace(witnesses=self.find_witnesses())  # the first may be long gone
            self.start(mover)
        for link in list(self.links):
            if link.heard is not None and time.monotonic() - link.heard > self.job.patience:
                yield from self.lose(link, Ending(f"it was silent for {self.job.patience:.0f}s", "", None))
        try:
            link, frame = self.inbox.get(timeout=seconds)
        except queue.Empty:
            return
        if link not in self.links:
            return
        message = loads(frame[1:]) if frame else Ending(last_words(link.errors) or "it has ended", "", None)
        if isinstance(message, Ending):
            yield from self.lose(link, message)
        elif isinstance(message, Advance):
            link.advances[frame[0]] = message.done
        elif isinstance(message, Ready):
            self.room = self.room or message
            link.idle.append(frame[0])
        else:
            self.failures[link.mover.name] = 0
            self.workers.add(link.mover.name)
            link.advances.pop(frame[0], None)
            link.idle.append(frame[0])
            yield Done(link.tasks.pop(frame[0]), message)

    def lose(self, link: Link, ending: Ending) -> Iterator[Done]:
        if ending.remedy:
            raise Refusal(ending.reason, ending.remedy)
        self.links.remove(link)
        self.closed.append(link)
        link.hang_up()
        name = link.mover.name
        loss = f"{name}: {ending.reason}"
        if ending.target is not None and self.job.targets:
            self.target_failures[ending.target] += 1
            loss = f"{name} to {self.job.targets[ending.target].name}: {ending.reason}"
        self.first_loss = self.first_loss or loss
        self.tally.add("losses", name=loss)
        has_untried_target = any(not self.target_failures[target] for target in range(len(self.job.targets)))
        pauses = (PAUSES if name in self.workers else FIRST_PAUSES)[self.failures[name]:]
        self.failures[name] += ending.target is None or not has_untried_target
        if pauses:
            self.restarts.append((time.monotonic() + pauses[0] * self.job.patience, link.mover))
        if not self.links and not self.restarts:
            raise Refusal(f"no mover is left; {self.first_loss}",
                          "The step's host must reach each mover without a prompt, and each mover the target. All need "
                          "python3 (3.8 or later). Running the step again goes on where it stopped.")
        yield from (Done(task, None) for task in link.tasks.values())
