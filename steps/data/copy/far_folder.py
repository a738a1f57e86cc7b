"""An end of a copy that is a folder of another host: a Folder there, and its calls over SSH."""
from __future__ import annotations

import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

from entries import Examined
from folder import Folder
from frames import dumps, last_words, loads, read_frame, start_program, write_frame
from job import LinkLost
from selection import Selection

MODULES = ["bundle", "job", "entries", "selection", "frames", "side", "traits", "folder", "far_folder"]
MOST_AHEAD = 64


def serve_folder() -> None:
    calls, answers = sys.stdin.buffer, sys.stdout.buffer
    with suppress(LinkLost):
        folder = Folder(*loads(read_frame(calls)))
        while True:
            method, arguments = loads(read_frame(calls))
            try:
                result = getattr(folder, method)(*arguments)
                # Plain tuples are pickled several times as fast.
                answer = dumps((list(map(tuple, result)) if method == "examine" else result, None))
            except OSError as problem:
                answer = dumps((None, (problem.errno, problem.strerror, problem.filename)))
            write_frame(answers, answer)


class FarFolder:
    def __init__(self, shell: list[str], root: str, selection: Selection, threads: int) -> None:
        self.errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors)
        assert self.process.stdin and self.process.stdout
        self.unanswered = 0
        self.method = ""  # the one last asked for
        self.calls, self.answers = self.process.stdin, self.process.stdout
        try:
            start_program(self.calls, self.answers, MODULES, "serve_folder")
            write_frame(self.calls, dumps((root, selection, False, threads)))
        except LinkLost as lost:
            raise self.explained(lost) from None

    def explained(self, lost: LinkLost) -> LinkLost:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        return LinkLost(last_words(self.errors) or str(lost))

    def ask(self, method: str, *arguments: object) -> None:
        """The caller may do its own end's work before it takes the answer."""
        self.method = method
        self.unanswered += 1
        try:
            write_frame(self.calls, dumps((method, arguments)))
        except LinkLost as lost:
            raise self.explained(lost) from None

    def ask_ahead(self, method: str, *arguments: object) -> None:
        """Saves a round trip. A failure is raised by a later call."""
        self.ask(method, *arguments)
        if self.unanswered > MOST_AHEAD:
            self.answer()

    def answer(self) -> Any:
        """That of the last call."""
        try:
            answers = [loads(read_frame(self.answers)) for _ in range(self.unanswered)]
            self.unanswered = 0
            result, problem = next((answer for answer in answers if answer[1]), answers[-1])
        except LinkLost as lost:
            raise self.explained(lost) from None
        if problem:
            raise OSError(*problem)
        return [tuple.__new__(Examined, one) for one in result] if self.method == "examine" else result

    def call(self, method: str, *arguments: object) -> Any:
        self.ask(method, *arguments)
        return self.answer()
