"""Runs data.copy between the hosts of a Site, and makes and compares trees for it."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from support.sshd import DEADLINE

PASSED, FAILED = 0, 1


def write_tree(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def flip_a_bit(path):
    """As quietly as a program can: the size and the time stay."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        byte = file.read(1)[0]
        file.seek(0)
        file.write(bytes([byte ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def manifest_of(root):
    """Made apart from the product, by the format in the manual."""
    lines = {}
    for parent, folders, files in os.walk(os.fsencode(root)):
        for path in (os.path.join(parent, name) for name in folders + files):
            name, mode = quote(os.path.relpath(path, os.fsencode(root))), os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                lines[name] = f"{'link' if os.path.exists(path) else 'dangling'}:{quote(os.readlink(path))} 0"
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    lines[name] = f"{hashlib.sha256(file.read()).hexdigest()} {os.path.getsize(path)}"
    return "".join(f"{lines[name]} {name}\n" for name in sorted(lines))


def digest_of(root):
    return "sha256:" + hashlib.sha256(manifest_of(root).encode()).hexdigest()


def processes_with(*words):
    """Within the test's own PID namespace."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if all(word.encode() in path.read_bytes() for word in words):
                found.append(int(path.parent.name))
    return found


class Copying:
    """From `source` on the site's first host to `copy` on its last. Each pass is a migration of its own."""

    def __init__(self, site, folder=None):
        self.site = site
        self.folder = Path(folder or site.work)
        self.source, self.copy, self.records = (self.folder / name for name in ("source", "copy", "records"))
        self.ssh = f"ssh -o BatchMode=yes -F {site.folder}/ssh_config"
        self.source.mkdir()

    def prepare(self, step=None, top=None, **parameters):
        site = self.site
        shutil.rmtree(site.folder / ".migrate", ignore_errors=True)
        given = {"from": str(self.source), "to": str(self.copy), "target": list(site.hosts)[-1], "ssh": self.ssh,
                 "records": str(self.records), **{name.rstrip("_"): value for name, value in parameters.items()}}
        copy = {"id": "copy", "hosts": "n0001", "uses": "data.copy", "with": given, "timeout": "1h", **(step or {})}
        gate = {"criteria": [{"id": "ended", "value": "copy.seconds", "at_least": 0}]}
        site.write_runbook([{"id": "unused", "run": ":"}], **(top or {}),
                           phases=[{"id": "phase1", "owner": "platform", "steps": [copy], "gate": gate}])

    def run(self, expect=PASSED, step=None, top=None, process=None, **parameters):
        """Gives the output, with its lines joined."""
        self.prepare(step, top, **parameters)
        done = subprocess.run(self.site.command("run", "phase1"), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=DEADLINE, **(process or {}))
        assert done.returncode == expect, f"exited {done.returncode}, not {expect}:\n{done.stdout}"
        return " ".join(done.stdout.split())

    def metrics(self):
        events = map(json.loads, subprocess.check_output(self.site.command("audit", "--json")).splitlines())
        ended = [event for event in events if event.get("type") == "attempt.ended"][-1]
        return {one["metric"]: one.get("value") for one in ended["measurements"]}
