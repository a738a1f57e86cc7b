"""No file holds a secret: not the store, the spool, a log of ours or sudo's, in any common encoding."""

import base64
import gzip
import json
import os
import unittest
from pathlib import Path
from urllib.parse import quote, quote_plus

from faults.accounts import AccountsTest, as_user
from faults.harness import FaultTest, held
from support.sshd import enter_namespace, sh, wait_until

SECRET = 'Tr0ub4dor "&3" pässwörd/with+more?>>>'
DECLARED = {"token": {"env": "TOKEN"}}
GIVEN = {"T": "${{ secrets.token }}"}
WITH = {**os.environ, "TOKEN": SECRET}
FORMS = [SECRET, json.dumps(SECRET)[1:-1], json.dumps(SECRET, ensure_ascii=False)[1:-1], quote(SECRET),
         quote(SECRET, safe=""), quote_plus(SECRET),
         *(encode(f"{user}:{SECRET}".encode()).decode()[8:-4]
           for user in ("a", "ab", "abc") for encode in (base64.b64encode, base64.urlsafe_b64encode))]


def files_with(texts, *folders):
    def read(path):
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert files, folders
    return [(str(path), text) for path in files for text in texts if text.encode() in read(path)]


class Secrets(FaultTest):
    def leaks(self):
        return files_with([*FORMS, "Tr0ub4dor"], self.site.spool, self.site.folder)

    def test_a_host_that_is_given_one_masks_it_in_every_step(self):
        site = self.make_site(1)
        (site.work / "forms").write_text("\n".join(FORMS[:6]) + "\n")
        later = held("change")
        later["run"] = 'cat "$WORK/forms"; cat "$WORK/forms" >&2\n' + later["run"]
        encode = 'for user in a ab abc; do printf %s "$user:$T" | base64 | tee /dev/stderr | tr +/ -_; done'
        site.write_runbook([{"id": "first", "env": GIVEN, "run": encode}, later], secrets=DECLARED)
        controller = self.start_held(env=WITH)
        wait_until(lambda: any("before" in path.read_text() for path in site.spool.rglob("change-*.out")), "output")
        self.assertEqual(self.leaks(), [])
        self.release()
        self.ends(controller)
        self.assertEqual(self.leaks(), [])

    def test_any_other_host_has_it_taken_out_of_its_spool(self):
        site = self.make_site(1)
        (site.work / "secret").write_text(SECRET)
        script = 'for part in head middle tail; do cat "$WORK/secret"; echo " $part"; seq 1000; done | head -n -1000'
        site.write_runbook([{"id": "look", "effect": "read", "max_output": 2000, "run": script}], secrets=DECLARED)
        self.migrate("run", "phase1", env=WITH)
        self.assertEqual(self.leaks(), [])
        self.assertRegex(self.migrate("logs", "look"), r"(?s)\*\*\* head.*left out.*\*\*\* tail")

    def test_hooks_proxies_and_attachments_do_not_bring_it_in(self):
        site = self.make_site(1)
        site.configure_ssh("ProxyCommand sh -c 'echo \"TargetNotConnected $TOKEN\" >&2'")
        site.write_runbook([{"id": "look", "run": "true"}], ssh={"connect_timeout": "1s"}, secrets=DECLARED,
                           notify='echo "hook $TOKEN" >&2; exit 1')
        output = self.migrate("run", "phase1", code=1, env=WITH)
        self.assertIn("hook ***", output)
        (site.work / "record").write_text(f"url=https://x/?key={quote_plus(SECRET)}")
        words = ("reject", "phase1", "--reason", "see it", "--file", site.work / "record")
        self.assertIn("holds the secret token", self.migrate(*words, code=2, env=WITH))
        self.assertEqual(files_with(FORMS, site.folder), [])


class Sudo(AccountsTest):
    def test_its_log_of_input_and_output_holds_none(self):
        site = self.make_team(2, sudoers="Defaults log_input, log_output, !env_reset, iolog_dir=/var/tmp/sudo-io")
        site.write_inventory("[here]\nn0002 ansible_connection=local\n")  # which inherits the controller's variables
        step = {"id": "root", "sudo": True, "env": GIVEN, "run": 'echo "$(id -u) $T"; echo "$T" >&2; cat'}
        self.write_runbook([step], [{"id": "masked", "value": "root.stdout", "equals": "0 ***"}], secrets=DECLARED)
        self.migrate("run", "phase1", env=WITH, **as_user("ana"))
        self.assertNotEqual(files_with(["timeout"], "/var/tmp/sudo-io"), [])
        self.assertEqual(files_with(["Tr0ub4dor"], "/var/tmp"), [])

    def test_a_refusal_is_still_explained(self):
        self.make_team(sudo=())
        self.write_runbook([{"id": "root", "sudo": True, "env": GIVEN, "run": "true"}], secrets=DECLARED)
        self.assertIn("sudo -n was refused", self.migrate("run", "phase1", code=1, env=WITH, **as_user("ana")))
        self.assertEqual(sh("find /var/tmp -type p"), "")


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
