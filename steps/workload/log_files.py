"""Answers the JSON request in its argument from the files at its `paths`."""
import glob
import json
import os
import stat
import sys
from typing import List

import excerpt


def files_at(paths: List[str]) -> List[str]:
    files = []
    for path in paths:
        try:
            os.stat(path)
            matches = [path]
        except (FileNotFoundError, NotADirectoryError):
            matches = sorted(glob.glob(path))
        # Reading a pipe or a device could take the job's output, or never end.
        files += [os.path.realpath(match) for match in matches if stat.S_ISREG(os.stat(match).st_mode)]
    return files


def main() -> None:
    request = json.loads(sys.argv[1])
    try:
        excerpt.answer(request, {path: path for path in files_at(request["paths"])})
    except OSError as error:
        raise SystemExit(f"{error.filename}: {error.strerror}")
