#!/usr/bin/env python3
"""Times the binary named by $MIGRATE beside other SSH fan-out tools, on a fleet in a private network namespace."""

import argparse
import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
sys.dont_write_bytecode = True

import copies  # noqa: E402
from cutover import cutover  # noqa: E402
from figures import judge, median_of  # noqa: E402
from growth import groups, items, year  # noqa: E402
from offline import engine, seconds_of, topology  # noqa: E402
from open_pages import board  # noqa: E402
from support.sshd import Site, enter_namespace, wait_until  # noqa: E402
from tools import TOOLS  # noqa: E402

DELAYED_PORT = 2222


@dataclass
class Figures:
    seconds: float
    own_cpu: float  # of the tool's process and those that it waited for
    all_cpu: float  # the hosts' too; unlike `seconds`, it hardly depends on what else the machine is doing
    megabytes: float
    forks: float  # on all hosts and the controller


def last_pid():
    return int(Path("/proc/sys/kernel/ns_last_pid").read_text())


def namespace_cpu():
    """Seconds used by every process of the namespace, living or reaped."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, stat.read_text().rpartition(") ")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def time_once(site, tool, steps, port=22, open_files=None):
    run = TOOLS[tool](site, steps, port)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    usages = []
    with tempfile.TemporaryFile("w+") as output:
        first_cpu, first_pid, began = namespace_cpu(), last_pid(), time.monotonic()
        for command in run.commands:
            process = subprocess.Popen(
                command, env={**os.environ, **run.env}, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                preexec_fn=limit if open_files else None,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            usages.append(usage)
            if process.returncode != 0:
                output.seek(0)
                sys.exit(f"{tool} failed:\n{output.read()[-3000:]}")
        seconds, pids = time.monotonic() - began, last_pid() - first_pid
        all_cpu = namespace_cpu() - first_cpu
        output.seek(0)
        run.check(output.read())
    # Every run pays for its own connections.
    site.sshd.cut_connections()
    wait_until(lambda: not list(site.path.glob("c-*")), "the multiplexing masters to end")
    return Figures(
        seconds,
        sum(usage.ru_utime + usage.ru_stime for usage in usages),
        all_cpu,
        max(usage.ru_maxrss for usage in usages) / 1024,
        pids % int(Path("/proc/sys/kernel/pid_max").read_text()),
    )


def medians(repetitions, trials):
    """Takes the trials in turn, so that a busy spell of the machine falls on all alike."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(repetitions)]
    fields = Figures.__annotations__
    return {
        name: Figures(*(statistics.median(getattr(figures[name], field) for figures in rounds) for field in fields))
        for name in trials
    }


def fanout(options):
    print(f"{options.hosts} hosts, {options.steps} steps, connections included")
    with Site(options.hosts) as site:
        trials = {tool: lambda tool=tool: time_once(site, tool, options.steps) for tool in options.tools}
        results = medians(options.repetitions, trials)
    ours = results.get("migrate")
    print(f"  {'tool':16}{'seconds':>9}{'x migrate':>11}{'own CPU s':>11}{'all CPU s':>11}{'forks/step':>12}")
    for tool, figures in results.items():
        ratio = f"{figures.seconds / ours.seconds:.2f}" if ours else "-"
        forks = figures.forks / options.hosts / options.steps
        cpu = f"{figures.own_cpu:11.2f}{figures.all_cpu:11.2f}"
        print(f"  {tool:16}{figures.seconds:9.2f}{ratio:>11}{cpu}{forks:12.1f}")
    peers = [figures.seconds for tool, figures in results.items() if tool not in ("migrate", "other", "floor")]
    if ours and "other" in results:
        judge("times the time of $MIGRATE_OTHER", ours.seconds / results["other"].seconds, at_most=1)
    if ours and peers:
        judge("times as fast as the fastest peer", min(peers) / ours.seconds, at_least=3.5)
    if ours and "ansible" in results:
        judge("times as fast as Ansible's command", results["ansible"].seconds / ours.seconds, at_least=25)
    if ours and "floor" in results:
        judge("times the floor", ours.seconds / results["floor"].seconds, at_most=1.5)


