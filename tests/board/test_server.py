"""Who gets an answer from `migrate serve`, and what a client can make it hold."""

import http.client
import os
import random
import signal
import socket
import ssl
import subprocess
import unittest
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

from signoff.signed_migration import SignedMigrationTest, phase, read
from support import binary
from support.board import Board
from support.browser import wait_for


class Server(SignedMigrationTest):
    def setUp(self):
        super().setUp()
        self.move.runbook([phase("p1", [read("look", "true")], [{"id": "ok", "value": "look.exit_code", "equals": 0}])])

    def serve(self, *options, **more):
        return Board(self.addCleanup, self.move.path, *options, **more)

    def exchange(self, board, text):
        with board.connect() as connection:
            connection.sendall(text.encode("latin-1"))
            return connection.recv(100).decode()

    def header(self, board, method, path, *lines):
        return "\r\n".join([f"{method} {board.path}{path} HTTP/1.1", f"Host: {board.host}", f"Origin: {board.origin}",
                            *lines, "", ""])

    def test_reading_needs_the_link_and_the_right_host(self):
        board = self.serve()
        self.assertRegex(board.url, rf"^http://localhost:{board.port}/[0-9a-f]{{32}}/$")
        self.assertNotEqual(board.path, self.serve().path)
        for target in ("/", "/screens/now", "/page.js", board.path[:-2] + "/", "//", "/x/.." + board.path):
            self.assertEqual(board.get(target).status, 403, target)
        for headers in ({"Host": f"rebound.test:{board.port}"}, {"Host": "localhost:1"}, {"Host": ""},
                        {"Origin": "http://localhost:1"}, {"Origin": "null"}):
            self.assertEqual(board.get("screens/now", headers=headers).status, 403, headers)
        self.assertEqual(board.post("propose", {}, headers={"Origin": None}).status, 403)
        self.assertIn("403", self.exchange(board, self.header(board, "GET", "", "Host: rebound.test")))
        for target in ("../migration.yaml", "%2e%2e/migration.yaml", "assets.cpp.in", "file?event=1&hash=x"):
            self.assertEqual(board.get(target).status, 404, target)
        self.assertEqual(board.request("PUT", "").status, 405)
        self.assertEqual(board.get(board.path[:-1]).headers["Location"], board.url)
        for target in ("", "page.js", "screens/now", "/"):
            headers = board.get(target).headers
            self.assertIn("default-src 'none'", headers["Content-Security-Policy"])
            self.assertNotIn("unsafe", headers["Content-Security-Policy"])
            self.assertEqual((headers["Cache-Control"], headers["X-Content-Type-Options"]), ("no-store", "nosniff"))

    def test_a_screen_is_sent_compressed_and_only_when_it_has_changed(self):
        board = self.serve()
        first = board.get("screens/nodes")
        self.assertEqual(board.get("screens/nodes", headers={"If-None-Match": first.headers["ETag"]}).status, 304)
        connection = http.client.HTTPConnection("127.0.0.1", board.port)
        self.addCleanup(connection.close)
        connection.request("GET", board.path + "screens/nodes",
                           headers={"Host": board.host, "Accept-Encoding": "deflate"})
        self.assertEqual(zlib.decompress(connection.getresponse().read()).decode(), first.text)
        self.move.run("run", "p1")
        wait_for(lambda: board.get("screens/nodes", headers={"If-None-Match": first.headers["ETag"]}).status == 200,
                 "the screen to change")

    def test_oversized_requests_are_refused(self):
        board = self.serve()
        chunks = ("4000\r\n" + "x" * 0x4000 + "\r\n") * 13 + "0\r\n\r\n"
        for status, text in [
            (431, self.header(board, "GET", "", "Cookie: " + "x" * 20000)),
            (431, self.header(board, "GET", "x" * 100000)),
            (413, self.header(board, "POST", "propose", "Content-Length: 40000")),
            (413, self.header(board, "POST", "decide", f"Content-Length: {65 << 20}")),
            (413, self.header(board, "GET", "screens/now", "Content-Length: 1")),
            (413, self.header(board, "POST", "propose", "Transfer-Encoding: chunked") + chunks),
            (400, "\x16\x03\x01 not HTTP\r\n\r\n"),
        ]:
            self.assertIn(f" {status} ", self.exchange(board, text), text[:80])
        self.assertIn("GO", board.screen("now"))

    def test_slow_clients_keep_nobody_out_and_are_dropped(self):
        board = self.serve()
        page = http.client.HTTPConnection("127.0.0.1", board.port, timeout=120)
        self.addCleanup(page.close)

        def poll():
            page.request("GET", board.path + "screens/now", headers={"Host": board.host})
            with page.getresponse() as response:
                return response.status, bool(response.read())

        with ExitStack() as stack:
            uploads = [stack.enter_context(board.connect()) for _ in range(4)]
            for upload in uploads:
                upload.sendall(self.header(board, "POST", "decide", "Content-Length: 50000000").encode())
            self.assertEqual(poll(), (200, True))
            self.assertIn("503", self.exchange(board, self.header(board, "POST", "decide", "Content-Length: 50000000")))
            dawdlers = [stack.enter_context(board.connect()) for _ in range(700)]
            self.assertIn("GO", board.screen("now"))
            self.assertEqual(poll(), (200, True))
            self.assertLess(len(os.listdir(f"/proc/{board.process.pid}/fd")), 560)
            self.assertEqual(board.post("decide", {}).status, 400)

            def is_dropped(connection):
                with suppress(OSError):
                    connection.send(b"G")
                    return False
                return True

            wait_for(lambda: all([is_dropped(one) for one in (uploads[0], dawdlers[-1])]),
                     "dripping clients to be dropped")

    def test_no_request_brings_it_down_or_writes_anything(self):
        self.move.run("run", "p1")
        head = self.move.json("audit", "verify")["head"]
        board = self.serve()
        chance = random.Random(20)
        words = ["", "p1", "look", "gpu01", "look.stdout", "look.", ".", "-1", "9" * 30, "%", "%ff%00", "a" * 64, "ana"]
        for _ in range(300):
            names = chance.sample("phase step host metric rack before show who as event".split(), 4)
            path = chance.choice(["output", "file", *(f"screens/{name}" for name in
                                                      ("gate", "nodes", "node", "log", "waiting", "none"))])
            target = path + "?" + "&".join(f"{name}={chance.choice(words)}" for name in names)
            self.assertIn(board.get(target).status, (200, 404), target)
            fields = {name: chance.choice([*words, None, 7, [{}], {"a": 1}]) for name in
                      ("phase", "id", "digest", "person", "reason", "files", "head", "seq", "signature", "public_key")}
            fields["action"] = chance.choice(["attest", "approve", "reject", "waive"])
            self.assertIn(board.post(chance.choice(["propose", "decide", "enrol"]), fields).status, (400, 409), fields)
        self.assertEqual(self.move.json("audit", "verify")["head"], head)

    def test_beyond_loopback_it_demands_tls(self):
        for options, why in [
            (["--listen", "0.0.0.0:0"], "beyond loopback"),
            (["--listen", "[::]:0", "--url", "https://board.test"], "beyond loopback"),
            (["--listen", "0.0.0.0:0", "--proxy", "127.0.0.1"], "add --url"),
            (["--listen", "0.0.0.0:0", "--proxy", "127.0.0.1", "--url", "http://board.test"], "starts with https"),
            (["--url", "https://board.test"], "needs --tls-cert"),
            (["--url", "http://board.test"], "only be http://localhost"),
            (["--url", "https://board.test/night"], "no path"),
            (["--tls-cert", "a"], "together"),
            (["--listen", "127.0.0.1:0", "--tls-cert", "absent", "--tls-key", "absent"], "cannot be used as the cert"),
            (["--listen", "8640"], "an IP address and a port"),
            (["--listen", "127.0.0.1:70000"], "an IP address and a port"),
            (["--listen", f"127.0.0.1:{self.serve().port}"], "in use"),
        ]:
            self.assertIn(why, " ".join(self.move.run("serve", *options, expect=2).split()), options)

    def test_it_serves_tls_of_its_own(self):
        certificate, key = self.move.path / "board.pem", self.move.path / "board.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-keyout", key,
                        "-out", certificate], check=True, capture_output=True)
        board = self.serve("--tls-cert", certificate, "--tls-key", key)
        self.assertTrue(board.url.startswith("https://localhost:"))
        secure = http.client.HTTPSConnection("localhost", board.port,
                                             context=ssl.create_default_context(cafile=certificate))
        self.assertIn("GO", board.get("screens/now", connection=secure).text)
        self.assertEqual(board.post("decide", {}, b"x" * 3000000, connection=secure).status, 400)
        with self.assertRaises((OSError, http.client.HTTPException)):
            board.get("screens/now")

    def test_behind_a_proxy_it_answers_only_that_proxy_and_only_for_https(self):
        board = self.serve("--proxy", "127.0.0.2", "--url", "https://Board.test:443/")
        self.assertTrue(board.url.startswith("https://board.test/"))

        def status(source, scheme):
            connection = http.client.HTTPConnection("127.0.0.1", board.port, source_address=(source, 0))
            return board.get("screens/now", headers={"X-Forwarded-Proto": scheme}, connection=connection).status

        self.assertEqual([status("127.0.0.2", "https"), status("127.0.0.1", "https"), status("127.0.0.2", "http"),
                          status("127.0.0.2", None)], [200, 403, 403, 403])

    def test_it_does_not_share_localhost_with_another_listener(self):
        with socket.socket(socket.AF_INET6) as other:
            try:
                other.bind(("::1", 0))
            except OSError:
                self.skipTest("this machine has no IPv6 loopback")
            other.listen()
            self.assertIn("::1", self.move.run("serve", "--listen", f"127.0.0.1:{other.getsockname()[1]}", expect=2))

    def test_a_kept_secret_is_private_and_long(self):
        file = self.move.path / "link"
        self.assertEqual(self.serve("--secret-file", file).path, self.serve("--secret-file", file).path)
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        options = ("serve", "--listen", "127.0.0.1:0", "--secret-file", file)
        file.write_text("password\n")
        self.assertIn("22 to 200", self.move.run(*options, expect=2))
        file.chmod(0o644)
        self.assertIn("every account", self.move.run(*options, expect=2))

    def test_a_suspended_board_holds_up_no_run(self):
        board = self.serve(start_new_session=True)
        board.screen("now")
        board.process.send_signal(signal.SIGTSTP)
        wait_for(lambda: "State:\tT" in Path(f"/proc/{board.process.pid}/status").read_text(), "it to stop")
        binary.migrate("run", "p1", folder=self.move.path, expect=0)
        board.process.send_signal(signal.SIGCONT)
        wait_for(lambda: "complete" in board.screen("now"), "it to catch up")


if __name__ == "__main__":
    unittest.main()
