"""The archive on a real glibc 2.34, from conda-forge."""

import os
import platform
import unittest
from pathlib import Path

from support import head_node
from support.sshd import enter_namespace

ENVIRONMENT = Path(os.environ.get("MIGRATE_OLD_GLIBC", "/var/cache/migrate-glibc"))


class OldestGlibc(head_node.HeadNode, unittest.TestCase):
    glibc = ENVIRONMENT / f"{platform.machine()}-conda-linux-gnu/sysroot/lib64"

    def test_the_root_has_that_glibc(self):
        self.assertIn("version 2.34", self.shell("/lib/libc.so.6"))

    def test_the_fallbacks_give_what_it_lacks(self):
        for symbol in ("_dl_find_object", "arc4random"):
            self.assertEqual(self.provider_of(symbol), "libmigrate_glibc_fallbacks.so")


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
