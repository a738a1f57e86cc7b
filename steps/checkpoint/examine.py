#!/usr/bin/env python3
"""Describes the newest checkpoint that matches $CHECKPOINT, as one line of JSON.

Nothing is unpickled: a pickle's opcodes are only traced, so no name in it is imported or called.
$DEPTH is `list` (sizes and times), `structure` (also what it holds, and whether any of it is missing) or `crc`
(the checksums of share $SHARE of $SHARES). With $NEWER_THAN, a checkpoint with an older file is only listed.
"""
from __future__ import annotations

import glob
import hashlib
import io
import json
import os
import pickletools
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Iterator

UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".incomplete")
ARCHIVES = (".pt", ".pth", ".ckpt", ".pth.tar")
SETTINGS = r"(^|\.)(args|cfg|config|ds_config|hparams|hyper_parameters|loops|callbacks|training_args)\."
# Searched for in each value's dotted path, in this order; the first that is found decides.
PARTS = {
    "schedule": r"(^|\.)(lr_?|opt_param_)?schedul(e|er)s?(_state(_dict)?|_\d+)?(\.|$)",
    "optimizer": r"(^\.?opt|(^|\.)(optim|optimi[sz]ers?|distrib_optim|[^.]*_optim_states))(_states?(_dict)?|_\d+)?\.",
    "model": r"(^|\.)((pytorch_)?model(\d*|_state(_dict)?|-\d+-of-\d+)|module|net|state_dict)\.|weight$",
    "step": r"(^|\.)((global_|train_)?steps?|iteration|iter_num)$",
}
ITEM_SIZES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2}


class Damaged(Exception):
    pass


class Call:
    """What a pickle would have built by calling `name`."""

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name = name
        self.arguments = arguments
        self.fields: dict[Any, Any] = {}


class Tensor:
    def __init__(self, whole_number: int | None = None) -> None:
        self.whole_number = whole_number


def fill(target: Any, pairs: list[Any]) -> None:
    (target.fields if isinstance(target, Call) else target).update(zip(pairs[::2], pairs[1::2]))


