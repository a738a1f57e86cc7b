"""The lead's record of a copy: the rows of this pass and of earlier ones, and what those passes measured."""
from __future__ import annotations

import fcntl
import hashlib
import json
import os
import sqlite3
import time
from typing import IO, NamedTuple

from folder import records_folder
from job import Job, Refusal
from messages import Plot, Row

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
            PRAGMA page_size = 16384;
            PRAGMA synchronous = NORMAL;
            PRAGMA secure_delete = OFF;
            CREATE TABLE IF NOT EXISTS passes (number INTEGER PRIMARY KEY, terms TEXT, began REAL, figures TEXT);
            CREATE TABLE IF NOT EXISTS rows (pass INTEGER, folder TEXT, first TEXT, target_lines TEXT, lines TEXT,
                                             record BLOB);
            CREATE INDEX IF NOT EXISTS by_folder ON rows (folder, first, pass);
            CREATE INDEX IF NOT EXISTS in_order ON rows (pass, first);
        """)
        self.oldest, = self.database.execute(
            "SELECT coalesce(max(number), 0) + 1 FROM passes WHERE terms != ? OR ?",
            (self.terms, not job.reuses_hashes)).fetchone()
        self.number = self.database.execute("INSERT INTO passes VALUES (NULL, ?, ?, NULL)",
                                            (self.terms, time.time())).lastrowid
        self.committed = time.monotonic()

    def records_for(self, plot: Plot) -> list[bytes]:
        query = "SELECT record FROM rows INDEXED BY by_folder WHERE pass >= ? AND pass < ? AND folder = ?"
        given = (self.oldest, self.number, plot.folder)
        if plot.names is None:
            return [record for record, in self.database.execute(query, given)]
        low, high = (plot.folder + name for name in (plot.names[0].partition(" ")[0], plot.names[0].rpartition(" ")[2]))
        within = self.database.execute(query + " AND first BETWEEN ? AND ?", (*given, low, high)).fetchall()
        # Slices are cut anew in each pass, so a row that begins before this one may reach into it.
        before = self.database.execute(query + " AND first < ? ORDER BY first DESC LIMIT 3", (*given, low)).fetchall()
        return [record for record, in before + within]

    def add(self, rows: list[Row]) -> None:
        self.database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", (
            (self.number, row.folder, row.first, row.target_lines, row.lines, row.record) for row in rows))
        if time.monotonic() - self.committed > COMMIT_EVERY:
            self.database.commit()
            self.committed = time.monotonic()

    def earlier_passes(self) -> list[dict[str, float]]:
        """Those that came to their end, oldest first."""
        return [{**json.loads(figures), "began": began} for began, figures in self.database.execute(
            "SELECT began, figures FROM passes WHERE figures IS NOT NULL ORDER BY number")]

    def write_manifest(self, file: IO[bytes]) -> Manifest:
        ours, theirs = hashlib.sha256(), None
        files = size = 0
        for lines, target_lines in self.database.execute(
                "SELECT lines, target_lines FROM rows WHERE pass = ? ORDER BY first", (self.number,)):
            if target_lines is not None and theirs is None:
                theirs = ours.copy()
            if theirs is not None:
                theirs.update((lines if target_lines is None else target_lines).encode())
            text = lines.encode()
            ours.update(text)
            file.write(text)
            files += text.count(b"\n")
            size += sum(map(int, text.split()[1::3]))
        return Manifest(ours.hexdigest(), (theirs or ours).hexdigest(), files, size, "")

    def keep_manifest(self, is_final: bool) -> Manifest:
        """A final pass's is named by its digest, and stays. Another's is replaced by the next."""
        draft = os.path.join(self.folder, "latest.manifest")
        with open(draft, "wb") as file:
            manifest = self.write_manifest(file)
        path = os.path.join(self.folder, manifest.digest + ".manifest") if is_final else draft
        os.replace(draft, path)
        return manifest._replace(path=path)

    def close_pass(self, figures: dict[str, float]) -> None:
        self.database.execute("UPDATE passes SET figures = ? WHERE number = ?", (json.dumps(figures), self.number))
        self.database.execute("DELETE FROM rows WHERE pass < ?", (self.number,))
        self.database.commit()
