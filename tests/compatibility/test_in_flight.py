"""The controller is upgraded while a change runs under the first release's runner.

`state.db` is the store of a controller that was killed just after it sent the change. `link.txt` is what the release
sends down the link for that change: its runner, the greeting and the launch. The fixtures are never written again.
"""

import json
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from support import binary
from support.sshd import DEADLINE, enter_namespace, is_polling, processes, sh, wait_until


class InFlight(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "migration"
        shutil.copytree(Path(__file__).parent / "in-flight", self.folder)
        (self.folder / ".migrate").mkdir()
        (self.folder / "state.db").rename(self.folder / ".migrate/state.db")
        self.become_the_host_on_record()
        with (self.folder / "link.txt").open() as link:
            subprocess.run(["sh"], stdin=link, stdout=subprocess.DEVNULL, cwd=self.folder, check=True)
        pid = self.folder / "pid"
        wait_until(lambda: pid.exists() and pid.read_text(), "the change to start")
        self.pid = int(pid.read_text())

    def become_the_host_on_record(self):
        with closing(sqlite3.connect(self.folder / ".migrate/state.db")) as store:
            (body,) = store.execute("SELECT body FROM events ORDER BY seq DESC").fetchone()
        identity = json.loads(body)["identity"]
        sh("umask 077; mkdir -p spool/in-flight/n1", cwd=self.folder)
        (self.folder / "spool/in-flight/n1/.id").write_text(identity["spool"] + "\n")
        (self.folder / "boot").write_text(identity["boot"] + "\n")
        sh(f"mount --bind {self.folder}/boot /proc/sys/kernel/random/boot_id")
        self.addCleanup(sh, "umount /proc/sys/kernel/random/boot_id")

    def test_a_resume_attaches_to_its_claim(self):
        with subprocess.Popen(binary.command("resume", folder=self.folder), stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True) as resume:
            wait_until(lambda: is_polling() or resume.poll() is not None, "it to attach")
            self.assertIsNone(resume.poll())
            (self.folder / "go").touch()
            output = resume.communicate(timeout=DEADLINE)[0]
        self.assertEqual(resume.returncode, 0, output)
        self.assertEqual((self.folder / "count").read_text(), "x\n")
        binary.migrate("audit", "verify", folder=self.folder, expect=0)

    def test_an_abort_ends_it(self):
        binary.migrate("abort", "--reason", "upgraded", folder=self.folder, expect=0)
        self.assertNotIn(self.pid, processes())
        self.assertIn("aborted", binary.migrate("resume", folder=self.folder, expect=1).stderr)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
