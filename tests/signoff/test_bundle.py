"""`audit export`, and the script that checks a bundle without migrate."""

import hashlib
import json
import shutil
import subprocess
import unittest

from signoff.signed_migration import ROOT, SignedMigration, code_blocks, phase, read

AWKWARD = 'a "quoted" \\ reason,"signature":"x"} with é, $(id), %s\nand a second line\x1b[2J'


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Bundle(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        move = cls.move = SignedMigration(cls.addClassCleanup)
        move.start_agent()
        move.runbook([
            phase("one", [read("look", "echo 3; echo noise >&2")],
                  [{"id": "enough", "value": "look.stdout", "at_least": 5},
                   {"id": "power", "attest": "It is on", "by": "facility"}], {"by": "platform", "count": 2}),
            phase("two", [read("again", "echo fine")], [{"id": "fine", "value": "again.stdout", "equals": "fine"}],
                  {"by": "platform"})])
        move.run("run", "one", expect=3)
        move.decide("ana", "waive", "one", "enough", reason=AWKWARD)
        (move.path / "record.pdf").write_bytes(bytes(range(256)))
        move.decide("cy", "attest", "one", "power", "--file", "record.pdf")
        move.decide("ana", "approve", "one")
        move.decide("ben", "approve", "one")
        move.run("run", "one")
        cls.first_key = move.people["ana"]["key"]
        (move.path / "ana").rename(move.path / "ana-old")
        runbook = move.path / "migration.yaml"
        runbook.write_text(runbook.read_text().replace(cls.first_key, move.new_key("ana")))
        move.run("amend", "--as", "ana", "--key", "ana-old", "--reason", "a new laptop")
        move.run("run", "--all", expect=6)
        cls.early_head = move.json("audit", "verify")["head"]
        move.decide("ana", "approve", "two")
        move.run("run", "two")
        cls.exported = move.json("audit", "export", "original")

    def setUp(self):
        self.bundle = self.move.path / "a copy"
        shutil.rmtree(self.bundle, ignore_errors=True)
        shutil.copytree(self.move.path / "original", self.bundle)
        self.lines = (self.bundle / "events.jsonl").read_text().splitlines()

    def verify(self, *head, expect):
        done = subprocess.run(["sh", ROOT / "orchestrator/report/verify_bundle.sh", self.bundle, *head],
                              capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, expect, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def number_of(self, kind, person):
        return next(event["seq"] for event in map(json.loads, self.lines)
                    if event["type"] == kind and event["by"]["person"] == person)

    def list_files(self):
        files = [file for file in self.bundle.rglob("*") if file.is_file() and file.name != "SHA256SUMS"]
        (self.bundle / "SHA256SUMS").write_text(
            "".join(f"{sha256(file.read_bytes())}  {file.relative_to(self.bundle)}\n" for file in files))

    def rewrite(self, lines, chain=True):
        """What someone can do who knows the format, but has none of the keys."""
        hashes = ["0" * 64]
        for line in lines:
            hashes.append(sha256(f"{hashes[-1]}\n{line}\n".encode()))
        (self.bundle / "events.jsonl").write_text("".join(line + "\n" for line in lines))
        if chain:
            (self.bundle / "hashes.txt").write_text("".join(one + "\n" for one in hashes[1:]))
            (self.bundle / "HEAD").write_text(f"{len(lines)} {hashes[-1]}\n")
        self.list_files()

    def with_edit(self, number, old, new):
        self.assertIn(old, self.lines[number - 1])
        return [line.replace(old, new) if index == number else line for index, line in enumerate(self.lines, 1)]

    def test_a_copy_verifies_by_its_own_script_and_by_the_manual(self):
        said = subprocess.run(["sh", self.bundle / "verify.sh"], capture_output=True, text=True, check=True).stdout
        self.assertIn(f"head {self.exported['head']}", said)
        self.assertIn('attested "one" by "cy", unsigned', said)
        self.assertEqual((said.count("signed with SHA256:"), self.exported["signatures"]), (5, 5))
        self.verify(self.early_head[:12].upper(), expect=0)
        self.verify(self.early_head[:3], expect=1)
        by_hand = subprocess.run(["sh", "-ec", code_blocks("audit-bundle.md", "sh")[1]], cwd=self.bundle,
                                 capture_output=True, text=True, check=True)
        self.assertEqual(by_hand.stdout.count("Good"), 5)
        self.assertEqual((self.bundle / "evidence" / sha256(bytes(range(256)))).read_bytes(), bytes(range(256)))

    def test_editing_or_removing_any_one_file_is_named(self):
        files = [file for file in sorted(self.bundle.rglob("*")) if file.is_file()]
        later_signatures = {file for file in files if file.parent.name == "signatures" and file.stem != files[-2].stem}
        for file in set(files) - later_signatures:
            name, kept = str(file.relative_to(self.bundle)), file.read_bytes()
            with self.subTest(name):
                file.write_bytes(kept[:10] + bytes([kept[10] ^ 1]) + kept[11:] if len(kept) > 10 else kept + b"!")
                self.assertIn(name, self.verify(expect=1))
                file.unlink()
                self.assertIn(name, self.verify(expect=1))
            file.write_bytes(kept)
        self.verify(expect=0)

    def test_a_fresh_list_of_files_hides_nothing(self):
        evidence = f"evidence/{sha256(bytes(range(256)))}"
        output = "evidence/" + sha256(b"3\n")
        number = self.number_of("approved", "ben")
        for name, text, fault in [
            (evidence, "other", "was altered"), (evidence, None, "was removed"), (output, "9\n", "was altered"),
            ("evidence/\x1b[2J", "x", "evidence/?[2J belongs to no event"),
            ("signatures/1.sig", "x", "belongs to no signed event"),
            (f"signatures/{number}.signer", f"signer {self.first_key}\n", f"is not what event {number} says"),
            (f"signatures/{number}.statement", "x", f"is not what event {number} says"),
            ("HEAD", "1 " + "0" * 64, "HEAD does not name"),
        ]:
            with self.subTest(fault):
                self.setUp()
                (self.bundle / name).unlink() if text is None else (self.bundle / name).write_text(text)
                self.list_files()
                self.assertIn(fault, self.verify(expect=1))

    def test_events_edited_dropped_reordered_or_cut_off_are_named(self):
        lines = self.lines
        for changed, fault in [
            (self.with_edit(5, '"actor":"', '"actor":"x'), "event 5 of events.jsonl does not match"),
            (lines[:4] + lines[5:], "line 5 of events.jsonl is not event 5"),
            (lines[:4] + [lines[5], lines[4]] + lines[6:], "line 5 of events.jsonl is not event 5"),
            (lines[:-1], "events.jsonl was truncated"),
            ([], "events.jsonl is empty"),
        ]:
            with self.subTest(fault):
                self.rewrite(changed, chain=False)
                self.assertIn(fault, self.verify(expect=1))

    def test_a_new_chain_does_not_fool_the_signatures(self):
        ana, ben = self.number_of("approved", "ana"), self.number_of("approved", "ben")
        signature = json.dumps(json.loads(self.lines[ben - 1])["by"]["signature"])
        replay = self.lines[ben - 1].replace(f'"seq":{ben},', f'"seq":{len(self.lines) + 1},')
        uncovered = f"the signature of event {ben} does not cover"
        for changed, fault in [
            (self.with_edit(ben, '"phase":"one"', '"phase":"two"'), uncovered),
            (self.with_edit(ben, '"reason":"checked"', '"reason":"other"'), uncovered),
            (self.with_edit(ben, f',"signature":{signature}', ""), uncovered),
            (self.with_edit(1, '"name":"move"', '"name":"other"'), f"event {ben} was signed at a head"),
            (self.with_edit(ana, '"person":"ana"', '"person":"ben"'), f"event {ana} is not signed with the key on"),
            (self.with_edit(ana, '"person":"ana"', '"person":"eve"'), "not an owner on record"),
            (self.with_edit(ben, '"phase":"one"', '"phase":"two","phase":"one"'), "two values for phase"),
            (self.with_edit(2, '"roster":{', '"roster":{"signatures_required":true,'), "signatures are required"),
            (self.lines + [replay], "replays the signature"),
        ]:
            with self.subTest(fault):
                self.rewrite(changed)
                self.assertIn(fault, self.verify(expect=1))

    def test_only_a_noted_head_catches_a_clean_cut(self):
        self.rewrite(self.lines[:-1])
        self.assertIn("Compare the head", self.verify(expect=0))
        self.assertIn("truncated or rewritten", self.verify(self.exported["head"], expect=1))

    def test_a_chain_longer_than_one_batch(self):
        note = '{"seq":%d,"time":"2026-01-01T00:00:00.000Z","actor":"a","type":"noted","v":1}'
        self.lines += [note % number for number in range(len(self.lines) + 1, 2001)]
        self.rewrite(self.lines)
        self.assertIn("2000 events", self.verify(expect=0))
        self.rewrite(self.with_edit(1001, '"a"', '"b"'), chain=False)
        self.assertEqual(self.verify(expect=1).splitlines()[:-1],
                         ["event 1001 of events.jsonl does not match its hash in hashes.txt"])

    def test_export_refuses_a_used_folder_and_an_empty_log(self):
        self.assertIn("is not empty", self.move.run("audit", "export", "original", expect=2))
        self.assertIn("no audit log", self.move.run("--rehearsal", "audit", "export", "other", expect=5))


if __name__ == "__main__":
    unittest.main()
