"""Runs as a step of a job, on its first node. Prints the job's command lines, and how its batch script was started."""

import json
import os
import subprocess
from typing import Any, Dict, List


def words_in(path: str) -> List[str]:
    with open(path, "rb") as file:
        return file.read().decode(errors="replace").split("\0")[:-1]


def processes() -> List[List[str]]:
    """For each, its pid, job, step and task. The node is named because one machine may run several slurmd."""
    listing = subprocess.run(["scontrol", "listpids", os.environ["SLURM_JOB_ID"], os.environ["SLURMD_NODENAME"]],
                             stdout=subprocess.PIPE, universal_newlines=True, check=True).stdout
    rows = [line.split()[:4] for line in listing.splitlines()]
    rows = [row for row in rows if len(row) == 4 and row[0].isdigit() and row[2] != os.environ["SLURM_STEP_ID"]]
    return sorted(rows, key=lambda row: int(row[0]))


def main() -> None:
    report: Dict[str, Any] = {"commands": []}
    for pid, _, step, task in processes():
        try:
            words, environment = words_in(f"/proc/{pid}/cmdline"), words_in(f"/proc/{pid}/environ")
            command = {"words": words, "folder": os.readlink(f"/proc/{pid}/cwd")}
        except OSError:
            continue
        # A script that ends in `exec` has left no such process.
        script = [index for index, word in enumerate(words[:3]) if word.endswith("/slurm_script")]
        if script and (step, task) == ("batch", "0"):
            report.update(arguments=words[script[0] + 1:], environment=environment)
        elif words and not script and command not in report["commands"]:
            report["commands"].append(command)
    print(json.dumps(report))


main()
