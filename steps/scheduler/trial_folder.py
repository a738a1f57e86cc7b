"""Sets up and clears away the folders of a trial. The request is JSON on standard input."""

import hashlib
import json
import os
import shutil
import sys
from typing import Any, Dict, Iterator, List

Request = Dict[str, Any]

# What the job's own folder holds is copied up to this much in all. The rest is linked.
MOST_COPIED_BYTES = 256 << 20
MOST_COPIED_FILES = 20_000


def files_below(path: str) -> Iterator[str]:
    yield path
    if not os.path.islink(path):
        for folder, folders, files in os.walk(path):
            yield from (os.path.join(folder, name) for name in sorted(folders + files))


def stamp_of(folder: str) -> str:
    """Changes when anything in the folder does."""
    found = ((path, os.lstat(path)) for path in files_below(folder) if os.path.lexists(path))
    listing = sorted((path, one.st_size, one.st_mtime_ns) for path, one in found)
    return hashlib.sha256(repr(listing).encode()).hexdigest()


class Shadow:
    """A stand-in for the job's folder, in which the trial's checkpoints take the place of the real ones."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.bytes_left, self.files_left = MOST_COPIED_BYTES, MOST_COPIED_FILES
        self.linked: List[str] = []

    def fits(self, path: str) -> bool:
        size = count = 0
        for count, file in enumerate(files_below(path), 1):
            size += os.lstat(file).st_size
            if size > self.bytes_left or count > self.files_left:
                return False
        self.bytes_left -= size
        self.files_left -= count
        return True

    def fill(self, real: str, shadow: str) -> None:
        os.mkdir(shadow, 0o700)
        checkpoints = self.request["real_checkpoints"]
        names = set(os.listdir(real) if os.path.isdir(real) else [])
        if checkpoints.startswith(real + "/"):
            names.add(checkpoints[len(real) + 1:].split("/")[0])
        for name in sorted(names):
            source, target = os.path.join(real, name), os.path.join(shadow, name)
            if source == checkpoints:
                os.symlink(self.request["checkpoints"], target)
            elif checkpoints.startswith(source + "/"):
                self.fill(source, target)
            elif not name.endswith(".rehearsal"):
                self.copy_or_link(source, target)

    def copy_or_link(self, source: str, target: str) -> None:
        if not os.path.islink(source) and os.access(source, os.R_OK) and self.fits(source):
            if os.path.isdir(source):
                shutil.copytree(source, target, symlinks=True)
            elif os.path.isfile(source):
                shutil.copy2(source, target)
            return
        os.symlink(source, target)
        if os.access(source, os.W_OK):
            self.linked.append(source)


def remove(folder: str) -> None:
    if os.path.isdir(folder):
        shutil.rmtree(folder)


def prepare(request: Request) -> Request:
    remove(request["work"])
    open(request["log"], "w").close()
    shadow = Shadow(request)
    if request["workdir"]:
        shadow.fill(request["workdir"], request["work"])
    else:  # a pod's own folder is in its image, and the trial's checkpoints are mounted over the real ones
        os.makedirs(request["real_checkpoints"], exist_ok=True)
    return {"linked": shadow.linked, "stamp": stamp_of(request["real_checkpoints"])}


def clear(request: Request) -> Request:
    """Leaves the log, and the times for the forecast."""
    remove(request["work"])
    remove(request["checkpoints"])
    with open(os.path.join(request["root"], "times.json"), "w") as file:
        json.dump(request["times"], file)
    return {"stamp": stamp_of(request["real_checkpoints"])}


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps({"prepare": prepare, "clear": clear}[given["action"]](given)))
