"""data.copy to and from a real MinIO, in a network namespace that has only loopback."""

import os
import random
import shutil
import socket
import subprocess
import time
import unittest
from pathlib import Path

from faults.harness import FaultTest
from support.copying import FAILED, Copying, digest_of, flip_a_bit, manifest_of, write_tree
from support.sshd import enter_namespace, wait_until

TOOLS = Path(os.environ["MIGRATE_INTEROP"], "bin")
PORT = 19000
ENDPOINT = f"http://127.0.0.1:{PORT}"
KEY, SECRET = "labaccess", "labsecret-0123456789"
CLIENT = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1",
          "AWS_EC2_METADATA_DISABLED": "true"}
IN_PARTS = 12 << 20


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


class Buckets(FaultTest):
    def setUp(self):
        self.copying = Copying(self.make_site(3))
        self.source, self.copy = self.copying.source, self.copying.copy
        server = subprocess.Popen(
            [TOOLS / "minio", "server", "--quiet", "--address", f"127.0.0.1:{PORT}", "--certs-dir", "certs", "data"],
            cwd=self.site.path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off",
                 "HOME": str(self.site.path), "PATH": os.environ["PATH"]})
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        wait_until(is_listening, "MinIO")
        self.s5cmd("mb", "s3://data")
        chance = random.Random(1)
        write_tree(self.source, {"big/model.bin": chance.randbytes(IN_PARTS), "a b/é%41 #?.txt": "odd", "empty": "",
                                 **{f"shards/{n % 2}/{n}": chance.randbytes(1000) for n in range(10)}})

    def s5cmd(self, *words):
        subprocess.run([TOOLS / "s5cmd", "--endpoint-url", ENDPOINT, *map(str, words)], check=True,
                       stdout=subprocess.DEVNULL, env={**CLIENT, "HOME": str(self.site.path)})

    def upload(self, path, place):
        """Another tool than rclone, which leaves a large object without an MD5."""
        self.s5cmd("cp", "--part-size", 5, path, place)

    def run_copy(self, expect=0, secret=SECRET, **parameters):
        step = {"env": {**CLIENT, "AWS_SECRET_ACCESS_KEY": "${{ secrets.s3 }}"}}
        return self.copying.run(expect, step=step, top={"secrets": {"s3": {"env": "S3_SECRET"}}}, endpoint=ENDPOINT,
                                process={"env": {**os.environ, "S3_SECRET": secret}}, **parameters)

    def test_from_a_bucket_with_an_object_replaced_by_one_of_the_same_size(self):
        self.upload(f"{self.source}/", "s3://data/set/")
        pull = {"from_": "s3://data/set", "target": "n[0002-0003]", "streams": 2}
        time.sleep(2.1)
        self.run_copy(**pull)
        metrics = self.copying.metrics()
        self.assertEqual([digest_of(self.copy), metrics["digest"]], [digest_of(self.source)] * 2)
        # Only the object that has no MD5 is downloaded a second time.
        self.assertEqual(metrics["egress_bytes"], metrics["bytes"] + IN_PARTS)
        self.run_copy(**pull)
        self.assertEqual((self.copying.metrics()["unchanged_files"], self.copying.metrics()["egress_bytes"]), (13, 0))

        flip_a_bit(self.copy / "big/model.bin")
        self.assertIn("sent again, because the copy differed: big/model.bin", self.run_copy(**pull))
        flip_a_bit(self.source / "big/model.bin")
        self.upload(self.source / "big/model.bin", "s3://data/set/big/model.bin")
        self.run_copy(**pull)
        self.assertEqual(manifest_of(self.copy), manifest_of(self.source))
        for folder in (self.site.folder, self.site.spool, self.copying.records):
            for path in filter(Path.is_file, folder.rglob("*")):
                self.assertNotIn(SECRET.encode(), path.read_bytes(), path)

    def test_to_a_bucket_that_holds_another_object_of_the_same_size(self):
        push = {"to": "s3://data/set/", "target": None, "movers": "n[0001-0002]"}
        self.run_copy(**push)
        self.assertEqual(self.copying.metrics()["target_digest"], digest_of(self.source))
        impostor = shutil.copy2(self.source / "big/model.bin", self.site.work)
        flip_a_bit(impostor)
        modified = os.stat(impostor).st_mtime_ns
        self.s5cmd("cp", "--part-size", 5, "--metadata", f"mtime={modified // 10**9}.{modified % 10**9:09}", impostor,
                   "s3://data/set/big/model.bin")
        self.upload(impostor, "s3://data/set/old/left")
        output = self.run_copy(FAILED, **push)
        self.assertIn("sent again, because the copy differed: big/model.bin", output)
        self.assertIn("holds 1 file that the source does not: old/left", output)
        self.upload(impostor, "s3://data/set-of-another/file")
        self.run_copy(extra="delete", **push)
        self.s5cmd("cp", "s3://data/*", f"{self.copy}/")
        self.assertEqual(manifest_of(self.copy / "set"), manifest_of(self.source))
        self.assertTrue((self.copy / "set-of-another/file").exists())

    def test_between_buckets(self):
        self.upload(f"{self.source}/", "s3://data/")
        for outer, inner in (("from_", "to"), ("to", "from_")):
            ends = {outer: "s3://data", inner: "s3://data/shards"}
            self.assertIn("lies inside", self.run_copy(FAILED, target=None, extra="delete", **ends))
        self.s5cmd("mb", "s3://other")
        self.run_copy(from_="s3://data", to="s3://other", target=None)
        self.assertEqual(self.copying.metrics()["target_digest"], digest_of(self.source))

    def test_what_a_bucket_cannot_hold_or_give_is_named(self):
        (self.source / "link").symlink_to("empty")
        write_tree(self.source, {"new\nline": "a"})
        self.assertIn(": link, new%0Aline", self.run_copy(FAILED, to="s3://data/set", target=None))
        self.assertIn("SignatureDoesNotMatch", self.run_copy(FAILED, secret="another-secret", from_="s3://data/set"))
        self.assertRegex(self.run_copy(FAILED, from_="s3://data/typo"), "holds no files|there is no folder")
        self.assertFalse(self.copy.exists())


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
