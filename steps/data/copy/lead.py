"""Leads one pass of the copy that $COPY describes, and prints a report of it as JSON.

It runs on one host, and starts the movers itself. No listing and no hash leaves the hosts.
"""
from __future__ import annotations

import json
import os
import sqlite3
import stat
import time
from contextlib import suppress
from typing import Any

from crew import Crew
from ends import acting_as, open_source
from entries import MARK, Listing, unpack
from job import Job, Refusal, is_bucket, parse_job
from ledger import Ledger, Manifest
from messages import Briefing, CopyWhole, KeepManifest, Tally
from mover import mounts_below
from rclone import credentials, define_remotes, refuse_nested_buckets
from schedule import Schedule
from selection import Selection, selection_of
from side import CROWDED

MOST_WITNESSES = 8
MANIFEST_PART = 1 << 20


def find_witnesses(job: Job, selection: Selection) -> list[str]:
    """Refuses a source that looks unmounted, where that could empty the copy or pass for one."""
    source = open_source(job, selection._replace(rules=[], follows=""))
    witnesses: list[str] = []
    folders = [""]
    with acting_as(job.reader):
        while folders:
            folder = folders.pop()
            listed = source.listings([(folder, None)])[0]
            if listed == CROWDED:
                listed = source.listings([(folder, source.slices(folder, None)[0])])[0]
            if not isinstance(listed, Listing):
                if not folder:
                    raise Refusal(listed or f"there is no folder {job.source}",
                                  "`from` must be a folder that this account can read.")
                return witnesses  # the walk will report it
            names = [name for name in listed.names.split() if not MARK.fullmatch(name)]
            witnesses = witnesses or names[:MOST_WITNESSES]
            if any(not name.endswith("/") for name in names):
                return witnesses
            folders += [folder + name for name in names]
    if job.is_final or job.extra == "delete":
        raise Refusal(f"{job.source} holds no files",
                      "Check the path" + ("." if is_bucket(job.source) else ", and that it is mounted."))
    return witnesses


def refuse_source_inside_target(job: Job) -> None:
    folder = os.path.realpath(job.source)
    while job.mark and not is_bucket(job.source) and folder != "/":
        folder = os.path.dirname(folder)
        if os.path.exists(os.path.join(folder, job.mark)):
            raise Refusal(f"{job.source} lies inside {job.destination}", "Choose another `to`.")


def brief(job: Job) -> Briefing:
    define_remotes(job)
    selection = selection_of(job)
    if selection.tool_walks and job.all_streams > 1:
        raise Refusal(f"with {selection.tool_walks}, {job.tool} walks the tree itself, so its work cannot be shared",
                      "Take that out of `options`, or do without `movers` and `streams`. `exclude` and `extra` can be "
                      "shared.")
    refuse_source_inside_target(job)
    refuse_nested_buckets(job)
    mounts = [] if is_bucket(job.source) else mounts_below(job.source)
    return Briefing(job, selection, [], find_witnesses(job, selection), mounts,
                    credentials() if job.tool == "rclone" else {})


def send_manifest(schedule: Schedule, manifest: Manifest) -> None:
    """The source's hosts will be gone when an auditor asks."""
    name, size = os.path.basename(manifest.path), os.path.getsize(manifest.path)
    seat = schedule.await_a_seat()  # one stream, so that all the parts reach one target
    with open(manifest.path, "rb") as file:
        for offset in range(0, size, MANIFEST_PART):
            part = KeepManifest(name, offset, file.read(MANIFEST_PART), offset + MANIFEST_PART >= size)
            if not schedule.perform(part, seat):
                schedule.tally.add("not_kept", name="its mover was lost")
            if schedule.tally["not_kept"]:
                return


def renamed(account: tuple[int, str], names: dict[str, str]) -> str:
    number, name = account
    return names.get(name) or names.get(str(number)) or name or str(number)


def describe_root(job: Job) -> dict[str, Any]:
    """What a folder that the copy has made takes from the source's."""
    with suppress(OSError), acting_as(job.reader):
        root = open_source(job, Selection([], "", [], "")).examine([""], False, False)[0]
        if root.traits and job.tool == "rsync":
            status = unpack(root.stamp)
            return {"mode": f"{stat.S_IMODE(status.mode):o}", "owner": renamed(root.traits.owner, job.users),
                    "group": renamed(root.traits.group, job.groups),
                    "modified": f"{status.modified // 10**9}.{status.modified % 10**9:09}"}
    return {}


def run_pass(job: Job, tally: Tally, report: dict[str, Any]) -> None:
    began = time.monotonic()
    briefing = brief(job)
    ledger = Ledger(job)
    briefing = briefing._replace(job=job._replace(unfinished_since=ledger.unfinished_since()))
    try:
        with Crew(briefing, tally, lambda: find_witnesses(job, briefing.selection)) as crew:
            schedule = Schedule(crew, ledger, tally)
            if job.looks_first:
                schedule.sweep(only_looks=True)
                if tally["extra"] or tally["unreadable"]:
                    return
            is_copied = not briefing.selection.tool_walks
            while not is_copied:  # the crew gives up on a mover that keeps failing
                is_copied = schedule.perform(CopyWhole(job.bandwidth), schedule.await_a_seat()) is not None
            schedule.sweep(only_looks=False)
            if job.is_final:
                schedule.look_for_writers()
            manifest = ledger.keep_manifest(job.is_final)
            if job.is_final and job.mark and (job.tool == "rsync" or is_bucket(job.source)):
                send_manifest(schedule, manifest)
            schedule.progress.report(schedule.found_bytes, schedule.found_bytes, is_counting=False, is_last=True)
            streams = max(1, len(crew.workers)) * job.streams
        figures = {"seconds": time.monotonic() - began, "copying_seconds": schedule.copying / streams,
                   "sent_bytes": tally["sent_bytes"]}
        report.update(figures, began=time.time() - figures["seconds"], earlier=ledger.earlier_passes()[-20:],
                      manifest=manifest._asdict(), movers=sorted(crew.workers))
        ledger.close_pass(figures)
    finally:
        ledger.database.commit()


def main() -> None:
    job = parse_job(os.environ["COPY"])
    tally = Tally()
    report: dict[str, Any] = {"root": describe_root(job) if not is_bucket(job.source) else {}}
    try:
        run_pass(job, tally, report)
    except Refusal as refusal:
        report["refusal"] = list(refusal.args)
    except PermissionError as problem:
        report["refusal"] = [f"the record of this copy cannot be kept: {problem}",
                             "Give this account write access to that, or set `records` to a folder where it has it."]
    except (OSError, sqlite3.Error) as problem:
        report["refusal"] = [f"the record of this copy cannot be kept: {problem}",
                             "Set `records` to a folder with room, about 350 bytes a file. If the record is damaged, "
                             "remove it; the next pass then reads every file."]
    # A name that is not UTF-8 may be in a message.
    text = json.dumps({**report, "counts": tally.counts, "names": tally.names}, ensure_ascii=False)
    os.write(1, text.encode(errors="replace") + b"\n")
