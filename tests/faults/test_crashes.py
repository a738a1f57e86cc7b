"""The controller dies, or its state does. MIGRATE_KILLS and MIGRATE_SEED set the number and timing of random kills."""

import os
import random
import shutil
import signal
import time
import unittest

from faults.harness import WHOLE_OUTPUT, FaultTest, counted, held
from support.sshd import enter_namespace, processes, sh, wait_until


class Crashes(FaultTest):
    def test_killed_in_the_middle_of_a_change(self):
        self.make_site(8).write_runbook([held("change"), counted("next")], WHOLE_OUTPUT)
        self.start_held().kill()
        self.assertLessEqual(set(self.held_pids()), set(processes()))
        second = self.start("run", "phase1")
        wait_until(lambda: self.site.sshd.log.read_text().count("Accepted") == 16, "the second run to connect")
        self.release()
        self.ends(second)
        self.assert_ran("change")
        self.assert_ran("next")
        self.migrate("audit", "verify")

    def test_killed_at_random_instants(self):
        wanted = int(os.environ.get("MIGRATE_KILLS", 20))
        chance = random.Random(int(os.environ.get("MIGRATE_SEED", 1)))
        steps = [counted(f"step{n}", "sleep 0.05" if n % 3 == 0 else "") for n in range(12)]
        kills = 0
        while kills < wanted:
            self.make_site(4).write_runbook(steps)
            while kills < wanted and self.kill_once(chance):
                kills += 1
            self.migrate("run", "phase1")
            for step in steps:
                self.assert_ran(step["id"])
            self.migrate("audit", "verify")
            self.doCleanups()

    def kill_once(self, chance):
        """Counts from the controller's first commit or a host's next change, so as to strike work on any machine."""
        store = self.site.folder / ".migrate" / "state.db"

        def commits():
            return store.exists() and store.stat().st_mtime_ns

        progress = commits if chance.random() < 0.3 else lambda: len(list(self.site.work.glob("step*")))
        before = progress()
        controller = self.start("run", "phase1")
        wait_until(lambda: progress() != before or controller.process.poll() is not None, "progress")
        time.sleep(chance.uniform(0, 0.08))
        self.assertIn(controller.kill(), (0, -signal.SIGKILL), controller.output)
        return controller.wait() != 0

    def test_ctrl_c_leaves_commands_running(self):
        site = self.make_site(3)
        site.write_inventory("[here]\nn0003 ansible_connection=local\n")
        site.write_runbook([held("change")], WHOLE_OUTPUT, ssh={"client": "openssh"})
        controller = self.start_held()
        os.killpg(controller.process.pid, signal.SIGINT)  # as the terminal does
        self.assertIn("keep running", self.ends(controller, 130))
        self.assertLessEqual(set(self.held_pids()), set(processes()))
        self.release()
        self.migrate("run", "phase1")
        self.assert_ran("change")

    def test_an_older_store_does_not_repeat_a_change(self):
        site = self.make_site(3)
        site.write_runbook([{"id": "ready", "effect": "read", "run": 'test -e "$WORK/go"'}, counted("change")])
        self.migrate("run", "phase1", code=1)
        store = site.folder / ".migrate" / "state.db"
        shutil.copy(store, site.path / "backup")
        self.release()
        self.migrate("run", "phase1")
        shutil.copy(site.path / "backup", store)
        for _ in range(2):
            self.assertIn(" resolve change", self.migrate("run", "phase1", code=4))
        self.assertEqual(self.states_of("change"), {"unknown"})
        self.assert_ran("change")

    def state_disk(self):
        disk = self.site.folder / ".migrate"
        disk.mkdir()
        sh(f"mount -t tmpfs -o size=4m none {disk}")
        self.addCleanup(sh, f"umount -l {disk}")
        return disk

    def test_a_full_state_disk_stops_the_run(self):
        printing = held("change")
        printing["run"] += "; head -c 100000 /dev/urandom | base64"
        self.make_site(3).write_runbook([printing, counted("next")])
        disk = self.state_disk()
        controller = self.start_held()
        sh(f"cat /dev/zero >{disk}/filler 2>/dev/null || :")
        self.release()
        self.ends(controller, 5)
        self.migrate("run", "phase1", code=5)
        self.assert_ran("next", 0)
        (disk / "filler").unlink()
        self.migrate("run", "phase1")
        self.assert_ran("change")
        self.assert_ran("next")
        self.migrate("audit", "verify")

    def test_a_read_only_state_disk_starts_nothing(self):
        self.make_site(2).write_runbook([held("change"), counted("next")])
        disk = self.state_disk()
        self.start_held().kill()
        self.release()
        sh(f"mount -o remount,bind,ro {disk}")
        self.migrate("run", "phase1", code=5)
        self.assert_ran("next", 0)
        sh(f"mount -o remount,bind,rw {disk}")
        self.migrate("run", "phase1")
        self.assert_ran("change")
        self.assert_ran("next")


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
