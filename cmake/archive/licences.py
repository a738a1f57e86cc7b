"""Gathers the licences of the code that the archive carries, from the Debian packages that it came from."""

import re
import shutil
from pathlib import Path

from elf import output_of

HERE = Path(__file__).parent
COMMON_LICENCES = Path("/usr/share/common-licenses")
ONLY_IN_TESTS = ("libgtest-dev", "libgmock-dev")


def package_of(library: Path) -> str:
    # By the last two parts of the path, because dpkg knows some files under /lib and others under /usr/lib.
    real = library.resolve()
    return output_of("dpkg-query", "--search", f"*/{real.parent.name}/{real.name}").split(":")[0]


def source_of(package: str) -> str:
    return output_of("dpkg-query", "--show", "--showformat=${source:Package}=${source:Version}\n", package).split()[0]


def header_packages() -> list[str]:
    """Code from headers is compiled into the program, also where there is no library to copy."""
    packages = (HERE.parent / "packages/build.txt").read_text().split()
    return [package for package in packages if package.endswith("-dev") and package not in ONLY_IN_TESTS]


def copy_licence(package: str, folder: Path) -> None:
    """Debian's copyright files only refer to the common licences, so those are copied too."""
    text = Path("/usr/share/doc", package, "copyright").read_bytes()
    (folder / f"{package}.txt").write_bytes(text)
    for name in re.findall(rb"common-licenses/([\w.-]*\w)", text):
        shutil.copy(COMMON_LICENCES / name.decode(), folder / "common-licenses")


def write(folder: Path, libraries: list[Path], changed: list[str]) -> None:
    carried = [(library.name, package_of(library)) for library in sorted(libraries, key=lambda path: path.name)]
    sources = {source_of(package) for _, package in carried}
    carried += [("(compiled in)", package) for package in header_packages() if source_of(package) not in sources]
    (folder / "common-licenses").mkdir(parents=True)
    for _, package in carried:
        copy_licence(package, folder)
    rows = [("File", "Licence", "Debian source package")]
    rows += [(name, f"{package}.txt", source_of(package)) for name, package in carried]
    table = "\n".join(f"  {name:22} {licence:26} {source}" for name, licence, source in rows)
    (folder / "NOTICE").write_text((HERE / "NOTICE.in").read_text().format(table=table, changed=", ".join(changed)))
