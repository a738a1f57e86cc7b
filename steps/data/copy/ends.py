"""The two ends of a copy and the tool between them, as one stream has them."""
from __future__ import annotations

import os
import pwd
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from entries import Examined, unpack
from far_folder import FarFolder
from folder import Folder
from job import Job, LinkLost, is_bucket
from rclone import Rclone, destination_of, source_of
from rsync import Rsync, remote_shell, shell_at_target
from selection import Selection
from side import Abilities
from store import Store

SPARSE_FROM = 1 << 16  # a smaller file saves too little to be worth a look


@contextmanager
def acting_as(account: str) -> Iterator[None]:
    """A share may refuse root."""
    if not account or os.geteuid() != 0:
        yield
        return
    entry, groups, group = pwd.getpwnam(account), os.getgroups(), os.getegid()
    os.initgroups(account, entry.pw_gid)
    os.setegid(entry.pw_gid)
    os.seteuid(entry.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def threads_of(job: Job) -> int:
    return max(1, job.threads // job.streams)


def open_source(job: Job, selection: Selection) -> Folder | Store:
    if is_bucket(job.source):
        return Store(source_of(job), True, selection)
    with acting_as(job.reader):
        return Folder(job.source, selection, True, threads_of(job))


class Ends:
    def __init__(self, job: Job, selection: Selection, target: int, socket: str,
                 on_advance: Callable[[int], None]) -> None:
        self.job, self.selection = job, selection
        self.target_name = job.targets[target].name if job.targets else os.uname().nodename
        self.source = open_source(job, selection)
        self.target: Folder | FarFolder | Store
        self.tool: Rsync | Rclone
        if job.tool == "rsync":
            host = job.targets[target]
            shell = remote_shell(job, host, socket)
            user, _, address = host.address.rpartition("@")
            command = [*shell, *["-l", user] * bool(user), address.strip("[]"), *shell_at_target(job)]
            self.target = FarFolder(command, job.destination, selection, threads_of(job), job.patience)
        elif is_bucket(job.source) and not is_bucket(job.destination):
            self.target = Folder(job.destination, selection, False, threads_of(job))
        else:
            self.target = Store(destination_of(job), is_bucket(job.destination), selection)
        if job.mark and not self.at_target("holds", [job.mark])[0]:
            raise LinkLost(f"{job.destination} there is not the folder that the first target has")
        self.abilities: Abilities = self.at_target("abilities")
        if job.tool == "rsync":
            def while_sending(done: int) -> None:
                self.at_target("abilities")  # which is not answered once the target's storage hangs
                on_advance(done)

            self.tool = Rsync(job, selection, host, shell, self.abilities, while_sending)
        else:
            self.tool = Rclone(job, selection, on_advance)

    @property
    def stamps_prove(self) -> bool:
        """Through a remote, a file shows only a size and a time, which anyone can set."""
        return not (isinstance(self.target, Store) and not self.target.is_bucket and self.job.hashes)

    def at_source(self, method: str, *arguments: object) -> Any:
        with acting_as(self.job.reader):
            return getattr(self.source, method)(*arguments)

    def at_target(self, method: str, *arguments: object) -> Any:
        if isinstance(self.target, FarFolder):
            return self.target.call(method, *arguments)
        return getattr(self.target, method)(*arguments)

    def at_both(self, method: str, ours: tuple[object, ...], theirs: tuple[object, ...]) -> tuple[Any, Any]:
        if not isinstance(self.target, FarFolder):
            return self.at_source(method, *ours), self.at_target(method, *theirs)
        self.target.ask(method, *theirs)
        return self.at_source(method, *ours), self.target.answer()

    def room_for(self, path: str, size: int) -> int:
        """The space that a file of the source will take."""
        if size < SPARSE_FROM or self.job.tool != "rsync":
            return size
        return min(size, int(self.at_source("allocated", path)))

    def examine(self, paths: list[str], hashes: bool) -> tuple[list[Examined], list[Examined]]:
        arguments = (paths, hashes, self.job.tool == "rclone")
        ours, theirs = self.at_both("examine", arguments, arguments)
        # The target first: what it gives may spare the source a second download, which is the one that is billed.
        for side, unread, other in ((self.target, theirs, ours), (self.source, ours, theirs)):
            if hashes and isinstance(side, Store):
                fill_contents(side, paths, unread, other, self.job.bandwidth / self.job.all_streams)
        return ours, theirs


def fill_contents(store: Store, paths: list[str], unread: list[Examined], other: list[Examined], rate: float) -> None:
    """An object with the other end's MD5 has its SHA-256 too. Any other is downloaded."""
    stamps = {}
    for index, (one, twin) in enumerate(zip(unread, other)):
        if not one.stamp or not twin.stamp or unpack(one.stamp).size != unpack(twin.stamp).size:
            continue
        if one.md5 and one.md5 == twin.md5 and twin.content:
            unread[index] = one._replace(content=twin.content)
        else:
            stamps[paths[index]] = one.stamp
    contents = store.download(stamps, rate) if stamps else {}
    for index, path in enumerate(paths):
        if path in contents:
            unread[index] = unread[index]._replace(content=contents[path])
