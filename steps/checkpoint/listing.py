"""A checkpoint's files, with their sizes and dates. None is opened."""
from __future__ import annotations

import hashlib
import os
import re
from typing import Any, Iterator

UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".incomplete")
ARCHIVES = (".pt", ".pth", ".ckpt", ".pth.tar")


def is_index(path: str) -> bool:
    """Whether it is a distributed checkpoint's index: the one of all ranks, or one rank's own."""
    return re.fullmatch(r"(__\d+)?\.metadata", os.path.basename(path)) is not None


def format_of(path: str) -> str:
    name = os.path.basename(path)
    if is_index(name) or name.endswith(".distcp"):
        return "distributed"
    if name.endswith(".safetensors"):
        return "safetensors"
    if name.endswith(ARCHIVES) or re.match(r"(pytorch_model|adapter_model|optimizer|scheduler).*\.bin$", name):
        return "torch.save"
    return ""


def files_below(folder: str) -> Iterator[str]:
    # A trainer that is saving renames and removes files under the listing.
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_below(entry.path)
        else:
            yield entry.path


class Listing:
    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.single = not os.path.isdir(self.path)
        self.base = os.path.dirname(self.path) if self.single else self.path
        self.files: dict[str, os.stat_result] = {}
        self.dead_links: list[str] = []
        for file in [self.path] if self.single else files_below(self.path):
            try:
                self.files[file] = os.stat(file)
            except FileNotFoundError:
                if os.path.islink(file):
                    self.dead_links.append(file)
        self.formats = {file: format_of(file) or ("torch.save" if self.single else "") for file in self.files}

    def name_of(self, file: str) -> str:
        return os.path.relpath(file, self.base)

    def newest(self) -> int:
        if self.files:
            return max(stat.st_mtime_ns for stat in self.files.values())
        return os.stat(self.path).st_mtime_ns if os.path.exists(self.path) else 0

    def summary(self) -> dict[str, Any]:
        stamps = sorted((file, stat.st_size, stat.st_mtime_ns) for file, stat in self.files.items())
        oldest = min((self.files[file].st_mtime_ns for file in self.files if self.formats[file]), default=0)
        # Times are text, because a JSON number cannot hold nanoseconds.
        return {"path": self.path, "files": len(stamps), "bytes": sum(size for _, size, _ in stamps),
                "oldest": str(oldest), "newest": str(self.newest()),
                "stamp": hashlib.sha256(repr((self.path, stamps)).encode()).hexdigest(),
                "formats": sorted(set(self.formats.values()) - {""})}
