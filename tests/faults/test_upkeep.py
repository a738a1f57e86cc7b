"""`doctor` before a migration, and `clean` after it."""

import json
import os
import pty
import subprocess
import unittest

from faults.harness import FaultTest, counted, held
from support.sshd import DEADLINE, Sshd, enter_namespace, sh


class Doctor(FaultTest):
    def setUp(self):
        self.make_site(3).write_runbook([counted("change")])

    def problems(self, *words):
        answer = json.loads(self.migrate("doctor", "--json", *words, code=1))
        return {name: host["problem"] for name, host in answer["hosts"].items() if not host["ok"]}

    def fingerprint(self):
        return sh(f"ssh-keygen -lf {self.site.path}/host_key.pub").split()[1]

    def test_explains_each_failure(self):
        self.assertIn("3 of 3 hosts ready", self.migrate("doctor"))
        (self.site.work / "link").symlink_to(self.site.spool)
        self.site.write_inventory(f"[odd]\nn0001 ansible_port=23\nn0002 migrate_spool={self.site.work}/link\n")
        self.assertEqual(self.problems(), {"n0001": "link", "n0002": "spool"})
        output = self.migrate("doctor", code=1)
        for words in ("Connection refused", "symbolic link", "doctor --hosts n0001"):
            self.assertIn(words, output)
        self.migrate("doctor", "--hosts", "n0003")

    def test_enrols_new_hosts_behind_a_bastion(self):
        site = self.site
        site.servers.append(Sshd(site, 2222))
        site.configure_ssh("Host 127.1.0.3\nProxyJump 127.0.0.1:2222")
        site.known_hosts.unlink()
        self.assertIn("--enrol", self.migrate("run", "phase1", code=1))
        self.assertEqual(self.problems(), dict.fromkeys(site.hosts, "host_key"))
        output = self.migrate("doctor", "--enrol", code=1)
        self.assertIn(self.fingerprint(), output)
        self.assertIn("jump host", output)
        with site.known_hosts.open("a") as known:
            known.write(f"[127.0.0.1]:2222 {(site.path / 'host_key.pub').read_text()}")
        self.migrate("doctor", "--enrol")
        self.migrate("run", "phase1")
        self.assert_ran("change")

    def reimage(self):
        self.site.sshd.stop()
        self.site.new_key("host_key")
        self.site.sshd.start()

    def test_replaces_a_changed_key_only_for_named_hosts(self):
        old = (self.site.path / "host_key.pub").read_text().split()[1]
        self.reimage()
        self.assertEqual(len(self.problems("--enrol")), 3)
        self.assertIn(self.fingerprint(), self.migrate("doctor", "--enrol", "--hosts", "n0002"))
        self.assertEqual(set(self.problems()), {"n0001", "n0003"})
        self.assertEqual(self.site.known_hosts.read_text().count(old), 2)

    def test_asks_on_a_terminal(self):
        self.reimage()
        for answer, code in ((b"\n", 1), (b"y\n", 0)):
            keyboard, terminal = pty.openpty()
            os.write(keyboard, answer)
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
            env = {**os.environ, "TERM": "xterm"}
            done = subprocess.run(self.site.command("doctor", "--enrol"), timeout=DEADLINE, env=env, **streams)
            os.close(terminal)
            os.close(keyboard)
            self.assertEqual(done.returncode, code)


class Clean(FaultTest):
    def test_removes_claims_only_once_the_migration_is_over(self):
        site = self.make_site(2)
        site.write_runbook([held("change")])
        controller = self.start_held()
        self.migrate("clean", code=5)
        controller.kill()
        self.assertIn("phase1", self.migrate("clean", code=3))
        self.release()
        self.migrate("run", "phase1")
        (site.spool / "another").mkdir()

        site.sshd.stop()
        self.migrate("clean", code=1)
        site.sshd.start()
        self.assertEqual(json.loads(self.migrate("clean", "--json"))["removed"], 2)
        self.assertEqual([path.name for path in site.spool.iterdir()], ["another"])
        self.migrate("run", "phase1")
        self.assert_ran("change")


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
