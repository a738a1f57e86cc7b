"""A store of each released format opens whole, and its work goes on. The fixtures are never written again."""

import json
import shutil
import tempfile
import unittest
from pathlib import Path

from support import binary


class FormatOne(unittest.TestCase):
    """Phase 1 has passed. Phase 2 was rolled back, run again and approved, and no run has recorded its gate."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "migration"
        shutil.copytree(Path(__file__).parent / "format-1", self.folder)
        (self.folder / ".migrate").mkdir()
        (self.folder / "state.db").rename(self.folder / ".migrate/state.db")

    def migrate(self, *words):
        return binary.migrate(*words, folder=self.folder, expect=0).stdout

    def json(self, *words):
        return json.loads(self.migrate(*words, "--json"))

    def test_its_chain_evidence_and_signatures_verify(self):
        proof = self.json("audit", "verify", "--head", "6a5d37da7616cca7147c9debf15d1ff0")
        self.assertEqual((proof["events"], proof["signatures"]), (230, 13))

    def test_its_results_and_decisions_are_all_there(self):
        first, second = self.json("status")["phases"]
        self.assertEqual((first["state"], second["state"]), ("passed", "waiting"))
        self.assertEqual([step["hosts"] for step in first["steps"][1:3]],
                         [{"ok": "n[1-3]", "excluded": "n4"}, {"ok": "n1", "skipped": "n[2-3]", "excluded": "n4"}])
        criteria = self.json("gate", "phase1")["criteria"]
        self.assertEqual([one["verdict"] for one in criteria], ["waived", "pass", "pass"])
        self.assertIn("nfs1:home", self.migrate("logs", "mount"))
        self.assertIn("ana (signed) rejected phase2", self.migrate("audit"))

    def test_its_definitions_and_its_approval_still_stand(self):
        self.assertEqual(self.json("amend", "--dry-run")["changes"], [])
        self.assertEqual(self.json("run", "phase2")["state"], "passed")
        self.assertNotIn("command.started", self.migrate("audit", "--json").split("\n", 230)[-1])


if __name__ == "__main__":
    unittest.main()
