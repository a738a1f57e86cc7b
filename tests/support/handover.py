"""The shipped runbook's steps for services, run over SSH beside a served site. Call enter_namespace() first."""

import json
import os
import pwd
import shutil
import unittest
from pathlib import Path

import yaml

from support import binary, serving
from support.sshd import Site, wait_until

SHIPPED = Path(__file__).resolve().parents[2] / "runbooks" / "gpu-colo"
IN_THE_CLOUD = serving.Haproxy.IN_THE_CLOUD
MOVE = ("deploy-services", "shift-services", "services-routed")
COUNTED = 'sum(increase(haproxy_server_http_responses_total{server=~"$side.*"%s}[$window]))'
# For a router that has no queries built in.
QUERIES = {"requests": COUNTED % "", "errors": COUNTED % ',code="5xx"',
           "latency": 'max(max_over_time(haproxy_server_response_time_average_seconds{server=~"$side.*"}[$window]))'}


class HandoverTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.site = Site(2)
        cls.addClassCleanup(cls.site.close)
        cls.cloud = serving.SimulatedService("cloud", serving.CLOUD)
        cls.colo = serving.SimulatedService("colo", serving.COLO)
        cls.haproxy = serving.Haproxy(cls.site.work)
        cls.prometheus = serving.Prometheus(cls.site.work)
        cls.clients = serving.Clients()
        (cls.site.work / "password").write_text(serving.PASSWORD + "\n")
        cls.site.write_inventory("[login]\nn0001\n[cloud_login]\nn0002")
        shutil.copy(SHIPPED / "defaults.yaml", cls.site.folder)
        wait_until(lambda: cls.prometheus.has("sum(increase(haproxy_server_http_responses_total[2s])) > 20"), "scrapes")

    def setUp(self):
        self.colo.heal()
        self.haproxy.reload(IN_THE_CLOUD)
        shutil.rmtree(self.site.folder / ".migrate", ignore_errors=True)

    def write_migration(self, service, monitoring=None, ids=MOVE, **variables):
        site = {
            "sudo": False,
            "monitoring": {"url": self.prometheus.url, "user": serving.USER,
                           "password_file": str(self.site.work / "password"), **(monitoring or {})},
            "services": [{"name": "chat", "soak": "6s", "check_every": "3s", "min_requests": 3,
                          "latency_slack": "200ms", **service}],
            **variables,
        }
        steps = yaml.safe_load((SHIPPED / "phases/6-handover.yaml").read_text())["steps"]
        steps = [step for step in steps if step["id"] in ids]
        criteria = [{"id": "moved", "value": "services-routed.share", "equals": "100%"}]
        (self.site.folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": self.id().rpartition(".")[2][:64], "inventory": "inventory.ini",
            "ssh": {"config": "ssh_config"}, "vars": ["defaults.yaml", site], "owners": {"platform": ["operator"]},
            "people": {"operator": {"login": pwd.getpwuid(os.getuid()).pw_name}},
            "phases": [{"id": "phase6", "owner": "platform", "steps": steps, "gate": {"criteria": criteria}}]}))

    def migrate(self, *words, expect=0):
        return " ".join(binary.migrate(*words, folder=self.site.folder, expect=expect, merge=True).stdout.split())

    def writes(self):
        """The keys of the commands that changed something, without their marks and numbers."""
        log = binary.migrate("audit", "--json", folder=self.site.folder, expect=0).stdout
        started = [event for event in map(json.loads, log.splitlines()) if event["type"] == "command.started"]
        return [event["key"].rsplit("-", 2)[0] for event in started if event["effect"] == "change"]

    def assert_shifted_back(self, said, *reasons):
        for reason in (*reasons, "All requests go to the old side"):
            self.assertIn(reason, said)
        self.assertEqual(self.haproxy.weights(), IN_THE_CLOUD)
        self.assertEqual(set(self.clients.next_answers(40)), {"cloud"})
