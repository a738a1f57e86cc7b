"""A store of each released format opens whole, and its work goes on. The fixtures are never written again."""

import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from support import binary

HERE = Path(__file__).parent


class HeldStore(unittest.TestCase):
    fixture = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "migration"
        shutil.copytree(HERE / self.fixture, self.folder)
        (self.folder / ".migrate").mkdir()
        (self.folder / "state.db").rename(self.folder / ".migrate/state.db")

    def migrate(self, *words):
        return binary.migrate(*words, folder=self.folder, expect=0).stdout

    def json(self, *words):
        return json.loads(self.migrate(*words, "--json"))


class FormatOne(HeldStore):
    """Phase 1 has passed. Phase 2 was rolled back, run again and approved, and no run has recorded its gate."""

    fixture = "format-1"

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


class SecondRelease(HeldStore):
    """In its second round, two jobs were left behind. The last wave was renamed and approved. story.sh tells it all."""

    fixture = "release-0.2.0"

    def test_its_chain_evidence_and_signatures_verify(self):
        proof = self.json("audit", "verify", "--head", "c2de3847d00a4297c211b4d10a0ab998")
        self.assertEqual((proof["events"], proof["signatures"]), (314, 24))

    def test_its_items_waves_and_rounds_are_all_there(self):
        status = self.json("status")
        self.assertEqual({phase["id"]: phase["state"] for phase in status["phases"]},
                         {"survey": "passed", "jobs": "passed", "cutover/pilot": "passed", "cutover/main": "waiting"})
        self.assertEqual({item["item"]: item["state"] for item in status["phases"][1]["groups"][0]["items"]},
                         {"a": "ok", "b": "left_behind", "c": "left_behind", "d": "ok"})
        self.assertEqual([(clock["wave"], clock["seconds"]) for clock in status["downtimes"]],
                         [("pilot", 0.112), ("main", 0.098)])
        self.assertEqual((status["round"]["label"], status["excluded"]), ("second", "s1"))
        self.assertIn("saved d", self.migrate("logs", "save", "--item", "d"))
        self.assertIn("6.8", self.migrate("logs", "kernel", "--check"))
        self.assertIn("approved cutover/rest", self.migrate("audit", "--round", "first"))

    def test_its_bundle_verifies_with_every_type_of_event_in_it(self):
        bundle = self.folder / "bundle"
        self.migrate("audit", "export", bundle)
        verified = subprocess.run(["sh", bundle / "verify.sh", bundle], capture_output=True, text=True)
        self.assertIn("the bundle is sound: 314 events", verified.stdout, verified.stderr)

    def test_its_cached_state_is_what_its_events_say(self):
        cached = self.json("status")
        with closing(sqlite3.connect(self.folder / ".migrate/state.db")) as store, store:
            self.assertEqual(store.execute("DELETE FROM cache").rowcount, 1)
        self.assertEqual(self.json("status"), cached)

    def test_its_definitions_and_its_approval_still_stand(self):
        self.assertEqual(self.json("amend", "--dry-run")["changes"], [])
        self.assertEqual(self.json("run", "cutover/main")["state"], "passed")
        self.assertNotIn("command.started", self.migrate("audit", "--json").split("\n", 314)[-1])


class EventTypes(unittest.TestCase):
    def test_a_store_is_held_for_each_type_since_the_first_release(self):
        held = set()
        for path in HERE.glob("*/state.db"):
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as store:
                held |= {json.loads(body)["type"] for (body,) in store.execute("SELECT body FROM events")}
        declared = re.findall(r'kType = "(.*)"', (HERE.parents[1] / "orchestrator/engine/log/events.hpp").read_text())
        of_the_first_release = {"attempt.released", "attempt.resumed", "contact.lost", "expect.missed"}
        self.assertEqual(set(declared) - held, of_the_first_release)


if __name__ == "__main__":
    unittest.main()
