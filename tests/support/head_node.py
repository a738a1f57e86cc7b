"""The archive, unpacked by an ordinary user in a root that holds glibc, OpenSSH and a shell, and no other library."""

import json
import os
import pwd
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from support import binary
from support.sshd import DEADLINE, Site, sh

ROOT = Path(__file__).parents[2]
GLIBC = ("ld-linux*", "libc.so.6", "libm.so.6", "libresolv.so.2", "libnss_compat.so.2")
USER = os.getuid() or 4242
# The layout and the lists of a Red Hat system's default crypto policy. libssh lacks some of these algorithms.
SYSTEM_SSH_CONFIG = {
    "etc/ssh/ssh_config": "Include /etc/ssh/ssh_config.d/*.conf\n",
    "etc/ssh/ssh_config.d/50-redhat.conf":
        "Match final all\nInclude /etc/crypto-policies/back-ends/openssh.config\nGSSAPIAuthentication yes\n",
    "etc/crypto-policies/back-ends/openssh.config":
        "Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr\n"
        "MACs hmac-sha2-256-etm@openssh.com,umac-128-etm@openssh.com,hmac-sha2-256\n"
        "GSSAPIKexAlgorithms gss-curve25519-sha256-,gss-nistp256-sha256-\n"
        "KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256\n"
        "PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256,sk-ssh-ed25519@openssh.com,ssh-ed25519,rsa-sha2-512\n"
        "RequiredRSASize 2048\n",
}


def make_archive(build, output):
    return subprocess.run([sys.executable, "-B", ROOT / "cmake/archive/make_archive.py", build, output],
                          capture_output=True, text=True, timeout=DEADLINE)


def add_system_programs(root):
    """Debian's programs need Debian's libraries, which lie in /opt/debian, where no other program looks."""
    listed = sh("dpkg-query --listfiles coreutils").split()
    programs = [path for path in listed if Path(path).parent.name == "bin"]
    programs += [shutil.which(name) for name in ("sh", "grep", "setsid", "ssh", "ssh-keygen")]
    copies = [shutil.copy(program, root / "bin") for program in programs]
    shutil.copytree("/usr/libexec/coreutils", root / "usr/libexec/coreutils")
    loaded = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout.split()
    for library in {word for word in loaded if word.startswith("/") and not word.endswith(":")}:
        shutil.copy(library, root / "opt/debian")
    (loader,) = (root / "opt/debian").glob("ld-linux*")
    subprocess.run(["patchelf", "--set-interpreter", f"/opt/debian/{loader.name}", *copies], check=True)
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "/opt/debian", *copies], check=True)


def add_glibc(root, folder):
    """Loaders differ in where they look, so /lib, /lib64 and Debian's folder are all the same one."""
    for pattern in GLIBC:
        shutil.copy(next(folder.glob(pattern)), root / "lib")
    (root / "lib64").symlink_to("lib")
    (root / "lib" / sh("c++ -print-multiarch").strip()).symlink_to(".")


def answer_name_queries(server, address):
    """A name server that gives one address for every name."""
    while True:
        query, client = server.recvfrom(512)
        question = query[12:query.index(0, 12) + 5]
        wants_address = question[-4:-2] == b"\0\1"
        record = struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(address) if wants_address else b""
        server.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, wants_address, 0, 0) + question + record, client)


