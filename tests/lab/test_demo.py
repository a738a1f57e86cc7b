"""`migrate demo` moves live jobs through every phase, in two waves, and leaves nothing running."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import binary
from support.board import Board
from support.lab import SCRIPT, run


class DemoTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(run, ["bash", self.folder / "lab.sh", "down"])

    def assert_down(self):
        self.assertIn("is down", run([self.folder / "lab.sh", "status"]).stdout)

    def test_it_tells_a_short_story_and_keeps_the_transcript(self):
        output = binary.migrate("demo", "--dir", self.folder, merge=True, expect=0).stdout
        self.assert_down()
        self.assertIn("SIMULATED", output)

        self.assertLess(len(output.splitlines()), 100)
        for phrase in ("started from its checkpoint", "will be stopped for", "excluded: gpu04", "downtime: rest"):
            self.assertIn(phrase, output)
        self.assertEqual(re.findall(r"\| (\S+) \| \S+ \| (\S+) \| moved", output),
                         [("tiny-model", "pilot"), ("speech", "rest"), ("vision", "rest")])

        shown = iter(re.split(r"^\$ ", (self.folder / "transcript.txt").read_text(), flags=re.MULTILINE))
        for command, phrases in [
            ("migrate run phase1", ["an owner for 'facility'", "[exit 3]"]),
            ("migrate run phase1", ["[exit 6]"]),
            ("migrate run phase1", ["passed"]),
            ("migrate run phase2", ["subnet manager", "[exit 1]"]),
            ("migrate resume", ["passed"]),
            ("migrate audit --gate phase2", ["one-master"]),
        ]:
            block = next((block for block in shown if block.startswith(command + "\n")), f"no `{command}` follows")
            for phrase in phrases:
                self.assertIn(phrase, block)

        self.assertIn("simulated", (self.folder / "migration" / "report.html").read_text())
        status = json.loads(binary.migrate("status", "--json", folder=self.folder / "migration", expect=0).stdout)
        self.assertEqual([phase["state"] for phase in status["phases"]], ["passed"] * 15)

    def test_by_hand_leaves_a_lab_that_plain_commands_reach(self):
        command = binary.command("demo", "--by-hand", "--json", "--dir", self.folder)
        demo = subprocess.run(command, capture_output=True, text=True, timeout=600)
        answer = json.loads(demo.stdout)
        self.assertIn("migrate serve", demo.stderr)
        self.assertIn("gpu06", Board(self.addCleanup, self.folder / "migration").screen("nodes"))
        self.assertEqual((answer["exit"], answer["running"], answer["folder"]), (0, True, str(self.folder)))
        binary.migrate("check", "phase2", merge=True, cwd=self.folder / "migration", expect=0)

    def test_ending_it_stops_the_lab(self):
        with subprocess.Popen(binary.command("demo", "--dir", self.folder), stdout=subprocess.PIPE, text=True) as demo:
            self.assertTrue(any(line.startswith("$ migrate init") for line in demo.stdout))
            demo.terminate()
            demo.communicate(timeout=600)
        self.assertEqual(demo.returncode, 130)
        self.assert_down()

    def test_missing_packages_are_named_before_anything_starts(self):
        with tempfile.TemporaryDirectory() as tools:
            for tool in Path("/usr/bin").iterdir():
                if tool.name not in ("fio", "ibsim"):
                    (Path(tools) / tool.name).symlink_to(tool)
            done = binary.migrate("demo", "--dir", self.folder, merge=True, env={"PATH": tools})
        self.assertEqual(done.returncode, 2)
        self.assertIn("apt-get install fio ibsim-utils", done.stdout)
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_site_refuses_a_folder_that_its_overlays_would_hide(self):
        # `needs` is what the demo runs first, and it creates nothing.
        done = run(["bash", SCRIPT, "-C", "/opt/no-such-lab", "needs"])
        if run(["bash", "-c", f". {SCRIPT.parent}/lib/site.sh; can_be_site"]).returncode != 0:
            self.skipTest("only root can give the lab several users")
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot live in /opt/no-such-lab", done.stdout)

    def test_a_folder_in_use_is_left_alone(self):
        (self.folder / "notes.txt").write_text("mine")
        done = binary.migrate("demo", "--dir", self.folder, merge=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("it is not empty", done.stdout)
        self.assertEqual(os.listdir(self.folder), ["notes.txt"])


if __name__ == "__main__":
    unittest.main()
