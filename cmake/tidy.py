"""Runs clang-tidy on the given sources in parallel, skipping those that passed before with the same inputs.

Most of its time goes on the standard library's headers, so several sources are joined and checked as one.

usage: tidy.py BUILD_FOLDER SOURCE...
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TIDY = "clang-tidy-19"
ROOT = Path.cwd()
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "migrate-tidy"
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class|enum class|using) (\w+)|^\w.*?(?<![:\w])(\w+)(?:\(| =|\{|\[)",
                        re.MULTILINE)
MOST_IN_A_BATCH = 10


class Source(NamedTuple):
    path: Path
    flags: list[str]
    stamp: Path

    def stands_alone(self) -> bool:
        """Nothing calls it by a header, so it can have a namespace to itself."""
        return self.path.stem.endswith(("_kind", "_format", "_command", "_test")) and \
            not self.path.with_suffix(".hpp").exists()

    def names(self) -> set[str]:
        defined = [] if self.stands_alone() else DEFINITION.findall(self.path.read_text())
        return {one or other for one, other in defined}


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


def stamp_of(source: Path, flags: list[str], build: Path, settings: bytes) -> Path:
    spelled = " ".join(flags).replace(str(ROOT), "").encode()
    return PASSED / hashlib.sha256(b"\0".join([settings, spelled, *project_inputs(source, build)])).hexdigest()


def batches_of(sources: list[Source]) -> list[list[Source]]:
    """Sources that are compiled alike, and define no name twice."""
    batches: list[tuple[list[Source], set[str]]] = []
    for source in sources:
        names = source.names()
        for batch, taken in batches:
            is_alike = batch[0].flags == source.flags and batch[0].stands_alone() == source.stands_alone()
            if is_alike and len(batch) < MOST_IN_A_BATCH and taken.isdisjoint(names):
                batch.append(source)
                taken |= names
                break
        else:
            batches.append(([source], names))
    return [batch for batch, _ in batches]


def set_apart(text: str, name: str) -> str:
    """Moves the code to a namespace of that name, from which it sees all that it saw before."""
    text = re.sub(r"^namespace (migrate\S*) \{\n+namespace (\w+) \{",
                  r"namespace \1::\2 {}\nnamespace \1 {\nnamespace \2 { using namespace ::\1::\2;", text,
                  flags=re.MULTILINE)
    return re.sub(r"^namespace (migrate\S*) \{$", rf"namespace \1::{name} {{", text, flags=re.MULTILINE)


def joined(batch: list[Source]) -> str:
    parts: list[str] = []
    included: set[str] = set()
    for number, source in enumerate(batch):
        lines = source.path.read_text().splitlines()
        text = "\n".join(line for line in lines if line not in included)
        included.update(line for line in lines if line.startswith("#include"))
        parts.append(set_apart(text, f"source{number}") if source.stands_alone() else text)
    return "\n".join(parts) + "\n"


def check(batch: list[Source]) -> bool:
    """A batch that fails is halved, so only what is found in a source by itself counts."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as together:
        together.write(joined(batch))
        together.flush()
        file = together.name if len(batch) > 1 else str(batch[0].path)
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file, "--", *batch[0].flags]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode == 0:
        for source in batch:
            source.stamp.touch()
        return True
    if len(batch) == 1:
        print(run.stdout + run.stderr, end="", flush=True)
        return False
    half = len(batch) // 2
    return all([check(batch[:half]), check(batch[half:])])


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    paths = [Path(name).resolve() for name in sys.argv[2:]]
    database = json.loads((build / "compile_commands.json").read_text())
    flags = {Path(entry["file"]): flags_of(entry["command"]) for entry in database}
    # For sources that only another build compiles, such as the fuzzers'.
    plain = [f"-I{ROOT}", f"-I{build / 'generated'}", "-std=c++20"]
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    sources = [Source(path, flags.get(path, plain), stamp_of(path, flags.get(path, plain), build, settings))
               for path in paths]
    batches = batches_of([source for source in sources if not source.stamp.exists()])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, batches))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
