"""A migration with a board, a browser, and owners who have only passkeys."""

import json
import subprocess
import unittest

from signoff.signed_migration import LOGIN, SignedMigration
from support import binary
from support.board import Board
from support.browser import Browser


class NightTest(unittest.TestCase):
    """cy runs the steps, and the board, from one account. fay owns the facility, and abe and amy the acceptance."""

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser(cls.addClassCleanup)

    def setUp(self):
        self.move = SignedMigration(self.addCleanup)
        self.move.people = {"cy": {"login": LOGIN}, "fay": {}, "abe": {}, "amy": {}}
        self.passkeys = {}
        self.browser.resize(1280, 900)
        self.browser.skip_user_verification(False)
        self.addCleanup(self.browser.open, "about:blank")

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def write(self, phases=None, **top):
        self.phases, self.top = phases or self.phases, top if phases else self.top
        owners = {"platform": {"people": ["cy"]}, "facility": {"people": ["fay"]},
                  "acceptance": {"people": ["abe", "amy"]}}
        self.move.runbook(self.phases, owners=owners, **self.top)

    def serve(self, *options, **more):
        self.board = Board(self.addCleanup, self.move.path, *options, **more)

    def show(self, address, heading):
        self.browser.open(f"{self.board.url}#{address}")
        self.browser.see(heading, "h1")

    def enrol(self, *people):
        """Each creates a passkey on a device of their own, and its public key is written into the files."""
        self.show("passkeys", "Passkeys")
        for person in people:
            self.browser.take_passkeys()
            self.browser.click("button", "Create a passkey")
            self.browser.script("document.querySelector('#enrolment-person').value = ''")
            self.browser.type("#enrolment-person", person)
            self.browser.click("button", "Create it")
            self.browser.see("sk-ecdsa", "#enrolment-key")
            self.move.people[person] = {"key": self.browser.text("#enrolment-key")}
            self.passkeys[person], = self.browser.take_passkeys()
            self.browser.click("#enrolment button", "Close")
        self.write()

    def begin(self, button, person, reason="checked", file=None):
        """Up to where the statement is asked for."""
        self.browser.hold_passkey(self.passkeys[person])
        self.browser.click("main button", button)
        self.browser.choose("#decision-person", person)
        self.browser.type("#decision-reason", reason)
        if file:
            self.browser.type("#decision-files", str(file))
        self.browser.click("button", "Show what I would sign")

    def sign(self, outcome="Recorded as event"):
        self.browser.click("button", "Sign with my passkey")
        self.close_after(outcome)

    def close_after(self, outcome):
        self.browser.see(outcome, "#decision")
        self.browser.click("#decision [data-close]")

    def decide(self, *words, **more):
        self.begin(*words, **more)
        self.sign()

    def start(self, *words):
        run = subprocess.Popen(binary.command(*words, folder=self.move.path), stdin=subprocess.DEVNULL,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(run.wait)
        self.addCleanup(run.kill)
        return run

    def events(self, kind):
        return [json.loads(line) for line in self.move.run("audit", "--json", "--type", kind).splitlines()]

    def until_told(self, name):
        """Shell text that runs until the test calls tell(), or its folder is gone."""
        return f"until [ -e {self.move.path}/{name} ] || [ ! -d {self.move.path} ]; do sleep 0.1; done"

    def tell(self, name):
        self.move.write(name, "")
