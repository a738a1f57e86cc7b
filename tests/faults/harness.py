"""What the fault tests share: a site, the real binary, and steps that count their runs on each host."""

import json
import os
import signal
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from support.sshd import DEADLINE, Site, wait_until

IMPATIENT = {"keepalive_timeout": "3s", "connect_timeout": "60s"}
WHOLE_OUTPUT = [{"id": "whole", "value": "change.stdout", "equals": "before\nafter"}]


def counted(name, rest="", **keys):
    return {"id": name, "run": f'echo x >>"$WORK/{name}.$MIGRATE_HOST"\n{rest}', **keys}


def held(name, **keys):
    """Goes on until the test calls release()."""
    wait = 'until [ -e "$WORK/go" ] || [ ! -d "$WORK" ]; do sleep 0.1; done'
    return counted(name, f'echo before; echo $$ >"$WORK/pid.$MIGRATE_HOST"; {wait}; echo after', **keys)


class Controller:
    """One run of the binary, in the background."""

    def __init__(self, command, **options):
        self.log = tempfile.TemporaryFile("w+", errors="replace")
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process = subprocess.Popen(command, stdout=self.log, stderr=self.log, start_new_session=True, **options)
        self.output = None

    def wait(self):
        if self.output is None:
            self.process.wait(DEADLINE)
            with self.log:
                self.log.seek(0)
                self.output = self.log.read()
        return self.process.returncode

    def kill(self):
        self.process.kill()
        return self.wait()


class FaultTest(unittest.TestCase):
    def make_site(self, hosts, **options):
        self.site = Site(hosts, **options)
        self.addCleanup(self.site.close)
        return self.site

    def start(self, *words, **options):
        controller = Controller(self.site.command(*words), **options)
        self.addCleanup(controller.kill)
        return controller

    def ends(self, controller, code=0):
        self.assertEqual(controller.wait(), code, controller.output)
        return controller.output

    def migrate(self, *words, code=0, **options):
        return self.ends(self.start(*words, **options), code)

    def start_held(self, **options):
        """Starts phase1, and returns once its held step runs on every host."""
        controller = self.start("run", "phase1", **options)

        def all_began():
            if controller.process.poll() is not None:
                controller.wait()
                self.fail(f"the run ended early:\n{controller.output}")
            return len(self.held_pids()) == len(self.site.hosts)

        wait_until(all_began, "the step to start everywhere")
        return controller

    def suspend(self, controller):
        """Stops it at an instant when it holds no lock on the store."""
        with closing(sqlite3.connect(self.site.folder / ".migrate/state.db", timeout=DEADLINE)) as store:
            store.execute("BEGIN EXCLUSIVE")
            controller.process.send_signal(signal.SIGSTOP)
            status = Path(f"/proc/{controller.process.pid}/status")
            wait_until(lambda: "State:\tT" in status.read_text(), "the run to be suspended")

    def held_pids(self):
        return [int(text) for path in self.site.work.glob("pid.*") if (text := path.read_text())]

    def release(self):
        (self.site.work / "go").touch()

    def assert_ran(self, step, times=1):
        paths = {host: self.site.work / f"{step}.{host}" for host in self.site.hosts}
        counts = {host: len(path.read_text().split()) if path.exists() else 0 for host, path in paths.items()}
        self.assertEqual(counts, dict.fromkeys(self.site.hosts, times), step)

    def states_of(self, step):
        status = subprocess.run(self.site.command("status", "--json"), stdout=subprocess.PIPE, timeout=DEADLINE)
        steps = json.loads(status.stdout)["phases"][0]["steps"]
        return set(next(entry for entry in steps if entry["id"] == step)["hosts"])

    def needs_root(self, why):
        if os.getuid() != 0:
            self.skipTest(f"only root can {why}")
