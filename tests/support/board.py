"""`migrate serve`, and plain requests to it."""

import http.client
import json
import socket
import subprocess
from collections import namedtuple
from urllib.parse import urlsplit

from support import binary

Answer = namedtuple("Answer", "status text headers")


class Board:
    def __init__(self, cleanup, folder, *options, listen="127.0.0.1:0", **process):
        command = binary.command("serve", "--json", "--listen", listen, *options, folder=folder)
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **process)
        cleanup(self.process.wait)
        cleanup(self.process.kill)
        with self.process.stdout:
            started = json.loads(self.process.stdout.readline())
        assert "url" in started, started
        self.url, self.port = started["url"], started["port"]
        link = urlsplit(self.url)
        self.host, self.origin, self.path = link.netloc, f"{link.scheme}://{link.netloc}", link.path

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def request(self, method, target, body=None, headers=None, connection=None):
        """A target that starts with a slash is taken as it is, and any other below the link."""
        own = connection or http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        sent = {"Host": self.host, **({"Origin": self.origin} if method != "GET" else {}), **(headers or {})}
        try:
            own.request(method, target if target.startswith("/") else self.path + target, body,
                        {name: value for name, value in sent.items() if value is not None})
            response = own.getresponse()
            return Answer(response.status, response.read().decode(errors="replace"), response.headers)
        finally:
            own.close()

    def get(self, target, **options):
        return self.request("GET", target, **options)

    def post(self, target, fields, attached=b"", **options):
        return self.request("POST", target, json.dumps(fields).encode() + b"\n" + attached, **options)

    def screen(self, address):
        answer = self.get("screens/" + address)
        assert answer.status == 200, answer
        return answer.text
