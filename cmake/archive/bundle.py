"""Puts a program's libraries beside it, so that all it needs from the system is glibc 2.34."""

import os
import re
import shutil
from pathlib import Path

import elf

OLDEST_GLIBC = (2, 34)
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv))\.so\.\d+")


def is_too_new(version: elf.Version) -> bool:
    """Versions without a number count too: GLIBC_PRIVATE ties a file to one build, and GLIBC_ABI_* came later."""
    if not GLIBC.fullmatch(version.library):
        return False
    number = re.fullmatch(r"GLIBC_([\d.]+)", version.name)
    return number is None or tuple(map(int, number[1].split("."))) > OLDEST_GLIBC


def use_fallbacks(file: Path, fallbacks: Path) -> bool:
    """Points the file at `fallbacks` for the functions that an old glibc lacks. Says whether it changed the file."""
    offered = elf.defined_symbols(fallbacks)
    replaceable = [version for version in elf.needed_versions(file)
                   if is_too_new(version) and set() < elf.symbols_of_version(file, version.name) <= offered]
    for version in replaceable:
        elf.drop_version(file, version)
    if replaceable:
        elf.output_of("patchelf", "--add-needed", fallbacks.name, file)
    return bool(replaceable)


def add_libraries(program: Path, folder: Path, fallbacks: Path) -> tuple[list[Path], list[str]]:
    """Fills `folder`. Returns the files that it copied, and the names of those that it then changed."""
    originals = {name: path for name, path in elf.loaded_libraries(program).items() if not GLIBC.fullmatch(name)}
    folder.mkdir(parents=True)
    shutil.copy(fallbacks, folder)
    changed = []
    for name, original in originals.items():
        shutil.copy(original, folder / name)
        if use_fallbacks(folder / name, fallbacks):
            changed.append(name)
    # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, and wins over the LD_LIBRARY_PATH that a head
    # node's modules set. Unlike a wrapper's variables, it does not reach the programs that this one starts.
    relative = os.path.relpath(folder, program.parent)
    elf.output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{relative}", program)
    return list(originals.values()), changed


def unmet_needs(program: Path, folder: Path) -> list[str]:
    """What a system that has only the oldest glibc could not give."""
    faults = []
    for file in [program, *sorted(folder.iterdir())]:
        for library in elf.needed_libraries(file):
            if not GLIBC.fullmatch(library) and not (folder / library).exists():
                faults.append(f"{file.name} needs {library}, which is neither in glibc nor in the archive")
        for version in filter(is_too_new, elf.needed_versions(file)):
            symbols = sorted(elf.symbols_of_version(file, version.name))
            faults.append(f"{file.name} needs {version.name}" + (f" for {', '.join(symbols)}" if symbols else ""))
    # A library with a search path of its own would look for its needs on the system.
    for name, path in elf.loaded_libraries(program).items():
        if not GLIBC.fullmatch(name) and path.resolve().parent != folder.resolve():
            faults.append(f"{name} is loaded from {path.parent}, not from the archive")
    return faults
