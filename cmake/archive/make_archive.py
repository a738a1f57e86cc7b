"""Makes the archive that runs on any Linux with glibc 2.34 and OpenSSH. It packs the build's own binary.

usage: make_archive.py BUILD_FOLDER OUTPUT_FOLDER
"""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import bundle
import licences
from elf import output_of

CURE = "Build on Debian 12, and add any function that glibc 2.34 lacks to cmake/archive/glibc_fallbacks.cpp."


def lay_out(build: Path, top: Path) -> None:
    output_of("cmake", "--install", build, "--prefix", top, "--strip")
    program, folder = top / "bin/migrate", top / "lib/migrate"
    libraries, changed = bundle.add_libraries(program, folder, build / "libmigrate_glibc_fallbacks.so")
    if faults := bundle.unmet_needs(program, folder):
        sys.exit("\n  ".join(["no archive was made, because it would not run with glibc 2.34 alone:", *faults, CURE]))
    licences.write(top / "share/doc/migrate/third-party", libraries, changed)


def main(build: Path, output: Path) -> None:
    version = output_of(build / "migrate", "--version").split()[-1]
    name = f"migrate-{version}-linux-{platform.machine()}"
    archive = output / f"{name}.tar.gz"
    archive.unlink(missing_ok=True)  # so that an earlier one cannot pass for this build's
    with tempfile.TemporaryDirectory() as stage:
        lay_out(build, Path(stage, name))
        packed = Path(stage, archive.name)
        output_of("tar", "--create", "--gzip", "--file", packed, "--directory", stage, "--sort=name", "--owner=0",
                  "--group=0", "--numeric-owner", "--mode=u+rw,go=rX", name)
        shutil.move(packed, archive)
    print(archive)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"no archive was made: {error}")
