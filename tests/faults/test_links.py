"""Links are cut, hosts reboot or forget, and a bastion stands in the way."""

import os
import re
import resource
import shutil
import signal
import tempfile
import unittest

from faults.harness import IMPATIENT, WHOLE_OUTPUT, FaultTest, counted, held
from support.sshd import Sshd, enter_namespace, sh, wait_until


class Links(FaultTest):
    def partition(self, address):
        rules = f"ip daddr {address} drop; ip saddr {address} drop;"
        sh(f"nft 'table inet cut {{ chain in {{ type filter hook input priority 0; {rules} }}; }}'")
        self.addCleanup(self.heal)

    def heal(self):
        sh("nft flush ruleset")

    def test_sshd_children_are_killed(self):
        site = self.make_site(4)
        site.write_runbook([held("change"), counted("next")], WHOLE_OUTPUT)
        controller = self.start_held()
        site.sshd.cut_connections()
        wait_until(lambda: site.sshd.log.read_text().count("Accepted") >= 8, "the links to heal")
        site.sshd.cut_connections()
        self.release()
        self.ends(controller)
        self.assert_ran("change")
        self.assert_ran("next")

    def test_a_silent_partition_heals_within_the_run(self):
        site = self.make_site(2)
        site.write_runbook([held("change"), counted("next")], WHOLE_OUTPUT, ssh=IMPATIENT)
        controller = self.start_held()
        self.partition(site.hosts["n0001"])
        self.release()
        wait_until(lambda: sh(f"ss -Htn state syn-sent dst {site.hosts['n0001']}"), "the silence to be noticed")
        self.heal()
        self.ends(controller)
        self.assert_ran("change")
        self.assert_ran("next")

    def test_a_long_partition_is_picked_up_by_the_next_run(self):
        site = self.make_site(1)
        steps = [held("change"), counted("next")]
        site.write_runbook(steps, WHOLE_OUTPUT, ssh={**IMPATIENT, "reconnect_timeout": "1s", "connect_timeout": "5s"})
        controller = self.start_held()
        self.partition(site.hosts["n0001"])
        self.release()
        self.assertIn(controller.wait(), (1, 4), controller.output)
        self.assert_ran("next", 0)
        self.heal()
        self.migrate("run", "phase1")
        self.assert_ran("change")
        self.assert_ran("next")

    def test_a_lost_spool_needs_a_person(self):
        site = self.make_site(3)
        site.write_runbook([held("change"), counted("next")])
        self.start_held().kill()
        shutil.rmtree(site.spool)
        self.release()
        for _ in range(2):
            self.assertIn(" resolve change", self.migrate("run", "phase1", code=4))
        self.assertEqual(self.states_of("change"), {"unknown"})
        self.assert_ran("next", 0)
        self.migrate("resolve", "change", "--hosts", "nodes", "--outcome", "ok", "--reason", "looked at each")
        self.migrate("run", "phase1")
        self.assert_ran("change")
        self.assert_ran("next")

    def rebootable_site(self):
        self.boot_id = tempfile.NamedTemporaryFile("w", buffering=1)
        self.addCleanup(self.boot_id.close)
        self.boot_id.write("boot-0\n")
        bind = f'mount --bind {self.boot_id.name} /proc/sys/kernel/random/boot_id && exec "$@"'
        return self.make_site(2, prefix=["unshare", "--mount", "sh", "-c", bind, "sh"])

    def reboot(self):
        self.site.sshd.stop()
        journals = "".join(path.read_text() for path in self.site.spool.glob("*/*/change*") if "." not in path.name)
        for supervisor in re.findall(r"^claim \S+ \S+ (\d+)", journals, re.M):
            os.kill(int(supervisor), signal.SIGKILL)
        for session in re.findall(r"^run \S+ (\d+)", journals, re.M):
            os.killpg(int(session), signal.SIGKILL)
        self.boot_id.seek(0)
        self.boot_id.write("boot-1\n")
        self.site.sshd.start()

    def test_a_reboot_step_waits_for_the_host(self):
        self.rebootable_site().write_runbook([held("change", reboot=True), counted("next")])
        controller = self.start_held()
        self.reboot()
        self.ends(controller)
        self.assert_ran("change")
        self.assert_ran("next")

    def test_a_reboot_step_fails_without_a_reboot(self):
        self.make_site(1).write_runbook([counted("change", reboot=True, timeout="3s"), counted("next")])
        self.migrate("run", "phase1", code=1)
        self.assertEqual(self.states_of("change"), {"failed"})
        self.assert_ran("next", 0)

    def test_an_unasked_reboot_leaves_a_change_unknown(self):
        self.rebootable_site().write_runbook([held("change"), counted("next")])
        controller = self.start_held()
        self.reboot()
        self.assertIn("rebooted", self.ends(controller, 4))
        self.assert_ran("change")
        self.assert_ran("next", 0)

    def test_a_default_bastion_serves_100_hosts(self):
        site = self.make_site(100)
        bastion = Sshd(site, 2222, "ForceCommand /bin/false")
        site.servers.append(bastion)
        with site.known_hosts.open("a") as known:
            known.write(f"[127.0.0.1]:2222 {(site.path / 'host_key.pub').read_text()}")
        site.configure_ssh("Host 127.1.*\nProxyJump 127.0.0.1:2222")
        site.write_runbook([counted("change")], ssh={"connect_timeout": "2m", "keepalive_timeout": "2m"})
        few_files = (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        self.migrate("run", "phase1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, few_files))
        self.assert_ran("change")
        self.assertEqual(bastion.log.read_text().count("Accepted"), 100)
        self.assertNotIn("MaxStartups", bastion.log.read_text())


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
