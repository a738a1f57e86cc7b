"""Lists the checkpoints at $CHECKPOINT that a trainer might load, as one line of JSON. None is opened.

$LAYOUT is JSON: the names' `patterns`, the marks `complete` and `incomplete`, the `trackers` (each a `file`, and the
`patterns` of the names that it tracks), and whether the trainer is `known`. Without it, lists the array tasks that
`%a` in $CHECKPOINT can stand for.
"""
from __future__ import annotations

import glob
import json
import os
import re
import time
from fnmatch import translate
from typing import Any, Iterable, Iterator

from listing import UNFINISHED, Listing

# A folder may hold thousands of checkpoints, of thousands of files each. Only the latest few are walked.
FINISHED_TO_LIST = 3
MOST_TO_LIST = 20


def matches(path: str, patterns: Iterable[str]) -> bool:
    expressions = (translate(pattern.replace("{number}", "DIGITS")).replace("DIGITS", "[0-9]+") for pattern in patterns)
    return any(re.match(expression, os.path.basename(path)) for expression in expressions)


def children(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder)]


def numbers_in(path: str) -> list[int]:
    """The numbers in its name, in the order in which they rank it: one that is called a step comes first."""
    name = os.path.basename(path)
    return [int(digits) for digits in re.findall(r"(?:step|iter)[=_-]?(\d+)", name) + re.findall(r"\d+", name)]


def rank_of(path: str) -> tuple[list[int], str]:
    return numbers_in(path), path


def shape_of(path: str) -> str:
    return re.sub(r"\d+", "0", os.path.basename(path))