class HeadNode:
    """Tests for a unittest.TestCase whose `glibc` names the folder that the root's glibc comes from."""

    glibc = None

    @classmethod
    def setUpClass(cls):
        # Nothing is removed file by file, which could reach into the /dev that is mounted below.
        scratch = Path(tempfile.mkdtemp(prefix="head-node-"))
        cls.addClassCleanup(scratch.rmdir)
        sh(f"mount -t tmpfs none {scratch}")
        cls.addClassCleanup(sh, f"umount --lazy {scratch}")
        made = make_archive(binary.path().parent, scratch)
        assert made.returncode == 0, made.stderr
        cls.root = scratch / "root"
        cls.home = cls.root / "home/ana"
        os.umask(0o022)
        for folder in "bin dev etc lib opt/debian proc tmp usr var/tmp home/ana/.ssh home/ana/bin".split():
            (cls.root / folder).mkdir(parents=True)
        (cls.root / "usr/bin").symlink_to("../bin")
        sh("chmod 1777 tmp var/tmp", cwd=cls.root)
        add_system_programs(cls.root)
        add_glibc(cls.root, cls.glibc)
        sh("mount --rbind /dev dev && mount -t proc proc proc", cwd=cls.root)

        sh(f"tar -x -f {made.stdout.strip()} -C {cls.home}")
        (cls.unpacked,) = cls.home.glob("migrate-*")
        (cls.home / "bin/migrate").symlink_to(f"../{cls.unpacked.name}/bin/migrate")
        cls.site = cls.enterClassContext(Site(2))
        cls.configure()
        sh(f"chown -R -h {USER} {cls.home}")

    @classmethod
    def configure(cls):
        """One host is in /etc/hosts and the other in DNS. Users come from a module that glibc must load."""
        first, second = cls.site.hosts.values()
        server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        server.bind(("127.0.0.1", 53))
        threading.Thread(target=answer_name_queries, args=(server, second), daemon=True).start()
        files = {
            **SYSTEM_SSH_CONFIG,
            "etc/nsswitch.conf": "passwd: compat\ngroup: files\nhosts: files dns\n",
            "etc/passwd": f"ana:x:{USER}:{USER}::/home/ana:/bin/sh\n",
            "etc/hosts": f"{first} in-hosts\n",
            "etc/resolv.conf": "nameserver 127.0.0.1\nsearch site.test\n",
            "home/ana/.ssh/config": f"User {pwd.getpwuid(os.getuid()).pw_name}\n",
            "home/ana/.ssh/known_hosts": "in-hosts,in-dns " + (cls.site.path / "host_key.pub").read_text(),
        }
        for name, text in files.items():
            (cls.root / name).parent.mkdir(parents=True, exist_ok=True)
            (cls.root / name).write_text(text)
        shutil.copy(cls.site.path / "id", cls.home / ".ssh/id_ed25519")

    def shell(self, text, expect=0):
        """Runs it as ana, in her home. Gives its output and errors."""
        become = [] if os.getuid() else [f"--userspec={USER}:{USER}", "--groups="]
        done = subprocess.run([shutil.which("chroot"), *become, self.root, "/bin/sh", "-c", f"cd && {text}"],
                              env={"HOME": "/home/ana", "PATH": "/home/ana/bin:/bin"}, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=DEADLINE)
        self.assertEqual(done.returncode, expect, f"{text}\n{done.stdout}")
        return done.stdout

    def write_migration(self, name, step, person=None, gate=None, **top):
        folder = self.home / name
        folder.mkdir()
        (folder / "inventory.ini").write_text(
            f"[nodes]\nin-hosts\nin-dns\n[nodes:vars]\nmigrate_spool={self.site.spool}\n")
        gate = {"criteria": [{"id": "ended", "value": "work.exit_code", "equals": 0}], **(gate or {})}
        (folder / "migration.yaml").write_text(json.dumps({
            "version": 1, "name": name, "inventory": "inventory.ini", "people": {"ana": person or {"login": "ana"}},
            "owners": {"platform": ["ana"]},
            "phases": [{"id": "phase1", "owner": "platform", "steps": [{"id": "work", **step}], "gate": gate}], **top}))
        sh(f"chown -R {USER} {folder}")

    def test_the_root_cannot_run_the_plain_binary(self):
        self.assertEqual(self.shell("id -u"), f"{USER}\n")
        shutil.copy(binary.path(), self.home / "plain")
        self.assertIn("cannot open shared object file", self.shell("./plain --version", expect=127))

    def test_it_writes_and_reads_its_own_runbook(self):
        self.assertIn("phase1", self.shell("migrate init first && migrate -C first plan"))

    def test_exceptions_pass_through_its_libraries(self):
        self.shell("mkdir bad && echo 'phases: [' >bad/migration.yaml")
        self.assertIn("migration.yaml:", self.shell("migrate -C bad validate", expect=2))

    def test_each_client_finds_hosts_by_name_and_changes_them(self):
        for client in ("libssh", "openssh"):
            with self.subTest(client):
                trace = self.site.work / client
                self.write_migration(client, {"hosts": "nodes", "run": f"echo $MIGRATE_HOST $SSH_CONNECTION >>{trace}"},
                                     ssh={"client": client})
                self.assertIn("phase1 passed", self.shell(f"migrate -C {client} run phase1"))
                reached = {words[0]: words[3] for words in map(str.split, trace.read_text().splitlines())}
                self.assertEqual(reached, dict(zip(("in-hosts", "in-dns"), self.site.hosts.values())))

    def test_a_signed_approval_verifies_and_names_the_login(self):
        key = self.shell("ssh-keygen -q -t ed25519 -N '' -f signing && cut -d' ' -f1,2 signing.pub").strip()
        self.write_migration("signed", {"hosts": "nodes", "run": "true"}, {"key": key}, {"approval": "platform"})
        self.shell("migrate -C signed run phase1 --as ana --key ~/signing", expect=6)
        self.shell("migrate -C signed approve phase1 --as ana --key ~/signing --reason good")
        self.shell("migrate -C signed run phase1 --as ana --key ~/signing")
        self.assertEqual(json.loads(self.shell("migrate -C signed audit verify --json"))["signatures"], 3)
        self.assertEqual(json.loads(self.shell("migrate -C signed audit --type approved --json"))["actor"], "ana")
        self.shell("migrate -C signed report --output report.html")

    def test_its_children_get_none_of_its_libraries(self):
        self.write_migration("child", {"hosts": "local", "run": "env; cat /proc/self/maps"})
        seen = self.shell("migrate -C child run phase1 >/dev/null && migrate -C child logs work --json")
        self.assertIn("/opt/debian/libc.so.6", seen)
        self.assertNotIn("lib/migrate", seen)
        self.assertNotRegex(seen, "LD_[A-Z]|OPENSSL")

    def test_libraries_of_a_loaded_module_do_not_replace_its_own(self):
        names = " ".join(path.name for path in (self.unpacked / "lib/migrate").iterdir())
        self.shell(f"mkdir module && for name in {names}; do echo broken >module/$name; done")
        self.shell("LD_LIBRARY_PATH=~/module migrate --version")

    def provider_of(self, symbol):
        """The library in which the loader finds it."""
        bindings = self.shell("LD_BIND_NOW=1 LD_DEBUG=bindings migrate --version").splitlines()
        (provider,) = {line.split(" to ")[1].split()[0] for line in bindings if f"`{symbol}'" in line}
        return Path(provider).name
