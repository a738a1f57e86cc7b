"""Sends a batch of files, compares both ends, and sends again what differs."""
from __future__ import annotations

import re
import stat
import time

from ends import SPARSE_FROM, Ends
from entries import COPIED, ITSELF, Examined, Stamp, parent_of, size_in, unpack
from fidelity import Fidelity
from job import Refusal
from messages import Deliver, Finish, Outcome, Piece, Tally, new_outcome
from rclone import can_carry
from records import LINK, RowWriter
from rsync import left_by_rsync
from store import Store
from tool import MAKE_ROOM, Batch, Sent

PROTECTS_THE_TARGET = re.compile(r"--(update|ignore-existing|existing|dry-run|immutable)|-[A-Za-z]*[un][A-Za-z]*$")


def count_sent(tally: Tally, sent: Sent) -> None:
    tally.add("sent_files", sent.files)
    tally.add("sent_bytes", sent.size)
    tally.add("egress_bytes", sent.egress)
    tally.add("deleted_by_tool", sent.deleted)
    if sent.complaint:
        tally.add("complaints", name=sent.complaint)


def has_settled(status: Stamp, now: int) -> bool:
    """A file system's clock moves in ticks, and a second change within one leaves the stamp as it was."""
    return now - status.changed > (2 * 10**9 if status.changed % 10**9 == 0 else 2 * 10**7)


def line_of(path: str, one: Examined, dangles: bool) -> str:
    if not one.stamp or not one.content:
        return ""
    if one.content.startswith("link:"):
        return f"{'dangling' + one.content[4:] if dangles else one.content} 0 {path}\n"
    return f"{one.content} {size_in(one.stamp)} {path}\n"


def agree(ours: Examined, theirs: Examined) -> bool:
    if not ours.stamp or not theirs.stamp:
        return False
    if ours.content and ours.content == theirs.content and ours.stamp[:COPIED] == theirs.stamp[:COPIED]:
        return True
    here, there = unpack(ours.stamp), unpack(theirs.stamp)
    if stat.S_IFMT(here.mode) != stat.S_IFMT(there.mode) or ours.content != theirs.content:
        return False
    return not stat.S_ISREG(here.mode) or (bool(ours.content) and here.size == there.size)


