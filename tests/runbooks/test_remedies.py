"""Advice under a failed step of the shipped runbook can be followed by editing site.yaml."""

import json
import os
import re
import tempfile
import unittest
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml

from support import binary

ROOT = Path(__file__).resolve().parents[2]
STEPS = ROOT / "steps"
SHIPPED = ROOT / "runbooks" / "gpu-colo"
DEFAULTS = yaml.safe_load((SHIPPED / "defaults.yaml").read_text())
LITERALS = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"\s*)+')
SETTINGS_OF_ANY_STEP = {"env", "batch", "sudo", "timeout"}
STRUCTURE = {"nodes", "server", "target", "matches", "allow_empty", "allow_gone", "clock"}

# A kind's texts cover all its uses. These settings belong to uses that the steps, given by pattern, do not make.
NOT_ITS_USE = {
    "management*": {"read_only_mounts"},
    "circuit": {"address"},
    "subnet-manager": {"devices_variable"},
    "*-subnet": {"standbys"},
    "*cabling": {"rails", "write_plan"},
    "*errors*": {"since", "load"},
    "roce-switches": {"devices", "devices_variable", "gid_index"},
    "rails": {"sudo"},
    "loss-*": {"since", "sudo"},
    "*workload": {"log", "gpu_samples", "sudo"},
    "gpu-metrics": {"allow_empty"},
    "checkpoint": {"job", "user"},
    "can-save": {"job", "user"},
    "find-checkpoints": {"only"},
    "not-twice": {"abandon"},
    "trains": {"user"},
    "cloud-progress": {"user"},
    "resumed": {"user"},
    "drain": {"jobs", "nodes", "trainers"},
    "keep-nodes": {"nodes", "trainers"},
    "close-new-nodes": {"jobs", "power_saving", "trainers"},
    "*identity": {"script", "environment"},
    "hold": {"repeat_completed"},  # the step before it has judged that
    "resume-jobs": {"job_id"},
    "submit-queued": {"job_id"},
    "hold-queued": {"log_pattern", "record"},  # for jobs that have run
    "queued-depart": {"as_owner", "script"},  # queued jobs always move with their own scripts
    "*-queued": {"allow_gone", "trainer", "trainers", "log", "pattern", "job", "script", "user", "environment"},
}


def sources_of(kind: str) -> set[Path]:
    """The kind's file, and all under steps/ that it reaches through its includes."""
    pending, seen = [STEPS / f"{kind.replace('.', '/')}_kind.cpp"], set()
    while pending:
        path = pending.pop()
        # The table of schedulers reaches all of both.
        if path in seen or not path.exists() or path.parent.name == "framework" or path.name == "scheduler.cpp":
            continue
        seen.add(path)
        for header in re.findall(r'^#include "steps/(.*)"', path.read_text(), re.MULTILINE):
            pending += [STEPS / header, (STEPS / header).with_suffix(".cpp")]
    return seen


def settings_mentioned(kind: dict[str, Any], manual: str) -> set[str]:
    """Every `name` or `name: value` in the kind's texts, but for those of `migrate steps`."""
    mentioned = set()
    for path in sources_of(kind["name"]):
        for literal in LITERALS.findall(re.sub(r"(?m)^\s*//.*", "", path.read_text())):
            text = re.sub(r'"\s*"', "", literal.strip())[1:-1]
            if text not in manual:
                mentioned.update(re.findall(r"`(\w+)(?:: [^`]*)?`", text))
    return mentioned & ({parameter["name"] for parameter in kind["parameters"]} | SETTINGS_OF_ANY_STEP)


def is_settled(step: dict[str, Any], name: str) -> bool:
    """Whether a variable feeds the setting, or the runbook's own structure fixes it, as with `nodes: gpu`."""
    if name in SETTINGS_OF_ANY_STEP:
        return "${{" in str(step.get(name))
    if "cluster" in step and name in DEFAULTS["clusters"]["cloud"]:
        return True
    given = step.get("with", {})
    if isinstance(given, str):
        return True
    return "${{" in str(given.get(name)) or (name in given and name in STRUCTURE)


def steps_of(phase: Path) -> list[dict[str, Any]]:
    return [inner for step in yaml.safe_load(phase.read_text())["steps"] for inner in step.get("steps", [step])]


class Remedies(unittest.TestCase):
    def test_each_setting_that_a_remedy_mentions_has_a_key(self) -> None:
        catalog = json.loads(binary.migrate("steps", "--json").stdout)
        kinds = {kind["name"]: kind for kind in catalog["kinds"]}
        roles = {role["name"]: role["kinds"] for role in catalog["roles"]}
        manual = json.dumps(kinds, ensure_ascii=False)
        lacking: dict[str, list[str]] = {}
        checked = 0
        for phase in sorted((SHIPPED / "phases").iterdir()):
            for step in steps_of(phase):
                if "uses" not in step:
                    continue
                unused = [names for pattern, names in NOT_ITS_USE.items() if fnmatch(step["id"], pattern)]
                mentioned = (settings_mentioned(kinds[one], manual) for one in roles.get(step["uses"], [step["uses"]]))
                for name in sorted(set().union(*mentioned).difference(*unused)):
                    checked += 1
                    if not is_settled(step, name):
                        lacking.setdefault(step["id"], []).append(name)
        self.assertGreater(checked, 100)
        self.maxDiff = None
        self.assertEqual(lacking, {}, "feed each from defaults.yaml, or say in NOT_ITS_USE that it cannot apply")

    def test_a_failed_step_names_the_key(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "site.yaml").write_text("management: {clock: ntp}\ngpu: {gpus: 8}\n")
            for step, advice in [
                ({"uses": "host.ready", "with": {"clock": "${{ vars.management.clock }}"}},
                 "In site.yaml, `clock` is `management.clock`."),
                ({"uses": "gpu.health", "with": "${{ vars.gpu }}"}, "`skip` is `gpu.skip`"),
            ]:
                tools = folder / step["uses"]
                tools.mkdir()
                for tool in ("chronyc", "timedatectl", "nvidia-smi", "dmesg", "journalctl"):
                    (tools / tool).write_text("#!/bin/sh\nexit 127\n")
                    (tools / tool).chmod(0o755)
                step.update(id="check", hosts="local", env={"PATH": f"{tools}:/usr/bin:/bin"})
                (folder / "migration.yaml").write_text(json.dumps({
                    "version": 1, "name": "advice", "vars": ["site.yaml"], "people": {"ana": {}},
                    "owners": {"platform": {"people": ["ana"]}},
                    "phases": [{"id": "p", "owner": "platform", "steps": [step],
                                "gate": {"criteria": [{"id": "seen", "attest": "It was seen"}]}}]}))
                said = binary.migrate("check", "p", folder=folder, merge=True, expect=1,
                                      env={**os.environ, "HOME": name}).stdout
                self.assertIn(advice, " ".join(said.split()))


if __name__ == "__main__":
    unittest.main()
