"""Finds what has been written to the source since it was walked."""
from __future__ import annotations

import hashlib

from ends import Ends
from entries import MARK, Entries, Listing, decoded, unpack
from messages import LookAgain, Outcome, new_outcome
from side import CROWDED


def digest_of_listing(listing: Listing) -> bytes:
    """A subfolder's stamp is left out, since a file that is excluded changes it too."""
    if "/" not in listing.names and ".migrate-" not in listing.names:
        return hashlib.sha256(listing.names.encode() + listing.stamps).digest()
    return hashlib.sha256(b"".join(name.encode() + stamp * (not name.endswith("/")) for name, stamp in
                                   Entries(listing).by_name().items() if not MARK.fullmatch(name))).digest()


def digest_of_slices(ends: Ends, folder: str, slices: list[str]) -> bytes:
    """Of the names alone. Each slice has a sighting of its own."""
    digest = hashlib.sha256()
    for names in slices:
        digest.update("".join(name + " " for name in names.split() if not MARK.fullmatch(name)
                              and not ends.selection.leaves_out(decoded(folder + name))).encode())
    return digest.digest()


def look_again(ends: Ends, task: LookAgain) -> Outcome:
    outcome = new_outcome()
    for folder, names, digest in task.sightings:
        listed = ends.at_source("listings", [(folder, names)])[0]
        if listed == CROWDED and digest_of_slices(ends, folder, ends.at_source("slices", folder, None)) == digest:
            continue
        if isinstance(listed, Listing) and digest_of_listing(listed) == digest:
            continue
        stamps = Entries(listed).by_name() if isinstance(listed, Listing) else {}
        written = [name for name in stamps if unpack(stamps[name]).changed >= task.since and not name.endswith("/")]
        for name in written or [""]:
            outcome.tally.add("written_since", name=folder + name or "./")
    return outcome
