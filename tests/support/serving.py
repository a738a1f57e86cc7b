"""A real HAProxy and a real Prometheus around two simulated services. Use them only inside enter_namespace()."""

import base64
import collections
import http.client
import http.server
import json
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.parse
import urllib.request

from support.sshd import wait_until

FRONT, CLOUD, COLO, EXPORTER, PROMETHEUS = range(18000, 18005)
USER, PASSWORD = "reader", 'open "se\\same"'
BCRYPT_OF_PASSWORD = "$2b$04$G5qeDeKbdt5/pJTy57loPOmSTy63bQIazEqK3vsX/R0jdJ1YR7fbG"


class SimulatedService(http.server.ThreadingHTTPServer):
    """Answers with its name. Set `status`, `delay` or `hangs_up` to spoil it."""

    request_queue_size = 128

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(self.server.delay)
            if self.server.hangs_up:
                return
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(self.server.name)))
            self.end_headers()
            self.wfile.write(self.server.name.encode())

        def log_message(self, *words):
            pass

    def __init__(self, name, port):
        super().__init__(("127.0.0.1", port), self.Handler)
        self.name = name
        self.heal()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def heal(self):
        self.status, self.delay, self.hangs_up = 200, 0, False


class Clients:
    """Steady requests. `seen` has, in the order of asking, who answered each, "failed", or None while it is open."""

    THREADS, GAP = 4, 0.015

    def __init__(self):
        self.seen, self.lock = [], threading.Lock()
        for _ in range(self.THREADS):
            threading.Thread(target=self.keep_asking, daemon=True).start()

    def keep_asking(self):
        while True:
            with self.lock:
                number = len(self.seen)
                self.seen.append(None)
            link = http.client.HTTPConnection("127.0.0.1", FRONT, timeout=30)
            try:
                link.request("GET", "/")
                answer = link.getresponse()
                self.seen[number] = answer.read().decode() if answer.status == 200 else "failed"
            except (OSError, http.client.HTTPException):
                self.seen[number] = "failed"
            link.close()
            time.sleep(self.GAP)

    def next_answers(self, count=120):
        start = len(self.seen)
        wait_until(lambda: sum(map(bool, self.seen[start:start + count])) == count, "requests")
        return collections.Counter(self.seen[start:start + count])


class Haproxy:
    """The backend `chat` has two servers in the cloud and one in the colocation."""

    IN_THE_CLOUD = {"cloud1": 30, "cloud2": 10, "colo1": 0}

    def __init__(self, folder):
        self.file, self.socket, self.readers_socket = folder / "haproxy.cfg", folder / "admin", folder / "user"
        self.write_file(self.IN_THE_CLOUD)
        self.process = subprocess.Popen(["haproxy", "-W", "-db", "-q", "-f", self.file], stdin=subprocess.DEVNULL)
        wait_until(self.worker, "HAProxy")

    def write_file(self, weights):
        self.file.write_text(f"""
global
  stats socket {self.socket} level admin
  stats socket {self.readers_socket} level user
  maxconn 200
  nbthread 1
defaults
  mode http
  timeout connect 10s
  timeout client 30s
  timeout server 30s
frontend exporter
  bind 127.0.0.1:{EXPORTER}
  option httpclose
  http-request use-service prometheus-exporter
frontend front
  bind 127.0.0.1:{FRONT}
  default_backend chat
backend chat
  balance roundrobin
  server cloud1 127.0.0.1:{CLOUD} weight {weights["cloud1"]}
  server cloud2 127.0.0.1:{CLOUD} weight {weights["cloud2"]}
  server colo1 127.0.0.1:{COLO} weight {weights["colo1"]}
  server sorry 127.0.0.1:{CLOUD} backup
""")

    def say(self, line):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self.socket))
            link.sendall(line.encode() + b"\n")
            return b"".join(iter(lambda: link.recv(65536), b"")).decode()

    def worker(self):
        try:
            return re.findall(r"(?m)^Pid: (\d+)", self.say("show info"))
        except OSError:
            return []

    def weights(self):
        return {name: int(self.say(f"get weight chat/{name}").split()[0]) for name in self.IN_THE_CLOUD}

    def reload(self, weights=None):
        if weights:
            self.write_file(weights)
        before = self.worker()
        self.process.send_signal(signal.SIGUSR2)
        wait_until(lambda: self.worker() not in ([], before), "the reload")


class Prometheus:
    """Scrapes HAProxy four times a second, and asks for a password."""

    url = f"http://127.0.0.1:{PROMETHEUS}"

    def __init__(self, folder):
        (folder / "prometheus.yaml").write_text(json.dumps({
            "global": {"scrape_interval": "250ms", "scrape_timeout": "250ms"},
            "scrape_configs": [{"job_name": "haproxy", "params": {"scope": ["server"]},
                                "static_configs": [{"targets": [f"127.0.0.1:{EXPORTER}"]}]}]}))
        (folder / "web.yaml").write_text(json.dumps({"basic_auth_users": {USER: BCRYPT_OF_PASSWORD}}))
        self.process = subprocess.Popen(
            ["prometheus", "--log.level=error", f"--config.file={folder}/prometheus.yaml",
             f"--web.config.file={folder}/web.yaml", f"--storage.tsdb.path={folder}/data",
             f"--web.listen-address=127.0.0.1:{PROMETHEUS}"], stdin=subprocess.DEVNULL)

    def has(self, query):
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        request = urllib.request.Request(f"{self.url}/api/v1/query?query={urllib.parse.quote(query)}",
                                         headers={"Authorization": f"Basic {login}"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
                return bool(json.load(answer)["data"]["result"])
        except OSError:
            return False
