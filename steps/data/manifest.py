"""Lists share $SHARE of $SHARES of the files at $ROOT as `HASH SIZE NAME` lines, then `end COUNT`.

Names are percent-encoded. HASH is SHA-256, or `-` unless $HASH is set. A link is listed by where it points, unless
$FOLLOW_LINKS is set. With $CHANGING, only the names count, and what vanishes meanwhile is no error.
"""
from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator
from urllib.parse import quote


def files_below(folder: bytes) -> Iterator[bytes]:
    def refuse(error: OSError) -> None:
        if not (os.environ.get("CHANGING") and isinstance(error, FileNotFoundError)):
            raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if name != b".migrate-partial"]
        for name in files + [name for name in folders if os.path.islink(os.path.join(parent, name))]:
            path = os.path.join(parent, name)
            if os.path.islink(path) or os.path.isfile(path):
                yield path


def describe(path: bytes) -> str:
    if os.environ.get("CHANGING"):
        return "- 0"
    if os.path.islink(path) and not os.environ.get("FOLLOW_LINKS"):
        return f"link:{quote(os.readlink(path))} 0"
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
        for path, description in zip(share, pool.map(describe, share)):
            print(description, quote(os.path.relpath(path, base)))
    print("end", len(share))


def main() -> None:
    try:
        print_manifest()
    except OSError as problem:
        raise SystemExit(f"{os.fsdecode(problem.filename or '')}: {problem.strerror}")
