"""The first hour: an ordinary user unpacks the archive, and goes from `init` through `discover` to phase 0's gate."""

import difflib
import json
import os
import pwd
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from support import binary, head_node
from support.lab import SCRIPT, run

WAITING = 6
WORKLOAD = """\
  model: tiny-model (simulated GPU)
  input: seeded random batches of 32
  cloud_script: {lab}/storage/cloud/train.sh
  script: {lab}/storage/colo/train.sh
  arguments: [--steps, "31", --gpu-seconds, "0.08"]
  sample_every: 1s
"""


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edited_lines(before, after):
    """A line that is rewritten counts once."""
    count = 0
    for name, text in after.items():
        matcher = difflib.SequenceMatcher(None, before.get(name, b"").splitlines(), text.splitlines(), autojunk=False)
        count += sum(max(old_end - old, new_end - new)
                     for change, old, old_end, new, new_end in matcher.get_opcodes() if change != "equal")
    return count


class Newcomer(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="lab-", dir="/tmp")))
        cls.lab = cls.home / "lab"
        shutil.copytree(SCRIPT.parent, cls.home / "source")
        made = head_node.make_archive(binary.path().parent, cls.home)
        assert made.returncode == 0, made.stderr
        cls.uid, cls.login, cls.prefix = os.geteuid(), pwd.getpwuid(os.geteuid()).pw_name, []
        if cls.uid == 0:
            cls.become_ordinary()
        cls.shell("tar -xzf migrate-*.tar.gz --strip-components=1")
        cls.addClassCleanup(cls.shell, "bash source/lab.sh -C lab down")
        cls.shell("bash source/lab.sh -C lab up --gpus 2 --cloud 2 --rails 2 --with slurm")

    @classmethod
    def become_ordinary(cls):
        """An account that exists only in the mount namespace of each command."""
        cls.uid, cls.login = 54322, "newcomer"
        for name, entry in (("passwd", f"{cls.uid}::{cls.home}:/bin/sh"), ("group", "")):
            (cls.home / name).write_text(Path("/etc", name).read_text() + f"newcomer:*:{cls.uid}:{entry}\n")
        run(["chown", "-R", f"{cls.uid}:{cls.uid}", cls.home], check=True)
        cls.prefix = ["unshare", "--mount", "sh", "-ec",
                      'for name in passwd group; do mount --bind "$HOME/$name" "/etc/$name"; done; exec "$@"', "sh",
                      "setpriv", f"--reuid={cls.uid}", f"--regid={cls.uid}", "--clear-groups"]

    @classmethod
    def shell(cls, line, folder=None, expect=0):
        environment = {"PATH": f"{cls.home}/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": str(cls.home)}
        done = run([*cls.prefix, "sh", "-c", line], cwd=folder or cls.home, env=environment)
        if done.returncode != expect:
            raise AssertionError(f"{line} exited {done.returncode}, not {expect}:\n{done.stdout}")
        return done.stdout

    def setUp(self):
        # The name is the migration's too, under which the hosts keep its claims.
        self.folder = self.home / f"{self.home.name}-{self._testMethodName[5:25]}"
        self.spool = Path(f"/var/tmp/migrate-{self.uid}/{self.folder.name}")
        self.addCleanup(shutil.rmtree, self.spool, ignore_errors=True)
        self.typed = []
        self.type(f"migrate init {self.folder.name}", self.home)
        self.typed.append(f"cd {self.folder.name}")

    def type(self, line, folder=None, expect=0):
        self.typed.append(line)
        return self.shell(line, folder or self.folder, expect)

    def edit(self, name, pattern, text):
        edited, count = re.subn(pattern, lambda _: text, (self.folder / name).read_text())
        self.assertGreater(count, 0, pattern)
        (self.folder / name).write_text(edited)

    def discover(self, config="ssh_config"):
        return json.loads(self.type(f"migrate discover cloudlogin login01 --ssh-config {self.lab / config} --json"))

    def test_from_init_to_the_first_gate_and_a_signed_cable_plan(self):
        self.shell("lab/lab.sh on cloudlogin sbatch --job-name='a: b #c' --wrap 'sleep 600; true --ckpt-dir /fsx/a'")
        self.shell("until lab/lab.sh on cloudlogin squeue --states=R --noheader | grep -q .; do sleep 0.2; done")
        samples, hosts = contents(self.folder), contents(self.lab / "hosts")
        found = self.discover()
        self.assertEqual({name: text for name, text in contents(self.folder).items() if name in samples}, samples)
        self.assertEqual(contents(self.lab / "hosts"), hosts)
        self.assertFalse(self.spool.exists())
        self.assertIn("[sm]\nsm01\n", (self.folder / "discovered/inventory.ini").read_text())
        self.assertEqual(found["colo"], {"login": "login01", "nodes": "gpu[01-02]", "unread": ""})
        self.type(found["next"][0])
        self.assertIn(f'{{name: "a: b #c", owner: {self.login}, trainer: custom, from: /fsx/a}}',
                      (self.folder / "site.yaml").read_text())
        self.shell("lab/lab.sh on cloudlogin scancel --me")

        drafts = contents(self.folder)
        self.typed.append("$EDITOR people.yaml owners.yaml site.yaml")
        self.edit("people.yaml", r"x-note: .*", f"me: {{login: {self.login}}}")
        self.edit("owners.yaml", r"people: \[\]", "people: [me]")
        for line in WORKLOAD.format(lab=self.lab).splitlines(keepends=True)[:4]:
            self.edit("site.yaml", rf"(?m)^{line.partition(':')[0]}: /?TBD\n", line)
        self.edit("site.yaml", r"(?m)^workload:\n", "workload:\n" + "".join(WORKLOAD.splitlines(keepends=True)[4:]))
        edits = edited_lines(drafts, contents(self.folder))
        self.type("migrate run phase0", expect=WAITING)
        self.type("migrate attest phase0 representative --reason 'as production'")
        self.assertIn("phase0 passed", self.type("migrate run phase0"))
        self.assertLess(len(self.typed), 10, self.typed)
        self.assertLess(edits, 20)

        # On to phase 2 without the others, which are not under test here.
        self.edit("migration.yaml", r"(?m)^(  - phases/(?!0-|2-).*\n|(downtime|check_vars):\n(  .*\n)+)", "")
        self.edit("site.yaml", r"standbys: 1", "standbys: null\n  manager_interval: 100ms\n  counter_interval: 1s")
        self.assertIn("migrate attest phase2 cable-plan", self.type("migrate run phase2", expect=WAITING))
        self.type("migrate attest phase2 cable-plan --reason 'checked against the design'")
        self.assertIn("phase2 passed", self.type("migrate run phase2"))

    def test_nodes_behind_the_login_host_of_which_one_is_down(self):
        config = "Host gpu*\n  ProxyCommand false\n" + (self.lab / "ssh_config").read_text()
        (self.lab / "only_logins").write_text(config)
        self.shell("lab/lab.sh fault host-down gpu01")
        self.addCleanup(self.shell, "lab/lab.sh heal")
        self.edit("site.yaml", "title: ", "title: My ")
        self.shell("mkdir discovered", self.folder)

        found = self.discover("only_logins")
        self.assertEqual((found["folder"], found["edited"], found["colo"]["unread"]),
                         ("discovered-2", ["site.yaml"], "gpu01"))
        self.assertEqual(found["next"][0], "diff -u ./site.yaml discovered-2/site.yaml")
        self.assertIn("gpu[01-02] ansible_ssh_common_args='-J login01'\n",
                      (self.folder / "discovered-2/inventory.ini").read_text())
        self.type("cp discovered-2/* . && migrate exec gpu02,sm -- true")

    def test_a_login_host_that_is_down_and_bad_arguments(self):
        self.shell("lab/lab.sh fault host-down login01")
        self.addCleanup(self.shell, "lab/lab.sh heal")
        config = self.lab / "ssh_config"
        for arguments, code, said in [(f"cloudlogin login01 --ssh-config {config}", 1, "login01: ssh: connect"),
                                      ("cloudlogin login01:22", 2, "is not HOST or USER@HOST"),
                                      ("login01 login01", 2, "is given twice"),
                                      ("cloudlogin login01 --nodes 'gpu[1-'", 2, "--nodes"),
                                      ("cloudlogin login01 --ssh-config absent", 2, "there is no file 'absent'")]:
            with self.subTest(arguments):
                self.assertIn(said, self.type(f"migrate discover {arguments}", expect=code))
        self.assertFalse((self.folder / "discovered").exists())


if __name__ == "__main__":
    unittest.main()
