"""An end of a copy that only rclone reaches: a bucket, or a folder behind one of its remotes."""
from __future__ import annotations

import json
import re
import stat
import subprocess
import tempfile
import time
from datetime import datetime
from typing import Any, Generator

from entries import MOST_LISTED, PARTIAL, STAMP, Examined, decoded, encoded, listing_of, unpack
from frames import last_words
from job import Refusal
from rclone import REMEDY, as_lines
from selection import Selection
from side import CROWDED, Abilities, Listed, cut_into_slices
from tool import cap_of

NOT_FOUND = (3, 4)  # rclone's exit codes
FOLDER = STAMP.pack(stat.S_IFDIR, 0, 0, 0, 0, 1, False)
SETTLING = 2  # seconds after which an object's time, which is in whole seconds, must show any further change


class NotThere(Exception):
    pass


def stamp_of(entry: dict[str, Any]) -> bytes:
    if entry["IsDir"]:
        return FOLDER
    # A listing may give fractions of a second, and a look at one object does not.
    whole = re.sub(r"\.\d+", "", entry["ModTime"]).replace("Z", "+00:00")
    moment = int(datetime.fromisoformat(whole).timestamp()) * 10**9
    return STAMP.pack(stat.S_IFREG, max(0, entry["Size"]), moment, moment, int(md5_of(entry)[:16] or "0", 16), 1, False)


def md5_of(entry: dict[str, Any]) -> str:
    """Empty for an object that was uploaded in parts."""
    return {name.lower(): str(value) for name, value in entry.get("Hashes", {}).items()}.get("md5", "")


class Store:
    def __init__(self, root: str, is_bucket: bool, selection: Selection) -> None:
        self.root, self.is_bucket, self.selection = root, is_bucket, selection
        # Such as --config. The tool's other options may not suit a listing.
        self.options = [word for word in selection.options if re.match(r"--(config|ca-cert|s3-|sftp-|no-check-c)\S*=|"
                                                                       r"--no-check-certificate", word)]
        if "--config" in selection.options[:-1]:
            self.options.append("--config=" + selection.options[selection.options.index("--config") + 1])
        self.bytes_read = 0

    def output_of(self, words: list[str], folder: str, paths: list[str] | None) -> Generator[str, None, None]:
        chosen = [] if paths is None else ["--files-from-raw=-", "--no-traverse"]
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(as_lines(paths or []))
            given.seek(0)
            command = ["rclone", *words, *chosen, *self.options, "--", self.root + decoded(folder)]
            try:
                process = subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=errors)
            except FileNotFoundError:
                raise Refusal("rclone is not installed", "Install it on the step's host and on each mover.") from None
            with process:
                assert process.stdout
                yield from (line.decode(errors="surrogateescape").rstrip("\n") for line in process.stdout)
            if process.returncode in NOT_FOUND:
                raise NotThere
            if process.returncode != 0:
                errors.seek(0)
                said = re.findall(r"(?s)Failed to .*", errors.read().decode(errors="replace")[-2000:])
                reason = " ".join(said[0].split())[:400] if said else last_words(errors)
                raise Refusal(f"rclone cannot read {self.root}{folder}: {reason}", REMEDY)

    def entries(self, folder: str, paths: list[str] | None, md5: bool) -> Generator[dict[str, Any], None, None]:
        words = ["lsjson", "--no-mimetype", "--use-server-modtime", *["--hash", "--hash-type=md5"] * md5]
        for line in self.output_of(words + ["--recursive", "--files-only"] * (paths is not None), folder, paths):
            if line.startswith("{"):
                yield json.loads(line.rstrip(","))

    def abilities(self) -> Abilities:
        return Abilities()

    def holds(self, paths: list[str]) -> list[bool]:
        return [bool(one.stamp) for one in self.examine(paths, False, False)]

    def listings(self, folders: list[tuple[str, str | None]]) -> list[Listed]:
        return [self.listing(folder, names) for folder, names in folders]

    def listing(self, folder: str, chosen: str | None) -> Listed:
        names = (chosen or "").split()
        listing = {name: FOLDER for name in names if name.endswith("/")}
        files = None if chosen is None else [name for name in names if name not in listing]
        try:
            for entry in self.entries(folder, files, self.is_bucket) if files != [] else ():
                listing[encoded(entry["Path"]) + "/" * entry["IsDir"]] = stamp_of(entry)
                if chosen is None and len(listing) > MOST_LISTED:
                    return CROWDED
        except NotThere:
            return None
        selected = {name: stamp for name, stamp in listing.items()
                    if name != PARTIAL + "/" and not self.selection.leaves_out(decoded(folder + name))}
        return listing_of(FOLDER, selected)

    def slices(self, folder: str, bounds: list[str] | None) -> list[str]:
        try:
            names = [encoded(name) for name in self.output_of(["lsf"], folder, None)]
        except NotThere:
            names = []
        return cut_into_slices(names, bounds)

    def examine(self, paths: list[str], hashes: bool, md5: bool) -> list[Examined]:
        """Reads no object: where `hashes` are wanted, the content is left unknown, and download() gives it."""
        try:
            found = {encoded(one["Path"]): one for one in self.entries("", paths, self.is_bucket or hashes)}
        except NotThere:
            found = {}
        return [Examined(stamp_of(found[path]), "" if hashes else "-", md5_of(found[path]))
                if path in found else Examined() for path in paths]

    def download(self, stamps: dict[str, bytes], rate: float) -> dict[str, str]:
        """SHA-256 by path. What cannot be read has none."""
        newest = max(unpack(stamp).changed for stamp in stamps.values()) / 1e9
        time.sleep(max(0, min(SETTLING, newest + SETTLING - time.time())) * self.is_bucket)
        self.bytes_read += sum(unpack(stamp).size for stamp in stamps.values())
        try:
            lines = list(self.output_of(["hashsum", "sha256", "--download", *cap_of(rate)], "", list(stamps)))
        except NotThere:
            return {}
        return {encoded(line[66:]): line[:64] for line in lines if re.match(r"[0-9a-f]{64}  ", line)}

    def remove(self, paths: list[str]) -> None:
        files = [path for path in paths if not path.endswith("/")]
        try:
            if files:
                list(self.output_of(["delete"], "", files))
            for folder in paths if not self.is_bucket else ():
                if folder.endswith("/"):
                    list(self.output_of(["rmdirs"], folder, None))
        except NotThere:
            pass
