"""Commands that hold secrets, flood their output, or run as root and must be ended."""

import json
import os
import shutil
import unittest
from pathlib import Path

from faults.harness import FaultTest, held
from support.sshd import enter_namespace, processes, sh, wait_until

STUBBORN = """
(trap '' TERM; exec sleep 600) &
echo $! >"$WORK/child.$MIGRATE_HOST"
test "$(id -u)" = 0
"""
SUDOERS = """
Defaults !fqdn, !pam_acct_mgmt, !pam_session, !syslog, env_reset, secure_path=/usr/sbin:/usr/bin
ops ALL=(ALL) NOPASSWD: ALL
"""


class Commands(FaultTest):
    def test_secrets_are_nowhere(self):
        secret = "s3cret-" + os.urandom(8).hex()
        site = self.make_site(2)
        step = held("change", env={"PASSWORD": "${{ secrets.bmc }}"})
        step["run"] = 'printf %.9s "$PASSWORD"; sleep 0.2; echo "${PASSWORD#?????????}"; env >&2\n' + step["run"]
        here = {"id": "here", "hosts": "n0002", "effect": "read", "run": "env"}
        site.write_inventory("[here]\nn0002 ansible_connection=local\n")  # which inherits the controller's variables
        masked = [{"id": "masked", "value": "change.stdout", "equals": "***\nbefore\nafter"}]
        site.write_runbook([step, here], masked, secrets={"bmc": {"env": "BMC_PASSWORD"}})
        env = {**os.environ, "BMC_PASSWORD": secret}
        controller = self.start_held(env=env)
        seen = sh("cat /proc/[0-9]*/cmdline 2>/dev/null || :")
        self.release()
        seen += self.ends(controller)
        for words in (["logs", "change"], ["logs", "here"], ["audit", "--json"], ["status"], ["gate", "phase1"]):
            seen += self.migrate(*words, env=env)
        self.assertIn("PASSWORD=***", seen)
        self.assertNotIn(secret, seen)
        files = [path for path in site.path.rglob("*") if path.is_file()]
        self.assertEqual([path for path in files if secret.encode() in path.read_bytes()], [])

    def test_two_gigabytes_of_output(self):
        site = self.make_site(1)
        step = {"id": "flood", "effect": "read", "run": "echo first; head -c 2000000000 /dev/zero; echo last"}
        site.write_runbook([step], [{"id": "judged", "value": "flood.stdout", "matches": "first"}])
        controller = self.start("run", "phase1")
        _, status, usage = os.wait4(controller.process.pid, 0)
        controller.process.returncode = os.waitstatus_to_exitcode(status)
        self.assertIn(controller.wait(), (1, 3), controller.output)  # a cut value is never judged
        self.assertLess(usage.ru_maxrss, 100 * 1024)
        shown = self.migrate("logs", "flood")
        for part in ("first", "left out", "last"):
            self.assertTrue(part in shown, part)
        self.assertNotIn("\0", shown)
        json.loads(self.migrate("logs", "flood", "--json"))
        self.assertLess(int(sh(f"du -sm {site.spool}").split()[0]), 20)

    def site_with_sudo(self, profile=""):
        """The hosts' user is `ops`, whom only this mount namespace knows. Each login first runs `profile`."""
        self.needs_root("give a new user sudo")
        site = self.make_site(2)
        shell = site.path / "login"
        shell.write_text(f'#!/bin/sh\n{profile}\nexec /bin/sh "$@"\n')
        shell.chmod(0o755)
        replacements = {
            "/etc/passwd": Path("/etc/passwd").read_text() + f"ops:*:54321:54321::{site.work}:{shell}\n",
            "/etc/sudoers": SUDOERS,
        }
        for target, text in replacements.items():
            own = site.path / Path(target).name
            own.write_text(text)
            sh(f"mount --bind {own} {target}")
            self.addCleanup(sh, f"umount --lazy {target}")
        shutil.chown(site.work, 54321)
        site.write_inventory("ansible_user=ops")
        return site

    def stubborn(self, **keys):
        step = held("change", sudo=True, **keys)
        return {**step, "run": STUBBORN + step["run"]}

    def survivors(self):
        children = [int(path.read_text()) for path in self.site.work.glob("child.*")]
        self.assertEqual(len(children), len(self.site.hosts))
        return set(children + self.held_pids()) & set(processes())

    def test_abort_ends_everything_under_sudo(self):
        self.site_with_sudo().write_runbook([self.stubborn()])
        controller = self.start_held()
        self.assertEqual(len(self.survivors()), 4)
        self.migrate("abort", "--reason", "wrong night")
        self.assertNotEqual(controller.wait(), 0)
        self.assertEqual(self.survivors(), set())
        self.assert_ran("change")

    def test_abort_needs_no_living_run(self):
        self.site_with_sudo().write_runbook([self.stubborn()])
        self.start_held().kill()
        self.migrate("abort", "--reason", "wrong night")
        self.assertEqual(self.survivors(), set())

    def test_a_time_out_under_sudo_needs_no_controller(self):
        self.site_with_sudo().write_runbook([self.stubborn(timeout="5s")])
        self.start_held().kill()
        wait_until(lambda: not self.survivors(), "the time-out")
        self.assertIn("timed out", self.migrate("run", "phase1", code=1))
        self.assert_ran("change")

    def test_sudo_finds_the_logins_programs_after_its_own(self):
        site = self.site_with_sudo("""export PATH="$HOME/slurm's bin:$HOME/public:$HOME/absent:relative::/usr/bin"
            export SLURM_CONF="$HOME/a b" SLURM_CLUSTERS=colo LD_LIBRARY_PATH=$HOME PYTHONPATH=$HOME""")
        for folder, mode in {"slurm's bin": 0o755, "public": 0o1777, "relative": 0o755}.items():
            (site.work / folder).mkdir()
            (site.work / folder).chmod(mode)
        for name in ("site-tool", "id"):
            (site.work / "slurm's bin" / name).write_text("#!/bin/sh\necho from the login\n")
            (site.work / "slurm's bin" / name).chmod(0o755)
        cases = {
            "found": ("site-tool", {}, "from the login"),
            "system": ("id -u", {}, "0"),
            "path": ('echo "$PATH"', {}, f"/usr/sbin:/usr/bin:{site.work}/slurm's bin"),
            "slurm": ('echo "$SLURM_CONF $SLURM_CLUSTERS ${SLURM_CONF_SERVER-no}"', {}, f"{site.work}/a b colo no"),
            "loaders": ('echo "${LD_LIBRARY_PATH-no} ${PYTHONPATH-no}"', {}, "no no"),
            "own": ('echo "$PATH $SLURM_CONF"', {"PATH": "/own", "SLURM_CONF": "own.conf"}, "/own own.conf"),
        }
        site.write_runbook(
            [{"id": name, "sudo": True, "run": run, "env": env} for name, (run, env, _) in cases.items()],
            [{"id": name, "value": f"{name}.stdout", "equals": right} for name, (_, _, right) in cases.items()],
        )
        self.migrate("run", "phase1")

    def test_doctor_looks_for_programs_as_the_steps_will(self):
        site = self.site_with_sudo("export PATH=$HOME/slurm:$HOME/public:/usr/bin")
        for folder, mode in {"slurm": 0o755, "public": 0o1777}.items():
            (site.work / folder).mkdir()
            (site.work / folder).chmod(mode)
            (site.work / folder / f"in-{folder}").touch(0o755)
        runbook = site.folder / "migration.yaml"
        site.write_runbook([{"id": "first", "run": "true"}])
        migration = json.loads(runbook.read_text())
        migration["phases"][0]["steps"] += [
            {"id": f"{folder}-{host}", "hosts": host, "sudo": sudo, "uses": "gpu.diagnostics",
             "with": {"launcher": f"in-{folder}"}}
            for folder in ("slurm", "public") for host, sudo in (("n0001", False), ("n0002", True))
        ]
        runbook.write_text(json.dumps(migration))
        output = self.migrate("doctor", code=1)
        self.assertIn("1 of 2 hosts ready: n0001", output)
        self.assertIn("n0002: not found under sudo: in-public (for public-n0002)", output)

    def test_doctor_tries_sudo(self):
        site = self.site_with_sudo()
        site.write_runbook([self.stubborn(hosts="n0002")])
        self.migrate("doctor")
        (site.path / "sudoers").write_text("Defaults !fqdn, !syslog\n")
        hosts = json.loads(self.migrate("doctor", "--json", code=1))["hosts"]
        self.assertEqual({name: host["problem"] for name, host in hosts.items()}, {"n0001": None, "n0002": "sudo"})


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
