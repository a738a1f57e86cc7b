"""Two runs at once, each with a group. MIGRATE_KILLS and MIGRATE_SEED set the number and timing of random kills."""

import json
import os
import random
import signal
import time
import unittest
from collections import Counter

from faults.harness import FaultTest
from support.sshd import enter_namespace, is_polling, wait_until

PHASES = ("left", "right")
ITEMS = [f"job{n}" for n in range(6)]
FAILING = ITEMS[2]
STEPS = ("save", "copy", "start")


def counter(name):
    return f'echo "{name} $ITEM $MIGRATE_HOST" >>"$WORK/counters"'


def phase(name, work):
    env = {"WORK": str(work), "ITEM": "${{ item }}"}
    steps = [{"id": f"{name}-{step}", "hosts": "nodes", "env": env, "run": counter(f"{name}-{step}") + "; sleep 0.03",
              "undo": counter(f"{name}-{step}-undo")} for step in STEPS]
    steps[-1]["run"] += f'; test "$ITEM" != {FAILING}'
    # Only the first search finds the real list, so a run that searched again would be noticed.
    find = f'mkdir "$WORK/{name}-searched" && printf "%s\\n" {" ".join(ITEMS)} || echo intruder'
    return {
        "id": name, "owner": "platform", "after": [],
        "steps": [{"id": f"{name}-find", "hosts": "nodes", "once": True, "env": {"WORK": str(work)}, "run": find,
                   "parse": "lines"},
                  {"id": f"{name}-move", "for_each": f"${{{{ steps.{name}-find.lines }}}}", "parallel": 3,
                   "on_failure": "undo", "leave_behind": 1, "steps": steps}],
        "gate": {"criteria": [{"id": "started", "value": f"{name}-start.exit_code", "equals": 0}]}}


class SideBySide(FaultTest):
    def test_an_items_rollback_waits_for_a_place_among_the_parallel(self):
        site = self.make_site(1)
        step = {"id": "change", "for_each": ["quick", "slow"], "env": {"ITEM": "${{ item }}"}, "run": """
            [ "$ITEM" = quick ] || { echo $$ >"$WORK/pid.slow"; until [ -e "$WORK/go" ]; do sleep 0.1; done; }
            echo "did $ITEM" >>"$WORK/order"
            """, "undo": 'echo "undid $ITEM" >>"$WORK/order"'}
        site.write_runbook([step])
        self.start_held().kill()
        rollback = self.start("rollback", "phase1", "--item", "quick", "--reason", "test")
        wait_until(lambda: is_polling() or rollback.process.poll() is not None, "the rollback to attach")
        self.release()
        self.ends(rollback)
        self.assertEqual((site.work / "order").read_text(), "did quick\ndid slow\nundid quick\n")

    def test_two_runs_with_groups_are_killed_at_random_instants(self):
        wanted = int(os.environ.get("MIGRATE_KILLS", 20))
        chance = random.Random(int(os.environ.get("MIGRATE_SEED", 1)))
        kills = 0
        while kills < wanted:
            site = self.make_site(2)
            site.write_runbook([{"id": "unused", "run": ":"}], concurrent=True,
                               phases=[phase(name, site.work) for name in PHASES])
            kills += self.kill_until_done(chance, wanted - kills)
            self.assert_each_ran_once()
            self.migrate("audit", "verify")
            self.doCleanups()

    def counters(self):
        path = self.site.work / "counters"
        return path.read_text().splitlines() if path.exists() else []

    def kill_until_done(self, chance, allowed):
        running = {name: self.start("run", name) for name in PHASES}
        kills = 0
        while running and kills < allowed:
            name = chance.choice(sorted(running))
            before = len(self.counters())
            wait_until(lambda: len(self.counters()) != before or running[name].process.poll() is not None, "progress")
            time.sleep(chance.uniform(0, 0.08))
            self.assertIn(running[name].kill(), (0, -signal.SIGKILL), running[name].output)
            if running.pop(name).wait() != 0:
                kills += 1
                running[name] = self.start("run", name)
        for controller in running.values():
            self.ends(controller)
        return kills

    def assert_each_ran_once(self):
        places = [(f"{name}-{step}", host) for name in PHASES for step in STEPS for host in self.site.hosts]
        expected = [f"{step} {item} {host}" for step, host in places for item in ITEMS]
        expected += [f"{step}-undo {FAILING} {host}" for step, host in places]
        self.assertEqual(Counter(self.counters()), Counter(expected))
        states = [entry["state"] for entry in json.loads(self.migrate("status", "--json"))["phases"]]
        self.assertEqual(states, ["passed"] * len(PHASES))


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
