"""Runs clang-tidy on the given sources in parallel, skipping those that passed before with the same inputs.

usage: tidy.py BUILD_FOLDER SOURCE...
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path.cwd()
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "migrate-tidy"
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


def project_inputs(source: Path, build: Path) -> list[bytes]:
    """The text of the source and of every project header that it reaches."""
    texts: list[bytes] = []
    seen = {source}
    queue = [source]
    while queue:
        texts.append(queue.pop().read_bytes())
        for name in INCLUDE.findall(texts[-1]):
            for header in (ROOT / name.decode(), build / "generated" / name.decode()):
                if header.exists() and header not in seen:
                    seen.add(header)
                    queue.append(header)
    return texts


def flags_of(command: str) -> list[str]:
    """The flags that change what the code means."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-I", "-D", "-std="))]
    for index, word in enumerate(words):
        if word == "-isystem":
            flags += words[index:index + 2]
    return flags


def check(source: Path, flags: list[str], build: Path, settings: bytes) -> bool:
    spelled = " ".join(flags).replace(str(ROOT), "").encode()
    stamp = PASSED / hashlib.sha256(b"\0".join([settings, spelled, *project_inputs(source, build)])).hexdigest()
    if stamp.exists():
        return True
    run = subprocess.run([TIDY, "--quiet", str(source), "--", *flags], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(run.stdout + run.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    database = json.loads((build / "compile_commands.json").read_text())
    flags = {Path(entry["file"]): flags_of(entry["command"]) for entry in database}
    # For sources that only another build compiles, such as the fuzzers'.
    plain = [f"-I{ROOT}", f"-I{build / 'generated'}", "-std=c++20"]
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(source, flags.get(source, plain), build, settings), sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
