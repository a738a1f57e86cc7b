"""The manual's runbook examples load, and the manual and the JSON Schema keep up with the loader."""

import json
import re
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from support.binary import migrate

ROOT = Path(__file__).resolve().parents[2]
PAGES = [path for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if path.exists()]
INVENTORY = "[gpu]\ngpu[001-016]\n[login]\nlogin1\n"
# A fragment may name what only the rest of its runbook would declare.
MISSING_CONTEXT = re.compile(
    r"error: .*(unknown (step|layer|person|secret) '|is not defined|no host or group|inventory does not have|"
    r"has no value on|cannot read|there is no file|not an earlier phase)"
)
# Debian's own Python is the one that has Debian's python3-jsonschema.
VALIDATOR = """
import json, sys, jsonschema, yaml
schema, texts = json.load(sys.stdin)
jsonschema.Draft7Validator.check_schema(schema)
documents = [json.loads(json.dumps(yaml.safe_load(text), default=str)) for text in texts]
json.dump([jsonschema.Draft7Validator(schema).is_valid(document) for document in documents], sys.stdout)
"""


def blocks(page, language):
    return [textwrap.dedent(text) for text in re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", page.read_text())]


def completed(example):
    """The example inside the least runbook that can hold it, or None when it is some other file."""
    first = re.search(r"(?m)^(- |[\w-]+)", example)
    first = first.group(1) if first else ""
    phase = "version: 1\nname: example\nphases:\n- id: example\n"
    if first == "version":
        return example
    if first == "- " and re.search(r"(?m)^(  |- \{.*\b)(steps|gate|owner):", example):
        return "version: 1\nname: example\nphases:\n" + example
    if first == "- ":
        steps = re.search(r"\b(run|script|uses|manual):", example)
        return phase + ("  steps:\n" if steps else "  gate:\n   criteria:\n") + textwrap.indent(example, "    ")
    if first in ("steps", "gate", "window", "owner"):
        return phase + textwrap.indent(example, "  ")
    if first in ("phases", "ssh", "vars", "secrets", "people", "owners", "signatures", "notify", "downtime"):
        return "version: 1\nname: example\n" + example + ("" if "phases:" in example else "phases: [{id: example}]\n")
    return None


def errors_in(runbook, inventory):
    named = re.search(r"(?m)^inventory: *([\w.-]+)", runbook)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, named.group(1) if named else "hosts.ini").write_text(inventory)
        Path(folder, "migration.yaml").write_text(runbook + ("" if named else "inventory: hosts.ini\n"))
        done = migrate("-C", folder, "nodes", "local")
    errors = [line for line in done.stderr.splitlines() if re.search(r":\d+: error: ", line)]
    return errors or ([done.stderr] if done.returncode else [])


class Manual(unittest.TestCase):
    def test_examples_load(self):
        checked = 0
        for page in PAGES:
            inventory = (blocks(page, "ini") + [INVENTORY])[0]
            for example in filter(completed, blocks(page, "yaml")):
                checked += 1
                errors = errors_in(completed(example), inventory)
                if completed(example) != example:
                    errors = [error for error in errors if not MISSING_CONTEXT.search(error)]
                with self.subTest(page=page.name, example=example):
                    self.assertEqual(errors, [])
        self.assertGreaterEqual(checked, 2)

    def test_a_wrong_example_is_caught(self):
        errors = errors_in(completed("- {id: a, hosts: gpu, run: x, sudp: true}\n"), INVENTORY)
        self.assertEqual([bool(MISSING_CONTEXT.search(error)) for error in errors], [False])

    def test_every_key_is_in_the_manual(self):
        schema = json.loads(migrate("schema").stdout)
        keys = {key for part in [schema, *schema["definitions"].values()] for key in part.get("properties", {})}
        self.assertIn("max_failures", keys)
        self.assertEqual(keys - set(re.findall(r"`(\w+)`", (ROOT / "docs" / "runbook.md").read_text())), set())

    def test_the_schema_tells_sound_runbooks_from_mistyped_ones(self):
        sound = blocks(ROOT / "docs" / "runbook.md", "yaml")[0]
        shipped = [path.read_text() for path in sorted(ROOT.glob("runbooks/*/migration.yaml"))]
        typos = [("sudo:", "sudp:"), ("effect: read", "effect: raed"), ("{nodes: gpu}", "{node: gpu}"),
                 ("nccl.bandwidth", "nccl.bandwith"), ("version: 1\n", ""), ("uname -r", "'echo ${{ vars.filer }}'")]
        texts = [sound, *shipped] + [sound.replace(right, wrong) for right, wrong in typos]
        request = json.dumps([json.loads(migrate("schema").stdout), texts])
        done = subprocess.run(["/usr/bin/python3", "-c", VALIDATOR], input=request, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(json.loads(done.stdout), [True] * (1 + len(shipped)) + [False] * len(typos))


if __name__ == "__main__":
    unittest.main()
