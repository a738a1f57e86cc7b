"""An end of a copy that is a folder of this host."""
from __future__ import annotations

import errno
import hashlib
import os
import stat
import struct
import threading
from contextlib import contextmanager, suppress
from typing import Iterator

from entries import (MOST_LISTED, NEEDS_ENCODING, PARTIAL, STAMP, Examined, Listing, Stamps, decoded, encoded,
                     listing_of, parent_of, size_in)
from selection import Selection
from side import CROWDED, Abilities, Listed, cut_into_slices
from traits import ACLS, can_hold, read_traits

BLOCK = 1 << 20
WORTH_A_THREAD = 1 << 18  # below this size, threads only queue for the interpreter
ABSENT = (FileNotFoundError, NotADirectoryError)


def stamp_of(status: os.stat_result, dangles: bool = False) -> bytes:
    modified = status.st_mtime_ns if abs(status.st_mtime_ns) < 1 << 63 else 0  # the year 2262 is the last that fits
    return STAMP.pack(status.st_mode, status.st_size, modified, status.st_ctime_ns, status.st_ino, status.st_nlink,
                      dangles)


def share_like_its_folder(path: str) -> None:
    """So that a team's folder serves whoever takes over. What is another's has been shared by them."""
    if os.stat(os.path.dirname(path)).st_mode & (stat.S_IWGRP | stat.S_ISVTX) == stat.S_IWGRP:
        with suppress(PermissionError):
            os.chmod(path, 0o2770 if os.path.isdir(path) else 0o660)


