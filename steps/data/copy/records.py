"""What a pass leaves for the next: runs of files that agreed, with their stamps at both ends."""
from __future__ import annotations

from typing import NamedTuple

from entries import STAMP
from frames import dumps, loads
from messages import Row

LONGEST_RUN = 128  # a run in which one file has changed is looked at file by file


class Record(NamedTuple):
    names: str  # with spaces between
    ours: bytes
    theirs: bytes
    remarks: dict[str, list[str]]  # by name: what the copy has not kept, and LINK or UNLISTED


LINK = "link"  # that leads somewhere at the source
UNLISTED = "unlisted"  # has no line in the manifest, and so is a run of its own


def part_of(row: Row, start: int, end: int) -> Row:
    record: Record = loads(row.record)
    names = record.names.split()[start:end]
    stamps = slice(start * STAMP.size, end * STAMP.size)
    remarks = {name: record.remarks[name] for name in names if name in record.remarks}
    return Row(row.folder, row.folder + names[0], "".join(row.lines.splitlines(keepends=True)[start:end]), None,
               dumps(Record(" ".join(names), record.ours[stamps], record.theirs[stamps], remarks)))


class RowWriter:
    """Makes rows of one piece's files, which it is given in their order."""

    def __init__(self, folder: str, rows: list[Row]) -> None:
        self.folder, self.rows = folder, rows
        self.run: list[tuple[str, bytes, bytes, str]] = []
        self.remarks: dict[str, list[str]] = {}

    def add_agreed(self, name: str, ours: bytes, theirs: bytes, line: str, remarks: list[str]) -> None:
        if not line:
            self.end_run()
            remarks = [*remarks, UNLISTED]
        self.run.append((name, ours, theirs, line))
        if remarks:
            self.remarks[name] = remarks
        if not line or len(self.run) == LONGEST_RUN:
            self.end_run()

    def add_for_this_pass(self, name: str, line: str, target_line: str) -> None:
        self.end_run()
        self.rows.append(Row(self.folder, self.folder + name, line, None if target_line == line else target_line, b""))

    def end_run(self) -> None:
        if self.run:
            names, ours, theirs, lines = zip(*self.run)
            record = Record(" ".join(names), b"".join(ours), b"".join(theirs), self.remarks)
            self.rows.append(Row(self.folder, self.folder + names[0], "".join(lines), None, dumps(record)))
        self.run, self.remarks = [], {}
