"""Lists folders at both ends, and sorts their entries into what is known to agree and what must be delivered."""
from __future__ import annotations

import stat
import time
from typing import Iterator

from ends import Ends
from entries import ITSELF, MARK_PREFIX, Listing, unpack
from job import Refusal
from messages import Outcome, Piece, Plot, Survey, new_outcome
from records import Known, key_of, read_records, row_of
from side import CROWDED, Listed

DAY = 86400 * 10**9


def survey(ends: Ends, task: Survey) -> Outcome:
    outcome = new_outcome()
    ours, listed = ends.at_both(
        "listings", ([(plot.folder, plot.names and plot.names[0]) for plot in task.plots],),
        ([(plot.folder, plot.names and plot.names[1]) for plot in task.plots if plot.is_at_target],))
    theirs = iter(listed)
    for plot, source in zip(task.plots, ours):
        target = next(theirs) if plot.is_at_target else None
        unreadable = [one for one in (source, target) if isinstance(one, str) and one != CROWDED]
        if unreadable:
            outcome.tally.add("unreadable", name=unreadable[0])
        elif source is None:
            outcome.tally.add("vanished", name=plot.folder or "./")
        elif CROWDED in (source, target):
            outcome.plots.extend(slices_of(ends, plot))
        else:
            FolderSurvey(ends, plot, source, target or {}, outcome).run(task.only_looks)
    return outcome


def slices_of(ends: Ends, plot: Plot) -> Iterator[Plot]:
    ours = ends.at_source("slices", plot.folder, None)
    bounds = [names.partition(" ")[0] for names in ours[1:]]
    theirs = ends.at_target("slices", plot.folder, bounds) if plot.is_at_target else [""] * len(ours)
    return (Plot(plot.folder, plot.is_at_target, names) for names in zip(ours, theirs))


