"""The lab itself: its hosts are real and distinct, labs do not meet, and nothing outlives `down`."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from support.lab import SCRIPT, Lab, needs_site, run, wait_until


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
            # An account that only these processes see. A site has a user of the same name, who is somebody else.
            uid = 54321
            (top / "passwd").write_text(f"ops:*:{uid}:{uid}::{top}:/bin/sh\n")
            (top / "group").write_text(f"ops:*:{uid}:\n")
            run(["chown", "-R", f"{uid}:{uid}", top], check=True)
            accounts = {"NSS_WRAPPER_PASSWD": str(top / "passwd"), "NSS_WRAPPER_GROUP": str(top / "group")}
            environment = {"PATH": "/usr/bin:/bin", "LD_PRELOAD": "libnss_wrapper.so", **accounts}
            options.update(user=uid, group=uid, extra_groups=[], env=environment)
        control = ["bash", top / "source" / "lab.sh", "-C", top / "lab"]
        run([*control, "up", "--gpus", 2, "--cloud", 1], check=True, **options)
        self.addCleanup(run, [*control, "down"], check=True, **options)

        seen = ssh(top / "lab", "gpu02", "id -u; sminfo -C mlx5_3", check=True, **options).stdout
        self.assertRegex(seen, r"^[1-9]\d*\n.*SMINFO_MASTER")
        self.assertIn(" 1 received", ssh(top / "lab", "gpu02", "ping -c 1 login01", **options).stdout)
        # ssh exits 255 when it loses its connection.
        cut = ssh(top / "lab", "gpu02", f"setsid {top}/lab/lab.sh fault host-down gpu02; sleep 60", **options)
        self.assertEqual(cut.returncode, 255, cut.stdout)


@needs_site
class SiteTest(unittest.TestCase):
    """As root, a lab with Slurm is as hard as a real site."""

    @classmethod
    def setUpClass(cls):
        cls.machine = cls.machine_files()
        cls.lab = Lab(gpus=2, cloud=2, rails=2, parts=["slurm"], operator=True).up()
        cls.addClassCleanup(cls.lab.down)

    @staticmethod
    def machine_files():
        files = [Path(name).read_bytes() for name in ("/etc/passwd", "/etc/group", "/etc/sudoers", "/usr/bin/sbatch")]
        return files, os.uname().nodename, Path("/opt/slurm").exists()

    def test_sudo_is_real_and_loses_slurm(self):
        seen = ssh(self.lab.path, "cloudlogin", "id -un; uname -n; command -v sinfo; sudo -n id -un", check=True)
        self.assertEqual(seen.stdout.split(), ["ops", "cloudlogin", "/opt/slurm/bin/sinfo", "root"])
        self.assertIn("command not found", ssh(self.lab.path, "cloudlogin", "sudo -n sinfo").stdout)
        self.assertNotEqual(ssh(self.lab.path, "cloudlogin", "sudo -n printenv SLURM_CONF").returncode, 0)
        self.assertIn("Permission denied", ssh(self.lab.path, "cloudlogin", "sudo -n ssh login01 true").stdout)
        self.assertNotEqual(self.lab.on("cloudlogin", "sudo -n true", user="ana", check=False).returncode, 0)

    def test_jobs_are_accounted_and_soon_forgotten(self):
        refused = self.lab.on("cloudlogin", "sbatch --account=speech --wrap true", user="ana", check=False)
        self.assertIn("Invalid account", refused.stdout)
        job = self.lab.on("cloudlogin", "sbatch --parsable --qos=high --wrap 'id -un'", user="ana").stdout.strip()
        wait_until("Slurm forgets the job", lambda: not self.lab.on("cloudlogin", "squeue -h -t all").stdout)
        self.assertEqual((self.lab.home("cloud", "ana") / f"slurm-{job}.out").read_text(), "ana\n")
        record = self.lab.on("cloudlogin", f"sacct -nPX -j {job} -o user,account,qos,state").stdout
        self.assertEqual(record, "ana|vision|high|COMPLETED\n")

    def test_each_side_has_its_own_users_and_storage_and_the_machine_is_untouched(self):
        # Without --force it refuses while ben has a process in any other lab on this machine.
        self.lab.on("login01", "userdel --force ben")
        self.assertNotEqual(self.lab.on("gpu01", "id ben", check=False).returncode, 0)
        self.lab.on("cloud01", "id ben")
        self.assertEqual(self.lab.on("cloud01", f"ls {self.lab.path}/storage/colo").stdout, "")
        self.assertEqual(self.machine_files(), self.machine)
        self.assertNotIn(str(self.lab.path), Path("/proc/self/mounts").read_text())

    def test_movers_run_as_slurm_jobs(self):
        self.lab.on("cloudlogin", "umask 077; mkdir set; cd set; seq 300000 | split -l 3000", user="ana")
        folder = self.lab.write_runbook(f"""
            - id: copy
              hosts: cloud_login
              uses: data.copy
              sudo: true
              with: {{from: {self.lab.home("cloud", "ana")}/set, to: {self.lab.home("colo", "ana")}/set, target: login,
                     movers: cloud, movers_by: slurm, slurm_options: [--time=10], streams: 2, as_owner: true}}
              expect: [{{value: copy.files, equals: 100}}]""")
        done = self.lab.migrate("run", "phase1", folder=folder)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertEqual(self.lab.on("login01", "cat set/* | wc -l", user="ana").stdout, "300000\n")
        wait_until("accounting has the movers' jobs",
                   lambda: "migrate-copy" in self.lab.on("cloudlogin", "sacct -anPX -o jobname").stdout)
        wait_until("the movers' jobs end", lambda: not self.lab.on("cloudlogin", "squeue -h").stdout)

    def test_a_private_folder_is_copied_as_its_owner(self):
        self.lab.on("cloudlogin", "umask 077; mkdir run; echo weights >run/model", user="cho")
        source = self.lab.home("cloud", "cho") / "run"

        def copy(user, more, sudo="true"):
            target = self.lab.home("colo", user) / "new/run"
            folder = self.lab.write_runbook(f"""
                - {{id: copy, hosts: cloud_login, uses: data.copy, sudo: {sudo},
                   with: {{from: {source}, target: login, to: {target}, {more}}}}}""")
            return self.lab.migrate("run", "phase1", folder=folder)

        self.assertIn("needs `sudo: true`", copy("cho", "as_owner: true", sudo="false").stdout)
        self.assertIn("Let cho write", copy("ana", "as_owner: true").stdout)
        for user, more in [("cho", "as_owner: true"), ("ana", "as_owner: true, users: {cho: ana}")]:
            done = copy(user, more)
            self.assertEqual(done.returncode, 0, done.stdout)
            seen = self.lab.on("login01", "stat -c %U new; stat -c '%U %a' new/run/model; cat new/run/model", user=user)
            self.assertEqual(seen.stdout.split(), [user, user, "600", "weights"])


if __name__ == "__main__":
    unittest.main()
