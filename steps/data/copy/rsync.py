"""Sends files with rsync."""
from __future__ import annotations

import os
import re
import shlex
import shutil
import stat
from typing import Callable

from entries import PARTIAL, decoded, unpack
from job import Job, LinkLost, Refusal, Target, as_account
from selection import Selection
from side import Abilities
from tool import Batch, Sent, cap_of, refuse_if_full, run_tool

PROGRESS = ["--info=progress2", "--outbuf=L"]
STANDSTILL = 5  # times the patience. rsync's own --timeout takes its own keep-alives for progress.
SMALL = 1 << 14
# Exit codes. Any other but 0 and 24, for files that vanished, tells of a process or a connection that was lost.
MISUSED = (1, 2, 4)
SOME_FAILED = (3, 11, 23, 25)
# What a file that is being written causes. The comparison tells whether it matters.
HARMLESS = re.compile(r"vanished|\[sender\].*\((2|61)\)$|failed verification|^rsync (error|warning):")


def words_of_option(job: Job, long: str, short: str = "") -> list[str]:
    """The command that is the value of its last use in `options`."""
    values = [word[len(long) + 1:] for word in job.options if word.startswith(long + "=")]
    values += [value for word, value in zip(job.options, job.options[1:]) if word and word in (long, short)]
    return shlex.split(values[-1]) if values else []


def shell_at_target(job: Job) -> list[str]:
    """Under the account that rsync has there."""
    program = words_of_option(job, "--rsync-path")
    return [*program[:-1], "sh"] if program[:1] == ["sudo"] else as_account(job.writer, ["sh"])


def remote_shell(job: Job, target: Target, socket: str) -> list[str]:
    """With OpenSSH, all of a stream's rsyncs share one connection, and no two streams do."""
    words = words_of_option(job, "--rsh", "-e") or list(target.ssh)
    if os.path.basename(words[0]) == "ssh":
        for setting in ("ControlMaster=auto", "ControlPersist=no", f"ControlPath={socket}",
                        f"ServerAliveInterval={max(1, round(job.patience / 4))}"):
            words += ["-o", setting]
    return as_account(job.login, words)


def make_socket_folder(job: Job, folder: str) -> None:
    if job.login:
        shutil.chown(folder, job.login)


def as_one_option(words: list[str]) -> str:
    """rsync splits its remote shell at spaces, and takes a doubled quote for one."""
    return " ".join("'" + word.replace("'", "''") + "'" for word in words)


def left_by_rsync(job: Job, name: str, stamp: bytes) -> str:
    """The file that was being written as this one, if an rsync of an unfinished pass died with it. Else empty."""
    status, parts = unpack(stamp), re.fullmatch(r"\.(.+)\.[A-Za-z0-9]{6}", name)
    is_temporary = status.mode == stat.S_IFREG | 0o600 and status.modified >= job.unfinished_since * 1e9
    return parts[1] if parts and is_temporary and job.tool == "rsync" else ""


def number_after(label: bytes, text: bytes) -> int:
    found = re.search(label + rb": ([\d,]+)", text)
    return int(found[1].replace(b",", b"")) if found else 0


class Rsync:
    def __init__(self, job: Job, selection: Selection, target: Target, shell: list[str], abilities: Abilities,
                 on_advance: Callable[[int], None]) -> None:
        self.job, self.selection, self.on_advance = job, selection, on_advance
        self.ends = [job.source + "/", f"{target.address}:{job.destination}/"]
        self.words = ["rsync", "--archive", "--hard-links", "--protect-args", "--rsh=" + as_one_option(shell)]
        if not any(option.startswith(("--inplace", "--append")) for option in job.options):
            self.words.append(f"--partial-dir={PARTIAL}")
        if abilities.holds_acls:
            self.words.append("--acls")
        if abilities.holds_attributes:
            # The other namespaces describe the file system, such as Lustre's stripes, or the host.
            self.words += ["--xattrs", "--filter=-x! user.*"]
        if job.reader:
            self.words.append("--copy-as=" + job.reader)
        if job.writer:
            self.words.append("--rsync-path=" + " ".join(as_account(job.writer, ["rsync"])))
        for option, names in (("--usermap=", job.users), ("--groupmap=", job.groups)):
            if names and (abilities.is_root or names is job.groups):
                self.words.append(option + ",".join(f"{old}:{new}" for old, new in names.items()))
        if job.options:  # so that a mistyped one is found before anything is deleted
            self.run([*job.options, "--version"], b"", 0)

    def send(self, batch: Batch) -> Sent:
        words = ["--files-from=-", "--from0", "--no-implied-dirs", "--ignore-missing-args", *self.selection.options,
                 "--no-recursive"]
        # --sparse has the receiver write a kilobyte at a time.
        words += ["--sparse"] * batch.is_sparse + ["--ignore-times"] * batch.ignores_times
        # A line for each small file would slow the copy, and such a batch is soon done.
        words += PROGRESS if batch.rate or batch.size > len(batch.paths) * SMALL else []
        names = b"".join(b"./" + os.fsencode(decoded(path).rstrip("/")) + b"\0" for path in batch.paths)
        return self.run(words, names, batch.rate)

    def send_whole(self, rate: float) -> Sent:
        excludes = [f"--exclude={pattern}" for pattern in ("/" + self.job.mark, *self.job.excludes)]
        deletion = ["--delete"] * (self.job.extra == "delete")
        return self.run(["--sparse", *PROGRESS, *deletion, *excludes, *self.job.options], b"", rate)

    def run(self, options: list[str], names: bytes, rate: float) -> Sent:
        reporting = ["--info=stats2", "--no-human-readable"]
        ran = run_tool([*self.words, *options, *cap_of(rate), *reporting, *self.ends], names, self.note_advance,
                       STANDSTILL * self.job.patience)
        complaints = [line for line in ran.complaints if not HARMLESS.search(line)]
        if ran.code != 0:
            refuse_if_full(complaints)
        said = "rsync: " + (complaints or ran.complaints or [f"it exited {ran.code}"])[0][:300].replace("rsync: ", "")
        if ran.code in MISUSED:
            raise Refusal(said, "Check `options`. Both ends need rsync 3.1 or later, and `as_owner` 3.2.")
        if ran.code not in (0, 24, *SOME_FAILED):
            raise LinkLost(said)
        counts = (number_after(label, ran.last_output) for label in (
            b"regular files transferred", b"Total transferred file size", b"Total bytes sent"))
        return Sent(next(counts), next(counts), next(counts), said * (ran.code in SOME_FAILED and bool(complaints)),
                    number_after(b"Number of deleted files", ran.last_output))

    def note_advance(self, output: bytes) -> None:
        amounts = re.findall(rb"\r +([\d,]+) +\d+%", output)
        self.on_advance(int(amounts[-1].replace(b",", b"")) if amounts else 0)
