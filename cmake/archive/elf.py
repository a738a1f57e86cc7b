"""Reads and edits what a program or library asks of the dynamic loader."""

import os
import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

# Where two fields lie in the ELF structures Verneed and Vernaux. Both count from the structure's own start.
VN_CNT, VN_AUX, VNA_NEXT = 2, 8, 12


class Version(NamedTuple):
    """A symbol version that is asked of a library. The offsets are those of the two records in the file."""

    library: str
    name: str
    library_offset: int
    offset: int


def output_of(*command: str | Path) -> str:
    # The builder's own libraries and language must not change the answer.
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def needed_libraries(file: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", "--wide", file))


def loaded_libraries(program: Path) -> dict[str, Path]:
    """Where this machine finds each library, including those that other libraries need."""
    found = re.findall(r"^\t(\S+) => (/.*) \(0x", output_of("ldd", program), re.MULTILINE)
    return {name: Path(path) for name, path in found}


def needed_versions(file: Path) -> list[Version]:
    section = output_of("readelf", "--version-info", "--wide", file).partition("Version needs section")[2]
    starts = re.findall(r"Offset: (\w+)", section)
    versions, library, library_offset = [], "", 0
    for place, kind, name in re.findall(r"^ *(\w+): .*(File|Name): (\S+)", section, re.MULTILINE):
        offset = int(starts[0], 16) + int(place, 16)
        if kind == "File":
            library, library_offset = name, offset
        else:
            versions.append(Version(library, name, library_offset, offset))
    return versions


def symbols_of_version(file: Path, version: str) -> set[str]:
    return set(re.findall(rf"(\S+)@{re.escape(version)}$", output_of("nm", "--dynamic", file), re.MULTILINE))


def defined_symbols(file: Path) -> set[str]:
    return set(output_of("nm", "--dynamic", "--defined-only", "--just-symbols", file).split())


def drop_version(file: Path, version: Version) -> None:
    """Makes the symbols of that version plain ones, which any library may define."""
    for symbol in sorted(symbols_of_version(file, version.name)):
        output_of("patchelf", "--clear-symbol-version", symbol, file)
    # patchelf leaves the version on the list that the loader checks, so its record is unlinked here.
    chain = [one for one in needed_versions(file) if one.library == version.library]
    kept = [one.offset for one in chain if one.name != version.name]
    owner = chain[0].library_offset
    content = bytearray(file.read_bytes())
    struct.pack_into("=H", content, owner + VN_CNT, len(kept))
    struct.pack_into("=I", content, owner + VN_AUX, kept[0] - owner)
    for offset, following in zip(kept, [*kept[1:], kept[-1]]):
        struct.pack_into("=I", content, offset + VNA_NEXT, following - offset)
    file.write_bytes(content)
