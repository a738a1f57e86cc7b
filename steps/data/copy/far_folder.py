"""An end of a copy that is a folder of another host: a Folder there, and its calls over SSH."""
from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from entries import Examined
from folder import Folder
from frames import dumps, last_words, loads, read_frame, start_program, write_frame
from job import LinkLost
from selection import Selection

MODULES = ["bundle", "job", "entries", "selection", "frames", "side", "traits", "folder", "far_folder"]
MOST_AHEAD = 64


def serve_folder() -> None:
    calls, answers = sys.stdin.buffer, sys.stdout.buffer
    turn_to_write, is_busy = threading.Lock(), threading.Event()

    def show_life() -> None:
        """With empty frames, which stop when the storage does."""
        with suppress(LinkLost, OSError):
            while is_busy.wait():
                time.sleep(patience / 8)
                os.statvfs(folder.root)
                with turn_to_write:
                    write_frame(answers, b"")

    with suppress(LinkLost):
        patience, *settings = loads(read_frame(calls))
        folder = Folder(*settings)
        threading.Thread(target=show_life, daemon=True).start()
        while True:
            method, arguments = loads(read_frame(calls))
            is_busy.set()
            try:
                result = getattr(folder, method)(*arguments)
                # Plain tuples are pickled several times as fast.
                answer = dumps((list(map(tuple, result)) if method == "examine" else result, None))
            except OSError as problem:
                answer = dumps((None, (problem.errno, problem.strerror, problem.filename)))
            is_busy.clear()
            with turn_to_write:
                write_frame(answers, answer)
    os._exit(0)


class FarFolder:
    """For a process's main thread, since it uses the alarm signal."""

    def __init__(self, shell: list[str], root: str, selection: Selection, threads: int, patience: float) -> None:
        self.errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors)
        assert self.process.stdin and self.process.stdout
        self.calls, self.answers = self.process.stdin, self.process.stdout
        self.patience = patience
        self.unanswered = 0
        self.method = ""  # the one last asked for
        signal.signal(signal.SIGALRM, self.give_up)
        with self.watching():
            start_program(self.calls, self.answers, MODULES, "serve_folder")
            write_frame(self.calls, dumps((patience, root, selection, False, threads)))

    def give_up(self, *_: object) -> None:
        raise LinkLost(f"the target was silent for {self.patience:.0f}s")

    @contextmanager
    def watching(self) -> Iterator[None]:
        signal.setitimer(signal.ITIMER_REAL, self.patience)
        try:
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except LinkLost as lost:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
                raise LinkLost(last_words(self.errors) or str(lost)) from None
            raise

    def ask(self, method: str, *arguments: object) -> None:
        """The caller may do its own end's work before it takes the answer."""
        self.method = method
        self.unanswered += 1
        with self.watching():
            write_frame(self.calls, dumps((method, arguments)))

    def ask_ahead(self, method: str, *arguments: object) -> None:
        """Saves a round trip. A failure is raised by a later call."""
        self.ask(method, *arguments)
        if self.unanswered > MOST_AHEAD:
            self.answer()

    def answer(self) -> Any:
        """That of the last call."""
        answers = []
        while self.unanswered:
            with self.watching():
                frame = read_frame(self.answers)
            if frame:
                answers.append(loads(frame))
                self.unanswered -= 1
        result, problem = next((answer for answer in answers if answer[1]), answers[-1])
        if problem:
            raise OSError(*problem)
        return [tuple.__new__(Examined, one) for one in result] if self.method == "examine" else result

    def call(self, method: str, *arguments: object) -> Any:
        self.ask(method, *arguments)
        return self.answer()
