"""Lists folders at both ends, and sorts their entries into what is known to agree and what must be delivered."""
from __future__ import annotations

import stat
import time
from typing import Iterator

from ends import Ends
from entries import ITSELF, MARK, STAMP, Entries, Listing, Stamps, listing_of, unpack
from frames import loads
from job import Refusal
from messages import Outcome, Piece, Plot, Repeat, Sighting, Survey, new_outcome
from records import LINK, UNLISTED, Record
from rsync import left_by_rsync
from second_look import digest_of_listing, digest_of_slices
from side import CROWDED, Listed

DAY = 86400 * 10**9
SEAL_PREFIX = ".migrate-sealed"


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
        elif isinstance(source, str) or isinstance(target, str):
            cut_into_plots(ends, plot, outcome)
        else:
            if ends.job.is_final:
                outcome.sightings.append(Sighting(plot.folder, plot.names and plot.names[0], digest_of_listing(source)))
            FolderSurvey(ends, plot, source, target or Listing(b"", "", b""), outcome).run(task.only_looks)
    return outcome


def cut_into_plots(ends: Ends, plot: Plot, outcome: Outcome) -> None:
    ours = ends.at_source("slices", plot.folder, None)
    bounds = [names.partition(" ")[0] for names in ours[1:]]
    theirs = ends.at_target("slices", plot.folder, bounds) if plot.is_at_target else [""] * len(ours)
    outcome.plots.extend(Plot(plot.folder, plot.is_at_target, names) for names in zip(ours, theirs))
    if ends.job.is_final and len(ours) > 1:
        outcome.sightings.append(Sighting(plot.folder, None, digest_of_slices(ends, plot.folder, ours)))


def without_marks(listing: Listing) -> Listing:
    stamps = Entries(listing).by_name()
    return listing_of(listing.itself, {name: stamps[name] for name in stamps if not MARK.fullmatch(name)})