class FolderSurvey:
    def __init__(self, ends: Ends, plot: Plot, ours: Listing, theirs: Listing, outcome: Outcome) -> None:
        self.ends, self.plot, self.folder, self.ours, self.theirs = ends, plot, plot.folder, ours, theirs
        self.outcome, self.tally = outcome, outcome.tally
        self.our_folder, self.their_folder = ours.pop(ITSELF), theirs.pop(ITSELF, b"")
        self.known = read_records(plot.records if ends.stamps_prove else [])
        self.is_touched = False  # then its own attributes must be set again

    def run(self, only_looks: bool) -> None:
        self.set_marks_aside()
        for name in sorted(self.theirs.keys() - self.ours.keys()):
            self.deal_with_extra(name, only_looks)
        if only_looks:
            self.outcome.plots.extend(Plot(self.folder + name, True) for name in self.ours
                                      if name.endswith("/") and name in self.theirs)
            return
        self.sort_entries()
        # The root is not the copy's to change, and only rsync keeps folders' attributes.
        if not self.folder or self.ends.job.tool != "rsync":
            return
        key = key_of(ITSELF, self.our_folder, self.their_folder)
        if key in self.known.lines and not self.is_touched:
            self.repeat(ITSELF, [key], [""])
        else:
            self.outcome.to_finish.append(Piece(self.folder, {ITSELF: self.our_folder}))

    def set_marks_aside(self) -> None:
        job = self.ends.job
        if self.folder and job.mark in self.ours:
            raise Refusal(f"{job.destination} lies inside {job.source}", "Choose another `to`, or `exclude` it.")
        for listing in (self.ours, self.theirs) if not self.folder else ():
            for name in [name for name in listing if name.startswith(MARK_PREFIX)]:
                del listing[name]

    def deal_with_extra(self, name: str, only_looks: bool) -> None:
        path = self.folder + name
        # A file or a link gives way to the source's folder of that name, and an empty folder to its file.
        is_in_the_way = name + "/" in self.ours or name[:-1] in self.ours and name.endswith("/")
        deletes = not only_looks and self.ends.job.extra == "delete"
        if name + "/" not in self.ours:
            self.count_extra(path, self.theirs[name], deletes)
        if deletes or (is_in_the_way and not only_looks):
            self.is_touched = True
            self.ends.at_target("remove", [path])

    def count_extra(self, path: str, stamp: bytes, deletes: bool) -> None:
        if not path.endswith("/"):
            status = unpack(stamp)
            if stat.S_ISREG(status.mode) or stat.S_ISLNK(status.mode):
                self.tally.add("deleted" if deletes else "extra", name=path)
                self.tally.add("needed_bytes", -status.size * deletes)
                self.tally.add("needed_inodes", -deletes)
            return
        for listing in self.listings_at_target(path):
            for name, below in listing.items():
                self.count_extra(path + name, below, deletes)
            if deletes and listing:
                self.ends.at_target("remove", [path + name for name in listing])

    def listings_at_target(self, folder: str) -> Iterator[Listing]:
        def listed(names: str | None) -> Listed:
            result: Listed = self.ends.at_target("listings", [(folder, names)])[0]
            return result

        whole = listed(None)
        for one in map(listed, self.ends.at_target("slices", folder, None)) if whole == CROWDED else [whole]:
            if isinstance(one, str):
                self.tally.add("unreadable", name=one)
            elif one:
                del one[ITSELF]
                yield one

    def sort_entries(self) -> None:
        names = sorted(self.ours)
        ours, theirs = self.ours, self.theirs
        # As key_of(), which would cost a call for each file.
        keys = [ours[name] + theirs.get(name, b"") + name.encode() for name in names]
        lines = list(map(self.known.lines.get, keys))
        start = 0
        waiting: Listing = {}
        for index in [*(index for index, line in enumerate(lines) if line is None), len(names)]:
            if start < index:
                self.repeat(names[start], keys[start:index], lines[start:index])  # type: ignore[arg-type]
                waiting = {}
            start = index + 1
            if index == len(names) or not self.is_plain_errand(names[index]):
                waiting = {}
                continue
            if not waiting:
                self.outcome.to_deliver.append(Piece(self.folder, waiting))
            waiting[names[index]] = ours[names[index]]

    def repeat(self, first: str, keys: list[bytes], lines: list[str]) -> None:
        """Files that have changed at neither end keep their lines."""
        flaws = {key: self.known.flaws[key] for key in keys if key in self.known.flaws} if self.known.flaws else {}
        row = row_of(self.folder, first, lines, Known(dict(zip(keys, lines)), flaws))
        self.outcome.rows.append(row)
        self.tally.add("unchanged", len(lines) - lines.count(""))
        for key, aspects in flaws.items():
            for aspect in aspects:
                self.tally.add("lost_" + aspect, name=self.folder + key[2 * len(self.our_folder):].decode())
        for line in lines if "link:" in row.lines else ():
            if line.startswith("link:"):
                name = line.split()[2][len(self.folder):]
                self.outcome.to_finish.append(Piece(self.folder, {name: self.ours[name]}))

    def is_plain_errand(self, name: str) -> bool:
        """Counts an entry that is not known to agree. False if it has been put on another list."""
        path, stamp = self.folder + name, self.ours[name]
        is_new = name not in self.theirs
        self.tally.add("needed_inodes", is_new)
        if name.endswith("/"):
            self.is_touched |= is_new
            self.outcome.plots.append(Plot(path, not is_new))
            return False
        self.is_touched = True
        status = unpack(stamp)
        if stat.S_ISLNK(status.mode) and not status.dangles and self.ends.job.tool == "rsync":
            self.outcome.to_finish.append(Piece(self.folder, {name: stamp}))
        if not stat.S_ISREG(status.mode):
            return True
        is_shared = status.links > 1 and self.ends.job.tool == "rsync"
        growth = self.ends.room_for(path, status.size) - (0 if is_new else unpack(self.theirs[name]).size)
        self.tally.add("needed_bytes", max(0, growth) // (status.links if is_shared else 1))
        self.tally.add("recent_bytes", status.size * (time.time_ns() - status.modified < DAY))
        if is_shared:
            self.tally.add("needed_inodes", -is_new)
            self.outcome.hard_linked.append(Piece(self.folder, {name: stamp}))
        return not is_shared
