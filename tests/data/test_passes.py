"""Seeded edits at both ends between passes. Whatever a pass relies on, it must end with the true digest."""

import os
import random
import shutil
import time
import unittest

from faults.harness import FaultTest
from support.copying import Copying, digest_of, flip_a_bit, manifest_of, write_tree
from support.sshd import enter_namespace, sh

NAMES = ["a", "a.b", "a-", "a0", "b", "é", "f10", "f10.5", "f200"]


def edit(root, chance):
    files = sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    folders = [root, *sorted(path for path in root.rglob("*") if path.is_dir() and not path.is_symlink())]
    file, new = chance.choice(files), chance.choice(folders) / chance.choice(NAMES)
    action = chance.choice(["flip", "write", "remove", "chmod", "rename", "link", "symlink", "folder", "prune"])
    if action == "flip":
        flip_a_bit(file)
    elif action == "remove":
        file.unlink()
    elif action == "chmod":
        file.chmod(chance.choice([0o600, 0o644, 0o755]))
    elif action == "prune" and new.is_dir() and not new.is_symlink() and len(os.listdir(new)) < 9:
        shutil.rmtree(new)
    elif not os.path.lexists(new):
        actions = {"rename": lambda: file.rename(new), "link": lambda: os.link(file, new),
                   "symlink": lambda: new.symlink_to(chance.choice(NAMES)),
                   "folder": lambda: write_tree(new, {"a": chance.randbytes(5)})}
        actions.get(action, lambda: new.write_bytes(chance.randbytes(5)))()


class Passes(FaultTest):
    def test_every_final_pass_leaves_equal_trees(self):
        chance = random.Random(int(os.environ.get("MIGRATE_SEED", 1)))
        copying = Copying(self.make_site(2))
        write_tree(copying.source, {f"{folder}f{n}": chance.randbytes(5) for folder in ("", "b/") for n in range(150)})
        relied = 0
        for _ in range(int(os.environ.get("MIGRATE_ROUNDS", 12))):
            time.sleep(0.05)
            copying.run(extra="delete", metadata="require", streams=chance.randint(1, 3))
            self.assertEqual(manifest_of(copying.copy), manifest_of(copying.source))
            self.assertEqual(copying.metrics()["digest"], digest_of(copying.source))
            self.assertEqual(sh("rsync -aH --delete --dry-run --itemize-changes source/ copy/", cwd=copying.folder), "")
            relied += copying.metrics()["unchanged_files"]
            for root in chance.choices([copying.source, copying.source, copying.copy], k=12):
                edit(root, chance)
        self.assertGreater(relied, 300)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
