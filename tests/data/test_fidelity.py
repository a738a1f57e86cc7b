"""What data.copy keeps of a tree, and what it says when it cannot."""

import os
import shutil
import threading
import time
import unittest

from faults.accounts import OPS, TEAM, UIDS, AccountsTest, as_user
from support.copying import FAILED, Copying, digest_of, manifest_of, write_tree
from support.sshd import enter_namespace, sh

ODD_NAMES = ["new\nline", "tab\there", " space ", "-rf", "#hash", ";semi", "star*", "[a]", "back\\slash", "100%41",
             "$(x)", "é日本", os.fsdecode(b"\xff\xfe"), "x" * 255, ".../...", "it's", "a./b",
             ".migrate-copy-notes", "dir.x/./f"]


class Fidelity(AccountsTest):
    def set_up(self, site=None):
        self.copying = Copying(site or self.make_site(2))
        self.source, self.copy = self.copying.source, self.copying.copy

    def differences(self):
        return sh(f"rsync -aHAX --delete --checksum --dry-run --itemize-changes {self.source}/ {self.copy}/")

    def test_everything_about_a_tree_arrives(self):
        self.needs_root("give files away")
        self.set_up()
        write_tree(self.source, {name: name.encode(errors="replace") for name in ODD_NAMES})
        write_tree(self.source, {f"many/{n}": str(n) for n in range(50)})
        sh("""mkdir -p empty/deeper locked far/away shared; echo text >locked/file; echo weights >a
              ln a far/away/b; ln a locked/c; ln -s a link; ln -s nowhere dangling; mkfifo pipe; mknod null c 1 3
              truncate -s 64M sparse; echo end >>sparse; chown 1234:5678 a many; chmod 4750 a; chmod 2770 shared
              setfacl -m u:4321:rw many/1; setfacl -d -m g:8765:rx shared; setfattr -n user.origin -v cloud many/2 far
              touch -d 2001-02-03 many/3 far/away empty; touch -d 1960-01-01 many/4; chmod 555 locked
              """, cwd=self.source)
        time.sleep(0.1)
        self.copying.run(streams=3, metadata="require")
        self.assertEqual(self.differences(), "")
        self.assertEqual(self.copying.metrics()["digest"], digest_of(self.source))
        self.assertLess((self.copy / "sparse").stat().st_blocks, 1000)
        self.assertEqual((self.copy / "a").stat().st_nlink, 3)

        sh("""chmod 600 many/5; setfattr -x user.origin many/2; setfacl -b many/1; chmod 700 empty; ln a many/d
              rm link; mkdir link; echo x >link/x; rm -r shared; echo file >shared""", cwd=self.source)
        sh("chown 99 many/6; rm far/away/b; cp -p a far/away/b; chmod 777 far", cwd=self.copy)
        self.copying.run(streams=3, metadata="require")
        self.assertEqual(self.differences(), "")

    def test_an_operator_with_sudo_keeps_and_maps_everyones_files(self):
        site = self.make_team(hosts=3, sudo=("ana", "root"))
        self.set_up(site)
        write_tree(self.source, {"ben/notes": "private", "old/data": "of an account that is gone"})
        sh(f"chown -R ben:ben ben; chown -R 7001:7002 old; chmod -R go= ben old; chgrp {OPS} .", cwd=self.source)
        as_ana = {"top": TEAM, "process": as_user("ana")}
        self.assertIn("Permission denied", self.copying.run(FAILED, **as_ana))
        shutil.rmtree(self.copying.records)
        self.assertIn("needs `sudo: true`", self.copying.run(FAILED, keep_owners=True, **as_ana))
        shutil.rmtree(self.copy)
        self.copying.run(step={"sudo": True}, keep_owners=True, movers="n0002", metadata="require",
                         users={"7001": "mallory"}, groups={"7002": "ops"}, **as_ana)
        owners = {name: (self.copy / name).stat()[4:6] for name in ("ben/notes", "old", "old/data")}
        self.assertEqual(owners, {"ben/notes": (UIDS["ben"],) * 2, "old": (UIDS["mallory"], OPS),
                                  "old/data": (UIDS["mallory"], OPS)})

    def test_what_an_ordinary_account_cannot_keep_is_named_in_every_pass(self):
        site = self.make_team(hosts=2)
        self.set_up(site)
        write_tree(self.source, {"locked/mine": "a", "bens": "b"})
        sh("chown -R ana:ana .; chown ben bens; chmod 555 locked", cwd=self.source)
        as_ana = {"top": TEAM, "process": as_user("ana")}
        time.sleep(0.1)
        self.assertIn("has not kept the owner of 1 file: bens", self.copying.run(**as_ana))
        sh("mkdir locked/new; echo c >locked/new/more; chown -R ana:ana locked", cwd=self.source)
        self.assertIn("has not kept the owner of 1 file: bens", self.copying.run(FAILED, metadata="require", **as_ana))
        self.assertEqual(manifest_of(self.copy), manifest_of(self.source))
        self.assertEqual((self.copy / "locked").stat().st_mode & 0o777, 0o555)

    def test_a_target_without_attributes_says_so(self):
        self.needs_root("mount")
        self.set_up()
        write_tree(self.source, {"tagged": "a"})
        sh("setfattr -n user.origin -v cloud tagged; setfacl -m u:4321:r tagged", cwd=self.source)
        self.copy.mkdir()
        self.mount("-t ramfs none", self.copy)
        output = self.copying.run()
        self.assertIn("has not kept the ACL of 1 file: tagged", output)
        self.assertIn("has not kept the extended attributes of 1 file: tagged", output)

    def test_space_and_inodes_are_checked_first_and_a_full_target_is_named(self):
        self.needs_root("mount")
        self.set_up()
        write_tree(self.source, {f"d/{n}": os.urandom(100_000) for n in range(30)})
        self.copy.mkdir()
        self.mount("-t tmpfs -o size=1m none", self.copy)
        self.assertRegex(self.copying.run(FAILED), "the target has [0-9,]+ bytes free, and the copy needs 3,000,000")
        self.assertEqual(os.listdir(self.copy), [])
        self.assertIn("the target is full", self.copying.run(FAILED, check_space=False))
        mute = self.source.with_name("mute")
        write_tree(mute, {"rsync": '#!/bin/sh\nexec /usr/bin/rsync "$@" 2>/dev/null\n'})
        sh(f"chmod +x {mute}/rsync; rm -r {self.copy}/*")
        output = self.copying.run(FAILED, {"env": {"PATH": f"{mute}:/usr/bin:/bin"}}, check_space=False)
        self.assertIn("the target is full: it has 0 bytes free", output)
        sh(f"rm -r {self.copy}/*; mount -o remount,size=9m,nr_inodes=20 {self.copy}")
        self.assertRegex(self.copying.run(FAILED), r"\d+ inodes free, and the copy needs 31")
        sh(f"mount -o remount,nr_inodes=99 {self.copy}")
        self.copying.run()

    def test_nothing_outside_the_target_is_deleted_or_written(self):
        self.set_up()
        outside = self.site.work / "outside"
        write_tree(outside, {"precious": "keep"})
        write_tree(self.source, {"was-a-link/file": "a", "kept": "b"})
        write_tree(self.copy, {"gone/deep/file": "c", "gone/x.log": "excluded"})
        for name in ("was-a-link", "extra-link", "gone/deep/link"):
            (self.copy / name).symlink_to(outside)
        self.assertIn("deleted 3 files", self.copying.run(extra="delete", exclude=["*.log"], streams=2))
        self.assertEqual(os.listdir(outside), ["precious"])
        self.assertEqual(sorted(os.listdir(self.copy)), ["gone", "kept", "was-a-link"])
        self.assertEqual(os.listdir(self.copy / "gone"), ["x.log"])

    def test_one_end_inside_the_other_is_refused(self):
        self.set_up()
        write_tree(self.source, {"file": "a"})
        self.assertIn("lies inside", self.copying.run(FAILED, to=str(self.source / "inner")))
        self.assertIn("lies inside", self.copying.run(FAILED, to=str(self.site.work), extra="delete"))
        self.assertEqual(os.listdir(self.source), ["file"])
        self.assertIn("is the very folder", self.copying.run(to=str(self.source)))

    def test_a_team_shares_the_record(self):
        self.set_up(self.make_team(hosts=2))
        write_tree(self.source, {"file": "a"})
        sh(f"install -d -m 2775 -g {OPS} {self.copying.records}; install -d -m 2775 -g {OPS} {self.copy}")
        time.sleep(0.1)
        for operator in ("ana", "ben"):
            self.copying.run(top=TEAM, process=as_user(operator))
        self.assertEqual(self.copying.metrics()["unchanged_files"], 1)

    def test_files_that_come_go_and_shrink_pass_a_bulk_pass_and_fail_a_final_one(self):
        self.set_up()
        write_tree(self.source, {f"d/{n}": os.urandom(200_000) for n in range(20)})
        stop = threading.Event()

        def train():
            step = 0
            while not stop.wait(0.002):
                step += 1
                write_tree(self.source, {"d/0": os.urandom(step % 7 * 50_000), f"step{step}/model": "weights"})
                shutil.rmtree(self.source / f"step{step - 3}", ignore_errors=True)

        trainer = threading.Thread(target=train)
        trainer.start()
        try:
            self.assertRegex(self.copying.run(pass_="bulk", bandwidth="4 MB/s"), "(changed|vanished) during the copy")
            self.assertRegex(self.copying.run(FAILED, extra="delete"), "(changed|vanished) during the copy")
        finally:
            stop.set()
            trainer.join()
        self.copying.run(extra="delete")
        self.assertEqual(manifest_of(self.copy), manifest_of(self.source))

    def test_options_that_need_one_rsync_get_one(self):
        self.set_up()
        write_tree(self.source, {"d/file": "a"})
        write_tree(self.copy, {"old": "b"})
        self.assertIn("cannot be shared", self.copying.run(FAILED, options=["--delete"], streams=2))
        self.copying.run(options=["--delete"])
        self.assertEqual(manifest_of(self.copy), manifest_of(self.source))
        write_tree(self.copy, {"old": "b", "protected": "c"})
        for safeguard in ("--dry-run", "-avn", "--backup-dir=../kept"):
            self.copying.run(pass_="bulk", extra="delete", options=["-b", safeguard, "--filter=P protected"])
            self.assertTrue((self.copy / "old").exists() or (self.site.work / "kept/old").exists(), safeguard)
        write_tree(self.copy, {"old": "b"})
        self.assertIn("--max-delete", self.copying.run(FAILED, extra="delete", options=["--max-delete=0"]))
        self.assertIn("unknown option", self.copying.run(FAILED, extra="delete", options=["--exclude *.log"]))
        output = self.copying.run(pass_="bulk", extra="delete", options=["--filter=P protected"])
        self.assertIn("the tool deleted 1 path", output)
        self.assertEqual(sorted(os.listdir(self.copy)), ["d", "protected"])

    def test_options_that_rsync_users_pass_out_of_habit(self):
        self.set_up()
        write_tree(self.source, {"d/file": "a", "d/x.log": "b"})
        self.copying.run(ssh="false", streams=2, options=["-ravzhP", "-e", self.copying.ssh, "--exclude", "*.log"])
        self.assertEqual((os.listdir(self.copy / "d"), self.copying.metrics()["sent_files"]), (["file"], 1))


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
