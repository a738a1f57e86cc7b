"""What a listing holds.

A path is relative to the copy's root and percent-encoded, and a folder's ends in a slash. So any name is plain text,
and paths sort as the lines of a manifest do. The root is the empty path.
"""
from __future__ import annotations

import os
import re
import stat
import struct
from bisect import bisect_left
from typing import Dict, NamedTuple
from urllib.parse import quote, unquote_to_bytes

ITSELF = "."  # the name by which a folder is an entry of its own
MOST_LISTED = 4096  # a folder with more entries is surveyed in slices
MARK = re.compile(r"\.migrate-copy-[0-9a-f]{16}")
PARTIAL = ".migrate-partial"
NEEDS_ENCODING = re.compile(r"[^A-Za-z0-9_.~/-]")

# Millions are compared and stored, and few are looked into, so they stay packed.
STAMP = struct.Struct("<IQqqQI?")
SIZE = struct.Struct("<4xQ")
COPIED = 20  # the first bytes of a stamp, which are equal in a faithful copy: the mode, the size and the time
Stamps = Dict[str, bytes]  # by name


class Stamp(NamedTuple):
    """Changes whenever the file does: nobody can set `changed`."""

    mode: int
    size: int
    modified: int  # nanoseconds
    changed: int
    inode: int
    links: int
    dangles: bool

    @property
    def is_in_manifest(self) -> bool:
        """Folders, pipes and devices are not."""
        return stat.S_ISREG(self.mode) or stat.S_ISLNK(self.mode)


def unpack(stamp: bytes) -> Stamp:
    return tuple.__new__(Stamp, STAMP.unpack(stamp))


def size_in(stamp: bytes) -> int:
    size: int = SIZE.unpack_from(stamp)[0]
    return size


class Listing(NamedTuple):
    """A folder's entries in order, joined, so that a long run of them is compared at once."""

    itself: bytes
    names: str  # with spaces between
    stamps: bytes


def listing_of(itself: bytes, stamps: Stamps) -> Listing:
    names = sorted(stamps)
    return Listing(itself, " ".join(names), b"".join(map(stamps.__getitem__, names)))


class Entries:
    """A listing, opened for looking into."""

    def __init__(self, listing: Listing) -> None:
        self.names, self.stamps = listing.names.split(), listing.stamps

    def stamps_at(self, index: int, count: int = 1) -> bytes:
        return self.stamps[index * STAMP.size:(index + count) * STAMP.size]

    def get(self, name: str) -> bytes:
        """Empty if there is no such entry."""
        index = bisect_left(self.names, name)
        return self.stamps_at(index) if self.names[index:index + 1] == [name] else b""

    def find_run(self, names: list[str], stamps: bytes) -> int | None:
        """Where exactly these entries follow each other."""
        index = bisect_left(self.names, names[0])
        is_there = self.stamps_at(index, len(names)) == stamps and self.names[index:index + len(names)] == names
        return index if is_there else None

    def by_name(self) -> Stamps:
        return {name: self.stamps_at(index) for index, name in enumerate(self.names)}


class Traits(NamedTuple):
    """What a faithful copy keeps, besides the mode and the time. An account is its number and its name."""

    owner: tuple[int, str]
    group: tuple[int, str]
    device: int
    acl: list[tuple[str, int, int, tuple[int, str]]]  # attribute, tag, permissions, account
    attributes: dict[str, bytes]


class Examined(NamedTuple):
    stamp: bytes = b""  # empty if it is not there
    content: str = ""  # as a manifest gives it: a SHA-256, `-` for none, or `link:PATH`; empty if it is not known
    md5: str = ""
    traits: Traits | None = None
    error: str = ""


def encoded(name: str) -> str:
    return quote(os.fsencode(name)) if NEEDS_ENCODING.search(name) else name


def decoded(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path)) if "%" in path else path


def parent_of(path: str) -> str:
    return path[:path.rstrip("/").rfind("/") + 1]
