"""data.copy beside fpsync, rclone and rsync, over one sshd. The trees are in memory, so no disk sets the pace."""

import os
import random
import shutil
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from figures import judge
from offline import seconds_of
from support import binary
from support.copying import Copying
from support.sshd import Site, sh

STREAMS = 4
FILES_IN_A_FOLDER = 500


@contextmanager
def site_in_memory(hosts):
    with Site(hosts) as site:
        folder = site.work / "memory"
        sh(f"mkdir {folder} && mount -t tmpfs -o size=80%,nr_inodes=0 none {folder}")
        try:
            site.configure_ssh("Ciphers aes128-gcm@openssh.com")  # which rclone chooses by itself
            yield Copying(site, folder)
        finally:
            sh(f"umount --lazy {folder}")


def write_files(root, count, size):
    noise = random.Random(1).randbytes(min(size, 1 << 24))
    for number in range(count):
        folder = root / f"{number // FILES_IN_A_FOLDER // 100:02}/{number // FILES_IN_A_FOLDER % 100:02}"
        if number % FILES_IN_A_FOLDER == 0:
            folder.mkdir(parents=True)
        with open(f"{folder}/sample{number:07}.bin", "wb") as file:
            for _ in range(size // max(1, len(noise))):
                file.write(noise)


def start_afresh(copying):
    for folder in (copying.copy, copying.records):
        shutil.rmtree(folder, ignore_errors=True)


def time_pass(copying, **parameters):
    copying.prepare(**parameters)
    return seconds_of(copying.site.command("run", "phase1"))


def far_end(copying):
    return f"{list(copying.site.hosts.values())[-1]}:{copying.copy}/"


def rsync_finds_no_difference(copying):
    assert sh(f"rsync -a --delete --dry-run --itemize-changes --omit-dir-times {copying.source}/ {copying.copy}/") == ""


def fpsync(copying, partition):
    work = copying.folder / "fpsync"
    shutil.rmtree(work, ignore_errors=True)
    return seconds_of(["fpsync", "-n", str(STREAMS), *partition, "-t", work, "-o", "-lptgoDHAX --numeric-ids",
                       f"{copying.source}/", far_end(copying)], env={**os.environ, "RSYNC_RSH": copying.ssh})


def rclone(copying):
    site = copying.site
    remote = (f":sftp,host={list(site.hosts.values())[-1]},key_file={site.path}/id,shell_type=unix,"
              f"known_hosts_file={site.known_hosts},disable_hashcheck=true:{copying.copy}")
    return seconds_of(["rclone", "copy", "--config=/dev/null", f"--transfers={STREAMS}", copying.source, remote])


def bulk(options):
    # fpsync gets parts of the size that suits each tree: a few for each stream.
    trees = {"50,000 files of 4 KiB": (50_000, 4096, ["-f", "4000"]), "8 files of 256 MiB": (8, 256 << 20, ["-f", "1"])}
    for name, (count, size, partition) in trees.items():
        print(f"a bulk pass of {name}, on {STREAMS} streams")
        with site_in_memory(2) as copying:
            write_files(copying.source, count, size)
            ours = partial(time_pass, copying, pass_="bulk", streams=STREAMS)
            trials = {"migrate, compare: sizes": partial(ours, compare="sizes"), "migrate, hashing both ends": ours,
                      "fpsync": lambda: fpsync(copying, partition), "rclone copy": lambda: rclone(copying)}
            taken = {tool: [] for tool in trials}
            for _ in range(options.repetitions):
                for tool, trial in trials.items():
                    start_afresh(copying)
                    taken[tool].append(trial())
                    assert sh(f"find {copying.copy} -type f -size {size}c | wc -l").strip() == str(count), tool
        medians = {tool: statistics.median(seconds) for tool, seconds in taken.items()}
        print("".join(f"  {tool:28}{seconds:7.2f} s\n" for tool, seconds in medians.items()), end="")
        for peer in ("fpsync", "rclone copy"):  # which hash nothing
            judge(f"with sizes, times that of {peer}", medians["migrate, compare: sizes"] / medians[peer], at_most=1)


def movers(options):
    print("384 MiB in files of unequal sizes, with each mover capped at 2 MiB/s")
    with site_in_memory(10) as copying:
        chance = random.Random(1)
        sizes = [8 << 20] * 16 + [1 << 20] * 192 + [1 << 16] * 1024
        chance.shuffle(sizes)
        for number, size in enumerate(sizes):
            (copying.source / str(number % 20)).mkdir(exist_ok=True)
            (copying.source / f"{number % 20}/{number}").write_bytes(chance.randbytes(size))
        taken = {}
        for selector in ("n0002", "n[0002-0009]"):
            start_afresh(copying)
            taken[selector] = time_pass(copying, pass_="bulk", movers=selector, options=["--bwlimit=2M"])
            rsync_finds_no_difference(copying)
    print(f"  one mover: {taken['n0002']:.1f} s; eight: {taken['n[0002-0009]']:.1f} s")
    judge("times as fast", taken["n0002"] / taken["n[0002-0009]"], at_least=7)


class MemoryWatch(threading.Thread):
    """Samples the resident memory of the controller, and of all else that copies: the lead, the mover, the target."""

    def __init__(self):
        super().__init__()
        self.peaks = {"controller": 0, "hosts": 0}
        self.is_over = threading.Event()
        self.start()

    def run(self):
        while not self.is_over.wait(0.25):
            now = dict.fromkeys(self.peaks, 0)
            for path in Path("/proc").glob("[0-9]*/status"):
                with suppress(OSError, KeyError):
                    fields = dict(line.split(":", 1) for line in path.read_text().splitlines())
                    name = fields["Name"].strip()
                    if name == binary.path().name[:15]:
                        now["controller"] = int(fields["VmHWM"].split()[0]) / 1024
                    elif name in ("python3", "rsync", "ssh") and int(fields["Pid"]) != os.getpid():
                        now["hosts"] += int(fields["VmRSS"].split()[0]) / 1024
            self.peaks = {who: max(self.peaks[who], now[who]) for who in now}

    def end(self):
        self.is_over.set()
        self.join()
        assert all(self.peaks.values()), self.peaks
        return self.peaks


def change_one_in_a_thousand(copying, count, round_number):
    for number in random.Random(round_number).sample(range(count), count // 1000):
        folder = f"{number // FILES_IN_A_FOLDER // 100:02}/{number // FILES_IN_A_FOLDER % 100:02}"
        (copying.source / f"{folder}/sample{number:07}.bin").write_bytes(b"x" * (1000 + round_number))
    time.sleep(0.1)


def final_passes(copying, count, repetitions):
    """Each tool sends its own changes. The untimed pass takes note of what rsync has done."""
    taken = {"migrate": [], "rsync -a": []}
    for number in range(repetitions):
        change_one_in_a_thousand(copying, count, 2 * number)
        taken["migrate"].append(time_pass(copying, streams=2))
        assert copying.metrics()["sent_files"] == count // 1000 and copying.metrics()["files"] == count
        change_one_in_a_thousand(copying, count, 2 * number + 1)
        taken["rsync -a"].append(seconds_of(["rsync", "-a", "-e", copying.ssh, f"{copying.source}/", far_end(copying)]))
        if number + 1 < repetitions:
            time_pass(copying, streams=2)
    return {tool: statistics.median(seconds) for tool, seconds in taken.items()}


def files(options):
    print("empty files, copied and proved on 2 streams; then a final pass with 0.1% of them changed")
    first = {}
    for count in (options.files // 10, options.files):
        with site_in_memory(2) as copying:
            write_files(copying.source, count, 0)
            watch = MemoryWatch()
            first[count] = time_pass(copying, streams=2)
            log = (copying.site.folder / ".migrate/state.db").stat().st_size
            assert copying.metrics()["files"] == count
            time_pass(copying, streams=2)  # a repeated one holds the records too
            peaks = watch.end()
            final = final_passes(copying, count, options.repetitions)
            record = int(subprocess.check_output(["du", "-cb", *copying.records.glob("*/*.db")]).split()[-2])
        print(f"  {count:,} files: {first[count]:.1f} s, and a record of {record / count:.0f} bytes a file; the final "
              f"pass {final['migrate']:.2f} s, rsync -a {final['rsync -a']:.2f} s")
        judge("times the time of rsync -a", final["migrate"] / final["rsync -a"], at_most=1)
    judge("times the time of a tenth of the files", first[options.files] / first[options.files // 10], at_most=12)
    judge("controller's peak MB", peaks["controller"], at_most=50)
    judge("MB in the store", log / 1e6, at_most=1)
    judge("peak MB of the lead, the mover and the target together", peaks["hosts"], at_most=300)
