"""Fills a folder with first inputs for the fuzz targets; libFuzzer keeps those that reach new code in each.

usage: seeds.py FOLDER

They are the tests' fixtures, the texts written inside the C++ tests, the shipped runbooks, and real tools' output
from ../shared where that exists.
"""

import hashlib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FILES = ["tests/**/fixtures/**/*", "runbooks/**/*.yaml", "runbooks/**/*.ini", "runbooks/**/*.csv",
         "../shared/corpus/*/*", "../shared/lab/captures/*"]
PLAIN = rb'"((?:[^"\\\n]|\\.)*)"'
LITERAL = re.compile(rb'R"(\w*)\((.*?)\)\1"|((?:' + PLAIN + rb'\s*)+)', re.DOTALL)
ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
SHORTEST = 8


def literals(source):
    for found in LITERAL.finditer(source):
        if found[3] is None:
            yield found[2]
        else:
            joined = b"".join(re.findall(PLAIN, found[3]))
            yield re.sub(rb"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), joined)


def seeds():
    for pattern in FILES:
        yield from (path.read_bytes() for path in ROOT.glob(pattern) if path.is_file())
    for path in ROOT.glob("tests/**/*.[ch]pp"):
        for text in literals(path.read_bytes()):
            # The second form stands for what a test makes of an fmt::format template.
            yield from (text, re.sub(rb"\{\d*(:[^{}\s]*)?\}", b"1", text))


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in set(seeds()):
        if len(seed) >= SHORTEST:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
