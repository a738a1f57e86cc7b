"""The tasks that the lead hands to streams, and their answers."""
from __future__ import annotations

from typing import NamedTuple, Union

from entries import Stamps
from job import Job
from selection import Selection

MOST_NAMED = 5


class Tally:
    """Counts by subject, with the first few names of each."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.names: dict[str, list[str]] = {}

    def add(self, subject: str, count: int = 1, name: str = "") -> None:
        self.counts[subject] = self.counts.get(subject, 0) + count
        if name:
            self.names[subject] = sorted({*self.names.get(subject, []), name})[:MOST_NAMED]

    def absorb(self, other: Tally) -> None:
        for subject, count in other.counts.items():
            self.add(subject, count)
            for name in other.names.get(subject, []):
                self.add(subject, 0, name)

    def __getitem__(self, subject: str) -> int:
        return self.counts.get(subject, 0)


class Briefing(NamedTuple):
    """A mover's first message."""

    job: Job
    selection: Selection
    targets: list[int]  # for each stream
    witnesses: list[str]  # names in the source's root; a mover that sees none has not got it mounted
    mounts: list[str]  # below the source
    credentials: dict[str, str]


class Plot(NamedTuple):
    """A folder to survey, or a slice of a crowded one."""

    folder: str
    is_at_target: bool
    names: tuple[str, str] | None = None  # of a slice, at each end, with spaces between
    records: list[tuple[int, bytes]] = []  # the rows of earlier passes, newest first, each with its number


class Piece(NamedTuple):
    """Entries of one folder, as the survey saw them. No other line of the manifest comes between theirs."""

    folder: str
    stamps: Stamps


class Row(NamedTuple):
    """Lines of the manifest that follow each other, and the grounds on which a later pass may repeat them."""

    folder: str
    first: str
    lines: str
    target_lines: str | None  # where they differ
    record: bytes  # empty unless every file agrees


class Repeat(NamedTuple):
    """An earlier row that still holds."""

    row: int
    part: tuple[int, int] | None  # the start and the end, if only some of its files do


class Sighting(NamedTuple):
    """What a survey saw at the source, in short."""

    folder: str
    names: str | None  # of a slice
    digest: bytes


class Survey(NamedTuple):
    plots: list[Plot]
    only_looks: bool


class Deliver(NamedTuple):
    pieces: list[Piece]
    rate: float  # bytes a second; 0 for no cap
    is_repeat: bool


class Finish(NamedTuple):
    """Gives folders their attributes, and tries links, once all that they hold or lead to has arrived."""

    pieces: list[Piece]


class LookAgain(NamedTuple):
    sightings: list[Sighting]
    since: int  # nanoseconds


class CopyWhole(NamedTuple):
    rate: float


class KeepManifest(NamedTuple):
    name: str
    offset: int
    text: bytes
    is_last: bool


Task = Union[Survey, Deliver, Finish, LookAgain, CopyWhole, KeepManifest]


class Outcome(NamedTuple):
    tally: Tally
    rows: list[Row]
    repeats: list[Repeat]
    plots: list[Plot]
    sightings: list[Sighting]
    to_deliver: list[Piece]
    hard_linked: list[Piece]  # held back until all of a file's names are known
    to_finish: list[Piece]


def new_outcome() -> Outcome:
    return Outcome(Tally(), [], [], [], [], [], [], [])


class Ready(NamedTuple):
    free_bytes: int | None
    free_inodes: int | None


class Advance(NamedTuple):
    """How far the task in hand has come. It also shows that the mover lives."""

    done: int


class Ending(NamedTuple):
    reason: str
    remedy: str  # empty unless the whole pass must end
    target: int | None  # the one that was lost, if that is the reason
