"""Owners decide in Chromium with passkeys, and whoever should not is refused."""

import base64
import hashlib
import http.server
import json
import subprocess
import threading
import unittest

from board.night import NightTest
from signoff.signed_migration import phase, read

ASSERT = """
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const text = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));
const {response} = await navigator.credentials.get(
    {publicKey: {challenge: bytes(args[0]), userVerification: 'required'}});
return {authenticator_data: text(response.authenticatorData), client_data: text(response.clientDataJSON),
        signature: text(response.signature)};
"""
SOUND = {"id": "sound", "value": "look.exit_code", "equals": 0}
POWER = {"id": "power", "attest": "Both feeds carry the load", "by": "facility"}


class OtherSite(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *words):
        pass


class SignOff(NightTest):
    def await_approval(self, approval=None):
        self.write([phase("p1", [read("look", "true")], [SOUND], approval or {"by": "acceptance"})])
        self.serve()
        self.enrol("abe", "amy", "fay")
        self.move.run("run", "p1", expect=6)
        self.show("gate?phase=p1", "waiting")

    def order(self, person, action="approve", **more):
        return {"action": action, "phase": "p1", "person": person, "reason": "checked",
                "digest": self.move.json("gate", "p1")["digest"], **more}

    def signed(self, order, signer=None, alter=None):
        """What the page would send, with a signature that the browser makes on whichever page it has open."""
        answer = self.board.post("propose", order)
        self.assertEqual(answer.status, 200, answer.text)
        proposal = json.loads(answer.text)
        if alter:
            proposal.update(alter(proposal))
            hashed = hashlib.sha512(proposal["statement"].encode()).digest()
            proposal["challenge"] = base64.b64encode(base64.b64decode(proposal["challenge"])[:-64] + hashed).decode()
        self.browser.hold_passkey(self.passkeys[signer or order["person"]])
        return {**order, **proposal, **self.browser.script(ASSERT, proposal["challenge"])}

    def assert_refused(self, answer, why):
        self.assertIn(why, answer.text)
        self.assertIn(answer.status, (400, 403, 409))

    def head(self):
        return self.move.json("audit", "verify")["head"]

    def test_a_night_is_followed_and_signed_in_the_page_and_the_bundle_verifies_offline(self):
        steps = [read("look", self.until_told("looked")),
                 {"id": "unplug", "manual": "Pull the old feed", "by": "facility"}]
        release = [{"id": "release", "hosts": "gpu01", "run": "true", "irreversible": True}]
        self.write([phase("p1", steps, [SOUND, POWER], {"by": "acceptance", "count": 2, "independent": True}),
                    phase("p2", release, [{"id": "gone", "value": "release.exit_code", "equals": 0}],
                          owner="acceptance")])
        self.serve()
        self.enrol("fay", "abe", "amy")
        self.show("now", "move")
        self.browser.see("GO for p1 only", ".banner")
        run = self.start("run", "--all", "--wait")
        self.browser.see("4 running")
        self.browser.see("RUNNING", "header")
        self.tell("looked")
        self.browser.see("fay for facility: attest unplug in p1")
        self.browser.click(".awaited a", "fay")
        self.decide("Attest unplug", "fay")

        record = self.move.path / "load test.pdf"
        record.write_bytes(bytes(range(256)) * 4000)
        self.begin("Attest power", "fay", reason="tested at 100%", file=record)
        self.browser.see("attested power for facility (Both feeds carry the load): tested at 100%", "#decision")
        self.sign()

        for person in ("abe", "amy"):
            self.show(f"waiting?as={person}", f"Waiting for {person}")
            self.browser.click("a", "Review p1")
            self.assertIsNone(run.poll())
            self.begin("Approve p1", person)
            self.browser.see("digest: " + self.move.json("gate", "p1")["digest"], "#decision-statement")
            self.sign()
        self.browser.see("passed", "h1")
        link = self.browser.script("return document.querySelector('a[download]').getAttribute('href')")
        download = self.board.get(link)
        self.assertEqual((download.headers["Content-Type"], int(download.headers["Content-Length"])),
                         ("application/octet-stream", 1024000))

        self.show("gate?phase=p2", "waiting")
        self.decide("Approve step release", "amy")
        self.assertEqual(run.wait(timeout=120), 0)
        self.show("now", "move")
        self.browser.see("The migration is complete", ".banner")

        bundle = self.move.path / "bundle"
        self.move.run("audit", "export", bundle)
        kept = bundle / "evidence" / hashlib.sha256(record.read_bytes()).hexdigest()
        self.assertEqual(kept.read_bytes(), record.read_bytes())
        verified = subprocess.run(["sh", bundle / "verify.sh", bundle], capture_output=True, text=True, check=True)
        self.assertEqual(verified.stdout.count("signed with SHA256:"), 5)
        self.show("passkeys", "Passkeys")
        self.assertIn(self.browser.text("main code").split()[0], verified.stdout)

    def test_a_passkey_counts_only_once_an_owner_has_put_it_on_record(self):
        self.write([phase("p1", [read("look", "true")], [SOUND, POWER])])
        self.move.run("run", "p1", expect=6)
        self.serve()
        self.assert_refused(self.board.post("propose", self.order("fay", "attest", id="power")), "has no passkey")
        # The board runs under cy's login, which is all that cy needs in a terminal.
        self.assert_refused(self.board.post("propose", self.order("cy", "reject")), "has no passkey")
        self.enrol("fay")
        self.browser.see("a passkey, not on record yet")
        self.show("gate?phase=p1", "blocked")
        self.begin("Attest power", "fay")
        self.close_after("not on record yet; an owner on record must amend")
        self.move.run("amend", "--reason", "fay's passkey")
        self.assertIn("signs only on the board",
                      self.move.run("attest", "p1", "power", "--as", "fay", "--reason", "x", expect=3))
        self.decide("Attest power", "fay")
        self.move.run("run", "p1")

    def test_those_who_may_not_decide_are_refused_and_write_nothing(self):
        self.await_approval()
        head = self.head()
        with self.subTest("an owner of another layer"):
            self.assert_refused(self.board.post("propose", self.order("fay")), "fay may not approve p1")
        with self.subTest("a stranger"):
            self.assert_refused(self.board.post("propose", self.order("eve")), "eve owns nothing")
        with self.subTest("another person's passkey"):
            self.assert_refused(self.board.post("decide", self.signed(self.order("abe"), signer="fay")),
                                "not the passkey on record for abe")
        with self.subTest("no user verification"):
            self.browser.skip_user_verification(True)
            self.begin("Approve p1", "abe")
            self.sign("did not verify who you are")
            self.browser.skip_user_verification(False)
        with self.subTest("a head that the log never had"):
            def elsewhere(proposal):
                return {"head": "1" * 64, "statement": proposal["statement"].replace(proposal["head"], "1" * 64)}
            self.assert_refused(self.board.post("decide", self.signed(self.order("abe"), alter=elsewhere)),
                                "not about this audit log")
        good = self.signed(self.order("abe"))
        with self.subTest("no link"):
            self.assert_refused(self.board.post("/decide", good), "only by its whole link")
        with self.subTest("sent by another origin"):
            self.assert_refused(self.board.post("decide", good, headers={"Origin": "http://localhost:1"}),
                                "only its own pages")
        with self.subTest("signed on another port of localhost, which shares the passkey"):
            other = http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite)
            self.addCleanup(other.server_close)
            self.addCleanup(other.shutdown)
            threading.Thread(target=other.serve_forever, daemon=True).start()
            self.browser.open(f"http://localhost:{other.server_port}/")
            self.assert_refused(self.board.post("decide", self.signed(self.order("abe"))),
                                f"signed on http://localhost:{other.server_port}")
        self.assertEqual(self.head(), head)
        self.assertEqual(self.board.post("decide", good).status, 200)

    def test_a_signature_serves_one_decision_once(self):
        self.await_approval()
        with self.subTest("a non-owner who writes the statement themselves"):
            def own(proposal):
                return {"statement": proposal["statement"].replace("person: abe", "person: fay")}
            forged = {**self.signed(self.order("abe"), signer="fay", alter=own), "person": "fay"}
            self.assert_refused(self.board.post("decide", forged), "fay may not approve p1")
        approval = self.signed(self.order("abe"))
        held_back = self.signed(self.order("amy"))
        note = {"name": "note", "size": 2, "sha256": hashlib.sha256(b"hi").hexdigest()}
        for altered in ({"reason": "another"}, {"action": "reject"}, {"files": [note]}):
            self.assert_refused(self.board.post("decide", {**approval, **altered}, b"hi"), "nothing was recorded")
        with_file = self.signed(self.order("abe", files=[note]))
        self.assert_refused(self.board.post("decide", with_file, b"ho"), "not the file that was signed for")
        self.assertEqual(self.events("approved"), [])

        self.assertEqual(self.board.post("decide", approval).status, 200)
        self.assert_refused(self.board.post("decide", approval), "this signature is spent")
        for person in ("abe", "amy"):
            self.decide("Reject p1", person, reason="rack 7 throttles")
        for late in (approval, held_back):
            self.assert_refused(self.board.post("decide", late), "this signature is spent")
        self.assertIn("amy rejected p1", self.move.run("run", "p1", expect=3))
        self.assertEqual(len(self.events("approved")), 1)
        self.move.run("audit", "verify")

    def test_evidence_that_changes_while_someone_signs_refuses_the_decision(self):
        self.await_approval()
        stale_rejection = self.signed(self.order("amy", "reject"))
        self.begin("Approve p1", "abe")
        self.browser.see("digest:", "#decision-statement")
        self.move.run("redo", "look", "--reason", "once more")
        self.move.run("run", "p1", expect=6)
        self.sign("not what you reviewed")
        self.assert_refused(self.board.post("decide", stale_rejection), "not what you reviewed")
        self.assertEqual([event["action"] for event in self.events("refused")], ["approve", "reject"])
        self.assertEqual(self.events("approved"), [])
        self.decide("Approve p1", "abe")
        self.move.run("run", "p1")

    def test_an_attestation_does_not_outlive_a_rollback_that_came_while_it_was_signed(self):
        self.write([phase("p1", [read("look", "true")], [SOUND, POWER])])
        self.serve()
        self.enrol("fay")
        self.move.run("run", "p1", expect=6)
        attestation = self.signed(self.order("fay", "attest", id="power"))
        self.move.run("rollback", "p1", "--reason", "again")
        self.move.run("run", "p1", expect=6)
        self.assert_refused(self.board.post("decide", attestation), "redone or rolled back while you were signing")

    def test_a_rejection_stops_a_run_although_the_run_keeps_altering_the_digest(self):
        steps = [read("first", self.until_told("first")), read("look", self.until_told("second")),
                 {"id": "change", "hosts": "gpu", "run": f"touch {self.move.path}/changed"}]
        self.write([phase("p1", steps, [SOUND], {"by": "acceptance"})])
        self.serve()
        self.enrol("abe")
        run = self.start("run", "p1")
        self.show("gate?phase=p1", "running")
        self.begin("Reject p1", "abe", reason="the aisle is flooding")
        self.browser.see("digest:", "#decision-statement")
        self.tell("first")
        self.browser.see("✓", ".grid")
        self.sign()
        self.tell("second")
        self.assertEqual(run.wait(timeout=120), 3)
        self.assertFalse((self.move.path / "changed").exists())
        self.move.run("audit", "verify")

    def test_a_secret_is_neither_stored_nor_given_away(self):
        self.move.write("token", "hunter2-hunter2")
        self.write([phase("p1", [read("look", "true")], [SOUND], {"by": "acceptance"})],
                   secrets={"token": {"file": str(self.move.path / "token")}})
        self.serve()
        self.enrol("abe")
        self.move.run("run", "p1", expect=6)
        order = self.signed(self.order("abe", reason="it is hunter2-hunter2"))
        self.assertIn("hunter2-hunter2", order["summary"], "a guess must not be confirmed to whoever has the link")
        self.assert_refused(self.board.post("decide", order), "holds the secret token")
        text = b"token=hunter2-hunter2"
        note = {"name": "env", "size": len(text), "sha256": hashlib.sha256(text).hexdigest()}
        self.assert_refused(self.board.post("decide", self.signed(self.order("abe", files=[note])), text),
                            "holds the secret token")


if __name__ == "__main__":
    unittest.main()
