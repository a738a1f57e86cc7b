"""Cuts a training log of any length down to the lines that the controller needs, and prints them as JSON.

A request has `want` (mark, since or end), and optionally `mark` and `pattern`.
Nothing is judged here. The expressions below only have to match every line that training_log.cpp reads.
"""
import hashlib
import json
import os
import re
import sys
import warnings
from collections import OrderedDict
from typing import Any, BinaryIO, Dict, Iterator, List, Optional, Pattern, Set, Tuple

STEPS_AT_EACH_END = 300
MOST_SHAPES = 5000
LONGEST_LINE = 16384

# One for each form. The groups tell one step from another; a line that has none is a step of its own.
STEP_LINES = [re.compile(expression) for expression in (
    rb"global_step\W+([\d.e+]+)",
    rb"iteration[ :=]+(\d+) *[/|].*time|time.*iteration[ :=]+(\d+) *[/|]",
    rb"step: *(\d+) .*[tw]ps:",
    rb"steps: (\d+) .*iter time",
    rb"Epoch (\d+)\b.*?[ |](\d+)(?:/[\d?-]+ |it \[)",
    rb"Training: (?:\|[^|]*\| *)?(\d+)(?:/\?|it) \[",
    rb"""['"](?:loss|grad_norm)['"]:""",
    rb"%\|[^|]*\| *(\d+/\d+) \[[^\]]*(?:it/s|s/it)[^\]]*\](?!\x1b\[A)")]
OTHER_BAR = re.compile(rb"[A-Za-z]: +\d+%\|[^{]*$")  # "Map: 10%|", "Loading checkpoint shards: 50%|"
ALARM = re.compile(rb"(?:loss|norm)[\w ()/.-]{0,12}\W+(?:tensor\()?nan\b|found (?:nan|inf) in |loss is n")
NCCL_ROUTE = re.compile(rb"((?:\[send\] )?via \S.*|Using network .*|NET/OFI Selected \S+ is \w+)")
NCCL_HOST = re.compile(rb"([\w.-]+):\d+:\d+ \[")
COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
DIGITS_TO_ONE = bytes.maketrans(b"23456789", b"11111111")
ZEROS_AND_PADDING = b"0. #" + bytes(range(128, 256))

Numbered = Tuple[int, bytes]  # a line, after its place in the file
Kept = Dict[bytes, List[Numbered]]  # by shape: a line, and the step line before it


def shape_of(line: bytes) -> bytes:
    """Equal for lines that differ only in their numbers. A NaN, a lost field and a zero each change it."""
    shape = line.translate(DIGITS_TO_ONE, ZEROS_AND_PADDING)
    while b"11" in shape:  # several times faster than a regular expression
        shape = shape.replace(b"11", b"1")
    return shape


def is_alarm(line: bytes) -> bool:
    lower = line.lower()
    return (b"nan" in lower or b"found inf" in lower or b"not finite" in lower) and ALARM.search(lower) is not None


class Series:
    """The lines of one form: its first and last steps, with one line of each shape for each step."""

    def __init__(self, expression: Pattern[bytes], keeps_start: bool) -> None:
        self.expression = expression
        self.room_at_start = STEPS_AT_EACH_END if keeps_start else 0
        self.first: Dict[object, Kept] = {}
        self.last: "OrderedDict[object, Kept]" = OrderedDict()

    def add(self, step: object, shape: bytes, lines: List[Numbered]) -> None:
        steps = self.first if step in self.first or len(self.first) < self.room_at_start else self.last
        steps.setdefault(step, {})[shape] = lines
        if len(self.last) > STEPS_AT_EACH_END:
            self.last.popitem(last=False)


