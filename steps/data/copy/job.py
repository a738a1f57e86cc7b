"""What one pass has been asked to do. The controller writes it as JSON; docs/steps/data.md gives the meanings."""
from __future__ import annotations

import json
from typing import NamedTuple


class Refusal(Exception):
    """Ends the pass, since no other mover would fare better. Its arguments are a message and a remedy."""


class LinkLost(Exception):
    """Ends one mover, whose work goes to the others."""


class Mover(NamedTuple):
    name: str
    command: list[str]  # gives a shell there
    is_queued: bool  # as a Slurm job, which may wait for as long as it likes


class Target(NamedTuple):
    name: str
    address: str  # [USER@]HOST
    ssh: list[str]


class Job(NamedTuple):
    identity: str  # the same for every pass of this copy
    source: str  # a folder, or s3://BUCKET/PATH
    destination: str
    mark: str  # a file that the controller has put in the destination; empty for a bucket
    movers: list[Mover]
    targets: list[Target]
    streams: int  # on each mover
    threads: int
    patience: float  # seconds of silence after which a mover counts as dead
    bandwidth: float  # bytes a second in all; 0 for no cap
    tool: str
    remote: str
    store: dict[str, str]  # rclone's settings for a bucket
    options: list[str]
    excludes: list[str]
    is_final: bool
    hashes: bool
    reuses_hashes: bool
    extra: str
    looks_first: bool  # for extra files, before anything is sent
    checks_space: bool
    login: str  # under sudo: the account that has the SSH key; else empty, as are the next two
    reader: str
    writer: str
    users: dict[str, str]
    groups: dict[str, str]
    records: str
    progress_file: str
    unfinished_since: float = 0  # the lead adds it: since when a dying rsync may have left its temporary files

    @property
    def all_streams(self) -> int:
        return self.streams * len(self.movers)


def parse_job(text: str) -> Job:
    job = Job(**json.loads(text))
    return job._replace(movers=[Mover(*one) for one in job.movers], targets=[Target(*one) for one in job.targets])


def is_bucket(place: str) -> bool:
    return place.startswith("s3://")


def as_account(account: str, command: list[str]) -> list[str]:
    return ["sudo", "-n", "-H", "-u", account, "--", *command] if account else command