def delay(options):
    print(f"{options.delay} ms of round-trip delay: what one more step costs")
    command = [sys.executable, HERE / "delay.py", str(DELAYED_PORT), str(options.delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            assert relay.stdout.readline(), "the relay did not start"
            # With one host the cores are idle, and the round trips can be counted.
            for hosts in sorted({1, options.hosts}):
                delayed_steps(options, hosts)
        finally:
            relay.kill()


def delayed_steps(options, hosts):
    with Site(hosts) as site:
        site.known_hosts.write_text(
            site.known_hosts.read_text()
            + "".join(f"[{a}]:{DELAYED_PORT} {(site.path / 'host_key.pub').read_text()}" for a in site.hosts.values())
        )

        def trial(port, steps):
            site.configure_ssh(f"Port {port}")
            return time_once(site, "migrate", steps, port)

        cases = [(port, steps) for port in (22, DELAYED_PORT) for steps in (1, options.steps + 1)]
        results = medians(options.repetitions, {case: lambda case=case: trial(*case) for case in cases})
    near, far = (
        (results[port, options.steps + 1].seconds - results[port, 1].seconds) / options.steps * 1000
        for port in (22, DELAYED_PORT)
    )
    print(f"  {hosts} hosts: {near:.1f} ms without the delay, {far:.1f} ms with it")
    judge("round trips added per step", (far - near) / options.delay, at_most=1.25)


def scale(options):
    print(f"{options.many} hosts beside {options.hosts}, 5 steps, from a soft limit of 1,024 open files")
    results = {}
    for hosts in (options.hosts, options.many):
        with Site(hosts) as site:
            trials = {hosts: lambda: time_once(site, "migrate", 5, open_files=1024)}
            results.update(medians(options.repetitions, trials))
        figures = results[hosts]
        print(f"  {hosts} hosts: {figures.seconds:.2f} s, {figures.seconds / hosts * 1000:.1f} ms a host")
    few, many = (results[hosts].seconds / hosts for hosts in (options.hosts, options.many))
    judge("times the time per host", many / few, at_most=1.3)
    judge("controller's peak MB", results[options.many].megabytes, at_most=150)


def parallel(options):
    print("64 items that sleep for a second, at `parallel: 64` on one SSH host, the connection included")

    def trial():
        with Site(1) as site:
            site.write_runbook([{"id": "each", "for_each": [f"item{n}" for n in range(64)], "parallel": 64,
                                 "run": "sleep 1"}])
            return seconds_of(site.command("run", "phase1"))

    judge("seconds", median_of(options.repetitions, trial), at_most=2.5)


CASES = {"fanout": fanout, "delay": delay, "scale": scale, "engine": engine, "topology": topology, "year": year,
         "items": items, "groups": groups, "parallel": parallel, "board": board,
         "movers": copies.movers, "bulk": copies.bulk, "files": copies.files, "cutover": cutover}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="what to measure")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=[tool for tool in TOOLS if tool != "other"],
                        help="for the fanout case; `other` is the build of migrate that $MIGRATE_OTHER names")
    parser.add_argument("--repetitions", type=int, default=3, help="runs of each; the median is printed")
    parser.add_argument("--hosts", type=int, default=64, help="the size of the fleet")
    parser.add_argument("--steps", type=int, default=20, help="for the fanout and delay cases")
    parser.add_argument("--many", type=int, default=1024, help="hosts in the scale and board cases")
    parser.add_argument("--delay", type=int, default=40, help="milliseconds in the delay case")
    parser.add_argument("--files", type=int, default=2_000_000, help="in the larger tree of the files case")
    options = parser.parse_args()
    if min(options.repetitions, options.hosts, options.steps, options.many, options.delay) < 1:
        parser.error("every number must be at least 1")
    if "MIGRATE" not in os.environ:
        parser.error("set MIGRATE to the binary, or run ./dev bench")
    if "other" in options.tools and "MIGRATE_OTHER" not in os.environ:
        parser.error("set MIGRATE_OTHER to the binary to compare with")
    os.environ["MIGRATE"] = os.path.abspath(os.environ["MIGRATE"])
    enter_namespace()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"All hosts share the controller's {os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}.")
    for case in options.cases:
        print()
        CASES[case](options)


if __name__ == "__main__":
    main()
