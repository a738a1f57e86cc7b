"""Runs one scenario file against the real binary. docs/development.md describes the format."""

import json
import os
import pwd
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from support import binary

PATIENCE_SECONDS = 120
HOSTS = "[gpu]\nn[1:4] ansible_connection=local\n"
JSON_TYPES = {str: "text", int: "number", float: "number", bool: "bool", type(None): "null"}
# For scenarios: wait for a condition rather than for a time.
PRELUDE = 'await() { for _ in $(seq 1200); do eval "$1" >/dev/null 2>&1 && return; sleep 0.05; done; return 1; }\n'


@dataclass
class Command:
    line: int
    text: str
    exit_code: int = 0
    checks: list = field(default_factory=list)


class Mismatch(AssertionError):
    pass


def parse(text):
    """The commands, and the files by name."""
    script, *sections = re.split(r"^-- (\S+) --\n", text, flags=re.MULTILINE)
    commands = []
    for number, line in enumerate(script.splitlines(), 1):
        kind, _, rest = line.partition(" ")
        if kind == "$":
            commands.append(Command(number, rest))
        elif kind == "exit":
            commands[-1].exit_code = int(rest)
        elif kind in ("has", "lacks", "is", "json", "fields"):
            commands[-1].checks.append((kind, rest))
        elif line and kind != "#":
            raise Mismatch(f"line {number}: cannot read '{line}'")
    return commands, dict(zip(sections[::2], sections[1::2]))


def squeezed(text):
    return " ".join(text.split())


def json_at(document, path):
    """phases.phase1.state: a list is indexed by number, or by its items' id."""
    for key in path.split("."):
        if isinstance(document, list):
            document = document[int(key)] if key.isdigit() else next(one for one in document if one["id"] == key)
        else:
            document = document[key]
    return document


def fields_of(value, path=""):
    """Such as phases[].id:text, for each value in it."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in fields_of(inner, f"{path}.{key}".lstrip("."))}
    if isinstance(value, list):
        return {found for inner in value for found in fields_of(inner, path + "[]")}
    return {f"{path}:{JSON_TYPES[type(value)]}".replace(" ", "_")}


def holds(kind, wanted, stdout, output):
    if kind == "fields":
        return set(wanted.split()) <= {found for line in stdout.splitlines() for found in fields_of(json.loads(line))}
    if kind == "json":
        path, _, value = wanted.partition(" ")
        try:
            return json_at(json.loads(stdout), path) == json.loads(value)
        except (ValueError, LookupError, StopIteration):
            return False
    if kind == "is":
        return squeezed(output) == squeezed(wanted)
    return (squeezed(wanted) in squeezed(output)) == (kind == "has")


def lay_out(folder, files):
    login = pwd.getpwuid(os.getuid()).pw_name
    files = {"inventory.ini": HOSTS, **files}
    files["inventory.ini"] += f"\n[all:vars]\nmigrate_spool={folder}/spool\n"
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("@LOGIN@", login).replace("@WORK@", str(folder)))
    (folder / ".bin").mkdir()
    (folder / ".bin/migrate").symlink_to(binary.path())
    return {"PATH": f"{folder}/.bin:/usr/bin:/bin", "HOME": f"{folder}/no-home", "WORK": str(folder), "LANG": "C.UTF-8",
            "ME": login, "SOURCE": str(Path(__file__).parents[2])}


def end_leftovers(folder):
    """Ends what the scenario left running, which is known by the folder in its environment."""
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"WORK={folder}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                os.kill(int(entry.name), signal.SIGKILL)
        except OSError:
            continue


def run_command(command, folder, environment):
    # Files rather than pipes, so that a process left in the background cannot hold the command up.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        code = subprocess.run(["bash", "-o", "pipefail", "-c", PRELUDE + command.text], cwd=folder, env=environment,
                              stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=PATIENCE_SECONDS).returncode
        out.seek(0)
        err.seek(0)
        stdout = out.read().decode()
        return code, stdout, stdout + err.read().decode()


def run(path):
    play(path.name, *parse(path.read_text()))


def play(title, commands, files):
    with tempfile.TemporaryDirectory(prefix="scenario-") as name:
        folder = Path(name).resolve()
        environment = lay_out(folder, files)
        try:
            for command in commands:
                code, stdout, output = run_command(command, folder, environment)
                if os.environ.get("SCENARIO_SHOW"):
                    print(f"$ {command.text}\n{output}", end="")
                misses = [" ".join(check) for check in command.checks if not holds(*check, stdout, output)]
                if code != command.exit_code:
                    misses.insert(0, f"exit {command.exit_code}, not {code}")
                if misses:
                    wanted = "; ".join(misses)
                    raise Mismatch(f"{title}:{command.line}: $ {command.text}\n{output}wanted: {wanted}")
        finally:
            end_leftovers(folder)
