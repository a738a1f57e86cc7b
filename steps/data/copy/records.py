"""What a pass leaves for the next: each file that agreed, by its name and its stamps at both ends."""
from __future__ import annotations

from typing import NamedTuple

from frames import dumps, loads
from messages import Row


class Known(NamedTuple):
    lines: dict[bytes, str]  # of the manifest, by key; empty for what a manifest does not list
    flaws: dict[bytes, list[str]]  # what the copy did not keep of those few


def key_of(name: str, ours: bytes, theirs: bytes) -> bytes:
    return ours + theirs + name.encode()


def row_of(folder: str, first: str, lines: list[str], known: Known, target_lines: list[str] | None = None) -> Row:
    differing = None if target_lines is None or target_lines == lines else "".join(target_lines)
    return Row(folder, folder + first, "".join(lines), differing, dumps(tuple(known)))


def read_records(records: list[bytes]) -> Known:
    known = Known({}, {})
    for record in records:
        lines, flaws = loads(record)
        known.lines.update(lines)
        known.flaws.update(flaws)
    return known
