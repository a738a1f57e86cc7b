"""Which files rsync sends, given its options in the JSON list $RSYNC_OPTIONS."""
from __future__ import annotations

import json
import os
import re

OPTIONS: list[str] = json.loads(os.environ.get("RSYNC_OPTIONS", "[]"))
CLASS = rb"\[(?:\w-\w|\w)+\]"
WILDCARDS = {b"**": b".*", b"*": b"[^/]*", b"?": b"[^/]"}


def is_understood(pattern: bytes) -> bool:
    return not re.search(rb"\\|\[|\*\*\*|^- ", re.sub(CLASS, b"?", pattern))


def exclusions() -> list[bytes]:
    """No pattern counts where another rule could take a file back in, since that file would then go unproven."""
    patterns = [option[len("--exclude="):] for option in OPTIONS if option.startswith("--exclude=")]
    patterns += [value for option, value in zip(OPTIONS, OPTIONS[1:]) if option == "--exclude"]
    if any(re.match(r"--include|--filter|--exclude-from|--cvs|-[A-Za-z0-9]*[fFC]", option) for option in OPTIONS):
        return []
    if any(pattern == "!" or pattern.startswith("+ ") for pattern in patterns):
        return []
    return [pattern for pattern in map(os.fsencode, patterns) if is_understood(pattern)]


def expression_of(pattern: bytes) -> re.Pattern[bytes]:
    """Matches a path with a slash before it, and one after it if it is a folder."""
    start = b"\\A/" if pattern.startswith(b"/") else b"/"
    pieces = re.findall(rb"\*\*|" + CLASS + b"|.", pattern.strip(b"/"), re.DOTALL)
    body = b"".join(WILDCARDS.get(piece) or (piece if len(piece) > 1 else re.escape(piece)) for piece in pieces)
    return re.compile(start + body + b"(?<!/)" + (b"/\\Z" if pattern.endswith(b"/") else b"/?\\Z"), re.DOTALL)


EXCLUDED = [expression_of(pattern) for pattern in exclusions()]


def is_excluded(name: bytes, is_folder: bool) -> bool:
    return any(expression.search(b"/" + name + b"/" * is_folder) for expression in EXCLUDED)


def is_followed(name: bytes, link: bytes) -> bool:
    """Whether rsync sends what the link `name` leads to, in its place."""
    if "--copy-links" in OPTIONS or "-L" in OPTIONS:
        return True
    first = os.path.normpath(os.path.join(os.path.dirname(name), link)).split(b"/")[0]
    return "--copy-unsafe-links" in OPTIONS and first in (b"", b"..")
