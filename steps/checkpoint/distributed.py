"""Reads PyTorch's distributed checkpoints: an index, and the ranges of data files that it names."""
from __future__ import annotations

import math
import os
from typing import Any, Iterator, NamedTuple

from archives import Damaged, Slice, Tensor, read_archive
from parts import part_of
from pickle_trace import trace

# megatron-core 0.19 keeps the step and the schedule in this item; earlier versions had common.pt.
MEGATRON_COMMON_STATE = "common_state/shard_0_1"


class Item(NamedTuple):
    name: str
    is_tensor: bool  # of more than one element
    file: str
    start: int
    length: int
    compressed: bool


def dimensions(size: Any) -> tuple[int, ...]:
    return tuple(size.arguments[0])


class Index:
    def __init__(self, path: str) -> None:
        self.folder = os.path.dirname(path)
        with open(path, "rb") as file:
            fields = trace(file.read()).fields
        self.values = fields["state_dict_metadata"]
        self.places = fields["storage_data"]

    def items(self) -> Iterator[Item]:
        for key, stored in self.places.items():
            name, place = key.fields["fqn"], stored.fields
            size = self.values[name].fields.get("size")
            yield Item(name, size is not None and dimensions(size) not in ((), (1,)),
                       f"{self.folder}/{place['relative_path']}", place["offset"], place["length"],
                       bool(place.get("transform_descriptors")))

    def read(self, prefix: str) -> Iterator[tuple[str, Any]]:
        sizes: dict[str, int] = {}
        names: set[str] = set()
        for item in self.items():
            if item.file not in sizes:
                if not os.path.exists(item.file):
                    raise Damaged(f"names {os.path.relpath(item.file, self.folder)}, which is missing")
                sizes[item.file] = os.path.getsize(item.file)
            if sizes[item.file] < item.start + item.length:
                raise Damaged(f"names {os.path.relpath(item.file, self.folder)}, which is cut off at "
                              f"{sizes[item.file]} bytes")
            if item.name in names:  # a tensor has an item for each rank's piece of it
                continue
            names.add(item.name)
            key = f"{prefix}.{item.name}"
            if item.is_tensor:
                yield key, Tensor()
            elif not item.compressed and (item.name == MEGATRON_COMMON_STATE or part_of(key) == "step"):
                with Slice(item.file, item.start, item.length) as piece:
                    yield from read_archive(key, piece)
            else:
                yield key, "stored"


class Coverage:
    """How much of each tensor the ranks' own indexes hold between them. No index says how many ranks there were."""

    def __init__(self) -> None:
        self.elements: dict[str, int] = {}
        self.chunks: dict[str, dict[tuple[int, ...], int]] = {}

    def add(self, index: Index) -> None:
        for name, value in index.values.items():
            for chunk in value.fields.get("chunks", ()):
                self.elements[name] = math.prod(dimensions(value.fields["size"]))
                held = self.chunks.setdefault(name, {})
                start = dimensions(chunk.fields["offsets"])
                held[start] = max(held.get(start, 0), math.prod(dimensions(chunk.fields["sizes"])))

    def gaps(self) -> Iterator[str]:
        for name, elements in self.elements.items():
            held = sum(self.chunks[name].values())
            if held < elements:
                yield f"a rank's files are missing: the others hold {held} of the {elements} elements of {name}"
                return
