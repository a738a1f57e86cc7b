"""The work that is waiting. It is kept on disk, since the walk runs far ahead of the copy."""
from __future__ import annotations

import sqlite3
from collections import Counter
from enum import IntEnum

from entries import Stamps, size_in, unpack
from frames import dumps, loads
from messages import Piece, Plot, Sighting

FILE_COST = 1 << 16  # making a file takes about as long as sending this many bytes
MOST_FILES = 8192  # in a batch
MOST_COST = 8 << 30
LARGE = 1 << 20  # such files go first, by their order of size, so that none begins when the others are done


class Shelf(IntEnum):
    PLOTS = 0
    FILES = 1
    HARD_LINKED = 2
    TO_FINISH = 3
    SIGHTINGS = 4


def size_of(pieces: list[Piece]) -> int:
    return sum(size_in(stamp) for piece in pieces for stamp in piece.stamps.values())


def cost_of(pieces: list[Piece]) -> int:
    return size_of(pieces) + FILE_COST * sum(len(piece.stamps) for piece in pieces)


class Backlog:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.executescript("""
            CREATE TEMP TABLE waiting (shelf INTEGER, rank INTEGER, work BLOB);
            CREATE INDEX temp.by_rank ON waiting (shelf, rank);
        """)
        self.counts: Counter[Shelf] = Counter()
        self.cost: Counter[Shelf] = Counter()

    def put(self, shelf: Shelf, rank: int, work: Plot | Piece | Sighting) -> None:
        self.database.execute("INSERT INTO waiting VALUES (?, ?, ?)", (int(shelf), rank, dumps(work)))
        self.counts[shelf] += 1

    def first(self, shelf: Shelf) -> tuple[int, int, bytes]:
        row: tuple[int, int, bytes] = self.database.execute(
            "SELECT rowid, rank, work FROM waiting WHERE shelf = ? ORDER BY rank, rowid LIMIT 1",
            (int(shelf),)).fetchone()
        return row

    def drop(self, shelf: Shelf, row: int) -> None:
        self.database.execute("DELETE FROM waiting WHERE rowid = ?", (row,))
        self.counts[shelf] -= 1

    def pop(self, shelf: Shelf) -> bytes:
        row, _, work = self.first(shelf)
        self.drop(shelf, row)
        return work

    def add_plots(self, plots: list[Plot]) -> None:
        for plot in plots:
            self.put(Shelf.PLOTS, 0, plot._replace(records=[]))

    def take_plots(self, most: int) -> list[Plot]:
        plots: list[Plot] = []
        while self.counts[Shelf.PLOTS] and len(plots) < most and not (plots and plots[-1].names):
            plots.append(loads(self.pop(Shelf.PLOTS)))
        return plots

    def add_sightings(self, sightings: list[Sighting]) -> None:
        for sighting in sightings:
            self.put(Shelf.SIGHTINGS, 0, sighting)

    def take_sightings(self, most: int) -> list[Sighting]:
        return [loads(self.pop(Shelf.SIGHTINGS)) for _ in range(min(most, self.counts[Shelf.SIGHTINGS]))]

    def add_pieces(self, shelf: Shelf, pieces: list[Piece]) -> None:
        self.cost[shelf] += cost_of(pieces)
        is_of_files = shelf == Shelf.FILES
        for piece in pieces:
            small: Stamps = {}
            for name, stamp in piece.stamps.items():
                if is_of_files and size_in(stamp) < LARGE:
                    small[name] = stamp
                    continue
                if small:
                    self.put(shelf, 0, Piece(piece.folder, small))
                    small = {}
                status = unpack(stamp)
                # The names of one file have one rank, and stay in one batch.
                ranks = {Shelf.FILES: -status.size.bit_length(), Shelf.HARD_LINKED: status.inode % (1 << 62) + 1}
                self.put(shelf, ranks.get(shelf, 0), Piece(piece.folder, {name: stamp}))
            if small:
                self.put(shelf, 0, Piece(piece.folder, small))

    def take_pieces(self, shelf: Shelf, budget: float) -> list[Piece]:
        """At least one file, and more while they fit the budget."""
        pieces: list[Piece] = []
        budget = min(budget, MOST_COST)
        cost = files = last_rank = 0
        while self.counts[shelf]:
            row, rank, work = self.first(shelf)
            piece: Piece = loads(work)
            taken: Stamps = {}
            for name, stamp in piece.stamps.items():
                more = FILE_COST + size_in(stamp)
                is_full = files >= MOST_FILES or cost + more > budget
                if files and is_full and not (shelf == Shelf.HARD_LINKED and rank == last_rank):
                    break
                taken[name] = stamp
                cost, files, last_rank = cost + more, files + 1, rank
            pieces += [Piece(piece.folder, taken)] if taken else []
            if len(taken) < len(piece.stamps):
                rest = Piece(piece.folder, {name: one for name, one in piece.stamps.items() if name not in taken})
                self.database.execute("UPDATE waiting SET work = ? WHERE rowid = ?", (dumps(rest), row))
                break
            self.drop(shelf, row)
        self.cost[shelf] -= cost
        return pieces