def records_folder(chosen: str, identity: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    folder = os.path.join(chosen or os.path.join(state, "migrate", "copies"), identity)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    share_like_its_folder(folder)
    return folder


class Folder:
    def __init__(self, root: str, selection: Selection, is_source: bool, threads: int) -> None:
        self.root = os.path.realpath(root).rstrip("/") + "/"
        self.selection = selection if is_source else selection._replace(follows="")
        self.is_source = is_source
        self.threads = threads

    def abilities(self) -> Abilities:
        disk = os.statvfs(self.root)
        is_root = os.geteuid() == 0
        return Abilities(disk.f_frsize * (disk.f_bfree if is_root else disk.f_bavail) if disk.f_blocks else None,
                         disk.f_favail if disk.f_files else None,
                         can_hold(self.root, ACLS[0]), can_hold(self.root, "user.migrate"), is_root)

    def holds(self, paths: list[str]) -> list[bool]:
        """Links are followed."""
        return [os.path.exists(self.root + decoded(path)) for path in paths]

    def allocated(self, path: str) -> int:
        with suppress(OSError):
            return os.stat(self.root + decoded(path)).st_blocks * 512
        return 0

    def status_of(self, path: str) -> tuple[os.stat_result, str]:
        """Also gives where it points, if it counts as a link. `path` is not encoded."""
        status = os.lstat(self.root + path)
        if not stat.S_ISLNK(status.st_mode):
            return status, ""
        link = os.readlink(self.root + path)
        if not self.selection.follows_link(path, link):
            return status, link
        try:
            status = os.stat(self.root + path)
        except ABSENT:
            raise OSError(errno.ENOLINK, "it is a link to be followed, and leads nowhere", self.root + path) from None
        return status, ""

    def stamp_at(self, path: str, status: os.stat_result, link: str) -> bytes:
        # What a link at the target leads to may not have arrived yet.
        return stamp_of(status, bool(link) and self.is_source and not os.path.exists(self.root + path))

    def listings(self, folders: list[tuple[str, str | None]]) -> list[Listed]:
        return [self.try_to_list(decoded(folder), names) for folder, names in folders]

    def try_to_list(self, folder: str, chosen: str | None) -> Listed:
        try:
            descriptor = os.open(self.root + folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                return self.list_open_folder(folder, descriptor, chosen)
            finally:
                os.close(descriptor)
        except ABSENT:
            return None
        except OSError as problem:
            return f"{self.root}{folder}: {problem.strerror}"

    def list_open_folder(self, folder: str, descriptor: int, chosen: str | None) -> Listed:
        names = os.listdir(descriptor) if chosen is None else [decoded(name).rstrip("/") for name in chosen.split()]
        if chosen is None and len(names) > MOST_LISTED:
            return CROWDED
        itself = stamp_of(os.fstat(descriptor))
        names.sort()
        is_plain = not self.selection.rules and not NEEDS_ENCODING.search("".join(names))
        # Most files lie in folders of plain files. These lines set the time of a pass in which little has changed.
        lstat, pack = os.lstat, STAMP.pack
        try:
            statuses = {name: lstat(name, dir_fd=descriptor) for name in names}
        except FileNotFoundError:
            statuses, is_plain = {}, False
        if is_plain and all(map(stat.S_ISREG, {s.st_mode for s in statuses.values()})):
            with suppress(struct.error):
                return Listing(itself, " ".join(names), b"".join([
                    pack(s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino, s.st_nlink, False)
                    for s in statuses.values()]))
        stamps: Stamps = {}
        for name in names:
            with suppress(FileNotFoundError):
                self.add_entry(stamps, folder, name, statuses.get(name) or lstat(name, dir_fd=descriptor))
        return listing_of(itself, stamps)

    def add_entry(self, stamps: Stamps, folder: str, name: str, status: os.stat_result) -> None:
        link = ""
        if stat.S_ISLNK(status.st_mode):
            # One that is to be followed and leads nowhere stays a link here, and is reported when it is examined.
            with suppress(OSError):
                status, link = self.status_of(folder + name)
        slash = "/" * stat.S_ISDIR(status.st_mode)
        if name + slash != PARTIAL + "/" and not self.selection.leaves_out(folder + name + slash):
            stamps[encoded(name) + slash] = self.stamp_at(folder + name, status, link)

    def slices(self, folder: str, bounds: list[str] | None) -> list[str]:
        folder = decoded(folder)
        names = []
        with suppress(*ABSENT), os.scandir(self.root + folder) as entries:
            for entry in entries:
                follows = entry.is_symlink() and self.selection.follows_link(folder + entry.name, os.readlink(entry))
                name = encoded(entry.name)
                names.append(name + "/" if entry.is_dir(follow_symlinks=follows) else name)
        return cut_into_slices(names, bounds)

    def examine(self, paths: list[str], hashes: bool, md5: bool) -> list[Examined]:
        found = [self.look_at(decoded(path).rstrip("/")) for path in paths]
        if not hashes:
            return found
        # The names of one file are read once.
        names: dict[tuple[bytes, int], list[int]] = {}
        for index, one in enumerate(found):
            if one.content == "-" and one.traits:
                names.setdefault((one.stamp, one.traits.device), []).append(index)

        def read(files: Iterator[list[int]]) -> None:
            for indexes in files:
                hashed = self.hashed(decoded(paths[indexes[0]]), found[indexes[0]], md5)
                for index in indexes:
                    found[index] = hashed

        large = [indexes for (stamp, _), indexes in names.items() if size_in(stamp) >= WORTH_A_THREAD]
        queue = iter(large)
        helpers = [threading.Thread(target=read, args=(queue,)) for _ in range(min(self.threads, len(large)) - 1)]
        for helper in helpers:
            helper.start()
        read(indexes for (stamp, _), indexes in names.items() if size_in(stamp) < WORTH_A_THREAD)
        read(queue)
        for helper in helpers:
            helper.join()
        return found

    def look_at(self, path: str) -> Examined:
        try:
            status, link = self.status_of(path)
            content = "link:" + encoded(link) if link else "-" if stat.S_ISREG(status.st_mode) else ""
            traits = read_traits(self.root + path, status, not link)
            return Examined(self.stamp_at(path, status, link), content, "", traits)
        except ABSENT:
            return Examined()
        except OSError as problem:
            return Examined(error=f"{self.root}{path}: {problem.strerror}")

    def hashed(self, path: str, seen: Examined, md5: bool) -> Examined:
        """A file that changes meanwhile has no known content."""
        sums = [hashlib.sha256()]
        if md5:
            with suppress(ValueError):  # a host in FIPS mode has none
                sums.append(hashlib.md5())
        try:
            descriptor = os.open(self.root + path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                while block := os.read(descriptor, min(BLOCK, size_in(seen.stamp) + 1)):
                    for one in sums:
                        one.update(block)
                after = stamp_of(os.fstat(descriptor))
            finally:
                os.close(descriptor)
        except ABSENT:
            return Examined()
        except OSError as problem:
            return Examined(error=f"{self.root}{path}: {problem.strerror}")
        return Examined(after, sums[0].hexdigest() if after == seen.stamp else "",
                        sums[1].hexdigest() if sums[1:] else "", seen.traits)

    @contextmanager
    def opened(self, folder: str, mode_if_new: int | None) -> Iterator[int]:
        """A folder in which this account may write. No link is followed, so it cannot lie outside the root."""
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in decoded(folder).split("/")[:-1]:
                if name in ("", ".", ".."):
                    raise OSError(errno.EINVAL, "that is no path within the copy", folder)
                if mode_if_new is not None and not os.access(name, os.F_OK, dir_fd=descriptor, follow_symlinks=False):
                    make_writable(descriptor)
                    with suppress(FileExistsError):
                        os.mkdir(name, mode_if_new, dir_fd=descriptor)
                parent = descriptor
                descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
                os.close(parent)
            make_writable(descriptor)
            yield descriptor
        except OSError as problem:
            raise OSError(problem.errno, problem.strerror, self.root + decoded(folder)) from None
        finally:
            os.close(descriptor)

    def open_folders(self, folders: list[str], mode_if_new: int) -> None:
        for folder in folders:
            with self.opened(folder, mode_if_new):
                pass

    def remove(self, paths: list[str]) -> None:
        assert not self.is_source
        for path in paths:
            name = decoded(path[len(parent_of(path)):]).rstrip("/")
            with suppress(FileNotFoundError), self.opened(parent_of(path), None) as descriptor:
                try:
                    (os.rmdir if path.endswith("/") else os.unlink)(name, dir_fd=descriptor)
                except OSError as problem:
                    if problem.errno != errno.ENOTEMPTY:  # as when it holds what is excluded
                        raise

    def keep_record(self, records: str, identity: str, name: str, offset: int, text: bytes, is_last: bool) -> str:
        path = os.path.join(records_folder(records, identity), name)
        with open(path + ".part", "r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(text)
        if is_last:
            share_like_its_folder(path + ".part")
            os.replace(path + ".part", path)
        return path


def make_writable(descriptor: int) -> None:
    """A folder has its own mode back when it is finished."""
    status = os.fstat(descriptor)
    if status.st_uid == os.geteuid() != 0 and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(descriptor, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
