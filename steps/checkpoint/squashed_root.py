"""Lets root read a user's files on a share that maps root to nobody, by becoming that user.

$READ_PATHS is a JSON list of the paths or globs that are about to be read. With $READ_BELOW, so is all that they hold.
"""
from __future__ import annotations

import glob
import json
import os
import pwd
import stat
from typing import Iterator


def entries(path: str, below: bool) -> Iterator[str]:
    """Each folder before what it holds."""
    parts = os.path.abspath(path).replace("%a", "*").split("/")
    for count in range(2, len(parts) + 1):
        start = "/".join(parts[:count])
        yield from [start] if os.path.lexists(start) else glob.iglob(start)
    for parent, folders, files in os.walk(path) if below else ():
        yield from (os.path.join(parent, name) for name in folders + files)


def refusing(path: str, below: bool) -> os.stat_result | None:
    """The first thing that this account may not read."""
    for entry in entries(path, below):
        try:
            status = os.stat(entry)
        except OSError:
            continue
        needed = stat.S_IROTH | stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
        if status.st_uid != 0 and status.st_mode & needed != needed and not os.access(entry, needed):
            return status
    return None


def become_owner_of(status: os.stat_result) -> None:
    try:
        os.setgroups(os.getgrouplist(pwd.getpwuid(status.st_uid).pw_name, status.st_gid))
    except KeyError:
        os.setgroups([])
    os.setgid(status.st_gid)
    os.setuid(status.st_uid)


def main() -> None:
    if os.geteuid() != 0:
        return
    refused = (refusing(path, "READ_BELOW" in os.environ) for path in json.loads(os.environ.get("READ_PATHS", "[]")))
    status = next(filter(None, refused), None)
    if status is not None:
        become_owner_of(status)
