"""Runs as a step of a job, on its first node. Prints the job's command lines, and how its batch script was started."""

import json
import os
from typing import Any, Dict, List


def words_in(path: str) -> List[str]:
    with open(path, "rb") as file:
        return file.read().decode(errors="replace").split("\0")[:-1]


def main() -> None:
    same_job = {f"{name}={os.environ[name]}" for name in ("SLURM_JOB_ID", "SLURM_CLUSTER_NAME") if name in os.environ}
    report: Dict[str, Any] = {"commands": []}
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        try:
            words, environment = words_in(f"/proc/{pid}/cmdline"), words_in(f"/proc/{pid}/environ")
            folder = os.readlink(f"/proc/{pid}/cwd")
        except OSError:
            continue
        if pid == os.getpid() or not words or not same_job.issubset(environment):
            continue
        # A script that ends in `exec` has left no such process.
        script = [index for index, word in enumerate(words[:3]) if word.endswith("/slurm_script")]
        command = {"words": words, "folder": folder}
        if script:
            report.setdefault("arguments", words[script[0] + 1:])
            report.setdefault("environment", environment)
        elif command not in report["commands"]:
            report["commands"].append(command)
    print(json.dumps(report))


main()