def trace(pickle: bytes) -> Any:
    """The pickle's data, with a Call wherever loading it would run code."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickle):
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name == "MEMOIZE" or name.endswith("PUT"):
            memo[len(memo) if name == "MEMOIZE" else argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name not in ("PROTO", "FRAME", "STOP"):
            before = opcode.stack_before
            if pickletools.markobject in before:
                start = marks.pop() - before.index(pickletools.markobject)
            else:
                start = len(stack) - len(before)
            taken = stack[start:]
            del stack[start:]
            stack += [outcome_of(name, argument, taken)] * len(opcode.stack_after)
    return stack[-1]


def outcome_of(name: str, argument: Any, taken: list[Any]) -> Any:
    if name in ("SETITEM", "SETITEMS"):
        fill(taken[0], taken[1:])
    elif name in ("APPEND", "APPENDS") and isinstance(taken[0], list):
        taken[0] += taken[1:]
    elif name == "BUILD" and isinstance(taken[0], Call) and isinstance(taken[1], dict):
        taken[0].fields.update(taken[1])
    elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        return Call(taken[0].name, taken[1])
    elif name in ("GLOBAL", "STACK_GLOBAL"):
        return Call(argument or " ".join(taken))
    elif name == "BINPERSID":
        return Call("storage", taken[0])
    elif "TUPLE" in name:
        return tuple(taken)
    elif name.endswith("LIST"):
        return taken
    elif name.endswith("DICT"):
        return dict(zip(taken[::2], taken[1::2]))
    elif name in ("NEWTRUE", "NEWFALSE"):
        return name == "NEWTRUE"
    return taken[0] if taken else argument


def tensor_in(archive: zipfile.ZipFile, folder: str, call: Call) -> Tensor:
    stored = call.arguments[0]
    if not isinstance(stored, Call) or stored.name != "storage":
        return Tensor()
    _, kind, key, _, count = stored.arguments[:5]
    element = kind.name.rsplit(" ", 1)[-1].replace("Storage", "")
    width = ITEM_SIZES.get(element, 1)
    try:
        entry = archive.getinfo(f"{folder}data/{key}")
    except KeyError:
        raise Damaged(f"lacks the data of tensor {key}") from None
    if entry.file_size < count * width:
        raise Damaged(f"is cut off: tensor {key} has {entry.file_size} of {count * width} bytes")
    if count == 1 and element in ("Long", "Int"):
        return Tensor(int.from_bytes(archive.read(entry), "little", signed=True))
    return Tensor()


def leaves(path: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Call) and "_rebuild_" in value.name:
        yield path, value
    elif isinstance(value, Call) and "ShardedTensor" in value.name:
        yield path, Tensor()
    elif not isinstance(value, (Call, dict, list, tuple)):
        yield path, value
    elif id(value) not in seen:
        seen.add(id(value))
        fields = value.fields if isinstance(value, Call) else value
        for key, child in fields.items() if isinstance(fields, dict) else enumerate(fields):
            yield from leaves(f"{path}.{key}", child, seen)


class Slice(io.RawIOBase):
    """A range of a file, as a file."""

    def __init__(self, path: str, start: int, length: int) -> None:
        self.file = open(path, "rb", buffering=0)
        self.start, self.length, self.place = start, length, 0

    def close(self) -> None:
        if hasattr(self, "file"):
            self.file.close()

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.place = max(0, offset + (0, self.place, self.length)[whence])
        return self.place

    def readinto(self, buffer: Any) -> int:
        self.file.seek(self.start + self.place)
        count = self.file.readinto(memoryview(buffer)[:max(0, self.length - self.place)]) or 0
        self.place += count
        return count


def open_archive(source: Any) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source)
    except zipfile.BadZipFile:
        raise Damaged("is cut off, or is no torch.save archive: it has no zip directory") from None


def read_archive(prefix: str, source: Any) -> Iterator[tuple[str, Any]]:
    with open_archive(source) as archive:
        pickles = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if not pickles:
            raise Damaged("is no torch.save archive: it has no data.pkl")
        folder = pickles[0][:-len("data.pkl")]
        for path, value in leaves(prefix, trace(archive.read(pickles[0])), set()):
            yield path, tensor_in(archive, folder, value) if isinstance(value, Call) else value


def read_safetensors(prefix: str, path: str) -> Iterator[tuple[str, Any]]:
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if not 2 <= length <= min(size - 8, 100 << 20):
            raise Damaged("is cut off, or is no safetensors file: its header is incomplete")
        header = json.loads(file.read(length))
    for key, text in (header.pop("__metadata__", None) or {}).items():
        if text.isdigit():
            yield f"{prefix}.{key}", int(text)
    wanted = 8 + length + max((entry["data_offsets"][1] for entry in header.values()), default=0)
    if size != wanted:
        raise Damaged(f"is {'cut off' if size < wanted else 'too long'}: it has {size} of {wanted} bytes")
    for key in header:
        yield f"{prefix}.{key}", Tensor()


def distributed_items(metadata: str) -> Iterator[tuple[str, bool, str, dict[str, Any]]]:
    """For each stored piece: its name, whether it is a tensor of some size, its file, and where in the file it is."""
    with open(metadata, "rb") as file:
        fields = trace(file.read()).fields
    for index, place in fields["storage_data"].items():
        name = index.fields["fqn"]
        shape = fields["state_dict_metadata"][name].fields.get("size")
        path = os.path.join(os.path.dirname(metadata), place.fields["relative_path"])
        yield name, shape is not None and shape.arguments[0] not in ((), (1,)), path, place.fields


def read_distributed(prefix: str, metadata: str) -> Iterator[tuple[str, Any]]:
    sizes: dict[str, int] = {}
    for name, is_tensor, path, place in distributed_items(metadata):
        if path not in sizes:
            if not os.path.exists(path):
                raise Damaged(f"names {place['relative_path']}, which is missing")
            sizes[path] = os.path.getsize(path)
        if sizes[path] < place["offset"] + place["length"]:
            raise Damaged(f"names {place['relative_path']}, which is cut off at {sizes[path]} bytes")
        key = f"{prefix}.{name}"
        if part_of(key) == "step" and not is_tensor and not place.get("transform_descriptors"):
            with Slice(path, place["offset"], place["length"]) as piece:
                yield from read_archive(key, piece)
        else:
            yield key, Tensor() if is_tensor else "stored"


def format_of(path: str) -> str:
    name = os.path.basename(path)
    if name == ".metadata" or name.endswith(".distcp"):
        return "distributed"
    if name.endswith(".safetensors"):
        return "safetensors"
    if name.endswith(ARCHIVES) or re.match(r"(pytorch_model|optimizer|scheduler).*\.bin$", name):
        return "torch.save"
    return ""


def part_of(key: str) -> str:
    for part in PARTS:
        if os.environ.get("KEY_" + part) and re.search(os.environ["KEY_" + part], key):
            return part
    if re.search(SETTINGS, key):
        return ""
    return next((part for part in PARTS if not os.environ.get("KEY_" + part) and re.search(PARTS[part], key)), "")


class Checkpoint:
    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.single = not os.path.isdir(self.path)
        self.base = os.path.dirname(self.path) if self.single else self.path
        self.files = {file: os.stat(file) for file in ([self.path] if self.single else files_below(self.path))}
        self.formats = {file: format_of(file) or ("torch.save" if self.single else "") for file in self.files}
        self.problems: list[str] = []

    def newest(self) -> int:
        return max((stat.st_mtime_ns for stat in self.files.values()), default=os.stat(self.path).st_mtime_ns)

    def listing(self) -> dict[str, Any]:
        stamps = sorted((file, stat.st_size, stat.st_mtime_ns) for file, stat in self.files.items())
        oldest = min((self.files[file].st_mtime_ns for file in self.files if self.formats[file]), default=0)
        return {"path": self.path, "files": len(stamps), "bytes": sum(size for _, size, _ in stamps),
                "oldest": str(oldest), "newest": str(self.newest()),
                "stamp": hashlib.sha256(repr(stamps).encode()).hexdigest(),
                "formats": sorted(set(self.formats.values()) - {""})}

    def blame(self, file: str, error: Exception) -> None:
        if isinstance(error, OSError):
            what = f"cannot be read: {error.strerror}"
        else:
            what = str(error) if isinstance(error, Damaged) else f"is corrupt: {error!s:.200}"
        self.problems.append(f"{os.path.relpath(file, self.base)} {what}")

    def values_in(self, file: str) -> Iterator[tuple[str, Any]]:
        name = os.path.relpath(file, self.base)
        # A lone file's name says nothing of its parts: model.pt may well hold no weights.
        prefix = "" if self.single else os.path.splitext(name)[0].replace("/", ".")
        if name.endswith(UNFINISHED):
            raise Damaged("is unfinished")
        shard = re.fullmatch(r"(.*-)\d+(-of-(\d+)\.\w+)", file)
        if shard and not self.single:
            count = sum(other.startswith(shard[1]) and other.endswith(shard[2]) for other in self.files)
            if count < int(shard[3]):
                raise Damaged(f"is one of {int(shard[3])} shards, of which only {count} are there")
        if name.endswith(".distcp"):
            if os.path.join(os.path.dirname(file), ".metadata") not in self.files:
                raise Damaged("has no .metadata beside it, so the save has not finished")
        elif self.formats[file] == "distributed":
            yield from read_distributed(os.path.dirname(name).replace("/", "."), file)
        elif self.formats[file] == "safetensors":
            yield from read_safetensors(prefix, file)
        elif self.formats[file]:
            yield from read_archive(prefix, file)
        elif name.endswith("trainer_state.json"):
            with open(file, "rb") as text:
                yield f"{prefix}.global_step", json.load(text).get("global_step")

    def structure(self) -> dict[str, Any]:
        found = dict.fromkeys(PARTS, 0)
        steps: dict[str, tuple[int, int]] = {}  # for each file, the least nested one: (depth, step)
        keys: set[str] = set()
        for file in sorted(self.files):
            try:
                for key, value in self.values_in(file):
                    keys.add(".".join(key.strip(".").split(".")[:1 if self.single else 2]))
                    part = part_of(key)
                    number = value.whole_number if isinstance(value, Tensor) else value
                    if part == "step" and type(number) is int:
                        here = (key.count("."), number)
                        steps[file] = min(steps.get(file, here), here)
                        found[part] += 1
                    elif part == "schedule" and value is not None:
                        found[part] += 1
                    elif part in ("model", "optimizer") and isinstance(value, Tensor):
                        found[part] += 1
            except Exception as error:  # whatever a damaged file makes a reader do
                self.blame(file, error)
        if not any(self.formats.values()):
            self.problems.append("it holds no torch.save archive, distributed checkpoint or safetensors file")
        return {"found": found, "steps": sorted({step for _, step in steps.values()}), "keys": sorted(keys)[:20],
                "storage": storage_of(self.path)}

    def pieces(self) -> list[tuple[str, int, int]]:
        """Every zip archive in it, as (file, start, length), the largest first."""
        pieces = []
        for file, stat in self.files.items():
            if self.formats[file] == "torch.save":
                pieces.append((file, 0, stat.st_size))
            elif os.path.basename(file) == ".metadata":
                pieces += [(path, place["offset"], place["length"]) for _, _, path, place in distributed_items(file)
                           if not place.get("transform_descriptors")]
        return sorted(pieces, key=lambda piece: (-piece[2], piece))

    def check_crc(self, piece: tuple[str, int, int]) -> None:
        try:
            with Slice(*piece) as source, open_archive(source) as archive:
                for entry in archive.infolist():
                    with archive.open(entry) as data:
                        while data.read(8 << 20):
                            pass
        except Exception as error:
            self.blame(piece[0], error)


def files_below(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from files_below(entry.path)
            else:
                yield entry.path


def drive_models(device: str) -> Iterator[str]:
    """The models of the drives under a block device's folder in /sys, through partitions, RAID and LVM."""
    for model in glob.glob(f"{device}/device/model") or glob.glob(f"{device}/../device/model"):
        with open(model) as text:
            yield text.read().strip()
    for member in glob.glob(f"{device}/slaves/*"):
        yield from drive_models(os.path.realpath(member))


