"""Describes the one checkpoint at $CHECKPOINT, as one line of JSON.

$DEPTH is `list` (sizes and times), `structure` (also what it holds, and whether any of it is missing) or `crc`
(the checksums of share $SHARE of $SHARES). $RANKS is how many ranks each write a file, where the operator has said.
"""
from __future__ import annotations

import gc
import json
import math
import os
import re
from typing import Any, Iterator

from archives import Damaged, Tensor, check_crc, read_archive, read_safetensors
from distributed import MEGATRON_COMMON_STATE, Coverage, Index
from listing import UNFINISHED, Listing, is_index
from parts import PARTS, part_of
from ranks import COUNTS, missing_ranks
from storage import storage_of


def read_json(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)


class Checkpoint(Listing):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.problems = [f"{self.name_of(link)} is a link to nothing" for link in self.dead_links]
        self.found = dict.fromkeys(PARTS, 0)
        self.keys: set[str] = set()
        self.steps: dict[str, tuple[int, int]] = {}  # for each file, the least nested one: (depth, step)
        self.counts: dict[str, int] = {}
        self.coverage: dict[str, Coverage] = {}  # by folder
        self.epoch = 0.0  # HuggingFace's, with its fraction

    def blame(self, file: str, error: Exception) -> None:
        if isinstance(error, OSError):
            what = f"cannot be read: {error.strerror}"
        else:
            what = str(error) if isinstance(error, Damaged) else f"is corrupt: {error!s:.200}"
        self.problems.append(f"{self.name_of(file)} {what}")

    def has_beside(self, file: str, name: str) -> bool:
        return os.path.join(os.path.dirname(file), name) in self.files

    def check_companions(self, file: str) -> None:
        """Raises when a file that belongs with this one is absent."""
        name = os.path.basename(file)
        shard = re.fullmatch(r"(.*-)\d+(-of-(\d+)\.\w+)", file)
        if shard:
            count = sum(other.startswith(shard[1]) and other.endswith(shard[2]) for other in self.files)
            if count < int(shard[3]):
                raise Damaged(f"is one of {int(shard[3])} shards, of which only {count} are there")
            index = f"{os.path.basename(shard[1])[:-1]}{os.path.splitext(name)[1]}.index.json"
            if self.has_beside(file, "training_args.bin") and not self.has_beside(file, index):
                raise Damaged(f"has no {index} beside it, by which the Trainer finds its shards")
        if name.endswith(".distcp"):
            own_index = re.sub(r"_\d+\.distcp$", ".metadata", name)
            if not self.has_beside(file, ".metadata") and (own_index == name or not self.has_beside(file, own_index)):
                raise Damaged("has no .metadata beside it, so the save has not finished")
        if name.endswith((".safetensors.index.json", ".bin.index.json")):
            for part in sorted(set(read_json(file)["weight_map"].values())):
                if not self.has_beside(file, part):
                    raise Damaged(f"names {part}, which is missing")
        if name == "trainer_state.json" and self.has_beside(file, "training_args.bin"):
            self.check_engine_tracker(os.path.dirname(file))

    def check_engine_tracker(self, folder: str) -> None:
        """The HuggingFace Trainer keeps DeepSpeed's checkpoint inside its own, and loads it by DeepSpeed's tracker."""
        tags = [name for name in os.listdir(folder) if name.startswith("global_step")]
        tracker = os.path.join(folder, "latest")
        if tracker in self.files:
            with open(tracker, errors="replace") as file:
                tag = file.read(256).strip()
            if tag not in tags:
                raise Damaged(f"lies beside a `latest` that names '{tag}', which is missing")
        elif tags:
            raise Damaged(f"lies beside {tags[0]}, but no `latest` names that")

    def values_in(self, file: str) -> Iterator[tuple[str, Any]]:
        name = self.name_of(file)
        # A lone file's name says nothing of its parts: model.pt may well hold no weights.
        prefix = "" if self.single else os.path.splitext(name)[0].replace("/", ".")
        if name.endswith(UNFINISHED):
            raise Damaged("is unfinished")
        if not self.single:
            self.check_companions(file)
        if is_index(file):
            index = Index(file)
            if os.path.basename(file) != ".metadata":
                self.coverage.setdefault(index.folder, Coverage()).add(index)
            is_megatrons = self.has_beside(file, "common.pt") or MEGATRON_COMMON_STATE in index.values
            if is_megatrons and not self.has_beside(file, "metadata.json"):
                raise Damaged("has no metadata.json beside it, which Megatron writes when the save has finished")
            yield from index.read(os.path.dirname(name).replace("/", "."))
        elif self.formats[file] == "safetensors":
            yield from read_safetensors(prefix, file)
        elif self.formats[file] == "torch.save":
            yield from read_archive(prefix, file)
        elif name.endswith("trainer_state.json"):
            state = read_json(file)
            epoch = float(state.get("epoch") or 0)
            self.epoch = epoch if math.isfinite(epoch) else 0
            yield f"{prefix}.global_step", state.get("global_step")
        elif name.endswith("training_args.bin") and self.has_beside(file, "trainer_state.json"):
            self.count_processes(file)

    def count_processes(self, training_args: str) -> None:
        for key, value in read_archive("", training_args):
            if key == ".distributed_state.num_processes" and type(value) is int:
                self.counts["num_processes"] = value

    def take(self, file: str, key: str, value: Any) -> None:
        self.keys.add(".".join(key.strip(".").split(".")[:1 if self.single else 2]))
        part = part_of(key)
        number = value.whole_number if isinstance(value, Tensor) else value
        if part == "step" and type(number) is int:
            here = (key.count("."), number)
            self.steps[file] = min(self.steps.get(file, here), here)
            self.found[part] += 1
        elif part == "schedule" and value is not None:
            self.found[part] += 1
        elif part in ("model", "optimizer") and isinstance(value, Tensor):
            self.found[part] += 1
        count = COUNTS.search(key) if type(value) is int else None
        if count:
            self.counts.setdefault(count[1], value)

    def distinct_steps(self) -> list[int]:
        steps = {file: step for file, (_, step) in self.steps.items()}
        trainer = steps.get(os.path.join(self.base, "trainer_state.json"))
        engine = {step for file, step in steps.items() if self.name_of(file).startswith("global_step")}
        # The Trainer also steps on an epoch's last few batches, which DeepSpeed may not count.
        if trainer is not None and len(engine) == 1 and abs(trainer - min(engine)) <= math.ceil(self.epoch) + 1:
            steps = {file: step for file, step in steps.items() if not self.name_of(file).startswith("global_step")}
        return sorted(set(steps.values()))

    def structure(self) -> dict[str, Any]:
        for file in sorted(self.files):
            try:
                for key, value in self.values_in(file):
                    self.take(file, key, value)
            except Exception as error:  # whatever a damaged file makes a reader do
                self.blame(file, error)
        if not any(self.formats.values()):
            self.problems.append("it holds no torch.save archive, distributed checkpoint or safetensors file")
        if not self.single:
            names = [self.name_of(file) for file in self.files if self.formats[file]]
            self.problems += missing_ranks(names, self.counts, int(os.environ.get("RANKS") or 0))
        for coverage in self.coverage.values():
            self.problems += coverage.gaps()
        return {"found": self.found, "steps": self.distinct_steps(), "keys": sorted(self.keys)[:20],
                "epoch": self.epoch, "storage": storage_of(self.path)}

    def archives(self) -> list[tuple[str, int, int]]:
        """Every zip archive in it, as (file, start, length), the largest first."""
        ranges = []
        for file, stat in self.files.items():
            if self.formats[file] == "torch.save":
                ranges.append((file, 0, stat.st_size))
            elif is_index(file):
                ranges += [(item.file, item.start, item.length) for item in Index(file).items() if not item.compressed]
        return sorted(ranges, key=lambda archive: (-archive[2], archive))

    def check_archive(self, archive: tuple[str, int, int]) -> None:
        try:
            check_crc(*archive)
        except Exception as error:
            self.blame(archive[0], error)


def examine(path: str, depth: str) -> dict[str, Any]:
    if not os.path.exists(path):
        return {"path": ""}
    checkpoint = Checkpoint(path)
    report = checkpoint.summary()
    if depth == "crc":
        from concurrent.futures import ThreadPoolExecutor  # slow to load, and jobs are stopped while the others run
        with ThreadPoolExecutor(int(os.environ["THREADS"])) as pool:
            share = checkpoint.archives()[int(os.environ["SHARE"])::int(os.environ["SHARES"])]
            list(pool.map(checkpoint.check_archive, share))
    elif depth == "structure":
        # An index makes millions of objects that all stay in use, and the collector would walk them again and again.
        gc.disable()
        report.update(checkpoint.structure())
    report["problems"] = sorted(set(checkpoint.problems))[:20]
    return report


def main() -> None:
    try:
        report = examine(os.environ["CHECKPOINT"], os.environ["DEPTH"])
    except FileNotFoundError:  # the trainer has just pruned it
        report = {"path": ""}
    print(json.dumps(report))