def date_of(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else 0


def stem_of(checkpoint: str) -> str:
    return re.sub(r"\.ckpt$", "", os.path.basename(checkpoint))


def is_marked(checkpoint: str, mark: str) -> bool:
    for choice in mark.split("|"):
        # `..` is resolved here, because a checkpoint may be a file.
        folder, name = (os.path.dirname(checkpoint), choice[3:]) if choice.startswith("../") else (checkpoint, choice)
        if glob.glob(os.path.join(glob.escape(folder), name.replace("{stem}", glob.escape(stem_of(checkpoint))))):
            return True
    return False


def read_tracker(path: str) -> dict[str, str]:
    """Its text, and the checkpoint that it names: by name as DeepSpeed does, or by number as Megatron does."""
    with open(path, errors="replace") as file:
        text = file.read(256).strip()
    beside = children(os.path.dirname(path))
    named = [other for other in beside if os.path.basename(other) == text]
    if not named and re.fullmatch(r"[0-9]+", text):
        named = [other for other in beside if re.fullmatch(rf"\D*0*{int(text)}", os.path.basename(other))]
    return {"file": path, "text": text, "names": min(named, key=len) if named else ""}


class Survey:
    def __init__(self, path: str, layout: dict[str, Any]) -> None:
        self.layout = layout
        self.named = ""
        if not os.path.lexists(path):
            found = self.as_the_trainer_sees([os.path.abspath(match) for match in glob.glob(path)])
        elif self.holds_checkpoints(os.path.abspath(path)):
            found = [child for child in children(path) if matches(child, layout["patterns"])]
            # A tracker may name a checkpoint of any name.
            found = found or [name for name in [self.tracker_in(path).get("names")] if name]
        else:
            self.named = os.path.realpath(path)
            found = [self.named] + self.others_beside(self.named)
        self.paths = [os.path.abspath(path) for path in found if path == self.named or not self.is_bookkeeping(path)]
        self.paths.sort(key=rank_of, reverse=True)

    def as_the_trainer_sees(self, found: list[str]) -> list[str]:
        """A known trainer goes by its own names, whether the pattern given is wider or narrower."""
        patterns = self.layout["patterns"] if self.layout["known"] else []
        folders = {os.path.dirname(path) for path in found if matches(path, patterns)}
        return [child for folder in folders for child in children(folder) if matches(child, patterns)] or found

    def holds_checkpoints(self, path: str) -> bool:
        """Whether it is the folder of a job's checkpoints, rather than one of them."""
        patterns = self.layout["patterns"]
        if not os.path.isdir(path):
            return False
        if any(matches(child, patterns) and os.path.isdir(child) for child in children(path)):
            return True
        path = os.path.realpath(path)
        if matches(path, patterns) or path in (os.path.realpath(other) for other in self.others_beside(path)):
            return False
        if self.tracker_beside(path).get("names") == path:
            return False
        # A job's folder that has no checkpoint yet may well hold other files of tensors.
        return bool(self.layout["known"]) or any(matches(child, patterns) for child in children(path))

    def others_beside(self, checkpoint: str) -> list[str]:
        folder = os.path.dirname(checkpoint)
        others = [other for other in children(folder) if other != checkpoint] if os.access(folder, os.R_OK) else []
        if self.layout["known"]:
            return [other for other in others if matches(other, self.layout["patterns"])]
        return [other for other in others if shape_of(other) == shape_of(checkpoint) and os.access(other, os.R_OK)]

    def is_bookkeeping(self, path: str) -> bool:
        """Whether a wide pattern has caught a tracker, a mark, or a save that has yet to get its name."""
        marks = [mark[3:].replace("{stem}", "*") for mark in self.layout["complete"] + self.layout["incomplete"]
                 if mark.startswith("../")]
        is_tracker = os.path.isfile(path) and matches(path, [tracker["file"] for tracker in self.layout["trackers"]])
        return path.endswith(UNFINISHED) or matches(path, marks) or is_tracker

    def tracker_beside(self, checkpoint: str) -> dict[str, str]:
        return self.tracker_in(os.path.dirname(checkpoint), checkpoint)

    def tracker_in(self, folder: str, checkpoint: str = "") -> dict[str, str]:
        for tracker in self.layout["trackers"]:
            file = os.path.join(folder, tracker["file"])
            if os.path.isfile(file) and (self.layout["known"] or matches(checkpoint, tracker["patterns"])):
                return read_tracker(file)
        return {}

    def signs_of_unfinished(self, checkpoint: str) -> list[str]:
        signs = [f"it has no {mark.replace('|', ' or ')}" for mark in self.layout["complete"]
                 if not is_marked(checkpoint, mark)]
        signs += [f"{mark} says so" for mark in self.layout["incomplete"]
                  if is_marked(checkpoint, mark) or is_marked(os.path.realpath(checkpoint), mark)]
        if not os.path.exists(checkpoint):
            signs.insert(0, "it is a link to nothing" if os.path.islink(checkpoint) else "it is gone")
        return [sign.replace("{stem}", stem_of(checkpoint)).replace("../", "") for sign in signs]

    def first_few(self, paths: list[str]) -> Iterator[str]:
        finished = 0
        for path in paths[:MOST_TO_LIST]:
            yield path
            finished += not self.signs_of_unfinished(path)
            if finished == FINISHED_TO_LIST:
                return

    def describe(self, path: str) -> dict[str, Any]:
        summary = Listing(path).summary()
        numbers = numbers_in(path)
        return {**{key: summary[key] for key in ("path", "oldest", "newest", "stamp")},
                "number": str(numbers[0]) if numbers else "", "unfinished": self.signs_of_unfinished(path)}

    def report(self) -> dict[str, Any]:
        by_date = sorted(self.paths, key=date_of, reverse=True)
        listed = {path: self.describe(path) for path in self.first_few(by_date)}
        by_number = self.paths
        if listed and not self.layout["known"]:
            # A wide pattern also catches logs and the like, whose numbers mean something else.
            shape = shape_of(max(listed, key=lambda path: int(listed[path]["newest"])))
            by_number = [path for path in by_number if shape_of(path) == shape]
            listed = {path: listed[path] for path in listed if shape_of(path) == shape}
        tracker = self.tracker_beside(self.named or by_number[0]) if by_number else {}
        for path in {*self.first_few(by_number), self.named, tracker.get("names", "")} - {"", *listed}:
            listed[path] = self.describe(path)
        if tracker.get("names"):
            tracker["names"] = listed[tracker["names"]]["path"]
        # A link is a second name, so each checkpoint counts once, under its highest.
        candidates: dict[str, dict[str, Any]] = {}
        for path in sorted(listed, key=rank_of, reverse=True):
            candidates.setdefault(listed[path]["path"], listed[path])
        return {"path": self.named, "now": str(time.time_ns()), "tracker": tracker,
                "candidates": list(candidates.values())}


def tasks_in(path: str) -> list[str]:
    first, _, rest = translate(path.replace("%a", "ARRAYTASK")).partition("ARRAYTASK")
    pattern = re.compile(first + r"(?P<task>[0-9]+)" + rest.replace("ARRAYTASK", "(?P=task)"))
    found = map(pattern.match, glob.glob(path.replace("%a", "[0-9]*")))
    return sorted({match["task"] for match in found if match}, key=int)


def main() -> None:
    path = os.environ["CHECKPOINT"]
    if "LAYOUT" in os.environ:
        print(json.dumps(Survey(path, json.loads(os.environ["LAYOUT"])).report()))
    else:
        print(json.dumps({"path": path, "tasks": tasks_in(os.path.normpath(path))}))