class Delivery:
    def __init__(self, ends: Ends, pieces: list[Piece], rate: float) -> None:
        self.ends, self.job, self.pieces, self.rate = ends, ends.job, pieces, rate
        self.outcome = new_outcome()
        self.tally = self.outcome.tally
        self.fidelity = Fidelity(ends.job, ends.abilities.is_root)
        self.stamps = {path_of(piece, name): stamp for piece in pieces for name, stamp in piece.stamps.items()}
        self.examined: dict[str, tuple[Examined, Examined]] = {}
        self.began = time.time_ns()

    def is_carried(self, path: str) -> bool:
        return self.job.tool == "rsync" or (stat.S_ISREG(unpack(self.stamps[path]).mode) and can_carry(path))

    def send(self, paths: list[str], again: bool = False) -> None:
        if not paths:
            return
        if not isinstance(self.ends.target, Store) and not again:
            folders = {parent_of(piece.folder) if ITSELF in piece.stamps else piece.folder for piece in self.pieces}
            # Private until rsync gives each its own mode and group.
            self.ends.at_target("open_folders", sorted(folders), 0o700 if self.job.tool == "rsync" else 0o777)
        sizes = {path: size_in(self.stamps[path]) for path in paths if not path.endswith("/")}
        sparse = any(size >= SPARSE_FROM and self.ends.room_for(path, size) < size * 0.95
                     for path, size in sizes.items())
        count_sent(self.tally, self.ends.tool.send(Batch(paths, sum(sizes.values()), self.rate, sparse, again)))

    def examine(self, paths: list[str]) -> None:
        if paths:
            self.examined.update(zip(paths, zip(*self.ends.examine(paths, self.job.hashes))))

    def needs_resending(self, path: str) -> bool:
        ours, theirs = self.examined[path]
        if ours.stamp != self.stamps[path] or theirs.error:
            return False
        # What is absent after a first try has been left out by an option, or refused.
        return bool(theirs.stamp) and not agree(ours, theirs)

    def refuse_if_nothing_more_fits(self) -> None:
        """When the far rsync dies of a full disk, its last words do not always arrive."""
        absent = [size_in(ours.stamp) for path, (ours, theirs) in self.examined.items()
                  if ours.stamp and not theirs.stamp and stat.S_ISREG(unpack(ours.stamp).mode)]
        if not absent or self.ends.selection.tool_walks:
            return
        free = self.ends.at_target("abilities").free_bytes
        if free is not None and free < min(absent):
            raise Refusal(f"the target is full: it has {free:,} bytes free", MAKE_ROOM)

    def deliver(self) -> None:
        carried = [path for path in self.stamps if self.is_carried(path)]
        if not self.ends.selection.tool_walks:
            self.send(carried)
        self.examine(carried)
        self.refuse_if_nothing_more_fits()
        differing = [path for path in carried if self.needs_resending(path)]
        if differing and not self.tally["complaints"] and not self.must_leave_to_the_tool():
            for path in differing:
                self.tally.add("resent", name=path)
            # A file's other names go with it, or they would keep the old contents.
            shared = {self.stamps[path] for path in differing if unpack(self.stamps[path]).links > 1}
            again = sorted({*differing, *(path for path in carried if self.stamps[path] in shared)})
            self.send(again, again=True)
            self.examine(again)
        for piece in self.pieces:
            self.judge(piece)

    def must_leave_to_the_tool(self) -> bool:
        is_protected = any(map(PROTECTS_THE_TARGET.match, self.job.options))
        return is_protected or bool(self.ends.selection.tool_walks and not self.job.is_final)

    def judge(self, piece: Piece) -> None:
        writer = RowWriter(piece.folder, self.outcome.rows)
        files = size = 0
        for name, surveyed in piece.stamps.items():
            path = path_of(piece, name)
            if path not in self.examined:
                if unpack(surveyed).is_in_manifest:
                    self.tally.add("not_carried", name=path)
                continue
            ours, theirs = self.examined[path]
            status = unpack(ours.stamp or surveyed)
            line = line_of(path, ours, status.dangles)
            if subject := self.fault_of(path):
                self.tally.add(subject, name=ours.error or theirs.error or path)
                writer.add_for_this_pass(name, line, line_of(path, theirs, status.dangles))
                continue
            if stat.S_ISREG(status.mode):
                files, size = files + 1, size + status.size
            aspects = self.fidelity.lost_aspects(status, ours, theirs)
            for aspect in aspects:
                self.tally.add("lost_" + aspect, name=path)
            if has_settled(status, self.began):
                writer.add_agreed(name, ours.stamp, theirs.stamp, line, aspects + [LINK] * line.startswith("link:"))
            else:
                writer.add_for_this_pass(name, line, line)
        writer.end_run()
        self.tally.add("read_files", files * self.job.hashes)
        self.tally.add("read_bytes", size * self.job.hashes)

    def fault_of(self, path: str) -> str:
        ours, theirs = self.examined[path]
        if ours.error or theirs.error:
            return "unreadable"
        if not ours.stamp:
            return "vanished"
        if ours.stamp != self.stamps[path]:
            return "changing"
        if agree(ours, theirs):
            return ""
        # A device or a socket that this account may not make holds no data.
        return "differing" if unpack(ours.stamp).is_in_manifest else "special"

    def remove_temporary_files(self) -> None:
        for folder in {piece.folder for piece in self.pieces}:
            names = [name for name in " ".join(self.ends.at_target("slices", folder, None)).split() if name[0] == "."]
            ours, theirs = self.ends.examine([folder + name for name in names], False)
            originals = [there.stamp and not here.stamp and left_by_rsync(self.job, name, there.stamp)
                         for name, here, there in zip(names, ours, theirs)]
            # Those of other batches may be in use.
            self.ends.at_target("remove", [folder + name for name, original in zip(names, originals)
                                           if original and folder + original in self.stamps])


def path_of(piece: Piece, name: str) -> str:
    return piece.folder if name == ITSELF else piece.folder + name


def deliver(ends: Ends, task: Deliver) -> Outcome:
    delivery = Delivery(ends, task.pieces, task.rate)
    if task.is_repeat and ends.job.tool == "rsync":
        delivery.remove_temporary_files()
    delivery.deliver()
    if isinstance(ends.source, Store):
        delivery.tally.add("egress_bytes", ends.source.bytes_read)
        ends.source.bytes_read = 0
    return delivery.outcome


def finish(ends: Ends, task: Finish) -> Outcome:
    folders = [piece for piece in task.pieces if ITSELF in piece.stamps]
    delivery = Delivery(ends, folders, 0)
    paths = list(delivery.stamps)
    if not ends.selection.tool_walks:
        delivery.send(paths)
    delivery.examine(paths)
    for piece in folders:
        ours, theirs = delivery.examined[piece.folder]
        # An excluded file may keep changing a folder. That is no difference, but the folder is looked at again.
        if ours.stamp == delivery.stamps[piece.folder] and theirs.stamp:
            delivery.judge(piece)
    links = [piece.folder + name for piece in task.pieces for name in piece.stamps if name != ITSELF]
    for path, leads_somewhere in zip(links, ends.at_target("holds", links)):
        if not leads_somewhere:
            content = ends.at_target("examine", [path], False, False)[0].content
            if content.startswith("link:"):
                delivery.tally.add("broken_links", name=f"{path} -> {content[5:]}")
    return delivery.outcome
