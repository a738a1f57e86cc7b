"""How each tool is made to run `uname -r` on every host, step after step, at its best settings.

Each function prepares a run and returns its commands, its environment, and a check of the output that raises unless
every host answered every step.
"""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable

COMMAND = "uname -r"
RELEASE = os.uname().release
FANOUT = 64


@dataclass
class Run:
    commands: list
    check: Callable
    env: dict = field(default_factory=dict)


def require_everywhere(answers, hosts, steps):
    counts = Counter(answers)
    wrong = {host: counts[host] for host in hosts if counts[host] != steps}
    if wrong:
        raise AssertionError(f"expected {steps} answers from each host, but got {wrong}")


def labelled_lines(site, steps):
    pattern = rf"^(\S+): {re.escape(RELEASE)}$"
    return lambda output: require_everywhere(re.findall(pattern, output, re.M), site.hosts.values(), steps)


def multiplexed(site):
    config = site.path / "multiplexed"
    config.write_text(
        f"ControlMaster auto\nControlPersist 600\nControlPath {site.path}/c-%h\nInclude {site.folder}/ssh_config\n"
    )
    return f"-F {config}"


def migrate(site, steps, port):
    for leftover in (site.folder / ".migrate", site.spool):
        shutil.rmtree(leftover, ignore_errors=True)
    ids = [f"step{number}" for number in range(steps)]
    site.write_runbook(
        [{"id": step, "run": COMMAND} for step in ids],
        [{"id": step, "value": f"{step}.stdout", "equals": RELEASE} for step in ids],
    )

    def check(output):
        # The gate has compared every answer; the hosts' own records show that there was one for each step.
        journals = [path for path in site.spool.glob("*/*/*") if "." not in path.name]
        ended = [path.parent.name for path in journals if re.search(r"^exit \S+ exited 0 ", path.read_text(), re.M)]
        require_everywhere(ended, site.hosts, steps)

    return Run([site.command("run", "phase1", "--fanout", str(FANOUT))], check)


def other(site, steps, port):
    run = migrate(site, steps, port)
    run.commands[0][0] = os.environ["MIGRATE_OTHER"]
    return run


def floor(site, steps, port):
    build = Path(os.environ["MIGRATE"]).parent
    subprocess.run(["cmake", "--build", build, "--target", "bench_floor"], check=True, stdout=subprocess.DEVNULL)
    command = [build / "tests/bench/bench_floor", site.path / "id", site.known_hosts, str(port), str(steps), COMMAND]
    return Run([command + list(site.hosts.values())], labelled_lines(site, steps))


def pdsh(site, steps, port):
    command = ["pdsh", "-S", "-R", "ssh", "-f", str(FANOUT), "-w", ",".join(site.hosts.values()), COMMAND]
    return Run([command] * steps, labelled_lines(site, steps), {"PDSH_SSH_ARGS_APPEND": multiplexed(site)})


def clush(site, steps, port):
    command = ["clush", "-S", "--nostdin", "-f", str(FANOUT), "-o", multiplexed(site)]
    return Run([command + ["-w", ",".join(site.hosts.values()), COMMAND]] * steps, labelled_lines(site, steps))


def ansible(site, steps, port, module="command", strategy="linear"):
    playbook = site.path / "playbook.yaml"
    playbook.write_text(json.dumps([{"hosts": "nodes", "gather_facts": False, "tasks": [{module: COMMAND}] * steps}]))
    env = {
        "ANSIBLE_FORKS": "32",
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_SSH_ARGS": multiplexed(site),
        "ANSIBLE_STRATEGY": strategy,
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
        "ANSIBLE_TIMEOUT": "120",
        "ANSIBLE_HOME": str(site.path / "ansible"),
        "ANSIBLE_REMOTE_TEMP": str(site.work / "ansible"),
        "ANSIBLE_SSH_USETTY": "0",
        "LC_ALL": "C.UTF-8",
    }
    pattern = rf'^changed: \[(\S+)\] => .*"stdout_lines": \["{re.escape(RELEASE)}"\]'
    return Run(
        [["ansible-playbook", "-v", "-i", site.folder / "inventory.ini", playbook]],
        lambda output: require_everywhere(re.findall(pattern, output, re.M), site.hosts, steps),
        env,
    )


TOOLS = {
    "migrate": migrate,
    "other": other,
    "floor": floor,
    "clush": clush,
    "pdsh": pdsh,
    "ansible-raw": partial(ansible, module="raw"),
    "ansible-mitogen": partial(ansible, strategy="mitogen_linear"),
    "ansible": ansible,
}
