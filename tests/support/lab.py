"""Starts and drives the one-machine lab (runbooks/lab) for tests of the real binary."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

from support import binary

SCRIPT = Path(__file__).resolve().parents[2] / "runbooks" / "lab" / "lab.sh"
DEADLINE = 600
needs_site = unittest.skipUnless(os.geteuid() == 0, "only root can give the lab several users")


def run(command, check=False, **options):
    """Runs a program to its end, with stderr merged into stdout."""
    command = [str(word) for word in command]
    options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=DEADLINE, **options
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}")
    return done


def wait_until(what, holds):
    deadline = time.monotonic() + DEADLINE / 2
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.25)


class Lab:
    """A lab in a temporary folder. Use it in a `with`, or call up() and down().

    As root, the part "slurm" makes it a site, with the users ana, ben and cho. With `operator`, SSH then logs in as
    ops, who has sudo, rather than as root.
    """

    def __init__(self, gpus=4, cloud=1, rails=4, parts=(), operator=False):
        self.options = ["--gpus", gpus, "--cloud", cloud, "--rails", rails] + ["--operator"] * operator
        for part in parts:
            self.options += ["--with", part]
        self.path = None

    def __enter__(self):
        return self.up()

    def __exit__(self, *exception):
        self.down()

    def up(self):
        # A short path, because daemons put their sockets there.
        self.path = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
        try:
            self.control("up", *self.options)
        except BaseException:
            self.down()
            raise
        return self

    def down(self):
        if (self.path / "settings").exists():
            self.control("down")
        shutil.rmtree(self.path, ignore_errors=True)

    def control(self, *words, check=True):
        """Runs lab.sh, as in control("fault", "cable-out", "gpu03", "mlx5_1")."""
        return run(["bash", SCRIPT, "-C", self.path, *words], check=check)

    def on(self, host, shell_text, check=True, user=None):
        """Runs shell text as that host, without SSH; with `user`, as that user of a site, in their home."""
        return self.control(*(["as", user] if user else ["on"]), host, "sh", "-ec", shell_text, check=check)

    def home(self, side, user):
        """A user's home on a site's side, "cloud" or "colo"."""
        return self.path / "storage" / side / "home" / user

    def write(self, path, text, user):
        """Writes a file that belongs to one of a site's users."""
        owner = self.home("cloud", user).stat()
        path.write_text(text)
        os.chown(path, owner.st_uid, owner.st_gid)

    def write_runbook(self, steps, criteria=None):
        """Writes a migration of one phase, `phase1`, from YAML lists of steps and criteria, and returns its folder.

        Without criteria the gate asks only that a last, trivial step ran, so the given steps decide the outcome.
        """
        steps = textwrap.dedent(steps).strip("\n")
        if criteria is None:
            steps += "\n- {id: reached-end, hosts: login, effect: read, run: 'true'}"
            criteria = "- {id: ended, value: reached-end.exit_code, equals: 0}"
        folder = Path(tempfile.mkdtemp(prefix="migration-", dir=self.path))
        for name in ("inventory.ini", "ssh_config", "cables.csv"):
            shutil.copy(self.path / name, folder)
        lines = [
            "version: 1",
            f"name: {folder.name.replace('_', '0')}",
            "inventory: inventory.ini",
            "ssh: {config: ssh_config}",
            f"people: {{operator: {{login: {json.dumps(pwd.getpwuid(os.getuid()).pw_name)}}}}}",
            "owners: {platform: {people: [operator]}}",
            "phases:",
            "  - id: phase1",
            "    owner: platform",
            "    steps:",
            textwrap.indent(steps, " " * 6),
            "    gate:",
            "      criteria:",
            textwrap.indent(textwrap.dedent(criteria).strip("\n"), " " * 8),
        ]
        (folder / "migration.yaml").write_text("\n".join(lines) + "\n")
        return folder

    def migrate(self, *words, folder=None):
        """Runs the real binary in a migration's folder, by default the lab's own."""
        return binary.migrate(*words, folder=folder or self.path / "migration", merge=True)
