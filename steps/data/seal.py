"""Makes ($ACTION is `seal`) or removes the mark by which target_folder.sh refuses to prepare $FOLDER for a copy.

The mark is an empty folder, which no manifest lists. It lies beside $FOLDER where it can, because a trainer may
take whatever is inside for a checkpoint.
"""
import os

from squashed_root import become_owner_of


def become_owner(folder: str) -> None:
    """A share may not let root write."""
    paths = [folder, *(os.path.join(folder, name) for name in os.listdir(folder))]
    statuses = (os.lstat(path) for path in paths if os.path.lexists(path))
    status = next((one for one in statuses if one.st_uid != 0), None)
    if status is not None:
        become_owner_of(status)


def set_mark(folder: str, wanted: bool) -> None:
    if os.geteuid() == 0 and os.path.isdir(folder):
        become_owner(folder)
    parent, name = os.path.split(folder)
    beside, inside = os.path.join(parent, ".migrate-sealed-" + name), os.path.join(folder, ".migrate-sealed")
    marks = list(filter(os.path.isdir, (beside, inside)))
    if not wanted:
        for mark in marks:
            os.rmdir(mark)
    elif not marks:
        os.stat(folder)
        os.mkdir(beside if os.access(parent, os.W_OK) else inside)


def main() -> None:
    try:
        set_mark(os.path.realpath(os.environ["FOLDER"]), os.environ["ACTION"] == "seal")
    except OSError as problem:
        raise SystemExit(f"{problem.filename}: {problem.strerror}")
    print("done")