class FolderSurvey:
    def __init__(self, ends: Ends, plot: Plot, ours: Listing, theirs: Listing, outcome: Outcome) -> None:
        self.ends, self.job, self.plot, self.folder = ends, ends.job, plot, plot.folder
        self.outcome, self.tally = outcome, outcome.tally
        if not self.folder:
            if self.job.mark and self.job.mark in ours.names.split():
                self.tally.add("one_folder")
            ours, theirs = without_marks(ours), without_marks(theirs)
        self.ours, self.theirs = Entries(ours), Entries(theirs)
        self.our_folder, self.their_folder = ours.itself, theirs.itself
        self.is_known = bytearray(len(self.ours.names))
        self.is_touched = False  # then its own attributes must be set again

    def run(self, only_looks: bool) -> None:
        if self.job.mark and self.ours.get(self.job.mark):
            raise Refusal(f"{self.job.destination} lies inside {self.job.source}",
                          "Choose another `to`, or `exclude` it.")
        if self.theirs.names != self.ours.names:
            for name in sorted(set(self.theirs.names).difference(self.ours.names)):
                self.deal_with_extra(name, only_looks)
        if only_looks:
            self.outcome.plots.extend(Plot(self.folder + name, True) for name in self.ours.names
                                      if name.endswith("/") and self.theirs.get(name))
            return
        own_row = None
        for row, body in self.plot.records if self.ends.stamps_prove else ():
            record: Record = loads(body)
            if record.names != ITSELF:
                self.repeat_what_holds(row, record)
            elif (record.ours, record.theirs) == (self.our_folder, self.their_folder):
                own_row = (row, record)
        self.sort_the_rest()
        # The root is not the copy's to change, and only rsync keeps folders' attributes.
        if own_row and not self.is_touched:
            self.repeat(Repeat(own_row[0], None), [ITSELF], own_row[1])
        elif self.folder and self.job.tool == "rsync":
            self.outcome.to_finish.append(Piece(self.folder, {ITSELF: self.our_folder}))

    def deal_with_extra(self, name: str, only_looks: bool) -> None:
        path = self.folder + name
        # A file or a link gives way to the source's folder of that name, and an empty folder to its file.
        is_in_the_way = bool(self.ours.get(name[:-1] if name.endswith("/") else name + "/"))
        # A tool that walks by itself has rules that are not known here, and has deleted all that they allow.
        may_remove = not only_looks and not self.ends.selection.tool_walks
        deletes = may_remove and self.job.extra == "delete"
        original = left_by_rsync(self.job, name, self.theirs.get(name))
        if original and self.ends.at_source("examine", [self.folder + original], False, False)[0].stamp:
            self.is_touched = True
            self.ends.at_target("remove", [path])
            return
        if name.endswith("/") or not is_in_the_way:
            self.count_extra(path, self.theirs.get(name), deletes)
        if deletes or (is_in_the_way and may_remove):
            self.is_touched = True
            self.ends.at_target("remove", [path])

    def count_extra(self, path: str, stamp: bytes, deletes: bool) -> None:
        if not path.endswith("/"):
            status = unpack(stamp)
            if status.is_in_manifest:
                self.tally.add("deleted" if deletes else "extra", name=path)
                self.tally.add("needed_bytes", -status.size * deletes)
                self.tally.add("needed_inodes", -deletes)
            return
        if path.split("/")[-2].startswith(SEAL_PREFIX):
            raise Refusal(f"{path} marks a folder at the target as in use",
                          "To copy it anew, roll back the phase that resumed its job.")
        for stamps in self.stamps_at_target(path):
            for name, below in stamps.items():
                self.count_extra(path + name, below, deletes)
            if deletes and stamps:
                self.ends.at_target("remove", [path + name for name in stamps])

    def stamps_at_target(self, folder: str) -> Iterator[Stamps]:
        def listed(names: str | None) -> Listed:
            result: Listed = self.ends.at_target("listings", [(folder, names)])[0]
            return result

        whole = listed(None)
        for one in map(listed, self.ends.at_target("slices", folder, None)) if whole == CROWDED else [whole]:
            if isinstance(one, str):
                self.tally.add("unreadable", name=one)
            elif one:
                yield Entries(one).by_name()

    def place_of(self, names: list[str], ours: bytes, theirs: bytes) -> int | None:
        """Where these files are in our listing, if they have changed at neither end and no other row has them."""
        index = self.ours.find_run(names, ours)
        if index is None or 1 in self.is_known[index:index + len(names)]:
            return None
        return None if self.theirs.find_run(names, theirs) is None else index

    def repeat_what_holds(self, row: int, record: Record) -> None:
        """Halves a run that has changed until its parts hold, and then joins those that lie side by side."""
        names = record.names.split()
        parts: list[tuple[int, int, int]] = []  # start, end, and the place in our listing

        def search(start: int, end: int) -> None:
            stamps = slice(start * STAMP.size, end * STAMP.size)
            place = self.place_of(names[start:end], record.ours[stamps], record.theirs[stamps])
            if place is None:
                for half in ((start, (start + end) // 2), ((start + end) // 2, end)) if end - start > 1 else ():
                    search(*half)
            elif parts and parts[-1][1] == start and parts[-1][2] + start - parts[-1][0] == place:
                parts[-1] = (parts[-1][0], end, parts[-1][2])
            else:
                parts.append((start, end, place))

        search(0, len(names))
        for start, end, place in parts:
            self.is_known[place:place + end - start] = b"\1" * (end - start)
            self.repeat(Repeat(row, None if end - start == len(names) else (start, end)), names[start:end], record)

    def repeat(self, repeat: Repeat, names: list[str], record: Record) -> None:
        self.outcome.repeats.append(repeat)
        self.tally.add("unchanged", len(names))
        for name in names if record.remarks else ():
            for remark in record.remarks.get(name, ()):
                if remark == UNLISTED:
                    self.tally.add("unchanged", -1)
                elif remark == LINK:
                    self.outcome.to_finish.append(Piece(self.folder, {name: self.ours.get(name)}))
                else:
                    self.tally.add("lost_" + remark, name=self.folder + name * (name != ITSELF))

    def sort_the_rest(self) -> None:
        """Puts each entry that is not known to agree on one of the lists of work."""
        waiting: Stamps = {}
        index = following = -1
        new = growth = recent = 0
        yesterday, is_rsync = time.time_ns() - DAY, self.job.tool == "rsync"
        while (index := self.is_known.find(0, index + 1)) >= 0:
            name, stamp = self.ours.names[index], self.ours.stamps_at(index)
            status, older = unpack(stamp), self.theirs.get(name) if self.theirs.names else b""
            is_file = stat.S_ISREG(status.mode)
            is_shared = is_file and status.links > 1 and is_rsync
            new += not older and not is_shared
            self.is_touched = self.is_touched or not older or not name.endswith("/")
            if is_file:
                room = self.ends.room_for(self.folder + name, status.size) - (unpack(older).size if older else 0)
                growth += max(0, room) // (status.links if is_shared else 1)
                recent += status.size * (status.modified > yesterday)
            elif stat.S_ISLNK(status.mode) and not status.dangles and is_rsync:
                self.outcome.to_finish.append(Piece(self.folder, {name: stamp}))
            if name.endswith("/"):
                self.outcome.plots.append(Plot(self.folder + name, bool(older)))
            elif is_shared:
                self.outcome.hard_linked.append(Piece(self.folder, {name: stamp}))
            else:
                if index != following:
                    waiting = {}
                    self.outcome.to_deliver.append(Piece(self.folder, waiting))
                waiting[name], following = stamp, index + 1
        for subject, count in (("needed_inodes", new), ("needed_bytes", growth), ("recent_bytes", recent)):
            self.tally.add(subject, count)
