"""The shipped runbook, set up for a lab with Slurm."""

import re

from support.lab import run

FAILED, BLOCKED, WAITING = 1, 3, 6


class Move:
    def __init__(self, lab, jobs=None):
        """`jobs` takes the place of the lab's `jobs`, `as_owners` and `mapping` in site.yaml."""
        self.lab = lab
        self.folder = lab.path / "migration"
        lab.migrate("init", self.folder, folder=lab.path)
        for command in ("configure", "own"):
            run([lab.path / "lab/slurm/site.sh", command, self.folder], check=True)
        if jobs is not None:
            self.edit("site.yaml", r"(?ms)^jobs:.*?(?=^datasets:)", jobs)

    def edit(self, name, pattern, text):
        edited, count = re.subn(pattern, lambda _: text, (self.folder / name).read_text())
        if count != 1:
            raise AssertionError(f"{name} has {pattern} {count} times")
        (self.folder / name).write_text(edited)

    def migrate(self, *words, expect=0):
        """Gives the output with its line breaks and indentation folded away."""
        done = self.lab.migrate(*words, folder=self.folder)
        if done.returncode != expect:
            raise AssertionError(f"migrate {' '.join(words)} exited {done.returncode}, not {expect}:\n{done.stdout}")
        return " ".join(done.stdout.split())

    def finish(self, phase, *attestations, approve=True):
        """Runs a phase, gives the people's word, and passes its gate. Gives the output of its steps."""
        output = self.migrate("run", phase, expect=WAITING)
        for attestation in attestations:
            self.migrate("attest", phase, attestation, "--reason", "seen in the lab")
        if approve:
            self.migrate("approve", phase, "--reason", "seen in the lab")
        self.migrate("run", phase)
        return output

    def pass_phases_0_and_1(self):
        self.finish("phase0", "representative", approve=False)
        self.finish("phase1", "cross-connects", "power-and-cooling", "floor-and-cable-plan", "out-of-band-access",
                    "support")

    def pass_phases_0_to_2(self):
        self.pass_phases_0_and_1()
        self.migrate("run", "phase2")

    def queue(self, host, fields="%j %T"):
        return self.lab.on(host, f"squeue --noheader --sort=j --format='{fields}'").stdout.splitlines()


def owners_jobs(lab, jobs):
    """site.yaml's lines for jobs that lie in their owners' homes: (user, name, more settings as YAML)."""
    lines = [f"  - {{name: {name}, from: {lab.home('cloud', user)}/{name}/checkpoints, "
             f"to: {lab.home('colo', user)}/{name}/checkpoints, {more}}}" for user, name, more in jobs]
    mapping = f"mapping: {{paths: {{{lab.path}/storage/cloud: {lab.path}/storage/colo}}}}"
    return "\n".join(["jobs:", *lines, "as_owners: true", mapping, ""])
