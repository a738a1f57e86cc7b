"""Feeds damaged checkpoints to the Python that reads them on a host, which libFuzzer cannot reach.

MIGRATE_MUTATIONS raises the number of tries for each file.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "steps" / "checkpoint"))

from contents import Checkpoint  # noqa: E402

TRIES = int(os.environ.get("MIGRATE_MUTATIONS", 15))
CHECKPOINTS = ("megatron/iter_0000020", "own-indexes/step-20", "huggingface/checkpoint-20", "zero1/global_step20")


def problems_of(path):
    checkpoint = Checkpoint(str(path))
    json.dumps(checkpoint.structure())
    if not checkpoint.problems:
        for archive in checkpoint.archives():
            checkpoint.check_archive(archive)
    return checkpoint.problems


class DamagedCheckpoints(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        subprocess.run(["/usr/bin/python3", "-B", ROOT / "tests/steps/checkpoint/make_checkpoints.py"], cwd=folder.name,
                       check=True)
        cls.jobs = Path(folder.name, "jobs")

    def damaged(self, damage):
        """Each file that is read, with what is said of its checkpoint after `damage` to it."""
        chance = random.Random(0)
        for checkpoint in (self.jobs / name for name in CHECKPOINTS):
            self.assertEqual(problems_of(checkpoint), [])
            for file in sorted(set(checkpoint.iterdir()) - {checkpoint / "metadata.json"}):
                whole = file.read_bytes()
                for _ in range(TRIES):
                    file.write_bytes(damage(whole, chance))
                    yield file, problems_of(checkpoint)
                file.write_bytes(whole)

    def test_a_file_cut_off_anywhere_is_refused(self):
        for file, problems in self.damaged(lambda whole, chance: whole[:chance.randrange(len(whole))]):
            self.assertTrue(problems, f"{file} at {file.stat().st_size} bytes")

    def test_changed_bytes_give_a_report_and_never_a_crash(self):
        def change(whole, chance):
            changed = bytearray(whole)
            for _ in range(chance.randint(1, 4)):
                changed[chance.randrange(len(changed))] = chance.randrange(256)
            return changed

        self.assertTrue(any([problems for _, problems in self.damaged(change)]))


if __name__ == "__main__":
    unittest.main()
