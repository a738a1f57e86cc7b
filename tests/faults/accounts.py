"""Several Unix users, who exist only in the test's mount namespace, and a migration that they share."""

import os
import shutil
from pathlib import Path

from faults.harness import FaultTest
from support import binary
from support.sshd import sh

OPS = 54320
UIDS = {"ana": 54321, "ben": 54322, "mallory": 54323}  # mallory is no operator
SUDO_DEFAULTS = "Defaults !fqdn, !pam_acct_mgmt, !pam_session, !syslog, env_reset, secure_path=/usr/sbin:/usr/bin\n"
TEAM = {"people": {"ana": {}, "ben": {}}, "owners": {"platform": ["ana", "ben"]}}


def as_user(name):
    """Options for subprocess. The umask is the least helpful one."""
    return {"user": UIDS[name], "group": UIDS[name], "extra_groups": [] if name == "mallory" else [OPS],
            "umask": 0o077, "cwd": "/"}


class AccountsTest(FaultTest):
    def mount(self, arguments, target):
        sh(f"mount {arguments} {target}")
        self.addCleanup(sh, f"umount --lazy {target}")

    def make_team(self, hosts=1, sudo=("ana", "ben"), sudoers="", **options):
        """The hosts have the default spool, in a /var/tmp of their own, and each operator logs in as themselves."""
        self.needs_root("make users")
        if binary.path() != Path("/run/migrate"):  # the checkout may be closed to them
            shutil.copy(binary.path(), "/run/migrate")
            os.chmod("/run/migrate", 0o755)
            os.environ["MIGRATE"] = "/run/migrate"
        self.addCleanup(os.umask, os.umask(0o022))
        self.mount("-t tmpfs -o mode=1777 none", "/var/tmp")
        site = self.make_site(hosts, **options)

        def others(name):
            lines = Path("/etc", name).read_text().splitlines(keepends=True)
            return "".join(line for line in lines if line.split(":")[0] not in (*UIDS, "ops"))

        files = {
            "passwd": others("passwd") + "".join(f"{n}:*:{u}:{u}::{site.work}:/bin/sh\n" for n, u in UIDS.items()),
            "group": others("group") + f"ops:*:{OPS}:ana,ben\n" + "".join(f"{n}:*:{u}:\n" for n, u in UIDS.items()),
            "sudoers": SUDO_DEFAULTS + sudoers + "\n" + "".join(f"{name} ALL=(ALL) NOPASSWD: ALL\n" for name in sudo),
        }
        for name, text in files.items():
            (site.path / name).write_text(text)
            self.mount(f"--bind {site.path / name}", f"/etc/{name}")
        (site.path / "id").chmod(0o644)
        site.work.chmod(0o777)
        os.chown(site.folder, 0, OPS)
        site.folder.chmod(0o775)
        site.spool = ""
        site.write_inventory()
        return site

    def write_runbook(self, steps, criteria=None, **top):
        steps = [{**step, "run": "umask 0\n" + step["run"]} for step in steps]
        self.site.write_runbook(steps, criteria, **{**TEAM, **top})

    def claims_of(self, name, host="n0001"):
        return Path(f"/var/tmp/migrate-{UIDS[name]}/site/{host}")

    def journal_of(self, name, step="change"):
        (journal,) = [path for path in self.claims_of(name).glob(f"{step}-*") if "." not in path.name]
        return journal
