"""The lab itself: its hosts are real and distinct, labs do not meet, and nothing outlives `down`."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from support.lab import SCRIPT, Lab, run


def ssh(folder, host, text, **options):
    return run(["ssh", "-F", folder / "ssh_config", host, text], **options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class LabTest(unittest.TestCase):
    def test_hosts_have_their_own_names_and_homes_and_reach_each_other(self):
        with Lab(gpus=17, rails=2) as lab:
            seen = ssh(lab.path, "gpu17", "hostname; pwd; ssh cloud01 hostname; ibstat -l", check=True).stdout.split()
            self.assertEqual(seen, ["gpu17", f"{lab.path}/hosts/gpu17/home", "cloud01", "mlx5_0", "mlx5_1"])

            lab.control("fault", "host-down", "gpu17")
            self.assertEqual(ssh(lab.path, "gpu17", "true").returncode, 255)
            lab.control("heal")
            self.assertEqual(ssh(lab.path, "gpu17", "true").returncode, 0)

    def test_down_ends_all_of_its_own_lab_and_none_of_another(self):
        with Lab(gpus=2) as first, Lab(gpus=2) as second:
            hidden = "setsid env -i sleep 600 </dev/null >/dev/null 2>&1 & echo $!"
            pids = [ssh(first.path, "gpu01", hidden, check=True).stdout.strip()]
            pids += [file.read_text().strip() for file in (first.path / "run").glob("*.pid")]
            self.assertTrue(all(map(is_alive, pids)), pids)

            first.control("down")
            self.assertEqual([pid for pid in pids if is_alive(pid)], [])
            self.assertIn("SMINFO_MASTER", ssh(second.path, "gpu02", "sminfo", check=True).stdout)

    def test_mistakes_are_refused_with_the_cure(self):
        with Lab(gpus=2) as lab:
            for words, expected in [
                (["up"], "is not empty"),
                (["up", "--gpus", "many"], "a number from 2 to 64"),
                (["up", "--with", "lustre"], "no part named 'lustre'"),
                (["fault", "gremlins"], "lab.sh faults"),
                (["fault", "cable-out", "gpu09", "mlx5_0"], "no adapter 'gpu09 mlx5_0'"),
                (["fault", "host-down"], "name the hosts"),
                (["on", "gpu09", "true"], "no host named 'gpu09'"),
            ]:
                with self.subTest(words):
                    done = lab.control(*words, check=False)
                    self.assertEqual(done.returncode, 2)
                    self.assertIn(expected, done.stdout)
            self.assertNotIn("fault:", lab.control("status").stdout)

    def test_an_ordinary_user_can_run_it(self):
        top = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, top)
        shutil.copytree(SCRIPT.parent, top / "source")
        options = {"cwd": top}
        if os.geteuid() == 0:
            # An account that only these processes see.
            uid = 54321
            (top / "passwd").write_text(f"newcomer:*:{uid}:{uid}::{top}:/bin/sh\n")
            (top / "group").write_text(f"newcomer:*:{uid}:\n")
            run(["chown", "-R", f"{uid}:{uid}", top], check=True)
            accounts = {"NSS_WRAPPER_PASSWD": str(top / "passwd"), "NSS_WRAPPER_GROUP": str(top / "group")}
            environment = {"PATH": "/usr/bin:/bin", "LD_PRELOAD": "libnss_wrapper.so", **accounts}
            options.update(user=uid, group=uid, extra_groups=[], env=environment)
        control = ["bash", top / "source" / "lab.sh", "-C", top / "lab"]
        run([*control, "up", "--gpus", 2, "--cloud", 1], check=True, **options)
        self.addCleanup(run, [*control, "down"], check=True, **options)

        seen = ssh(top / "lab", "gpu02", "id -u; sminfo -C mlx5_3", check=True, **options).stdout
        self.assertRegex(seen, r"^[1-9]\d*\n.*SMINFO_MASTER")


if __name__ == "__main__":
    unittest.main()
