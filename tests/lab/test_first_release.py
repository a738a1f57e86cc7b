"""The first release's lab and demo script, from the repository's history, pass with today's binary and runbook."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from support.lab import run

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "6ff06d7"
# Stands in for the binary, but has `init` write what the release's wrote.
WITH_OLD_INIT = """\
#!/bin/sh
if [ "$1" = init ]; then exec cp -R {runbook} "$2"; fi
exec {migrate} "$@"
"""


@unittest.skipIf(run(["git", "-C", ROOT, "cat-file", "-e", RELEASE]).returncode, "this copy lacks the release's commit")
class FirstRelease(unittest.TestCase):
    def setUp(self):
        self.source = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run(["sh", "-c", f'git -C "$0" archive {RELEASE} runbooks | tar -x -C "$1"', ROOT, self.source], check=True)

    def demo(self, program):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="lab-", dir="/tmp")))
        shutil.copytree(self.source / "runbooks/lab", folder / "lab")
        return run(["bash", folder / "lab/demo.sh", program], check=True).stdout

    def test_with_todays_runbook(self):
        self.assertIn("preflight passed", self.demo(os.environ["MIGRATE"]))

    def test_with_its_own_runbook(self):
        program = self.source / "migrate"
        runbook = self.source / "runbooks/gpu-colo"
        program.write_text(WITH_OLD_INIT.format(runbook=runbook, migrate=os.environ["MIGRATE"]))
        program.chmod(0o755)
        output = self.demo(program)
        self.assertIn("phase6 passed", output)
        self.assertNotIn("preflight", output)
        self.assertNotIn("unknown key", output)


if __name__ == "__main__":
    unittest.main()
