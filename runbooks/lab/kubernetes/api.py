"""The few calls to the lab's API server that its simulated parts need."""
from __future__ import annotations

import json
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Iterator


class Api:
    def __init__(self, folder: Path, port: int) -> None:
        trust = ssl.create_default_context(cafile=folder / "server.crt")
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                  urllib.request.HTTPSHandler(context=trust))
        self.token = (folder / "tokens.csv").read_text().split(",")[0]
        self.url = f"https://127.0.0.1:{port}"

    def open(self, method: str, path: str, body: Any = None) -> Any:
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self.opener.open(urllib.request.Request(
            self.url + path, None if body is None else json.dumps(body).encode(),
            {"Authorization": "Bearer " + self.token, "Content-Type": form}, method=method))

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """None where the object is gone, or is another by now."""
        try:
            with self.open(method, path, body) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code not in (404, 409):
                print(method, path, error.read().decode(), flush=True)
            return None

    def watch(self, path: str) -> Iterator[Any]:
        while True:
            yield from map(json.loads, self.open("GET", path + "?watch=1"))
