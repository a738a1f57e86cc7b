"""Real sshd processes in namespaces of the calling program's own, where every 127.x.y.z address is a host."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from support import binary

INSIDE = "MIGRATE_TEST_NAMESPACE"
DEADLINE = 300


def enter_namespace():
    """Runs this program again with its own network, mounts and process ids. Whatever it starts ends with it."""
    if INSIDE not in os.environ:
        os.environ[INSIDE] = "1"
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        user = [] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"]
        # The shell is process 1, and reaps the orphans.
        command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-B", *sys.argv]
        os.execvp("unshare", ["unshare", *user, "--net", "--pid", "--mount-proc", "--kill-child", *command])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.pop("SSH_AUTH_SOCK", None)
    sh("ip link set lo up")
    if os.getuid() == 0:
        sh("mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd")


def sh(text, **options):
    assert INSIDE in os.environ, "call enter_namespace() first"
    return subprocess.run(text, shell=True, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wait_until(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.02)


def processes():
    """Maps the id of each living process to its name and its parent's id."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, fields = stat.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        if fields and fields[0] != "Z":
            found[int(stat.parent.name)] = (name, int(fields.split()[1]))
    return found


def is_polling():
    """Whether a runner has waited for over a second for a command that another link began."""
    for arguments in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if arguments.read_bytes() == b"sleep\x000.25\x00":
                return True
    return False


class Sshd:
    """One sshd on every address of the namespace. `prefix` is a command that it runs under."""

    def __init__(self, site, port, settings="", prefix=()):
        assert INSIDE in os.environ, "call enter_namespace() first"
        self.log = site.path / f"sshd{port}.log"
        config = site.path / f"sshd{port}.conf"
        config.write_text(
            f"{settings}\nListenAddress 0.0.0.0:{port}\nHostKey {site.path}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {site.path}/id.pub\nAuthenticationMethods publickey\nStrictModes no\nUsePAM no\n"
            f"SetEnv HOME={site.work}\nSubsystem sftp internal-sftp\n"
        )
        self.command = [*prefix, "/usr/sbin/sshd", "-D", "-E", self.log, "-f", config]
        self.start()

    def start(self):
        self.log.write_text("")
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, start_new_session=True)
        wait_until(lambda: "listening" in self.log.read_text() or self.process.poll() is not None, "sshd")
        assert self.process.poll() is None, self.log.read_text()

    def sessions(self):
        table = processes()
        family = [self.process.pid]
        for member in family:
            family += [pid for pid, (name, parent) in table.items() if parent == member and name.startswith("sshd")]
        return family[1:]

    def cut_connections(self):
        for pid in self.sessions():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGSTOP)  # so that no connection comes in between
            self.cut_connections()
            self.process.kill()
        self.process.wait()


class Site:
    """Hosts n0001, n0002... with their keys, their spool, a folder `work` that they share, and a migration."""

    def __init__(self, hosts, settings="MaxStartups 2000", prefix=()):
        self.path = Path(tempfile.mkdtemp(prefix="migrate-site-", dir="/var/tmp"))
        self.path.chmod(0o711)
        self.work = self.path / "work"
        self.spool = self.work / "spool"
        self.folder = self.path / "migration"
        self.known_hosts = self.path / "known_hosts"
        self.work.mkdir()
        self.folder.mkdir()
        self.hosts = {f"n{n + 1:04}": f"127.1.{n // 250}.{n % 250 + 1}" for n in range(hosts)}
        self.new_key("id")
        key = self.new_key("host_key")
        self.known_hosts.write_text("".join(f"{address} {key}" for address in self.hosts.values()))
        self.configure_ssh()
        self.write_inventory()
        self.servers = [Sshd(self, 22, settings, prefix)]
        self.sshd = self.servers[0]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        for server in self.servers:
            server.stop()
        shutil.rmtree(self.path, ignore_errors=True)

    def new_key(self, name):
        sh(f"rm -f {name}; ssh-keygen -q -t ed25519 -N '' -f {name}", cwd=self.path)
        return (self.path / f"{name}.pub").read_text()

    def configure_ssh(self, text=""):
        (self.folder / "ssh_config").write_text(
            f"{text}\nHost *\nIdentityFile {self.path}/id\nIdentitiesOnly yes\nUserKnownHostsFile {self.known_hosts}\n"
            "GlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n"
        )

    def write_inventory(self, variables=""):
        lines = [f"{name} ansible_host={address}" for name, address in self.hosts.items()]
        (self.folder / "inventory.ini").write_text(
            "\n".join(["[nodes]", *lines, "[nodes:vars]", f"migrate_spool={self.spool}", variables, ""])
        )

    def write_runbook(self, steps, criteria=None, ssh=None, **top):
        """One phase, `phase1`. Steps run on all hosts unless they say otherwise, and have `work` as $WORK."""
        steps = [{"hosts": "nodes", **step} for step in steps]
        for step in steps:
            step["env"] = {"WORK": str(self.work), **step.get("env", {})}
            step["run"] = textwrap.dedent(step["run"])
        criteria = criteria or [{"id": "ended", "value": f"{steps[-1]['id']}.exit_code", "equals": 0}]
        runbook = {
            "version": 1,
            "name": "site",
            "inventory": "inventory.ini",
            "ssh": {"config": "ssh_config", **(ssh or {})},
            "people": {"operator": {"login": pwd.getpwuid(os.getuid()).pw_name}},
            "owners": {"platform": {"people": ["operator"]}},
            "phases": [{"id": "phase1", "owner": "platform", "steps": steps, "gate": {"criteria": criteria}}],
            **top,
        }
        (self.folder / "migration.yaml").write_text(json.dumps(runbook, indent=1))

    def command(self, *words):
        return binary.command(*words, folder=self.folder)
