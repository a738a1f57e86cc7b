"""Phase 6 moves a service behind a real HAProxy, over SSH and under steady requests, as a real Prometheus judges it."""

import re
import subprocess
import unittest

from support.handover import IN_THE_CLOUD, QUERIES, HandoverTest
from support.sshd import enter_namespace, wait_until

IN_THE_COLO = {"cloud1": 0, "cloud2": 0, "colo1": 100}


class Shift(HandoverTest):
    def router(self):
        return {"backend": "chat", "balancers": "n0002", "sockets": str(self.haproxy.socket)}

    def describe(self, monitoring=None, **service):
        self.write_migration({**self.router(), **service}, monitoring)

    def start_until_shifted(self, percent):
        run = subprocess.Popen(self.site.command("run", "phase6"), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, text=True)
        self.addCleanup(run.communicate)
        self.addCleanup(run.kill)

        def is_shifted():
            if run.poll() is not None:
                self.fail(run.stdout.read())
            weights = self.haproxy.weights()
            return 100 * weights["colo1"] == percent * sum(weights.values())

        wait_until(is_shifted, f"{percent}%")
        return run

    def test_a_healthy_service_moves_with_no_failed_request_though_the_controller_is_killed(self):
        self.describe()
        first = len(self.clients.seen)
        run = self.start_until_shifted(10)
        run.kill()
        run.wait()
        self.assertAlmostEqual(self.clients.next_answers(200)["colo"], 20, delta=6)
        # It moves, and the phase is then held until HAProxy's file agrees.
        self.assertIn("a reload would give chat", self.migrate("run", "phase6", expect=1))
        self.assertEqual(self.writes(), ["shift-to-1", "shift-to-10", "shift-to-50", "shift-to-100"])
        self.assertEqual(self.haproxy.weights(), IN_THE_COLO)
        self.assertEqual(set(self.clients.next_answers()), {"colo"})
        self.assertEqual(set(self.clients.seen[first:]) - {None}, {"cloud", "colo"})

        self.haproxy.reload(IN_THE_COLO)
        self.assertIn("phase6 passed", self.migrate("run", "phase6"))
        self.haproxy.reload(IN_THE_CLOUD)
        self.assertIn("sends requests to the old side", self.migrate("check", "phase6", expect=1))

        self.haproxy.reload(IN_THE_COLO)
        first = len(self.clients.seen)
        self.assertIn("a reload would give chat", self.migrate("rollback", "phase6", "--reason", "a drill"))
        self.assertEqual(self.haproxy.weights(), IN_THE_CLOUD)
        self.assertEqual(set(self.clients.next_answers()), {"cloud"})
        self.assertNotIn("failed", self.clients.seen[first:])

    def test_a_service_that_returns_errors_is_shifted_back_at_the_first_stage(self):
        self.colo.status = 500
        self.describe()
        self.assert_shifted_back(self.migrate("run", "phase6", expect=1), "at 1%, 100% of the new side's")
        self.assertEqual(self.writes(), ["shift-to-1", "shift-back"])

    def test_requests_that_get_no_answer_count_as_errors(self):
        self.colo.hangs_up = True
        self.describe(stages=[10, 100], soak="4s")
        self.assert_shifted_back(self.migrate("run", "phase6", expect=1), "at 10%, 100% of the new side's")

    def test_a_slow_service_is_shifted_back(self):
        self.colo.delay = 0.5
        self.describe(stages=[10, 100], soak="5s")
        said = self.migrate("run", "phase6", expect=1)
        self.assert_shifted_back(said, "at 10%, the new side's latency is")
        # HAProxy's own figure is a small part of this, until the server has had 512 requests.
        self.assertGreaterEqual(float(re.search(r"latency is ([\d.]+) s", said)[1]), 0.4)

    def test_a_reload_during_a_soak_is_noticed(self):
        self.describe(stages=[50, 100])
        run = self.start_until_shifted(50)
        wait_until(lambda: "pause" in self.migrate("audit", "--json"), "the soak")
        self.haproxy.reload()
        self.assertEqual(run.wait(), 1)
        self.assert_shifted_back(" ".join(run.stdout.read().split()), "at 50%, a reload undid the shift")

    def test_a_sites_command_that_only_claims_to_shift_is_found_out(self):
        share = self.site.work / "share"
        share.write_text("0\n")
        self.write_migration({"get_command": f"cat {share}", "set_command": f'echo "$PERCENT" >{share}',
                              "soak": "4s", "stages": [50, 100], **QUERIES})
        self.assert_shifted_back(self.migrate("run", "phase6", expect=1), "at 50%, the new side had 0 requests")
        self.assertEqual((self.writes(), share.read_text()), (["shift-to-50", "shift-back"], "0\n"))

    def test_the_cloud_is_not_released_once_a_reload_has_sent_requests_back_there(self):
        released = self.site.work / "released"
        self.write_migration(self.router(), ids=("services-routed", "services-still-routed", "release-cloud"),
                             handover={"release_cloud": f"touch {released}"})
        self.haproxy.reload(IN_THE_COLO)
        self.migrate("run", "phase6", expect=6)
        self.migrate("approve", "phase6", "--step", "release-cloud", "--reason", "a quiet week")
        self.haproxy.reload(IN_THE_CLOUD)
        self.assertIn("sends requests to the old side", self.migrate("run", "phase6", expect=1))
        self.assertFalse(released.exists())
        self.haproxy.reload(IN_THE_COLO)
        self.migrate("run", "phase6")
        self.assertTrue(released.exists())

    def test_nothing_moves_where_the_router_or_prometheus_cannot_be_used(self):
        for settings, reason in [
            ({"monitoring": {"user": "stranger"}}, "Prometheus answered 401"),
            ({"backend": "chit"}, "there is no such backend"),
            ({"old": "cloud1"}, "cloud2 takes requests, but is named as neither old nor new"),
            ({"sockets": str(self.haproxy.readers_socket)}, "refused a weight: Permission denied"),
        ]:
            with self.subTest(reason):
                self.describe(**settings)
                self.assertIn(reason, self.migrate("run", "phase6", "--retry-failed", expect=1))
                self.assertEqual(self.haproxy.weights(), IN_THE_CLOUD)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
