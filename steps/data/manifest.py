"""Lists share $SHARE of $SHARES of the files at $ROOT as `SHA-256 SIZE NAME` lines, then `end COUNT`.

Names are percent-encoded. A link to a file counts as that file.
"""
from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator
from urllib.parse import quote


def files_below(folder: bytes) -> Iterator[bytes]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        folders[:] = [name for name in folders if name != b".migrate-partial"]
        paths = (os.path.join(parent, name) for name in files + links)
        yield from (path for path in paths if os.path.islink(path) or os.path.isfile(path))


def describe(path: bytes) -> str:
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
    paths.sort(key=lambda path: (-os.lstat(path).st_size, path))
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
