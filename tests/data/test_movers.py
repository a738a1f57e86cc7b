"""data.copy on several movers and targets over real sshd, with some of them killed, and the controller too."""

import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from faults.harness import FaultTest
from support.copying import FAILED, Copying, digest_of, flip_a_bit, manifest_of, processes_with, write_tree
from support.sshd import enter_namespace, sh, wait_until

CREW = {"movers": "n[0002-0004]", "target": "n[0005-0006]", "streams": 2}
SLOWLY = {"bandwidth": "4 MB/s"}


class Movers(FaultTest):
    def setUp(self):
        self.copying = Copying(self.make_site(6))
        self.source, self.copy = self.copying.source, self.copying.copy

    def write_data(self, files=48, size=500_000):
        chance = random.Random(1)
        write_tree(self.source, {f"d{n % 5}/e{n % 2}/f{n}": chance.randbytes(size) for n in range(files)})

    def start_copy(self, **parameters):
        self.copying.prepare(**parameters)
        controller = self.start("run", "phase1")
        wait_until(lambda: list(self.copy.glob("*/*/f*")) or controller.process.poll() is not None, "a first file")
        return controller

    def assert_proven(self):
        metrics = self.copying.metrics()
        self.assertEqual(manifest_of(self.copy), manifest_of(self.source))
        self.assertEqual([metrics["digest"], metrics["target_digest"]], [digest_of(self.source)] * 2)
        return metrics

    def group_of_a_sender(self):
        senders = []
        wait_until(lambda: senders.extend(processes_with("rsync\0--archive")) or senders, "an rsync")
        return senders[0], os.getpgid(senders[0])

    def test_every_mover_takes_a_share_and_the_cap_holds_for_them_all(self):
        self.write_data()
        self.assertIn("on 3 movers", self.copying.run(**CREW, **SLOWLY))
        metrics = self.assert_proven()
        self.assertEqual((metrics["sent_files"], metrics["sent_bytes"]), (48, 24_000_000))
        self.assertGreater(metrics["egress_bytes"], 24_000_000)
        self.assertLess(metrics["rate"], 4_400_000)

    def test_a_killed_movers_share_goes_to_the_others(self):
        self.write_data()
        controller = self.start_copy(**CREW, **SLOWLY)
        os.killpg(self.group_of_a_sender()[1], signal.SIGKILL)
        self.assertIn("a mover was lost", self.ends(controller))
        self.assert_proven()

    def test_so_does_that_of_one_that_falls_silent(self):
        self.write_data()
        controller = self.start_copy(**CREW, **SLOWLY, mover_timeout="8s")
        group = self.group_of_a_sender()[1]
        os.killpg(group, signal.SIGSTOP)
        self.assertIn("silent for 8s", " ".join(self.ends(controller).split()))
        self.assert_proven()

    def test_a_target_that_dies_leaves_no_half_file(self):
        self.write_data(files=12, size=2_000_000)
        self.copying.prepare(**CREW, **SLOWLY)
        controller = self.start("run", "phase1")
        wait_until(lambda: list(self.copy.glob("*/*/.f*")), "a file under way")
        for receiver in processes_with("rsync\0--server"):
            os.kill(receiver, signal.SIGSTOP)
        for receiver in processes_with("rsync\0--server"):
            os.kill(receiver, signal.SIGKILL)
        self.assertIn("a mover was lost", self.ends(controller))
        self.assert_proven()

    def test_so_does_a_pass_that_died_with_it_but_a_persons_own_file_stays(self):
        self.write_data(files=1)
        write_tree(self.copy, {"d0/e0/.f0.backup": "mine"})
        (self.copy / "d0/e0/.f0.backup").chmod(0o600)
        self.copying.prepare(bandwidth="100 kB/s", extra="keep")
        controller = self.start("run", "phase1")
        wait_until(lambda: len(list(self.copy.glob("*/*/.f*"))) == 2, "a file under way")
        receivers = processes_with("rsync\0--server")
        for pid, how in [(pid, signal.SIGSTOP) for pid in receivers] + [
                (pid, signal.SIGKILL) for pid in processes_with("python3", ".script") + receivers]:
            os.kill(pid, how)
        self.assertIn("goes on where it stopped", self.ends(controller, FAILED))
        self.copying.run(extra="keep")
        self.assertEqual(sorted(os.listdir(self.copy / "d0/e0")), [".f0.backup", "f0"])

    def test_a_target_that_hangs_is_given_up(self):
        self.write_data(files=24)
        for words, said in (("rsync\0--server", "stood still for 30s"), ("python3\0-I", "target was silent")):
            controller = self.start_copy(**SLOWLY, target="n[0005-0006]", streams=2, mover_timeout="6s")
            mover = self.group_of_a_sender()[1]
            wait_until(lambda: processes_with(words), "the far end")
            hung = [pid for pid in processes_with(words) if os.getpgid(pid) != mover]
            for pid in hung:
                os.kill(pid, signal.SIGSTOP)
            self.assertIn(said, " ".join(self.ends(controller).split()))
            for pid in set(hung) & set(processes_with(words)):
                os.kill(pid, signal.SIGKILL)
            self.assert_proven()
            shutil.rmtree(self.copy)

    def test_a_final_pass_fails_on_whatever_is_written_behind_it(self):
        self.write_data(files=10, size=1000)
        write_tree(self.source, {f"flat/{n}": "" for n in range(4200)})
        self.copying.run(exclude=["*.log"])
        write_tree(self.source, {"large": os.urandom(2_000_000)})
        self.copying.prepare(bandwidth="500 kB/s", exclude=["*.log"])
        controller = self.start("run", "phase1")
        wait_until(lambda: list(self.copy.glob(".large*")), "the large file to be under way")
        write_tree(self.source, {"d1/e1/f1": "rewritten", "d3/late": "", "flat/late": "", "d4/fine.log": ""})
        (self.source / "d2/e0/f2").unlink()
        self.assertIn("at 4 paths: d1/e1/f1, d2/e0/, d3/late, flat/", self.ends(controller, FAILED))

    def test_hosts_that_cannot_be_reached_are_done_without(self):
        self.write_data(files=6)
        self.site.known_hosts.write_text("".join(
            line for line in self.site.known_hosts.read_text().splitlines(keepends=True)
            if line.split()[0] not in (self.site.hosts["n0002"], self.site.hosts["n0006"])))
        output = self.copying.run(**CREW)
        self.assertIn("to n0006: Host key verification failed", output)
        self.assert_proven()
        self.assertIn("no mover is left; n0002: Host key", self.copying.run(FAILED, movers="n0002", target="n0005"))

    def test_a_killed_controller_attaches_to_the_same_pass_and_shows_its_progress(self):
        self.write_data()
        controller = self.start_copy(**CREW, bandwidth="1.5 MB/s")

        def progress():
            return json.loads(self.migrate("status", "--json")).get("progress", [{}])[0]

        wait_until(lambda: progress().get("seconds_left") and not progress()["counting"], "a forecast")
        self.assertEqual((progress()["step"], progress()["total"]), ("copy", 24_000_000))
        self.assertRegex(self.migrate("status"), r"copy on n0001: .* of 22.9 MiB \(\d+%\), .*iB/s, \w+ left")
        controller.kill()
        self.assertIn("attaching", self.migrate("run", "phase1"))
        self.assertEqual(self.assert_proven()["sent_files"], 48)
        self.assertNotIn("progress", json.loads(self.migrate("status", "--json")))

    def test_an_abort_ends_every_mover_and_the_next_run_goes_on(self):
        self.write_data()
        controller = self.start_copy(**CREW, **SLOWLY)
        self.migrate("abort", "--reason", "test")
        controller.wait()
        wait_until(lambda: not processes_with("migrate-copy") and not processes_with("rsync\0"), "the movers to end")
        self.copying.run(**CREW)
        self.assertLess(self.assert_proven()["sent_files"], 48)

    def test_a_repeated_pass_reads_only_what_changed_and_still_finds_a_flipped_bit(self):
        self.write_data(size=1000)
        time.sleep(0.1)
        self.assertIn("the files written in the last day", self.copying.run(**CREW, pass_="bulk"))
        write_tree(self.source, {"d0/e0/f0": "changed", "d0/new": "new"})
        flip_a_bit(self.copy / "d1/e1/f1")
        time.sleep(0.1)
        output = self.copying.run(**CREW)
        self.assertIn("sent again, because the copy differed: d1/e1/f1", output)
        self.assertIn("For 46 files it relied on an earlier pass", output)
        metrics = self.assert_proven()
        self.assertEqual((metrics["sent_files"], metrics["read_bytes"]), (3, 1010))
        self.copying.run(reread=True)
        self.assertEqual((self.assert_proven()["unchanged_files"], self.copying.metrics()["sent_files"]), (0, 0))

    def test_an_auditor_finds_each_file_in_the_manifest_at_the_target(self):
        self.write_data(files=3)
        self.copying.run()
        metrics = self.copying.metrics()
        host, path = metrics["manifest"].split(":")
        text = Path(path).read_bytes()
        self.assertEqual((host, "sha256:" + hashlib.sha256(text).hexdigest()), ("n0006", metrics["digest"]))
        self.assertEqual(text.decode(), manifest_of(self.copy))

    def test_a_long_manifest_arrives_whole_at_one_of_the_targets(self):
        write_tree(self.source, {f"{'d' * 250}/{'e' * 250}/{n:0250}": "" for n in range(3000)})
        self.copying.run(**CREW)
        manifest = self.copying.metrics()["manifest"]
        self.assertRegex(manifest, "^n000[56]:")
        self.assertEqual(Path(manifest[6:]).read_text(), manifest_of(self.source))

    def test_a_crowded_folder_is_shared_out_and_the_log_stays_small(self):
        # A folder's place among the files differs by whether its slash counts.
        write_tree(self.source, {f"flat/{n // 3}{('', '.x/in', '.x.y')[n % 3]}": "" for n in range(4200)})
        write_tree(self.source, {f"flat/z{n}": "" for n in range(4200)})
        time.sleep(0.1)
        self.copying.run(streams=2)
        self.assert_proven()
        (self.source / "flat/0").unlink()
        self.copying.run(streams=2, extra="delete")
        self.assertEqual(self.assert_proven()["unchanged_files"], 8399)
        self.assertLess((self.site.folder / ".migrate/state.db").stat().st_size, 400_000)

    def test_hosts_that_see_other_folders_are_not_trusted(self):
        self.needs_root("mount")
        self.write_data(files=4)
        self.copying.run()
        for hidden, said in ((self.source, "the step's host has"), (self.copy, "the first target has")):
            blind = self.site.work / "blind"
            blind.write_text(f"#!/bin/sh\nexec unshare -m sh -c 'mount -t tmpfs none {hidden}; exec sh'\n")
            blind.chmod(0o755)
            way = {"mover_ssh" if hidden == self.source else "ssh": str(blind)}
            self.assertIn(said, self.copying.run(FAILED, movers="n0002", extra="delete", **way))
            self.assertEqual(manifest_of(self.copy), manifest_of(self.source))

    def test_a_mover_that_lacks_a_mount_below_the_source_is_not_trusted(self):
        self.needs_root("mount")
        write_tree(self.source, {"top": "", "inner/hidden": ""})
        sh(f"mount -t tmpfs none {self.source}/inner")
        self.addCleanup(sh, f"umount {self.source}/inner")
        blind = self.site.work / "blind"
        blind.write_text(f"#!/bin/sh\nexec unshare -m sh -c 'umount {self.source}/inner; exec sh'\n")
        blind.chmod(0o755)
        self.assertIn("inner is not mounted there", self.copying.run(FAILED, movers="n0002", mover_ssh=str(blind)))

    def test_any_script_can_tell_its_progress(self):
        self.site.write_runbook([{"id": "own", "hosts": "n0001", "run": """
            echo 'bytes=1024 total=4096 junk' >"$MIGRATE_PROGRESS"
            until [ -e "$WORK/go" ]; do sleep 0.1; done"""}])
        reading, writing = os.openpty()
        self.addCleanup(os.close, reading)
        with subprocess.Popen(self.site.command("run", "phase1"), stdout=writing, env={**os.environ, "TERM": "xterm"}):
            os.close(writing)
            seen = b""
            while b"own on n0001: 1 KiB of 4 KiB (25%), " not in seen:
                seen = seen[-200:] + os.read(reading, 4096)
                self.assertLess(seen.count(b" 2m"), 1, seen)
            self.release()
            while b"passed" not in seen:
                seen = seen[-200:] + os.read(reading, 4096)


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
