"""The cases that need no fleet: the engine with its store, and the reading of a large fabric."""

import glob
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from figures import judge, median_of
from support.sshd import wait_until

ROOT = Path(__file__).resolve().parents[2]
QUERIES = {"status": ["status"], "gate": ["gate", "bench"], "resume": ["resume"]}


def seconds_of(command, exit_codes=(0,), **options):
    began = time.monotonic()
    run = subprocess.run(command, capture_output=True, text=True, **options)
    assert run.returncode in exit_codes, run.stdout + run.stderr
    return time.monotonic() - began


def engine(options):
    print("the engine and the store alone, 50 steps on simulated hosts")
    binary = Path(os.environ["MIGRATE"])
    runs, queries = {}, {}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as parent:
        for hosts in (64, 410, 4096):
            folder = f"{parent}/{hosts}"
            command = [binary.parent / "tests/simulation/engine_bench", str(hosts), folder]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            runs[hosts] = {key: float(value) for key, value in re.findall(r"(\w+)=([\d.]+)", output)}
            # The gate waits for an approval, so `resume` has nothing to run and exits 6.
            queries[hosts] = {
                name: median_of(9, lambda: seconds_of([binary, "-C", folder, *words], (0, 6)))
                for name, words in QUERIES.items()
            }
            times = ", ".join(f"{name} {seconds * 1000:.0f} ms" for name, seconds in queries[hosts].items())
            print(f"  {hosts} hosts: {runs[hosts]['wall_seconds']:.2f} s, {runs[hosts]['peak_mb']:.0f} MB; {times}")
    judge("times the time of a tenth of the hosts", runs[4096]["wall_seconds"] / runs[410]["wall_seconds"], at_most=12)
    judge("times the memory of a tenth of the hosts", runs[4096]["peak_mb"] / runs[410]["peak_mb"], at_most=12)
    judge("peak MB", runs[4096]["peak_mb"], at_most=300)
    for name in QUERIES:
        judge(f"{name}, times its time at 64 hosts", queries[4096][name] / queries[64][name], at_most=3)


def cable_plan():
    """256 hosts of 8 rails, on 64 leaves and 32 spines."""
    rows = ["node,port,peer,peer_port,rate"]
    for host in range(256):
        rows += [f"gpu{host} mlx5_{rail},1,leaf{host // 32 * 8 + rail},{host % 32 + 1},4xHDR" for rail in range(8)]
    rows += [f"leaf{leaf},{33 + spine},spine{spine},{leaf + 1},4xHDR" for leaf in range(64) for spine in range(32)]
    return "\n".join(rows) + "\n"


def discover(folder):
    """Saves what the real ibnetdiscover prints on ibsim, and gives its time."""
    awk = ["awk", "-v", "switch_ports=64", "-f", ROOT / "runbooks/lab/lib/topology.awk", folder / "cables.csv"]
    (folder / "topology").write_bytes(subprocess.run(awk, check=True, capture_output=True).stdout)
    env = {**os.environ, "IBSIM_SOCKNAME": folder.name, "PATH": os.environ["PATH"] + ":/usr/sbin"}
    command = ["ibsim", "-s", "-N", "4096", "-P", "32768", "topology"]
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as simulator:
        try:
            wait_until(lambda: f"@{folder.name}:ctl" in Path("/proc/net/unix").read_text(), "ibsim")
            env.update(LD_PRELOAD=glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")[0], SIM_HOST="gpu0 mlx5_0")
            return median_of(3, lambda: seconds_of("ibnetdiscover >discovered", shell=True, cwd=folder, env=env))
        finally:
            simulator.kill()


def topology(options):
    print("ib.topology on 2,048 adapters: a whole `migrate check`, given ibnetdiscover's saved output")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cables.csv").write_text(cable_plan())
        tool = discover(folder)
        (folder / "ibnetdiscover").write_text(f"#!/bin/sh\nexec cat {folder}/discovered\n")
        (folder / "ibnetdiscover").chmod(0o755)
        (folder / "hosts.ini").write_text(f"head ansible_connection=local migrate_spool={folder}/spool\n")
        (folder / "migration.yaml").write_text(
            "version: 1\nname: bench\ninventory: hosts.ini\nphases:\n"
            "- {id: fabric, steps: [{id: cabling, hosts: head, uses: ib.topology, with: {plan: cables.csv}}]}\n"
        )
        env = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
        ours = median_of(3, lambda: seconds_of([os.environ["MIGRATE"], "-C", folder, "check", "fabric"], env=env))
    print(f"  ibnetdiscover {tool:.2f} s, migrate {ours:.2f} s")
    judge("times ibnetdiscover's time", ours / tool, at_most=1)
