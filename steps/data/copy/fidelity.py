"""Tells what a copy has not kept of a file, besides its contents."""
from __future__ import annotations

import os
import pwd
import re
import stat

from entries import COPIED, Examined, Stamp, Traits, unpack
from job import Job
from traits import NAMED_GROUP, NAMED_USER

# The options by which rsync is told not to keep something.
GIVEN_UP = {"owner": r"--no-(o|owner)$|--chown|--usermap|--fake-super",
            "group": r"--no-(g|group)$|--chown|--groupmap|--fake-super",
            "mode": r"--no-(p|perms)$|--chmod|--fake-super",
            "time": r"--no-(t|times)$|--omit-.*-times|-[OJ]$|--modify-window|--size-only",
            "acl": r"--no-(A|acls|p|perms)$|--chmod|--usermap|--groupmap|--fake-super",
            "attributes": r"--no-(X|xattrs)$|--fake-super",
            "hard_link": r"--no-(H|hard-links)$"}


class Fidelity:
    def __init__(self, job: Job, target_is_root: bool) -> None:
        self.job = job
        self.aspects = {aspect for aspect, options in GIVEN_UP.items()
                        if job.tool == "rsync" and not any(re.match(options, word) for word in job.options)}
        self.is_numeric = "--numeric-ids" in job.options
        self.users = job.users if target_is_root else {}
        self.first_copies: dict[tuple[int, int], int] = {}  # the inode at the target of each hard-linked file
        self.last: tuple[Traits, Traits, list[str]] | None = None  # most files have the traits of the one before
        # Where one account copies to another, its own files are meant to become that one's.
        self.own_user = self.own_group = None
        if not target_is_root:
            self.own_user = pwd.getpwnam(job.reader).pw_uid if job.reader else os.geteuid()
            self.own_group = pwd.getpwnam(job.reader).pw_gid if job.reader else os.getegid()

    def is_same_account(self, ours: tuple[int, str], theirs: tuple[int, str], renamed: dict[str, str]) -> bool:
        wanted = renamed.get(ours[1]) or renamed.get(str(ours[0]))
        if wanted:
            return wanted in (str(theirs[0]), theirs[1])
        if self.is_numeric or not ours[1] or not theirs[1]:
            return ours[0] == theirs[0]
        return ours[1] == theirs[1]

    def is_same_acl(self, ours: Traits, theirs: Traits) -> bool:
        renamed = {NAMED_USER: self.users, NAMED_GROUP: self.job.groups}
        return len(ours.acl) == len(theirs.acl) and all(
            any(one[:3] == other[:3] and self.is_same_account(one[3], other[3], renamed.get(one[1], {}))
                for other in theirs.acl) for one in ours.acl)

    def lost_traits(self, ours: Traits, theirs: Traits) -> list[str]:
        kept = {
            "owner": ours.owner[0] == self.own_user or self.is_same_account(ours.owner, theirs.owner, self.users),
            "group": ours.group[0] == self.own_group or self.is_same_account(ours.group, theirs.group, self.job.groups),
            "acl": self.is_same_acl(ours, theirs),
            "attributes": ours.attributes == theirs.attributes,
        }
        return [aspect for aspect, is_kept in kept.items() if not is_kept]

    def lost_aspects(self, here: Stamp, source: Examined, copy: Examined) -> list[str]:
        ours, theirs = source.traits, copy.traits
        if not ours or not theirs:
            return []
        if self.last is None or self.last[0] is not ours or self.last[1] is not theirs:
            self.last = (ours, theirs, self.lost_traits(ours, theirs))
        lost = list(self.last[2])
        is_shared = here.links > 1 and stat.S_ISREG(here.mode)
        if is_shared or source.stamp[:COPIED] != copy.stamp[:COPIED]:
            there = unpack(copy.stamp)
            if here.mode != there.mode:
                lost.append("mode")
            if here.modified // 10**9 != there.modified // 10**9 and not stat.S_ISLNK(here.mode):
                lost.append("time")
            if is_shared and self.first_copies.setdefault((ours.device, here.inode), there.inode) != there.inode:
                lost.append("hard_link")
        return lost and [aspect for aspect in lost if aspect in self.aspects]
