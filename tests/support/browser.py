"""Headless Chromium, driven through ChromeDriver, with its virtual authenticator."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

DEADLINE = 120
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
# No name but localhost resolves, so a page that needed the network would fail.
OPTIONS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
           "--disable-component-update", "--disable-sync", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]


class Redrawn(AssertionError):
    """A live page replaced an element after it was found."""


class Browser:
    def __init__(self, cleanup):
        folder = Path(tempfile.mkdtemp(prefix="migrate-browser-"))
        cleanup(shutil.rmtree, folder, ignore_errors=True)
        with open(folder / "driver.log", "w") as log:
            driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=log, stderr=log)
        cleanup(driver.wait)
        cleanup(driver.terminate)
        port = wait_for(lambda: re.search(r"successfully on port (\d+)", (folder / "driver.log").read_text()),
                        "ChromeDriver to start")[1]
        self.address = f"http://127.0.0.1:{port}/session"
        options = [*OPTIONS, f"--user-data-dir={folder}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"goog:chromeOptions": {"args": options}, "goog:loggingPrefs": {"browser": "ALL"}}
        self.address += "/" + self.ask("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
        cleanup(self.ask, "", method="DELETE")
        self.ask("/timeouts", {"script": DEADLINE * 1000})
        self.authenticator = self.ask("/webauthn/authenticator", {
            "protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True,
            "isUserVerified": True})

    def ask(self, path, body=None, method=None):
        request = urllib.request.Request(self.address + path, None if body is None else json.dumps(body).encode(),
                                         method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=600) as answer:
                return json.load(answer)["value"]
        except urllib.error.HTTPError as error:
            said = error.read().decode()
            raise (Redrawn if "stale element reference" in said else AssertionError)(f"{path}: {said[:600]}") from None

    def devtools(self, command, **parameters):
        return self.ask("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def open(self, url):
        self.ask("/url", {"url": url})

    def script(self, text, *arguments):
        """The body of an async function, whose arguments are in `args`."""
        return self.ask("/execute/sync", {"script": f"return (async (...args) => {{{text}}})(...arguments)",
                                          "args": list(arguments)})

    def text(self, selector="main"):
        """What a reader sees there."""
        return self.script("const all = [...document.querySelectorAll(args[0])].filter((one) => one.checkVisibility());"
                           "return all.map((one) => one.innerText ?? one.textContent).join('\\n')", selector)

    def see(self, wanted, selector="main"):
        try:
            wait_for(lambda: wanted in self.text(selector), f"'{wanted}' in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error}; the page has:\n{self.text('body')}") from None

    def find(self, selector, text=""):
        found = wait_for(lambda: self.script(
            "return [...document.querySelectorAll(args[0])].find((one) => one.checkVisibility() && "
            "one.textContent.includes(args[1]))", selector, text), f"{selector} with '{text}'")
        return f"/element/{found[ELEMENT]}"

    def click(self, selector, text=""):
        def clicked():
            with contextlib.suppress(Redrawn):
                self.ask(self.find(selector, text) + "/click", {})
                return True
        wait_for(clicked, f"{selector} with '{text}' to stay in the page")

    def type(self, selector, keys):
        self.ask(self.find(selector) + "/value", {"text": keys})

    def choose(self, selector, value):
        self.find(selector)
        option = self.script("return [...document.querySelector(args[0]).options].find((one) => one.value === args[1])",
                             selector, value)
        assert option, f"{selector} does not offer {value}"
        self.ask(f"/element/{option[ELEMENT]}/click", {})

    def press(self, *keys):
        strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        self.ask("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})

    def resize(self, width, height):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)

    def picture(self):
        return base64.b64decode(self.ask("/screenshot"))

    def complaints(self):
        """Script errors and breaches of the content security policy, since the last call."""
        return [entry["message"] for entry in self.ask("/se/log", {"type": "browser"})
                if entry["level"] == "SEVERE" and entry["source"] != "network"]

    def take_passkeys(self):
        """Empties the authenticator, and gives what it held."""
        path = f"/webauthn/authenticator/{self.authenticator}/credentials"
        held = self.ask(path)
        self.ask(path, method="DELETE")
        return held

    def hold_passkey(self, passkey):
        self.take_passkeys()
        self.ask(f"/webauthn/authenticator/{self.authenticator}/credential", passkey)

    def skip_user_verification(self, skip):
        self.devtools("WebAuthn.setResponseOverrideBits", authenticatorId=self.authenticator, isBadUV=skip)


def wait_for(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return value
