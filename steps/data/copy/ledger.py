"""The lead's record of a copy: the rows of this pass and of earlier ones, and what those passes measured."""
from __future__ import annotations

import fcntl
import hashlib
import json
import os
import sqlite3
import time
from typing import IO, NamedTuple

from folder import records_folder, share_like_its_folder
from job import Job, Refusal
from messages import Plot, Repeat, Row
from records import part_of

VERSION = 1  # part of the file's name, so another version starts afresh
COMMIT_EVERY = 5  # seconds


class Manifest(NamedTuple):
    digest: str
    target_digest: str
    files: int
    size: int
    path: str


class Ledger:
    def __init__(self, job: Job) -> None:
        self.folder = records_folder(job.records, job.identity)
        self.lock = open(os.path.join(self.folder, "lock"), "w")
        share_like_its_folder(self.lock.name)
        try:
            fcntl.lockf(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise Refusal("another pass of this copy is running", "Wait for it, or end it: migrate abort") from None
        # What a record vouches for depends on these.
        terms = json.dumps([job.tool, job.remote, job.store, job.reader, job.writer, job.users, job.groups,
                            [word for word in job.options if not word.startswith("--bwlimit")]], sort_keys=True)
        self.terms = hashlib.sha256(terms.encode()).hexdigest()
        self.path = os.path.join(self.folder, f"{'contents' if job.hashes else 'sizes'}-{VERSION}.db")
        self.database = sqlite3.connect(self.path)
        # Exclusive locking spares a shared home folder SQLite's finer locks.
        self.database.executescript("""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA synchronous = NORMAL;
            PRAGMA secure_delete = OFF;
            CREATE TABLE IF NOT EXISTS passes (number INTEGER PRIMARY KEY, terms TEXT, began REAL, figures TEXT);
            CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, pass INTEGER, folder TEXT, first TEXT,
                                             size INTEGER, record BLOB, target_lines TEXT, lines TEXT);
            CREATE INDEX IF NOT EXISTS by_folder ON rows (folder, first, pass);
            CREATE TEMP TABLE current (id INTEGER PRIMARY KEY);
        """)
        self.oldest, = self.database.execute(
            "SELECT coalesce(max(number), 0) + 1 FROM passes WHERE terms != ? OR ?",
            (self.terms, not job.reuses_hashes)).fetchone()
        self.number = self.database.execute("INSERT INTO passes VALUES (NULL, ?, ?, NULL)",
                                            (self.terms, time.time())).lastrowid
        self.database.commit()
        self.committed = time.monotonic()
        share_like_its_folder(self.path)

    def records_for(self, plot: Plot) -> list[tuple[int, bytes]]:
        query = "SELECT id, record FROM rows WHERE pass >= ? AND pass < ? AND folder = ? AND length(record) > 0"
        given = (self.oldest, self.number, plot.folder)
        if plot.names is None:
            return sorted(self.database.execute(query, given), reverse=True)
        low, high = (plot.folder + name for name in (plot.names[0].partition(" ")[0], plot.names[0].rpartition(" ")[2]))
        within = self.database.execute(query + " AND first BETWEEN ? AND ?", (*given, low, high)).fetchall()
        # Slices are cut anew in each pass, so a row that begins before this one may reach into it.
        before = self.database.execute(query + " AND first < ? ORDER BY first DESC LIMIT 3", (*given, low)).fetchall()
        return sorted(before + within, reverse=True)

    def row(self, number: int) -> Row:
        return Row(*self.database.execute("SELECT folder, first, lines, target_lines, record FROM rows WHERE id = ?",
                                          (number,)).fetchone())

    def add(self, rows: list[Row], repeats: list[Repeat]) -> None:
        numbers = [repeat.row for repeat in repeats if not repeat.part]
        for row in rows + [part_of(self.row(number), *part) for number, part in repeats if part]:
            size = sum(map(int, row.lines.split()[1::3]))
            numbers.append(self.database.execute("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (
                self.number, row.folder, row.first, size, row.record, row.target_lines, row.lines)).lastrowid or 0)
        self.database.executemany("INSERT OR IGNORE INTO current VALUES (?)", zip(numbers))
        if time.monotonic() - self.committed > COMMIT_EVERY:
            self.database.commit()
            self.committed = time.monotonic()

    def earlier_passes(self) -> list[dict[str, float]]:
        """Those that came to their end, oldest first."""
        return [{**json.loads(figures), "began": began} for began, figures in self.database.execute(
            "SELECT began, figures FROM passes WHERE figures IS NOT NULL ORDER BY number")]

    def unfinished_since(self) -> float:
        began: float = self.database.execute("""SELECT min(began) FROM passes WHERE number >
            (SELECT coalesce(max(number), 0) FROM passes WHERE figures IS NOT NULL)""").fetchone()[0]
        return began

    def write_manifest(self, file: IO[bytes]) -> Manifest:
        ours, theirs = hashlib.sha256(), None
        files = size = 0
        # Only the numbers are sorted, since the lines would not fit in memory.
        for number, in self.database.execute("SELECT id FROM rows INDEXED BY by_folder WHERE id IN current "
                                             "ORDER BY first"):
            lines, target_lines, its_size = self.database.execute(
                "SELECT lines, target_lines, size FROM rows WHERE id = ?", (number,)).fetchone()
            if target_lines is not None and theirs is None:
                theirs = ours.copy()
            if theirs is not None:
                theirs.update((lines if target_lines is None else target_lines).encode())
            text = lines.encode()
            ours.update(text)
            file.write(text)
            files += text.count(b"\n")
            size += its_size
        return Manifest(ours.hexdigest(), (theirs or ours).hexdigest(), files, size, "")

    def keep_manifest(self, is_final: bool) -> Manifest:
        """A final pass's is named by its digest, and stays. Another's is replaced by the next."""
        draft = os.path.join(self.folder, "latest.manifest")
        with open(draft, "wb") as file:
            manifest = self.write_manifest(file)
        path = os.path.join(self.folder, manifest.digest + ".manifest") if is_final else draft
        share_like_its_folder(draft)
        os.replace(draft, path)
        return manifest._replace(path=path)

    def close_pass(self, figures: dict[str, float]) -> None:
        self.database.execute("UPDATE passes SET figures = ? WHERE number = ?", (json.dumps(figures), self.number))
        self.database.execute("DELETE FROM rows WHERE id IN (SELECT id FROM rows INDEXED BY by_folder "
                              "WHERE id NOT IN current)")
        self.database.commit()
