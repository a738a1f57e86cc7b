"""Any operator can take over: one folder, one host, and an account for each."""

import json
import os
import re
import shutil
import signal
import subprocess
import unittest

from faults.accounts import UIDS, AccountsTest, as_user
from faults.harness import WHOLE_OUTPUT, counted, held
from support import binary
from support.sshd import enter_namespace, is_polling, processes, sh, wait_until

UNDO = 'test -e "$WORK/go" && touch "$WORK/undone"'


class Folder(AccountsTest):
    def test_init_makes_a_folder_that_the_whole_team_can_use(self):
        folder = self.make_team().work / "move"
        binary.migrate("init", folder, "--group", "nobody-here", expect=2, **as_user("ana"))
        binary.migrate("init", folder, "--group", "ops", expect=0, **as_user("ana"))
        for name in ("ana", "ben"):
            self.assertIn("owner", binary.migrate("run", "phase0", folder=folder, expect=3, **as_user(name)).stderr)
        self.assertEqual(sh(f"find {folder} ! -writable -o ! -readable", **as_user("ben")), "")
        self.assertEqual(sh(f"find {folder} -perm /007"), "")

    def test_the_second_operator_approves_whatever_the_firsts_umask(self):
        site = self.make_team()
        self.write_runbook([counted("change")])
        runbook = json.loads((site.folder / "migration.yaml").read_text())
        runbook["phases"][0]["gate"]["approval"] = {"by": "platform", "independent": True}
        (site.folder / "migration.yaml").write_text(json.dumps(runbook))
        self.migrate("run", "phase1", code=6, **as_user("ana"))
        self.migrate("approve", "phase1", "--reason", "read it", **as_user("ben"))
        self.migrate("run", "phase1", **as_user("ben"))
        self.migrate("abort", "--reason", "not one of us", code=5, **as_user("mallory"))

    def test_doctor_names_who_is_locked_out_and_its_cure_works(self):
        site = self.make_team()
        self.write_runbook([counted("change")])
        self.migrate("run", "phase1", **as_user("ana"))
        store = site.folder / ".migrate/state.db"
        for closed, mode in ((store, 0o644), (site.folder / "inventory.ini", 0o600)):
            os.chown(closed, UIDS["ana"], -1)
            closed.chmod(mode)
            answer = json.loads(self.migrate("doctor", "--json", code=1, **as_user("ana")))
            self.assertFalse(answer["folder_ok"])
            self.assertRegex(answer["obstacles"][0]["message"], f"^ben cannot .* {closed}")
            sh(answer["next"][0])
            self.migrate("doctor", **as_user("ben"))
        store.chmod(0o644)  # as the first release made it
        self.migrate("run", "phase1", **as_user("ana"))
        self.migrate("run", "phase1", **as_user("ben"))

    def test_a_named_spool_is_shared_only_if_it_is_sticky(self):
        site = self.make_team()
        self.write_runbook([held("change")], WHOLE_OUTPUT)
        site.spool = "~/spool"
        site.write_inventory()
        self.assertIn("no account sees another's claims", self.migrate("doctor", **as_user("ana")))
        self.assertIn("belongs to another user, ana", self.migrate("doctor", code=1, **as_user("ben")))
        site.spool = site.path / "spools"
        sh(f"mkdir -m 1777 {site.spool}")
        site.write_inventory()
        self.start_held(**as_user("ana")).kill()
        self.release()
        self.migrate("resume", **as_user("ben"))
        self.assert_ran("change")


