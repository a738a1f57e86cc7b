"""Lists share $SHARE of $SHARES of the files at $ROOT as `HASH SIZE NAME` lines, then `end COUNT`.

Names are percent-encoded. HASH is SHA-256, or `-` unless $HASH is set. A link is listed by where it points, as
`link:PATH` or, where it leads nowhere, `dangling:PATH`, unless $FOLLOW_LINKS is set. With $CHANGING, only names and
links count, and what vanishes meanwhile is no error. With $SENDING, links are followed as rsync will follow them.
"""
from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator
from urllib.parse import quote

from selection import is_excluded, is_followed


def link_at(path: bytes, base: bytes) -> bytes | None:
    """Where it points, if it is a link and counts as one."""
    try:
        link = os.readlink(path)
    except OSError:
        return None
    return None if os.environ.get("SENDING") and is_followed(os.path.relpath(path, base), link) else link


def files_below(folder: bytes) -> Iterator[bytes]:
    def refuse(error: OSError) -> None:
        if not (os.environ.get("CHANGING") and isinstance(error, FileNotFoundError)):
            raise error

    def is_listed(path: bytes, is_folder: bool) -> bool:
        return not is_excluded(path[len(folder) + 1:], is_folder)

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        links = {name for name in folders if link_at(os.path.join(parent, name), folder) is not None}
        folders[:] = [name for name in folders
                      if name != b".migrate-partial" and name not in links
                      and is_listed(os.path.join(parent, name), True)]
        for name in [*files, *links]:
            path = os.path.join(parent, name)
            if is_listed(path, False) and (os.path.islink(path) or os.path.isfile(path)):
                yield path


def describe(path: bytes, base: bytes) -> str:
    link = None if os.environ.get("FOLLOW_LINKS") else link_at(path, base)
    if link is not None:
        return f"{'link' if os.path.exists(path) else 'dangling'}:{quote(link)} 0"
    if os.environ.get("CHANGING"):
        return "- 0"
    if not os.environ.get("HASH"):
        return f"- {os.path.getsize(path)}"
    digest, size = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:
        for block in iter(lambda: file.read(4 << 20), b""):
            digest.update(block)
            size += len(block)
    return f"{digest.hexdigest()} {size}"


def print_manifest() -> None:
    root = os.path.realpath(os.environb[b"ROOT"])
    base, paths = (root, list(files_below(root))) if os.path.isdir(root) else (os.path.dirname(root), [root])
    # Dealt out largest first, so that the shares take about equally long.
    paths.sort(key=lambda path: (0 if os.environ.get("CHANGING") else -os.lstat(path).st_size, path))
    share = paths[int(os.environ["SHARE"])::int(os.environ["SHARES"])]
    with ThreadPoolExecutor(int(os.environ["THREADS"])) as pool:
        for path, description in zip(share, pool.map(lambda path: describe(path, base), share)):
            print(description, quote(os.path.relpath(path, base)))
    print("end", len(share))


def main() -> None:
    try:
        print_manifest()
    except OSError as problem:
        raise SystemExit(f"{os.fsdecode(problem.filename or '')}: {problem.strerror}")
