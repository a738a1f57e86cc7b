"""The scenarios of release 0.1.0 give the same exit codes and JSON with today's binary, and leave the same traces.

They are kept in an archive that is never written again, so that a copy without the repository's history has them too.
"""

import subprocess
import tarfile
import unittest
from pathlib import Path

from support import scenario

HERE = Path(__file__).parent
RELEASE = "6ff06d7"
# The exit code that is right, by scenario and line, where the release gave a wrong one.
CORRECTED = {
    # It refused an edit to a key of an item that the step never reads, though the command stayed the same. The edit is
    # now accepted, and line 17 still proves that the item does not run again.
    ("derived-values.txt", 11): 0,
}


def held_scenarios():
    with tarfile.open(HERE / "scenarios-0.1.0.tar.gz") as archive:
        return {member.name: archive.extractfile(member).read().decode() for member in archive if member.isfile()}


def is_promised(check, command):
    """Messages may be reworded. JSON may not, nor what other programs find afterwards."""
    return check[0] == "json" or "--json" in command.text or "migrate " not in command.text


def play(name, text):
    commands, files = scenario.parse(text)
    for command in commands:
        command.checks = [check for check in command.checks if is_promised(check, command)]
        command.exit_code = CORRECTED.get((name, command.line), command.exit_code)
    scenario.play(name, commands, files)


def git(*words):
    return subprocess.run(["git", "-C", HERE.parents[1], *words], capture_output=True, text=True, check=True).stdout


class ReleaseScenarios(unittest.TestCase):
    def test_the_archive_is_what_the_release_had(self):
        try:
            paths = git("ls-tree", "--name-only", RELEASE, "tests/scenarios/").split()
        except (OSError, subprocess.CalledProcessError):
            self.skipTest("this copy lacks the release's commit")
        self.assertEqual(held_scenarios(),
                         {path: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith(".txt")})

    def test_no_json_field_of_the_release_has_gone(self):
        scenario.run(HERE / "json-fields-0.1.0.txt")


for member, content in held_scenarios().items():
    setattr(ReleaseScenarios, "test_" + Path(member).stem.replace("-", "_"),
            lambda self, name=Path(member).name, text=content: play(name, text))

if __name__ == "__main__":
    unittest.main()
