"""The copy's reading of filter rules, with rsync itself as the oracle. MIGRATE_ROUNDS sets how many are tried."""

import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "steps/data/copy"))

from frames import loads  # noqa: E402
from job import Job, Refusal  # noqa: E402
from selection import selection_of  # noqa: E402

ROUNDS = int(os.environ.get("MIGRATE_ROUNDS", 400))
NAMES = ["a", "b", "ab", "a.log", "1", "a*", "[a]"]
PIECES = ["a", "b", "ab", "*", "**", "?", "/", "/", ".log", "[ab]", "[!a]", "[0-9]", "[[:digit:]]",
          "\\*", "/***", "\\[a]"]


def selection(options, tool="rsync"):
    return selection_of(Job(*[None] * len(Job._fields))._replace(tool=tool, options=options, excludes=[]))


class Rules(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name, "tree")
        for parent in ("", "a/", "b/", "a/b/", "a/b/a/", "b/ab/"):
            (self.root / parent).mkdir(parents=True, exist_ok=True)
        for parent, _, _ in list(os.walk(self.root)):
            for name in NAMES:
                Path(parent, name).touch()

    def selected(self, rules, folder=""):
        for entry in (self.root / folder).iterdir():
            path = folder + entry.name + "/" * entry.is_dir()
            if not rules.leaves_out(path):
                yield from [path, *self.selected(rules, path)] if entry.is_dir() else [path]

    def sent_by_rsync(self, options):
        listing = subprocess.check_output(["rsync", "-rn", "--out-format=%n", *options, f"{self.root}/",
                                           f"{self.root}.copy/"], text=True)
        return sorted(line for line in listing.splitlines() if line != "./" and not line.startswith("created"))

    def test_rules_select_what_rsync_sends(self):
        chance = random.Random(1)
        understood = 0
        for _ in range(ROUNDS):
            forms = ["--exclude=", "--exclude=", "--include=", "--filter=- ", "-f+ "]
            options = [chance.choice(forms) + "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
                       for _ in range(chance.randint(1, 3))]
            rules = selection(options)
            if not rules.tool_walks:
                understood += 1
                self.assertEqual(sorted(self.selected(rules)), self.sent_by_rsync(options), options)
        self.assertGreater(understood, ROUNDS / 2)

    def test_files_of_rules_read_as_rsync_reads_them(self):
        path = self.root.with_name("rules")
        path.write_bytes(b"# logs\r\n+ /a.log\r\n\r\n- *.log\r\n;old\n- b/")
        for options in ([f"--exclude-from={path}"], ["--include-from", str(path)], [f"--filter=merge {path}"]):
            self.assertEqual(sorted(self.selected(selection(options))), self.sent_by_rsync(options), options)
            self.assertEqual(selection(options).tool_walks, "")

    def test_a_rule_that_is_not_understood_leaves_nothing_out_of_the_comparison(self):
        for option in ("--filter=:.rules", "-F", "-aC", "--filter=-! */", "--exclude=!"):
            rules = selection([option, "--exclude=*.log"])
            self.assertEqual((rules.rules, rules.tool_walks), ([], option))

    def test_any_options_get_an_answer(self):
        chance = random.Random(2)
        for _ in range(ROUNDS * 20):
            text = "".join(chance.choices([*PIECES, *"[]^!-\\:+ .\n{", "\udcff", "[:", ":]"], k=chance.randint(0, 8)))
            try:
                rules = selection([chance.choice(["--exclude=", "--filter=", "-f", "-"]) + text],
                                  chance.choice(["rsync", "rclone"]))
            except Refusal as refusal:
                self.assertIn("cannot be read", refusal.args[0])
            else:
                self.assertIn(rules.leaves_out("a/b.log"), (True, False))

    def test_the_far_end_can_have_nothing_run(self):
        for name in (b"cos\nsystem\n", b"cselection\nlines_of\n", b"cselection\nos\n"):
            with self.assertRaisesRegex(Exception, "is no message"):
                loads(name + b".")


if __name__ == "__main__":
    unittest.main()
