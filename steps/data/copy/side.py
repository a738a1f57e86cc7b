"""What the ends of a copy have in common. Each is a Folder or a Store, and has these methods:

abilities()
listings(folders)           each folder comes with the names of a slice, or None for all; gives a Listed for each
slices(folder, bounds)      its names in order, cut before each of the bounds, or with None at a size of its own
examine(paths, hashes, md5) gives an Examined for each
remove(paths)               files, and folders if they are empty
"""
from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple, Union

from entries import MOST_LISTED, Listing

# A folder's listing; or None when it is not there; or CROWDED; or why it cannot be read.
Listed = Union[Listing, None, str]
CROWDED = "crowded"


class Abilities(NamedTuple):
    free_bytes: int | None = None
    free_inodes: int | None = None
    holds_acls: bool = False
    holds_attributes: bool = False
    is_root: bool = False


def cut_into_slices(names: list[str], bounds: list[str] | None) -> list[str]:
    """Each is one text, with spaces between the names, which takes a fraction of a list's memory."""
    names.sort()
    starts = range(0, len(names) or 1, MOST_LISTED) if bounds is None else [0, *(bisect_left(names, b) for b in bounds)]
    return [" ".join(names[start:end]) for start, end in zip(starts, [*starts[1:], len(names)])]
