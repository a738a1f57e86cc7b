"""Deals the work of one pass out to the streams."""
from __future__ import annotations

import time
from typing import Callable

from backlog import FILE_COST, MOST_COST, Backlog, Shelf, cost_of, size_of
from crew import Crew, Done, Seat
from entries import unpack
from job import Refusal
from ledger import Ledger
from messages import Deliver, Finish, LookAgain, Outcome, Plot, Survey, Tally, Task
from progress import Progress

HEAD_START = 2.0  # seconds in which the streams only walk, so that a small tree is known before any of it is sent
MOST_PLOTS = 16  # in a survey
MOST_LOSSES = 20  # of movers with work in hand, and nothing delivered in between
SMALLEST_BATCH = 4096 * FILE_COST  # while there are folders to walk instead
SHORTEST_BATCH = 0.75  # seconds, at the rate so far


class Schedule:
    def __init__(self, crew: Crew, ledger: Ledger, tally: Tally) -> None:
        self.crew, self.job, self.ledger, self.tally = crew, crew.job, ledger, tally
        self.backlog = Backlog(ledger.database)
        self.progress = Progress(self.job.progress_file)
        self.only_looks = False
        self.found_bytes = self.done_bytes = self.done_cost = 0
        self.losses = 0
        self.has_lost_a_batch = False
        self.walking = self.copying = 0.0  # seconds of all the streams
        self.clock = time.monotonic()
        self.began = time.time_ns()

    def await_a_seat(self) -> Seat:
        while not self.crew.has_idle_stream():
            list(self.crew.news(0.25))
        return self.crew.idlest_seat()

    def perform(self, task: Task, seat: Seat) -> Outcome | None:
        """One task, with nothing beside it. Nothing if its mover is lost."""
        self.crew.assign(task, seat)
        while True:
            for _, outcome in self.crew.news(0.25):
                self.tally.absorb(outcome.tally if outcome else Tally())
                return outcome
            if self.crew.advance():
                self.progress.report(self.crew.advance(), self.crew.advance(), is_counting=True)

    def sweep(self, only_looks: bool) -> None:
        self.only_looks = only_looks
        self.backlog.add_plots([Plot("", True)])
        self.work_through([shelf for shelf in Shelf if shelf != Shelf.SIGHTINGS], self.next_task)

    def look_for_writers(self) -> None:
        """Where the walk was most of the pass, a second one would be no fresher for its cost."""
        def next_look() -> Task | None:
            sightings = self.backlog.take_sightings(MOST_PLOTS)
            return LookAgain(sightings, self.began) if sightings else None

        if self.copying > self.walking / 2:
            self.work_through([Shelf.SIGHTINGS], next_look)

    def work_through(self, shelves: list[Shelf], next_task: Callable[[], Task | None]) -> None:
        while any(self.backlog.counts[shelf] for shelf in shelves) or self.crew.tasks():
            while self.crew.has_idle_stream() and (task := next_task()):
                self.crew.assign(task, self.crew.idlest_seat())
            tasks = self.crew.tasks()
            news = list(self.crew.news(0.25))
            self.count_time(tasks)
            for done in news:
                self.take(done)
            self.check_space()
            self.progress.report(self.done_bytes + self.crew.advance(), self.found_bytes, self.is_walking())

    def count_time(self, tasks: list[Task]) -> None:
        earlier, self.clock = self.clock, time.monotonic()
        self.walking += (self.clock - earlier) * sum(isinstance(task, Survey) for task in tasks)
        self.copying += (self.clock - earlier) * sum(isinstance(task, Deliver) for task in tasks)

    def is_walking(self) -> bool:
        return bool(self.backlog.counts[Shelf.PLOTS]) or any(isinstance(task, Survey) for task in self.crew.tasks())

    def next_task(self) -> Task | None:
        counts, streams = self.backlog.counts, self.crew.streams
        is_walking = self.is_walking()
        # After the head start, walking and copying get equal time. A batch is not worth its start while it is small.
        walk_goes_first = is_walking and (self.walking < HEAD_START * min(streams, 2) + self.copying
                                          or self.backlog.cost[Shelf.FILES] < SMALLEST_BATCH)
        if counts[Shelf.PLOTS] and walk_goes_first:
            plots = self.backlog.take_plots(min(MOST_PLOTS, -(-counts[Shelf.PLOTS] // streams)))
            return Survey([plot if self.only_looks else plot._replace(records=self.ledger.records_for(plot))
                           for plot in plots], self.only_looks)
        if is_walking and self.walking < HEAD_START:
            return None
        for shelf in (Shelf.FILES,) if is_walking else (Shelf.HARD_LINKED, Shelf.FILES):
            if counts[shelf]:
                pieces = self.backlog.take_pieces(shelf, self.budget())
                return Deliver(pieces, self.job.bandwidth / streams, self.has_lost_a_batch)
        if counts[Shelf.TO_FINISH] and not is_walking and all(isinstance(one, Finish) for one in self.crew.tasks()):
            return Finish(self.backlog.take_pieces(
                Shelf.TO_FINISH, max(SMALLEST_BATCH, self.backlog.cost[Shelf.TO_FINISH] / streams)))
        return None

    def budget(self) -> float:
        """Batches shrink with the work that is left, so that all streams end at about the same time."""
        streams = self.crew.streams
        if streams == 1:
            return MOST_COST
        left = self.backlog.cost[Shelf.FILES] + self.backlog.cost[Shelf.HARD_LINKED]
        return max(left / (2 * streams), SHORTEST_BATCH * self.done_cost / max(self.copying, 1e-3))

    def take(self, done: Done) -> None:
        task, outcome = done
        if outcome is None:
            self.put_back(task)
            return
        if isinstance(task, Deliver):
            self.done_bytes += size_of(task.pieces)
            self.done_cost += cost_of(task.pieces)
            self.losses = 0
        self.tally.absorb(outcome.tally)
        self.ledger.add(outcome.rows, outcome.repeats)
        self.backlog.add_plots(outcome.plots)
        self.backlog.add_sightings(outcome.sightings)
        self.backlog.add_pieces(Shelf.TO_FINISH, outcome.to_finish)
        for shelf, pieces in ((Shelf.FILES, outcome.to_deliver), (Shelf.HARD_LINKED, outcome.hard_linked)):
            self.backlog.add_pieces(shelf, pieces)
            self.found_bytes += size_of(pieces)

    def put_back(self, task: Task) -> None:
        self.losses += 1
        if self.losses > MOST_LOSSES * self.job.streams + self.job.all_streams:
            raise Refusal(f"movers keep failing; {self.crew.first_loss}", "Look at their memory and their network.")
        if isinstance(task, Survey):
            self.backlog.add_plots(task.plots)
        elif isinstance(task, LookAgain):
            self.backlog.add_sightings(task.sightings)
        elif isinstance(task, Finish):
            self.backlog.add_pieces(Shelf.TO_FINISH, task.pieces)
        elif isinstance(task, Deliver):
            self.has_lost_a_batch = True
            is_shared = unpack(next(iter(task.pieces[0].stamps.values()))).links > 1 and self.job.tool == "rsync"
            self.backlog.add_pieces(Shelf.HARD_LINKED if is_shared else Shelf.FILES, task.pieces)

    def check_space(self) -> None:
        room = self.crew.room
        # What is still to be deleted may make the room.
        if not room or not self.job.checks_space or (self.job.extra == "delete" and self.is_walking()):
            return
        for what, needed, free in (("bytes", self.tally["needed_bytes"], room.free_bytes),
                                   ("inodes", self.tally["needed_inodes"], room.free_inodes)):
            if free is not None and needed > free:
                raise Refusal(f"the target has {free:,} {what} free, and the copy needs "
                              f"{'over ' * self.is_walking()}{needed:,}",
                              "Make room there. Where its storage compresses, set `check_space: false`.")
