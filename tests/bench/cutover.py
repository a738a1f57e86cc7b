"""The downtime of twelve jobs that move over a narrow link, read from the jobs' own logs."""

import json
import os
import re
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from figures import judge
from support.lab import Lab, run, wait_until
from support.move import Move
from support.sshd import sh

HERE = Path(__file__).parent
TRAINER = (HERE.parent / "lab/jobs/stand_in_trainer.py").read_text()
MEGABYTES = [0.5, 1, 1, 2, 2, 3, 4, 6, 8, 12, 16, 24]
NAMES = [f"job{number:02}" for number in range(len(MEGABYTES))]
LINK_BYTES_A_SECOND = 4_000_000


class BusyCloud:
    def __init__(self, lab, owners):
        self.lab = lab
        self.cloud, self.colo = lab.path / "storage/cloud/projects", lab.path / "storage/colo/projects"
        for side in (self.cloud, self.colo):
            side.mkdir()
            side.chmod(0o1777)
        for number, (name, megabytes) in enumerate(zip(NAMES, MEGABYTES)):
            owner = owners[number % len(owners)]
            for side, host in [(self.colo, "login01"), (self.cloud, "cloudlogin")]:
                folder = side / name
                lab.on(host, f"mkdir -p {folder}/checkpoints", user=owner)
                (folder / "trainer.py").write_text(TRAINER)
                (folder / "job.sh").write_text(
                    f"#!/bin/sh\n#SBATCH --job-name={name} --chdir={folder} --output=train.log\n"
                    f"srun /usr/bin/python3 trainer.py --folder checkpoints --after waits "
                    f"--bytes {megabytes * 1e6:.0f}\n")
            lab.on("cloudlogin", f"sbatch {self.cloud}/{name}/job.sh", user=owner)
        wait_until("all jobs train", lambda: all(self.steps(self.cloud, name) for name in NAMES))

    @staticmethod
    def steps(side, name):
        text = "".join(log.read_text() for log in (side / name).glob("*.log"))
        return {int(step): float(time) for step, time in re.findall(r"iteration +(\d+)/.* at (\S+)\n", text)}

    def downtimes(self):
        """From each job's last kept step in the cloud to its first in the colocation."""
        wait_until("all jobs train again", lambda: all(self.steps(self.colo, name) for name in NAMES))
        firsts = [min(self.steps(self.colo, name).items()) for name in NAMES]
        return [time - self.steps(self.cloud, name)[step - 1] for name, (step, time) in zip(NAMES, firsts)]


@contextmanager
def lab_with_a_narrow_link():
    """The cloud reaches the colocation's login host over it by the name `link`."""
    with Lab(gpus=2, cloud=2, rails=2, parts=["slurm"]) as lab:
        config = lab.path / "run/ssh_config"
        known = dict(line.split(" ", 1) for line in run(["ssh", "-F", config, "-G", "login01"]).stdout.splitlines())
        command = [sys.executable, HERE / "narrow_link.py", known["hostname"], known["port"], str(LINK_BYTES_A_SECOND)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as link:
            try:
                config.write_text(f"Host link\n  HostName 127.0.0.1\n  Port {link.stdout.readline()}"
                                  f"  HostKeyAlias [{known['hostname']}]:{known['port']}\n{config.read_text()}")
                yield lab
            finally:
                link.terminate()


def bare_script(lab):
    jobs = BusyCloud(lab, [None])
    lab.on("login01", "scontrol update PartitionName=train State=UP")
    lab.on("cloudlogin", f"bash {HERE}/bare_move.sh {jobs.cloud} {jobs.colo} {' '.join(NAMES)}")
    return jobs.downtimes()


def prepared_move(lab, settings):
    move = Move(lab, settings)
    move.edit("site.yaml", "early: true}", "early: true, address: link}")
    move.edit("site.yaml", "wait: 2m,", "wait: 2m, require: [model],")
    move.pass_phases_0_to_2()
    return move


def unattended(lab):
    jobs = BusyCloud(lab, ["ana", "ben", "cho"])
    move = prepared_move(lab, f"""\
jobs: [{{name: "job*", from: "{jobs.cloud}/%x/checkpoints", pattern: "*.safetensors"}}]
mapping: {{paths: {{{jobs.cloud}: {jobs.colo}}}}}
as_owners: true
require_logs: true
cutover: {{unattended: true}}
""")
    move.finish("preflight")
    said = move.migrate("run", "phase3", "phase4")
    assert all(jobs.steps(jobs.colo, name) for name in NAMES), f"a job has stayed behind:\n{said}"
    reported = json.loads(lab.migrate("status", "--json").stdout)["downtime"]["seconds"]
    print(f"    (migrate itself reports {reported:.1f} s)")
    return jobs.downtimes()


def first_release(lab):
    """It needs a script for each job, and is approved the moment that it asks."""
    jobs = BusyCloud(lab, [None])
    entries = [{"name": name, "from": f"{jobs.cloud}/{name}/checkpoints", "to": f"{jobs.colo}/{name}/checkpoints",
                "pattern": "*.safetensors", "script": f"{jobs.colo}/{name}/job.sh", "arguments": [], "user": None}
               for name in NAMES]
    with mock.patch.dict(os.environ, MIGRATE=os.environ["MIGRATE_OTHER"]):
        move = prepared_move(lab, f"jobs: {json.dumps(entries)}\nsudo: false\n")
        move.finish("phase3")
        move.finish("phase4")
        move.finish("phase5", "training-continues")
    return jobs.downtimes()


def cutover(options):
    print(f"{len(NAMES)} jobs with checkpoints of {min(MEGABYTES)} to {max(MEGABYTES)} MB, over a link of "
          f"{LINK_BYTES_A_SECOND / 1e6:g} MB/s: seconds of downtime")
    if os.geteuid() != 0:
        return print("  not measured: only root can give the lab several users")
    # Slurm resolves no name where the only addresses are of the loopback network.
    sh("ip address replace 192.0.2.1/32 dev lo")
    longest = {}
    for way in [bare_script, unattended] + [first_release] * ("MIGRATE_OTHER" in os.environ):
        trials = []
        for _ in range(options.repetitions):
            with lab_with_a_narrow_link() as lab:
                trials.append(way(lab))
        longest[way] = statistics.median(map(max, trials))
        print(f"  {way.__name__.replace('_', ' ')}: longest {longest[way]:.1f}, "
              f"mean {statistics.median(map(statistics.mean, trials)):.1f}")
    judge("the bare script's seconds", longest[bare_script], at_least=20)
    judge("unattended, over the bare script", longest[unattended] / longest[bare_script], at_most=1.5)