def storage_of(path: str) -> dict[str, Any]:
    mount, kind = "", ""
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            fields = line.split()
            point = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), fields[4])
            if len(point) >= len(mount) and (path + "/").startswith(point.rstrip("/") + "/"):
                mount, kind = point, fields[fields.index("-") + 1]
    device = os.stat(path).st_dev
    drives = drive_models(os.path.realpath(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
    return {"mount": mount, "type": kind, "drives": sorted(set(drives))}


def examine(pattern: str, depth: str) -> dict[str, Any]:
    paths = [pattern] if os.path.lexists(pattern) else glob.glob(pattern)
    candidates = [Checkpoint(path) for path in sorted(paths, reverse=True) if not path.endswith(UNFINISHED)]
    if not candidates:
        return {"path": ""}
    checkpoint = max(candidates, key=Checkpoint.newest)
    report = checkpoint.listing()
    if depth == "crc":
        with ThreadPoolExecutor(int(os.environ["THREADS"])) as pool:
            share = checkpoint.pieces()[int(os.environ["SHARE"])::int(os.environ["SHARES"])]
            list(pool.map(checkpoint.check_crc, share))
    elif depth == "structure" and int(report["oldest"]) > int(os.environ.get("NEWER_THAN") or -1):
        report.update(checkpoint.structure())
    report["problems"] = sorted(set(checkpoint.problems))[:20]
    return report


def main() -> None:
    # A trainer that is saving renames and removes files under the listing.
    for tries_left in reversed(range(5)):
        try:
            print(json.dumps(examine(os.environ["CHECKPOINT"], os.environ["DEPTH"])))
            return
        except OSError as error:
            if not tries_left or not isinstance(error, FileNotFoundError):
                raise SystemExit(str(error))


if __name__ == "__main__":
    main()
