"""What a listing holds.

A path is relative to the copy's root and percent-encoded, and a folder's ends in a slash. So any name is plain text,
and paths sort as the lines of a manifest do. The root is the empty path.
"""
from __future__ import annotations

import os
import struct
from typing import Dict, NamedTuple
from urllib.parse import quote, unquote_to_bytes

ITSELF = "."  # a folder's entry in its own listing
MOST_LISTED = 4096  # a folder with more entries is surveyed in slices
MARK_PREFIX = ".migrate-copy-"
PARTIAL = ".migrate-partial"

# Millions are compared and stored, and few are looked into, so they stay packed.
STAMP = struct.Struct("<IQqqQI?")
Listing = Dict[str, bytes]  # stamps by name


class Stamp(NamedTuple):
    """Changes whenever the file does: nobody can set `changed`."""

    mode: int
    size: int
    modified: int  # nanoseconds
    changed: int
    inode: int
    links: int
    dangles: bool


def unpack(stamp: bytes) -> Stamp:
    return Stamp._make(STAMP.unpack(stamp))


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
    return quote(os.fsencode(name))


def decoded(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path)) if "%" in path else path


def parent_of(path: str) -> str:
    return path[:path.rstrip("/").rfind("/") + 1]