class Excerpt:
    """Of one file."""

    def __init__(self, expressions: List[Pattern[bytes]], from_start: bool) -> None:
        self.series = [Series(expression, from_start) for expression in expressions]
        self.from_start = from_start
        self.by_pattern = expressions is not STEP_LINES
        self.unusual: Kept = {}
        self.routes: Dict[Tuple[bytes, bytes], Numbered] = {}
        self.before: List[Numbered] = []

    def add(self, place: int, line: bytes) -> None:
        if b"NCCL INFO" in line:
            self.add_route(place, line)
            if b"|" not in line and b"step" not in line and b"loss" not in line:  # no step's line runs into it
                return
        if b"\x1b" in line:
            line = COLOUR.sub(b"", line)
        kept_if_unusual = self.add_if_step(place, line) and len(self.unusual) < MOST_SHAPES
        if not kept_if_unusual and len(self.unusual) < 2 * MOST_SHAPES and is_alarm(line):
            self.unusual.setdefault(shape_of(line), [(place, line)])

    def add_if_step(self, place: int, line: bytes) -> bool:
        if b"%|" in line and b"Epoch" not in line and not self.by_pattern and OTHER_BAR.search(line):
            return False
        for series in self.series:
            found = series.expression.search(line)
            if found:
                step = found.groups()[:1] if self.by_pattern else found.groups()  # a pattern's second is the time
                self.add_step(series, step or place, (place, line))
                return True
        return False

    def add_step(self, series: Series, step: object, line: Numbered) -> None:
        # HuggingFace's losses get their step from the bar before them.
        lines = self.before + [line] if b"{" in line[1] else [line]
        shape = shape_of(line[1])
        series.add(step, shape, lines)
        if self.from_start and len(self.unusual) < MOST_SHAPES:
            self.unusual.setdefault(shape, lines)
        self.before = [line]

    def add_route(self, place: int, line: bytes) -> None:
        route = NCCL_ROUTE.search(line, line.index(b"NCCL INFO"))
        if route:
            host = NCCL_HOST.search(line)
            kind = route.group(1).translate(None, b"0123456789")
            self.routes.setdefault((host.group(1) if host else b"", kind), (place, line))

    def has_enough_steps(self) -> bool:
        return any(len(series.last) == STEPS_AT_EACH_END for series in self.series)

    def lines(self, sent: Set[Tuple[object, bytes]]) -> List[bytes]:
        """Leaves out what another rank's file has already said of a step, and adds the rest to `sent`."""
        kept = set(self.routes.values())
        for lines in self.unusual.values():
            kept.update(lines)
        for series in self.series:
            for step, shapes in list(series.first.items()) + list(series.last.items()):
                for shape, lines in shapes.items():
                    if (step, shape) not in sent:
                        sent.add((step, shape))
                        kept.update(lines)
        return [line for _, line in sorted(kept)]


def lines_between(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    rest = b""
    while start < end:
        block = file.read(min(1 << 20, end - start))
        if not block:
            break
        start += len(block)
        *lines, rest = (rest[-LONGEST_LINE:] + block).replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            if line:
                yield line[-LONGEST_LINE:]
    # A bar is drawn without a line end. Any other such line is still being written.
    if rest.rstrip().endswith(b"]"):
        yield rest[-LONGEST_LINE:]


def excerpt_between(file: BinaryIO, start: int, end: int, excerpt: Excerpt) -> Excerpt:
    for place, line in enumerate(lines_between(file, start, end)):
        excerpt.add(place, line)
    return excerpt


def excerpt_of_end(file: BinaryIO, size: int, expressions: List[Pattern[bytes]]) -> Excerpt:
    length = 4 << 20
    while True:
        excerpt = excerpt_between(file, max(0, size - length), size, Excerpt(expressions, from_start=False))
        if length >= size or excerpt.has_enough_steps():
            return excerpt
        length *= 8


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fingerprint(file: BinaryIO, size: int) -> str:
    """Of the first `size` bytes, by their two ends."""
    length = min(size, 4096)
    return short_hash(os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, size - length))


def parse_mark(mark: str) -> Dict[str, Tuple[int, str]]:
    """A mark is the word `after`, then PATH-HASH:SIZE:FINGERPRINT for each file."""
    if not re.fullmatch(r"(after( \w+:\d+:\w+)*)?", mark):
        raise SystemExit(f"{mark!r} is not a mark of a log")
    places = (word.split(":") for word in mark.split()[1:])
    return {name: (int(size), digest) for name, size, digest in places}


def expressions_for(pattern: Optional[str]) -> List[Pattern[bytes]]:
    if pattern is None:
        return STEP_LINES
    warnings.simplefilter("error")
    try:
        # Without its anchor, since a launcher's label may come first.
        return [re.compile(re.sub(r"^(\(\?\w+\))?\^", r"\1", pattern).encode())]
    except (re.error, Warning):
        # RE2 has syntax that Python lacks, such as [[:digit:]].
        return [re.compile(rb"\d")]


def answer(request: Dict[str, Any], files: Dict[str, str]) -> None:
    """`files` has each log's path, by its name."""
    expressions = expressions_for(request.get("pattern"))
    marks = parse_mark(request.get("mark", ""))
    new_mark = ["after"]
    lines: List[bytes] = []
    sent: Set[Tuple[object, bytes]] = set()
    for known_as, path in files.items():
        with open(path, "rb") as file:
            name, size = short_hash(os.fsencode(known_as)), os.fstat(file.fileno()).st_size
            if request["want"] == "mark":
                new_mark.append(f"{name}:{size}:{fingerprint(file, size)}")
            elif request["want"] == "end":
                lines += excerpt_of_end(file, size, expressions).lines(sent)
            else:
                marked, digest = marks.get(name, (0, ""))
                start = marked if marked <= size and digest == fingerprint(file, marked) else 0
                lines += excerpt_between(file, start, size, Excerpt(expressions, from_start=True)).lines(sent)
    text = " ".join(new_mark) if request["want"] == "mark" else b"\n".join(lines + [b""]).decode(errors="replace")
    names = [os.fsencode(known_as).decode(errors="replace") for known_as in files]
    sys.stdout.buffer.write(json.dumps({"files": names, "text": text}, ensure_ascii=False).encode())
