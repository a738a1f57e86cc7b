"""http.check and prometheus.query give a server their credentials, with the real curl, and show them nowhere."""

import base64
import http.server
import json
import os
import pwd
import ssl
import threading
import unittest
from contextlib import suppress
from pathlib import Path

from support import binary
from support.sshd import Site, enter_namespace, sh

SECRET = 'tR0ub"4\\dor $(3) #x'
MARK = b"tR0ub"
BASIC = "Basic " + base64.b64encode(f"ana:{SECRET}".encode()).decode()
ANSWER = {"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}


def command_lines():
    lines = b""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines += path.read_bytes()
    return lines


class Recorder(http.server.BaseHTTPRequestHandler):
    """Stands in for a service. It keeps what it was sent and what `ps` showed meanwhile, and may echo the former."""

    def do_GET(self):
        self.server.calls.append((self.headers, command_lines()))
        echo = [*self.headers.values()] if self.path.startswith("/echo") else []
        body = json.dumps({**ANSWER, "echo": echo}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


class Credentials(unittest.TestCase):
    def setUp(self):
        self.site = self.enterContext(Site(1))
        self.server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Recorder))
        self.server.calls = []
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def serve(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(self.server.shutdown)

    def run_steps(self, *uses, expect=0):
        steps = [{"id": f"s{number}", "hosts": "nodes", "uses": kind, "with": settings}
                 for number, (kind, settings) in enumerate(uses)]
        (self.site.folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": "site", "inventory": "inventory.ini", "ssh": {"config": "ssh_config"},
            "secrets": {"word": {"env": "WORD"}}, "owners": {"platform": ["operator"]},
            "people": {"operator": {"login": pwd.getpwuid(os.getuid()).pw_name}},
            "phases": [{"id": "p", "owner": "platform", "steps": steps,
                        "gate": {"criteria": [{"id": "served", "value": "s0.status", "equals": 200}]}}]}))
        return self.migrate("run", "p", expect=expect)

    def migrate(self, *words, expect=0):
        return binary.migrate(*words, folder=self.site.folder, expect=expect, merge=True,
                              env={**os.environ, "WORD": SECRET}).stdout

    def assert_kept(self, said):
        stored = [path for top in (self.site.folder, self.site.spool) for path in top.rglob("*") if path.is_file()]
        places = {"the terminal": said.encode(), "the log": self.migrate("audit", "--json").encode(),
                  "the output": self.migrate("logs", "s0").encode(), **{path: path.read_bytes() for path in stored}}
        for number, (_, shown) in enumerate(self.server.calls):
            self.assertIn(b"curl\0", shown)
            places[f"ps during call {number}"] = shown
        self.assertEqual([name for name, text in places.items() if MARK in text or BASIC[14:26].encode() in text], [])

    def test_secrets_reach_the_server_and_are_masked_when_it_echoes_them(self):
        self.serve()
        ways = [{"token": "${{ secrets.word }}"}, {"user": "ana", "password": "${{ secrets.word }}"},
                {"headers": {"X-Key": "${{ secrets.word }}"}}]
        kinds = [("http.check", {}), ("prometheus.query", {"query": "1"})]
        said = self.run_steps(*[(kind, {"url": self.url + "/echo", **own, **way})
                                for kind, own in kinds for way in ways])
        sent = [headers["Authorization"] or headers["X-Key"] for headers, _ in self.server.calls]
        self.assertEqual(sent, [f"Bearer {SECRET}", BASIC, SECRET] * 2)
        self.assertIn("Bearer", self.migrate("logs", "s0"))
        self.assert_kept(said)

    def test_a_file_on_the_host_may_hold_them(self):
        self.serve()
        files = {"bare": SECRET, "windows": SECRET + "\r\n"}
        for name, text in files.items():
            (self.site.work / name).write_text(text)
        paths = [str(self.site.work / name) for name in files]
        said = self.run_steps(*[("http.check", {"url": self.url, **way}) for path in paths
                                for way in ({"token_file": path}, {"user": "ana", "password_file": path})])
        sent = [headers["Authorization"] for headers, _ in self.server.calls]
        self.assertEqual(sent, [f"Bearer {SECRET}", BASIC] * 2)
        self.assert_kept(said)

    def test_a_file_that_is_missing_or_empty_sends_nothing(self):
        self.serve()
        (self.site.work / "empty").touch()
        for name in ("absent", "empty"):
            said = self.run_steps(("http.check", {"url": self.url, "token_file": str(self.site.work / name)}), expect=1)
            self.assertIn(str(self.site.work / name), said)
        self.assertEqual(self.server.calls, [])

    def test_a_client_certificate_with_a_locked_key(self):
        work = self.site.work
        sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -days 2 -passout env:WORD "
           "-addext subjectAltName=IP:127.0.0.1 -keyout key -out a:cert 2>&1",
           cwd=work, env={**os.environ, "WORD": SECRET})
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=work / "a:cert")
        context.load_cert_chain(work / "a:cert", work / "key", SECRET)
        context.verify_mode = ssl.CERT_REQUIRED
        self.server.socket = self.enterContext(context.wrap_socket(self.server.socket, server_side=True))
        self.serve()
        trusting = {"url": self.url.replace("http", "https"), "ca_file": f"{work}/a:cert"}
        self.run_steps(("http.check", trusting), expect=1)
        self.assert_kept(self.run_steps(("http.check", {
            **trusting, "cert_file": f"{work}/a:cert", "key_file": f"{work}/key",
            "key_password": "${{ secrets.word }}"})))
        self.assertEqual(len(self.server.calls), 1)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
