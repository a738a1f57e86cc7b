"""Checkpoints and logs are read although root is refused. Root without its file capabilities stands in for NFS."""

import json
import os
import struct
import tempfile
import unittest
from pathlib import Path

from support import binary
from support.lab import needs_site, run

OWNER = 61999
SQUASHED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


@needs_site
class RootSquash(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        (self.home / "step-5").mkdir(parents=True)
        header = json.dumps({"weight": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
        self.weights = self.home / "step-5/model.safetensors"
        self.weights.write_bytes(struct.pack("<Q", len(header)) + header + b"w")
        self.log = self.home / "job.out"
        self.log.write_text(" iteration 5/ 9 | elapsed time per iteration (ms): 1.0 | lm loss: 2.0 |\n")
        for path in [self.home, *self.home.rglob("*")]:
            os.chown(path, OWNER, OWNER)
            path.chmod(0o755 if path.is_dir() else 0o600)

    def assert_read(self):
        self.assertIn("Permission denied", run([*SQUASHED, "cat", self.weights]).stdout)
        filesystem = run(["findmnt", "-no", "FSTYPE", "-T", self.home], check=True).stdout.split()[-1]
        verify = {"path": f"{self.home}/step-*", "require": ["model"], "scratch": [], "filesystems": [filesystem]}
        steps = [{"id": "verify", "hosts": "local", "uses": "checkpoint.verify", "with": verify},
                 {"id": "log", "hosts": "local", "uses": "workload.progress",
                  "with": {"log": f"{self.home}/*.out", "wait": "0s"}},
                 {"id": "seal", "hosts": "local", "uses": "data.seal", "with": {"path": f"{self.home}/step-5"}}]
        gate = {"criteria": [{"id": "read", "value": "log.last_step", "equals": 5}]}
        (self.folder / "inventory.ini").write_text(f"local migrate_spool={self.folder}/spool\n")
        (self.folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": "squashed", "inventory": "inventory.ini", "people": {"me": {"login": "root"}},
            "owners": {"platform": ["me"]},
            "phases": [{"id": "p", "owner": "platform", "steps": steps, "gate": gate}]}))
        run([*SQUASHED, *binary.command("run", "p", folder=self.folder)], check=True)
        self.assertEqual((self.home / ".migrate-sealed-step-5").stat().st_uid, OWNER)

    def test_private_files_in_an_open_folder(self):
        self.assert_read()

    def test_a_private_home(self):
        self.home.chmod(0o700)
        self.assert_read()


if __name__ == "__main__":
    unittest.main()
