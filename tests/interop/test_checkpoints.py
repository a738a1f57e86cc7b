"""checkpoint.verify on what current Transformers, Lightning and PyTorch write with two ranks."""

import getpass
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import binary

PYTHON = Path(os.environ["MIGRATE_INTEROP"], "bin", "python")
SAVER = Path(__file__).resolve().parent / "savers" / "save_checkpoints.py"


class RealCheckpoints(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.saved = Path(folder.name).resolve()
        torchrun = [PYTHON, "-B", "-m", "torch.distributed.run", "--nproc-per-node=2",
                    "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        offline = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
        saving = subprocess.run([*torchrun, SAVER], cwd=cls.saved, env=offline, capture_output=True, text=True,
                                timeout=900)
        assert saving.returncode == 0, saving.stderr[-4000:]

    def verify(self, path, trainer, expect):
        """The exit code and output of a phase that verifies `path`, and whose gate wants the metrics in `expect`."""
        folder = Path(tempfile.mkdtemp(dir=self.saved))
        mounts = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", folder], text=True).split()
        step = {"id": "verify", "hosts": "local", "uses": "checkpoint.verify",
                "with": {"path": str(path), "trainer": trainer, "scratch": [], "filesystems": mounts}}
        criteria = [{"id": name, "value": f"verify.{name}", "equals": value} for name, value in expect.items()]
        (folder / "inventory.ini").write_text(f"local migrate_spool={folder}/spool\n")
        (folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": "real", "inventory": "inventory.ini", "people": {"me": {"login": getpass.getuser()}},
            "owners": {"recovery": ["me"]},
            "phases": [{"id": "p", "owner": "recovery", "steps": [step], "gate": {"criteria": criteria}}]}))
        ran = binary.migrate("run", "p", folder=folder, merge=True)
        return ran.returncode, ran.stdout

    def test_verifies_the_one_that_the_framework_picks(self):
        picks = json.loads((self.saved / "picks.json").read_text())
        jobs = {"huggingface": "huggingface", "lightning": "lightning", "distributed": "torchtitan",
                "asynchronous": "periodic", "own-indexes": "periodic"}
        for job, trainer in jobs.items():
            with self.subTest(job):
                picked = self.saved / picks.get(job, f"{job}/step-10")
                code, said = self.verify(self.saved / job, trainer, {"step": 10, "path": str(picked)})
                self.assertEqual(code, 0, said)

    def test_refuses_one_without_its_last_rank(self):
        for job, trainer, files, words in (
                ("huggingface", "huggingface", "checkpoint-10/rng_state_1.pth", "rank 1 of 2 (num_processes)"),
                ("distributed", "torchtitan", "step-10/__1_*", "__1_0.distcp, which is missing"),
                ("own-indexes", "periodic", "step-10/__1*", "a rank's files are missing")):
            with self.subTest(job):
                copy = shutil.copytree(self.saved / job, self.saved / f"{job}-damaged")
                for file in copy.glob(files):
                    file.unlink()
                code, said = self.verify(copy, trainer, {"step": 10})
                self.assertNotEqual(code, 0)
                self.assertIn(words, said)


if __name__ == "__main__":
    unittest.main()
