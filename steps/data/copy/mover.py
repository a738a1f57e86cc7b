"""A mover: a process for each stream, which takes tasks from the lead. When one of them fails, all of them end."""
from __future__ import annotations

import errno
import fcntl
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from typing import IO, NoReturn

from delivery import count_sent, deliver, finish
from ends import Ends, acting_as, open_source
from far_folder import FarFolder
from frames import dumps, loads, read_frame, write_frame
from job import LinkLost, Refusal, is_bucket
from messages import (Advance, Briefing, CopyWhole, Deliver, Ending, Finish, LookAgain, Outcome, Ready, Survey, Task,
                      new_outcome)
from rclone import define_remotes
from rsync import make_socket_folder
from second_look import look_again
from survey import survey

WHOLE_MOVER = 255  # a frame's first byte is the number of its stream, or this


def mounts_below(folder: str) -> list[str]:
    root = os.fsencode(os.path.realpath(folder)) + b"/"
    with open("/proc/self/mounts", "rb") as table:
        points = {line.split()[1].decode("unicode_escape").encode("latin-1") for line in table}
    return sorted(os.fsdecode(point[len(root):]) for point in points if point.startswith(root))


class Uplink:
    """The pipe to the lead, which all the processes share."""

    def __init__(self) -> None:
        self.lock_file = tempfile.TemporaryFile()
        self.lock = threading.Lock()

    def say(self, stream: int, message: object) -> None:
        body = bytes([stream]) + dumps(message)
        with self.lock:
            fcntl.lockf(self.lock_file, fcntl.LOCK_EX)
            try:
                write_frame(sys.stdout.buffer, body)
            finally:
                fcntl.lockf(self.lock_file, fcntl.LOCK_UN)


def perform(ends: Ends, task: Task) -> Outcome:
    if isinstance(task, Survey):
        return survey(ends, task)
    if isinstance(task, Deliver):
        return deliver(ends, task)
    if isinstance(task, Finish):
        return finish(ends, task)
    if isinstance(task, LookAgain):
        return look_again(ends, task)
    outcome = new_outcome()
    if isinstance(task, CopyWhole):
        count_sent(outcome.tally, ends.tool.send_whole(task.rate))
        return outcome
    try:
        arguments = (ends.job.records, ends.job.identity, *task)
        if isinstance(ends.target, FarFolder) and not task.is_last:
            ends.target.ask_ahead("keep_record", *arguments)
            return outcome
        path = ends.at_target("keep_record", *arguments)
        outcome.tally.add("kept_at", task.is_last, f"{ends.target_name}:{path}" * task.is_last)
    except OSError as problem:
        outcome.tally.add("not_kept", name=f"{problem.filename}: {problem.strerror}")
    return outcome


def run_stream(briefing: Briefing, number: int, tasks: IO[bytes], uplink: Uplink, sockets: str) -> None:
    target = briefing.targets[number]
    try:
        ends = Ends(briefing.job, briefing.selection, target, f"{sockets}/{number}",
                    lambda done: uplink.say(number, Advance(done)))
        uplink.say(number, Ready(ends.abilities.free_bytes, ends.abilities.free_inodes))
        while True:
            uplink.say(number, perform(ends, loads(read_frame(tasks))))
    except LinkLost as lost:
        ending = Ending(str(lost), "", target)
    except Refusal as refusal:
        ending = Ending(refusal.args[0], refusal.args[1], None)
    except OSError as problem:
        is_full = problem.errno in (errno.ENOSPC, errno.EDQUOT)
        ending = Ending(f"{'the target is full: ' * is_full}{problem.filename}: {problem.strerror}",
                        "Put that right, and run the step again. It goes on where it stopped.", None)
    except Exception:
        ending = Ending(traceback.format_exc(limit=-2), "", None)
    with suppress(LinkLost):
        uplink.say(number, ending)


def fault_in_source(briefing: Briefing) -> str:
    """A mover that lacks a mount would see an empty folder, and take that for the truth."""
    job = briefing.job
    if is_bucket(job.source):
        return ""
    with acting_as(job.reader):
        source = open_source(job, briefing.selection._replace(follows=""))
        if briefing.witnesses and not any(one.stamp for one in source.examine(briefing.witnesses, False, False)):
            return f"{job.source} there is not the folder that the step's host has"
        missing = sorted(set(briefing.mounts) - set(mounts_below(job.source)))
    return f"{job.source}/{missing[0]} is not mounted there" if missing else ""


class Watch:
    """Ends the mover with all its tools: when told to, when a stream ends, or when the lead falls silent."""

    def __init__(self, briefing: Briefing, uplink: Uplink, sockets: str) -> None:
        self.job, self.uplink, self.sockets = briefing.job, uplink, sockets
        self.heard = time.monotonic()

    def end(self, *_: object) -> NoReturn:
        shutil.rmtree(self.sockets, ignore_errors=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.killpg(0, signal.SIGTERM)
        os._exit(0)

    def beat(self) -> None:
        with suppress(LinkLost):
            while True:
                # On a file server that has stopped answering, this falls silent as the streams do.
                with suppress(OSError):
                    os.statvfs(self.job.source)
                self.uplink.say(WHOLE_MOVER, Advance(0))
                time.sleep(self.job.patience / 8)

    def await_silence(self) -> None:
        # Sooner than the lead gives the work to others.
        while time.monotonic() - self.heard < self.job.patience * 0.75:
            time.sleep(self.job.patience / 16)
        self.end()

    def await_a_stream(self) -> None:
        os.wait()
        self.end()


def serve_lead() -> None:
    with suppress(PermissionError):  # it leads a session, and so its group
        os.setpgid(0, 0)
    uplink = Uplink()
    briefing: Briefing = loads(read_frame(sys.stdin.buffer))
    os.environ.update(briefing.credentials)
    define_remotes(briefing.job)
    if fault := fault_in_source(briefing):
        uplink.say(WHOLE_MOVER, Ending(fault, "", None))
        return
    # Not under $TMPDIR, since a socket's path must be short.
    sockets = tempfile.mkdtemp(prefix="migrate-copy-", dir="/tmp")
    make_socket_folder(briefing.job, sockets)
    streams = []
    for number in range(briefing.job.streams):
        reading, writing = os.pipe()
        if os.fork() == 0:
            try:
                os.close(writing)
                run_stream(briefing, number, open(reading, "rb"), uplink, sockets)
            finally:
                os._exit(0)
        os.close(reading)
        streams.append(open(writing, "wb"))
    watch = Watch(briefing, uplink, sockets)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, watch.end)
    for duty in (watch.beat, watch.await_silence, watch.await_a_stream):
        threading.Thread(target=duty, daemon=True).start()
    with suppress(LinkLost):
        while True:
            frame = read_frame(sys.stdin.buffer)
            watch.heard = time.monotonic()
            if frame[0] != WHOLE_MOVER:
                write_frame(streams[frame[0]], frame[1:])
    watch.end()
