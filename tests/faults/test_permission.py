"""A change falls due while its link is dead, and the link returns when the change is no longer allowed.

The old connection still holds the request, and may deliver it then.
"""

import json
import unittest

from faults.harness import IMPATIENT, FaultTest, counted
from support.sshd import enter_namespace, sh, wait_until


class Reconnection(FaultTest):
    def lose_the_link_as_the_change_is_sent(self):
        site = self.make_site(1)
        address = site.hosts["n0001"]
        pause = {"id": "pause", "hosts": "local", "effect": "read",
                 "run": 'touch "$WORK/pausing"; until [ -e "$WORK/go" ] || [ ! -d "$WORK" ]; do sleep 0.05; done'}
        site.write_runbook([counted("look", effect="read"), pause, counted("change")], ssh=IMPATIENT)
        controller = self.start("run", "phase1")
        wait_until((site.work / "pausing").exists, "the pause")
        rules = f"ip daddr {address} drop; ip saddr {address} drop;"
        sh(f"nft 'table inet cut {{ chain in {{ type filter hook input priority 0; {rules} }}; }}'")
        self.addCleanup(sh, "nft flush ruleset")
        self.release()
        wait_until(lambda: sh(f"ss -Htn state syn-sent dst {address}"), "the silence to be noticed")
        return controller

    def heal_once_it_is_held(self):
        log = self.site.folder / ".migrate/migrate.log"
        wait_until(lambda: "must not start" in log.read_text() or "was refused" in self.migrate("audit"), "the hold")
        sh("nft flush ruleset")

    def test_a_rejection_keeps_it_from_starting(self):
        controller = self.lose_the_link_as_the_change_is_sent()
        self.migrate("reject", "phase1", "--reason", "stop")
        self.heal_once_it_is_held()
        self.assertIn("rejected phase1", self.ends(controller, 1))
        self.assert_ran("change", 0)
        self.migrate("approve", "phase1", "--reason", "go on")
        self.migrate("run", "phase1")
        self.assert_ran("change")

    def test_a_window_that_an_edit_has_closed_keeps_it_from_starting(self):
        controller = self.lose_the_link_as_the_change_is_sent()
        path = self.site.folder / "migration.yaml"
        runbook = json.loads(path.read_text())
        runbook["phases"][0]["window"] = {"start": "2020-01-01", "end": "2020-01-02"}
        edited = path.with_suffix(".new")
        edited.write_text(json.dumps(runbook))
        edited.replace(path)
        self.heal_once_it_is_held()
        self.assertIn("must amend", self.ends(controller, 3))
        self.assert_ran("change", 0)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
