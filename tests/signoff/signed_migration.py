"""A migration whose hosts are local shells, and whose people sign with real OpenSSH keys."""

import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from support import binary

ROOT = Path(__file__).resolve().parents[2]
LOGIN = pwd.getpwuid(os.getuid()).pw_name


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


class SignedMigration:
    """ana signs with a key file and ben with an agent; cy has no key."""

    def __init__(self, cleanup):
        self.path = Path(tempfile.mkdtemp(prefix="migrate-signoff-", dir="/var/tmp"))
        cleanup(shutil.rmtree, self.path, ignore_errors=True)
        self.cleanup = cleanup
        self.env = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
        self.people = {name: {"login": name, "key": self.new_key(name)} for name in ("ana", "ben")}
        self.people["cy"] = {"login": LOGIN}
        self.hosts("gpu[01:04]")

    def new_key(self, name):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", self.path / name], check=True)
        return (self.path / f"{name}.pub").read_text().strip()

    def start_agent(self):
        socket = self.path / "agent"
        agent = subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
        self.cleanup(agent.wait)
        self.cleanup(agent.terminate)
        self.env["SSH_AUTH_SOCK"] = str(socket)
        deadline = time.monotonic() + 120
        while subprocess.run(["ssh-add", self.path / "ben"], env=self.env, capture_output=True).returncode != 0:
            assert time.monotonic() < deadline, "ssh-agent did not start"
            time.sleep(0.05)

    def hosts(self, lines):
        self.write("inventory.ini", f"[gpu]\n{lines}\n[gpu:vars]\nansible_connection=local\n"
                                    f"migrate_spool={self.path}/spool\n")

    def write(self, name, text):
        (self.path / name).write_text(text)
        return self.path / name

    def runbook(self, phases, **top):
        owners = {"platform": {"people": ["ana", "ben"]}, "facility": {"people": ["cy"]}}
        runbook = {"version": 1, "name": "move", "inventory": "inventory.ini", "people": self.people, "owners": owners}
        self.write("migration.yaml", json.dumps({**runbook, "phases": phases, **top}, indent=1))

    def run(self, *words, expect=0):
        done = binary.migrate(*words, expect=expect, cwd=self.path, env=self.env)
        return done.stdout + done.stderr

    def json(self, *words, expect=0):
        return json.loads(self.run(*words, "--json", expect=expect))

    def decide(self, person, *words, reason="checked"):
        key = ["--key", self.path / "ana"] if person == "ana" else []
        return self.run(*words, "--as", person, *key, "--reason", reason)


class SignedMigrationTest(unittest.TestCase):
    def setUp(self):
        self.move = SignedMigration(self.addCleanup)


def phase(name, steps, criteria, approval=None, **more):
    gate = {"criteria": criteria, **({"approval": approval} if approval else {})}
    return {"id": name, "owner": "platform", "steps": steps, "gate": gate, **more}


def read(name, script, **more):
    return {"id": name, "hosts": "gpu", "effect": "read", "run": script, **more}
