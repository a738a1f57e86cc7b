"""Runs kubectl against the one cluster that $KUBE_REQUEST names, and keeps secrets out of all that it gives back."""
from __future__ import annotations

import json
import os
import pwd
import re
import subprocess
import time
from typing import Any, Iterator, NamedTuple

from withheld import secrets_in, withhold

REQUEST = json.loads(os.environ.pop("KUBE_REQUEST"))
READ_ATTEMPTS = 3
PASSING_TROUBLE = re.compile(
    r"connection (to the server .* was )?refused|connection reset|i/o timeout|handshake timeout|unexpected EOF|"
    r"\((ServiceUnavailable|TooManyRequests|Timeout)\)|etcdserver: ")
# They repeat the object, secrets and all.
COPIES = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")


class Ran(NamedTuple):
    code: int
    out: bytes
    err: str


def run(words: list[str], given: Any = None) -> Ran:
    line = [*REQUEST["kubectl"], "--context=" + REQUEST["context"], "--request-timeout=60s"]
    if REQUEST["kubeconfig"]:
        line.append("--kubeconfig=" + os.path.expanduser(REQUEST["kubeconfig"]))
    text = b"" if given is None else json.dumps(given).encode()
    attempts_left = READ_ATTEMPTS if words[0] in ("get", "logs") and "--follow" not in words else 1
    while True:
        try:
            done = subprocess.run(line + words, input=text, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            raise SystemExit(f"{line[0]}: {error.strerror}")
        ran = Ran(done.returncode, done.stdout, without_secrets(done.stderr.decode(errors="replace")))
        attempts_left -= 1
        if ran.code == 0 or attempts_left == 0 or not PASSING_TROUBLE.search(ran.err):
            return ran
        time.sleep(1)


def output_of(words: list[str], given: Any = None) -> bytes:
    ran = run(words, given)
    if ran.code != 0:
        raise SystemExit(ran.err.strip() or f"kubectl exited with {ran.code}")
    return ran.out


def settings_in(tree: Any) -> Iterator[str]:
    """Variables, annotations and command lines, as a script would spell them."""
    if isinstance(tree, dict):
        if isinstance(tree.get("name"), str) and isinstance(tree.get("value"), str):
            yield f"{tree['name']}={tree['value']}"
        annotations = tree.get("annotations")
        for key, value in annotations.items() if isinstance(annotations, dict) else ():
            yield re.sub(r"\W", "_", key.split("/")[-1]).upper() + f"={value}"
        for value in tree.values():
            yield from settings_in(value)
    elif isinstance(tree, list) and not all(isinstance(item, str) for item in tree):
        for item in tree:
            yield from settings_in(item)
    elif isinstance(tree, (list, str)):
        yield tree if isinstance(tree, str) else " ".join(tree)


def without_secrets(tree: Any) -> Any:
    return withhold(tree, secrets_in("\n".join(settings_in(tree))))


def without_copies(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: without_copies(value) for key, value in tree.items() if key not in COPIES}
    return [without_copies(item) for item in tree] if isinstance(tree, list) else tree


def fit_to_log(thing: dict[str, Any]) -> Any:
    """Of a Secret or a ConfigMap only the names of its keys are left."""
    if thing.get("kind") in ("Secret", "ConfigMap"):
        keys = [key for part in ("data", "binaryData") for key in thing.get(part) or {}]
        return {"kind": thing["kind"], "metadata": {"name": thing["metadata"]["name"]}, "keys": keys}
    return without_secrets(without_copies(thing))


def main() -> None:
    """A step has sudo for users' files. The cluster's credentials are those of the account that logged in."""
    if os.geteuid() != 0 or "SUDO_USER" not in os.environ:
        return
    account = pwd.getpwnam(os.environ["SUDO_USER"])
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