class TakingOver(AccountsTest):
    def ana_dies_mid_change(self, step=None, criteria=WHOLE_OUTPUT, **team):
        self.make_team(**team)
        self.write_runbook([step or held("change", undo=UNDO), counted("next")], criteria)
        self.start_held(**as_user("ana")).kill()

    def start_waiting(self, *words):
        """Starts ben's command, and returns once his link has polled the running change."""
        controller = self.start(*words, **as_user("ben"))

        def polls():
            self.assertIsNone(controller.process.poll(), "it did not wait")
            return is_polling()

        wait_until(polls, "ben to attach")
        return controller

    def test_with_sudo_he_attaches(self):
        self.ana_dies_mid_change()
        controller = self.start_waiting("resume")
        self.release()
        self.ends(controller)
        self.assert_ran("change")
        self.assert_ran("next")
        self.assertIn("not those of ana", self.migrate("clean", code=1, **as_user("ben")))
        self.migrate("clean", **as_user("ana"))

    def test_his_undo_waits_for_her_change(self):
        self.ana_dies_mid_change()
        controller = self.start_waiting("rollback", "phase1", "--reason", "wrong night")
        self.release()
        self.ends(controller)
        self.assertTrue((self.site.work / "undone").exists())

    def test_without_sudo_he_is_refused_by_name_and_spoils_nothing(self):
        self.ana_dies_mid_change(sudo=())
        self.assertIn("private", self.migrate("logs", "change", "--follow", **as_user("ben")))
        self.assertIn("account ana", self.migrate("abort", "--reason", "stop", code=4, **as_user("ben")))
        self.assertLessEqual(set(self.held_pids()), set(processes()))
        self.mount("-t proc -o hidepid=2 proc", "/proc")  # as on many login hosts
        controller = self.start_waiting("resume")
        self.release()
        self.assertIn("account ana, and exited 0", self.ends(controller, 4))
        readable = sh(f"cat {self.claims_of('ana')}/* 2>/dev/null || :", **as_user("ben"))
        self.assertIn("exited 0", readable)
        self.assertNotIn("before", readable)
        self.migrate("resume", **as_user("ana"))
        self.assert_ran("change")

    def test_a_change_that_prints_nothing_needs_no_sudo(self):
        quiet = held("change")
        self.ana_dies_mid_change({**quiet, "run": "exec >/dev/null\n" + quiet["run"]}, None, sudo=())
        self.release()
        self.migrate("resume", **as_user("ben"))
        self.assert_ran("change")

    def test_his_abort_ends_her_command(self):
        self.ana_dies_mid_change()
        self.assertIn("nothing is running", self.migrate("abort", "--reason", "stop", **as_user("ben")))
        self.assertFalse(set(self.held_pids()) & set(processes()))
        self.assertEqual(self.states_of("change"), {"failed"})

    def test_the_host_itself_keeps_his_attempt_from_overlapping_hers(self):
        self.ana_dies_mid_change(held("change", effect="idempotent"), sudo=())
        shutil.rmtree(self.site.folder / ".migrate")
        self.assertIn("attempt 1 of the account ana is still running",
                      self.migrate("run", "phase1", code=1, **as_user("ben")))
        self.assert_ran("change")

    def test_a_restored_log_repeats_nothing(self):
        site = self.make_team(2, sudo=())
        self.write_runbook([counted("change")])
        self.migrate("run", "phase1", **as_user("ana"))
        shutil.rmtree(site.folder / ".migrate")
        self.assertIn("account ana", self.migrate("run", "phase1", code=4, **as_user("ben")))
        self.assert_ran("change")

    def test_a_spool_of_the_first_release_is_opened_by_its_owner(self):
        site = self.make_team(sudo=())
        self.write_runbook([counted("change")])
        self.migrate("run", "phase1", **as_user("ana"))
        (self.claims_of("ana") / ".shown").unlink()
        sh(f"chmod -R go= {self.claims_of('ana').parents[1]}")
        self.migrate("doctor", **as_user("ana"))
        shutil.rmtree(site.folder / ".migrate")
        self.assertIn("account ana", self.migrate("run", "phase1", code=4, **as_user("ben")))
        self.assertEqual(sh(f"find {self.claims_of('ana')} -name '*.out' -perm /077"), "")

    def forget_the_request(self):
        """Leaves the host as if ana's request had never arrived."""
        journal = self.journal_of("ana")
        text = journal.read_text()
        os.kill(int(re.search(r"^claim \S+ \S+ (\d+)", text, re.M)[1]), signal.SIGKILL)
        os.killpg(self.held_pids()[0], signal.SIGKILL)
        for path in (*journal.parent.glob("change-*"), *self.site.work.glob("*.n0001")):
            path.unlink()
        return journal.name, text

    def test_his_seal_stops_her_late_request(self):
        self.ana_dies_mid_change(sudo=())
        self.forget_the_request()
        self.release()
        store = self.site.folder / ".migrate/state.db"
        before = store.read_bytes()
        self.migrate("resume", **as_user("ben"))
        store.write_bytes(before)  # so that her request is sent again
        self.migrate("resume", code=4, **as_user("ana"))
        self.assertRegex(self.journal_of("ana").read_text(), r"\nvoid \S+ sealed")
        self.assert_ran("change")

    def test_a_planted_claim_blocks_and_never_passes(self):
        self.ana_dies_mid_change()
        slot, text = self.forget_the_request()
        _, key, boot, _, _, namespace, log, _ = text.split(maxsplit=7)
        victim = subprocess.Popen(["sleep", "600"], start_new_session=True)
        self.addCleanup(victim.wait)
        self.addCleanup(victim.kill)
        planted = self.claims_of("mallory")
        shutil.copytree(self.claims_of("ana"), planted)
        (planted / slot).write_text(
            f"{text}\nexit {key} exited 0 1 20: 7: .\n"
            f"claim 1.x {boot} {victim.pid} 999999999999 {namespace} {log} .\n"
            f"run 1.x {victim.pid} 999999999999 1 9 .\n")
        (planted / f"{slot}.{key}.out").write_text("#spool\nbefore\nafter\n\n")
        (planted / f"{slot}.{key}.err").write_text("#spool\n\n")
        sh(f"chown -R mallory {planted.parents[1]}")
        self.release()
        self.assertIn("account mallory", self.migrate("resume", code=4, **as_user("ben")))
        self.assert_ran("next", 0)
        self.assertIn("account mallory", self.migrate("abort", "--reason", "stop", code=4, **as_user("ben")))
        self.assertIsNone(victim.poll())

    def test_a_spool_under_her_name_must_be_hers(self):
        self.ana_dies_mid_change()
        self.release()
        wait_until(lambda: "\nexit " in self.journal_of("ana").read_text(), "the change to end")
        sh(f"chown -R mallory {self.claims_of('ana').parents[1]}")
        self.assertIn("spool of ana is closed to this one, or gone", self.migrate("resume", code=4, **as_user("ben")))
        self.assert_ran("next", 0)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
