#!/usr/bin/env python3
"""Loads this host's GPUs as $PLAN says, samples them meanwhile, and prints the JSON lines that record.cpp reads.

Samples are summed up in about 48 slices, so the output does not grow with the duration.
"""
from __future__ import annotations

import collections
import glob
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from typing import Callable, NamedTuple

PLAN = json.loads(os.environ["PLAN"])
SLICES = 48
BUSY_PERCENT = 50
PATIENCE = 120  # seconds; a sick GPU can make nvidia-smi hang for good
# Hardware slowdown, software and hardware thermal slowdown, and the power brake. Idling and the power cap are normal.
SLOWDOWN_REASONS = 0xE8
# The old name of the reasons, which new drivers still take.
FIELDS = ("utilization.gpu,temperature.gpu,clocks.sm,power.draw,clocks_throttle_reasons.active,"
          "ecc.errors.uncorrected.volatile.total,ecc.errors.corrected.volatile.total")
PORT_COUNTERS = ("symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors",
                 "local_link_integrity_errors", "excessive_buffer_overrun_errors")


class Trouble(Exception):
    pass


class Sample(NamedTuple):
    utilisation: float
    temperature: float
    clock: float
    power: float
    reasons: int
    uncorrected: int | None
    corrected: int | None


def emit(**fields: object) -> None:
    print(json.dumps(fields, separators=(",", ":")), flush=True)


def run(words: list[str], **variables: str) -> tuple[int, str]:
    try:
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                                   env=dict(os.environ, **variables))
    except OSError as error:
        raise Trouble(f"{words[0]} cannot be run: {error.strerror}")
    try:
        output = process.communicate(timeout=PATIENCE)[0]
    except subprocess.TimeoutExpired:
        process.kill()  # without waiting: a process that hangs in the driver never ends
        raise Trouble(f"{words[0]} did not answer within {PATIENCE} seconds")
    return process.returncode, output


def smi(*arguments: str) -> list[str]:
    code, output = run(["nvidia-smi", *arguments])
    if code != 0:
        raise Trouble(f"nvidia-smi exited {code}: {output.strip()[-300:]}")
    return output.strip().splitlines()


def query(fields: str) -> list[list[str]]:
    return [line.split(", ") for line in smi("--query-gpu=" + fields, "--format=csv,noheader,nounits")]


def sample(gpus: int) -> list[Sample]:
    samples = []
    for row in query(FIELDS):
        try:
            utilisation, temperature, clock, power, reasons, *errors = row
            uncorrected, corrected = (int(count) if count.isdigit() else None for count in errors)
            samples.append(Sample(float(utilisation), float(temperature), float(clock), float(power),
                                  int(reasons, 16) & SLOWDOWN_REASONS, uncorrected, corrected))
        except ValueError:
            raise Trouble(f"nvidia-smi gave no readings of GPU {len(samples)}: {', '.join(row)[:300]}")
    if len(samples) != gpus:
        raise Trouble(f"nvidia-smi listed {len(samples)} GPUs, and {gpus} before")
    return samples


def nvlink_counters() -> dict[str, int]:
    """Up to Hopper: replay, recovery and CRC errors. Blackwell also counts traffic and corrected errors (FEC)."""
    counters = {}
    gpu = ""
    for line in smi("nvlink", "-e"):
        if line.startswith("GPU "):
            gpu = line.partition(":")[0]
        found = re.fullmatch(r"\s*Link (\d+): ([A-Za-z ]*(?:Errors|discards|failed events)): (\d+)\s*", line)
        if found:
            counters[f"{gpu} link {found[1]} {found[2]}"] = int(found[3])
    if not counters:
        raise Trouble("`nvidia-smi nvlink -e` shows no counters")
    return counters


def port_counters() -> dict[str, int]:
    counters = {}
    adapters = os.environ.get("SYSFS_PATH", "/sys") + "/class/infiniband"
    for name in PORT_COUNTERS:
        for path in glob.glob(f"{glob.escape(adapters)}/*/ports/*/counters/{name}"):
            device, _, port = path.split("/")[-5:-2]
            try:
                with open(path) as file:
                    counters[f"{device} port {port} {name}"] = int(file.read())
            except (OSError, ValueError):
                continue  # virtual functions and some drivers list counters that they do not keep
    if not counters:
        raise Trouble(f"no port under {adapters} has error counters")
    return counters


class Counters:
    def __init__(self, read: Callable[[], dict[str, int]]) -> None:
        self.read = read
        self.trouble = ""
        try:
            self.before = read()
        except Trouble as trouble:
            self.trouble = str(trouble)

    def growth(self) -> dict[str, object]:
        try:
            if self.trouble:
                raise Trouble(self.trouble)
            after = self.read()
            for name, count in self.before.items():
                if after.get(name, -1) < count:
                    raise Trouble(f"the counter '{name}' was reset, or vanished, under load")
        except Trouble as trouble:
            return {"trouble": str(trouble)}
        return {"grown": {name: after[name] - count for name, count in self.before.items() if after[name] > count}}


class Excerpt:
    """The start and the end of a long output, and one progress line for each slice."""

    def __init__(self) -> None:
        self.head: list[str] = []
        self.tail: collections.deque[str] = collections.deque(maxlen=600)
        self.progress_kept = 0.0
        self.last_progress = ""

    def add(self, line: str) -> None:
        if PLAN["progress"] and PLAN["progress"] in line:
            self.last_progress = line
            if time.monotonic() - self.progress_kept < PLAN["seconds"] / SLICES:
                return
            self.progress_kept = time.monotonic()
        if line.strip():
            (self.head if len(self.head) < 200 else self.tail).append(line[:2000])

    def text(self) -> str:
        return "".join([*self.head, *self.tail, self.last_progress])


