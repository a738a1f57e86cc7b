"""What 50 open pages of the board cost a run on many hosts, and how far they lag behind its log."""

import contextlib
import itertools
import os
import re
import socket
import statistics
import threading
import time
import zlib
from datetime import datetime
from pathlib import Path

from figures import judge
from offline import seconds_of
from support.board import Board
from support.sshd import Site

PAGES = 50
STEPS = 5
PAUSE = 0.4  # as in page.js
# Linux shares the cores between sessions. In one, the run, the board and the pages would have one host's share in all.
OWN_TERMINAL = {"start_new_session": True}
SCREENS = ["now", "phases", "gate?phase=phase1", "jobs", "nodes", "nodes?metric=s0.stdout", "node?host=n0001",
           "waiting", "log"]


class Page(threading.Thread):
    """Asks what a browser's page asks, as often. It draws nothing, since a real one does that on another machine."""

    def __init__(self, board, screen, delay):
        super().__init__(daemon=True)
        self.board, self.screen, self.delay = board, screen, delay
        self.closing = threading.Event()
        self.heard = []  # on the page of the log: when it was answered, and how many events that showed
        self.answers = 0
        self.has_ended_well = False

    def run(self):
        time.sleep(self.delay)
        tag = b""
        request = (f"GET {self.board.path}screens/{self.screen} HTTP/1.1\r\nHost: {self.board.host}\r\n"
                   "Accept-Encoding: gzip, deflate\r\nIf-None-Match: ").encode()
        with self.board.connect() as connection:
            while not self.closing.is_set():
                asked = time.monotonic()
                connection.sendall(request + tag + b"\r\n\r\n")
                header, body = self.answer(connection)
                tag = re.search(rb"ETag: (\S+)", header)[1]
                self.answers += 1
                if body and self.screen == "log":
                    count = re.search(rb"The log has (\d+) event", zlib.decompress(body))[1]
                    self.heard.append((time.time(), int(count)))
                time.sleep(max(0, asked + PAUSE - time.monotonic()))
        self.has_ended_well = True

    @staticmethod
    def answer(connection):
        header, _, body = connection.recv(1 << 20).partition(b"\r\n\r\n")
        assert header[9:12] in (b"200", b"304"), header
        length = re.search(rb"Content-Length: (\d+)", header)
        return header, body + (connection.recv(int(length[1]) - len(body), socket.MSG_WAITALL)
                               if length and int(length[1]) > len(body) else b"")


def cpu_seconds_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def lags(site, pages):
    """For each update of a page of the log, how long ago the run had committed the oldest event that was new to it."""
    committed = {}
    log = (site.folder / ".migrate" / "migrate.log").read_text()
    for when, first, last in re.findall(r"(?m)^(\S+) .* log: committed events (\d+) to (\d+)", log):
        committed.update(dict.fromkeys(range(int(first), int(last) + 1), datetime.fromisoformat(when).timestamp()))
    return [when - committed[before + 1] for page in pages
            for (_, before), (when, count) in itertools.pairwise(page.heard) if count > before]


def trial(hosts, pages_open, *options):
    with Site(hosts) as site, contextlib.ExitStack() as stack:
        site.write_runbook([{"id": f"s{number}", "run": "uname -r"} for number in range(STEPS)])
        if not pages_open:
            return seconds_of(site.command("run", "phase1", *options), **OWN_TERMINAL), None, None
        board = Board(stack.callback, site.folder, **OWN_TERMINAL)
        pages = [Page(board, SCREENS[number % len(SCREENS)], PAUSE * number / PAGES) for number in range(PAGES)]
        for page in pages:
            page.start()
        time.sleep(1)
        before = cpu_seconds_of(board.process)
        seconds = seconds_of(site.command("run", "phase1", *options), **OWN_TERMINAL)
        cpu = cpu_seconds_of(board.process) - before
        time.sleep(1)
        for page in pages:
            page.closing.set()
        for page in pages:
            page.join()
            assert page.has_ended_well and page.answers > seconds / PAUSE / 2, "a page was not served"
        return seconds, cpu, lags(site, pages)


def pair(hosts, watched_first):
    """The run alone, and watched. Each goes first in turn, so that a machine that slows down favours neither."""
    results = {pages_open: trial(hosts, pages_open) for pages_open in (watched_first, not watched_first)}
    return results[False], results[True]


def board(options):
    print(f"{PAGES} open pages, over {len(SCREENS)} screens, beside a run of {STEPS} steps on {options.many} hosts")
    pairs = [pair(options.many, number % 2 == 1) for number in range(options.repetitions)]
    alone = statistics.median(without[0] for without, _ in pairs)
    watched, cpu = (statistics.median(watched[field] for _, watched in pairs) for field in (0, 1))
    print(f"  {alone:.2f} s alone, {watched:.2f} s watched; the board used {cpu:.2f} s of CPU")
    print("  each pair: " + ", ".join(f"{without[0]:.1f} and {watched[0]:.1f}" for without, watched in pairs))
    judge("per cent slower", 100 * (watched / alone - 1), at_most=10)
    # At 64 hosts at a time the board gets a sixty-fourth of the cores, which no real host would take from it.
    for fanout, behind in [(64, [lag for _, watched in pairs for lag in watched[2]]),
                           (4, trial(options.many, True, "--fanout", "4")[2])]:
        most = statistics.quantiles(behind, n=100)[-1]
        print(f"  {fanout} hosts at a time: a page is {statistics.median(behind):.2f} s behind the log, "
              f"and in 99 updates of 100 at most {most:.2f} s")
    judge("seconds behind, at 4 hosts at a time", most, at_most=1)
