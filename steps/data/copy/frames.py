"""Messages over a pipe, and the start of this program at its other end."""
from __future__ import annotations

import io
import pickle
import struct
import sys
from typing import IO, Any

from job import LinkLost

LENGTH = struct.Struct("<Q")
GREETING = b"migrate-copy\n"
# The remote command is only `sh`, so that no login shell has anything to unquote. That may read ahead, so the program
# is sent once Python has said that it is there.
BOOTSTRAP = b"""exec python3 -I -S -c 'import pickle, sys
print("\\nmigrate-copy", flush=True)
launcher, sources = pickle.load(sys.stdin.buffer)
exec(launcher)
run(sources)'
"""
CARRIERS = ("entries", "job", "messages", "records", "selection", "side")


class Reader(pickle.Unpickler):
    """Builds only this program's own records, so that the far end can have nothing run here."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("re", "_compile"):
            return super().find_class(module, name)
        found = vars(sys.modules[module]).get(name) if module in CARRIERS else None
        if not isinstance(found, type) or found.__module__ != module:
            raise pickle.UnpicklingError(f"{module}.{name} is no message")
        return found


def dumps(message: object) -> bytes:
    return pickle.dumps(message, protocol=4)


def loads(body: bytes) -> Any:
    return Reader(io.BytesIO(body)).load()


def write_frame(pipe: IO[bytes], body: bytes) -> None:
    try:
        pipe.write(LENGTH.pack(len(body)))
        pipe.write(body)
        pipe.write(b"\n")  # srun holds back an unfinished line
        pipe.flush()
    except (OSError, ValueError):
        raise LinkLost("the connection closed") from None


def read_frame(pipe: IO[bytes]) -> bytes:
    head = pipe.read(LENGTH.size)
    if len(head) == LENGTH.size:
        length = LENGTH.unpack(head)[0]
        body = pipe.read(length)
        if len(body) == length and pipe.read(1) == b"\n":
            return body
    raise LinkLost("the connection closed")


def start_program(to_shell: IO[bytes], from_shell: IO[bytes], modules: list[str], role: str) -> None:
    """Has a shell run the function `role`, which the last of the modules defines."""
    sources = {name: vars(sys.modules[name])["__source__"] for name in modules}
    sources["role"] = f"from {modules[-1]} import {role} as main"
    try:
        to_shell.write(BOOTSTRAP)
        to_shell.flush()
        if GREETING not in from_shell:  # which also skips what a login script prints
            raise LinkLost("the connection closed")
        to_shell.write(dumps((sources["bundle"], sources)))
        to_shell.flush()
    except OSError:
        raise LinkLost("the connection closed") from None


def last_words(errors: IO[bytes]) -> str:
    """The line of a program's complaints that says most."""
    errors.seek(0)
    lines = [line for line in errors.read()[-8192:].decode(errors="replace").splitlines() if line.strip()]
    # srun ends by repeating the exit code.
    telling = [line for line in lines if not line.startswith("srun: ")] or lines
    return telling[-1].strip()[:300] if telling else ""
