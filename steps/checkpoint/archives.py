"""Reads torch.save archives and safetensors files, as dotted keys and their values."""
from __future__ import annotations

import io
import json
import os
import zipfile
from typing import Any, Iterator

from pickle_trace import Call, trace

ITEM_SIZES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2}


class Damaged(Exception):
    pass


class Tensor:
    def __init__(self, whole_number: int | None = None) -> None:
        self.whole_number = whole_number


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


def check_crc(path: str, start: int, length: int) -> None:
    """Reads each entry of the archive in that range to its end, where zipfile compares the checksum."""
    with Slice(path, start, length) as source, open_archive(source) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as data:
                while data.read(8 << 20):
                    pass