class Load(threading.Thread):
    """Runs the tool once, or again and again until the time is up."""

    def __init__(self, words: list[str]) -> None:
        super().__init__(daemon=True)
        self.words = words
        self.began = time.monotonic()
        self.lasted = 0.0
        self.process = self.launch()
        self.output = Excerpt()

    def launch(self) -> subprocess.Popen[str]:
        # gpu-burn looks for its kernel in the working directory.
        beside = os.path.dirname(os.path.realpath(self.words[0]))
        return subprocess.Popen(self.words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                                cwd=beside if glob.glob(glob.escape(beside) + "/compare.*") else None,
                                env=dict(os.environ, CUDA_DEVICE_ORDER="PCI_BUS_ID"), preexec_fn=os.setpgrp)

    def run(self) -> None:
        while True:
            for line in self.process.stdout or ():
                self.output.add(line)
            code = self.process.wait()
            self.lasted = self.elapsed()
            if code != 0 or not PLAN["repeat"] or self.lasted >= PLAN["seconds"]:
                return
            self.process, self.output = self.launch(), Excerpt()

    def elapsed(self) -> float:
        return time.monotonic() - self.began


class Slice:
    def __init__(self, gpus: int) -> None:
        self.busy: list[list[Sample]] = [[] for _ in range(gpus)]
        self.busy_seconds = [0.0] * gpus

    def add(self, samples: list[Sample], seconds: float) -> None:
        for gpu, one in enumerate(samples):
            if one.utilisation >= BUSY_PERCENT:
                self.busy[gpu].append(one)
                self.busy_seconds[gpu] += seconds

    def row(self, gpu: int) -> list[float]:
        busy = self.busy[gpu]
        if not busy:
            return []
        _, temperatures, clocks, powers, reasons, _, _ = zip(*busy)
        all_reasons = 0
        for bits in reasons:
            all_reasons |= bits
        return [len(busy), round(self.busy_seconds[gpu], 2), round(sum(temperatures) / len(busy), 1), max(temperatures),
                round(sum(clocks) / len(busy)), round(sum(powers) / len(busy)), sum(map(bool, reasons)), all_reasons]


def watch(load: Load, first: list[Sample]) -> list[Sample]:
    """Samples until the load ends or overruns, and gives the last sample. The load goes on if sampling fails, since
    the neighbours are being tested with its heat."""
    gpus = len(first)
    latest, current, opened, sampled, failed = first, Slice(gpus), 0.0, 0.0, False
    while True:
        over = not load.is_alive() or load.elapsed() > PLAN["seconds"] + PLAN["grace"]
        try:
            latest = sample(gpus)
            current.add(latest, min(load.elapsed() - sampled, PLAN["interval"] + PATIENCE))
        except Trouble as trouble:
            if not failed:
                emit(sampler=str(trouble), at=round(load.elapsed(), 2))
            failed = True
        sampled = load.elapsed()
        if over or sampled - opened >= max(PLAN["seconds"], sampled) / SLICES:
            emit(slice=[current.row(gpu) for gpu in range(gpus)], at=round(sampled, 2))
            current, opened = Slice(gpus), sampled
        if over:
            return latest
        load.join(PLAN["interval"])


def kernel_log(source: str) -> dict[str, object]:
    try:
        code, output = run(["sh", "-ec", os.environ["KERNEL_LOG_SCRIPT"]], LOG_SOURCE=source)
    except Trouble as trouble:
        code, output = 1, str(trouble)
    lines = output.splitlines(keepends=True)
    del lines[100:-400]  # a failing GPU can log without end
    return {"exit": code, "output": "".join(lines)}


def start() -> tuple[Load, list[Sample], dict[str, Counters]]:
    gpus = query("pci.bus_id,name")
    emit(gpus=gpus)
    others = smi("--query-compute-apps=pid,process_name", "--format=csv,noheader")
    if others:
        raise Trouble(f"the GPUs are in use by process {others[0][:300]}")
    program = shutil.which(PLAN["words"][0])
    if program is None:
        raise Trouble(f"{PLAN['words'][0]} is not installed, or not on PATH")
    first = sample(len(gpus))
    counters = {"nvlink": Counters(nvlink_counters), "fabric": Counters(port_counters)}
    arguments = [str(len(gpus)) if word == "@GPUS@" else word for word in PLAN["words"][1:]]
    try:
        return Load([os.path.abspath(program), *arguments]), first, counters
    except OSError as error:
        raise Trouble(f"{program} cannot be run: {error.strerror}")


def main() -> None:
    try:
        load, first, counters = start()
    except Trouble as trouble:
        return emit(refused=str(trouble))
    load.start()
    last = watch(load, first)
    hung = load.is_alive()
    if hung:
        os.killpg(load.process.pid, signal.SIGKILL)
        load.join(PATIENCE)
    emit(load={"exit": load.process.returncode, "hung": hung, "output": load.output.text()},
         at=round(load.elapsed() if hung else load.lasted, 2))
    emit(ecc=[[before.uncorrected, after.uncorrected, before.corrected, after.corrected]
              for before, after in zip(first, last)])
    emit(**{name: its.growth() for name, its in counters.items()})
    emit(logs={source: kernel_log(source) for source in ("dmesg", "journalctl")})
    emit(end=round(load.elapsed(), 2))


if __name__ == "__main__":
    main()
