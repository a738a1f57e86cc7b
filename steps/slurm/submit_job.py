"""Submits a recorded job. Runs as its owner, in their login's environment; the request is JSON on standard input.

A receipt is written before sbatch runs, and gets the job's id afterwards. It outlasts Slurm's memory of the job, and
keeps two runs from both submitting it.
"""

import json
import os
import subprocess
import sys
import time
from typing import Any, Dict, List, Optional

from withheld import restore, secrets_in

Request = Dict[str, Any]


def run(words: List[str], environment: Optional[Dict[str, str]] = None) -> str:
    """Gives a program's output. Raises OSError, with its complaint, unless it succeeds."""
    if environment is None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_"))}
    done = subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise OSError(" ".join(done.stderr.decode(errors="replace").split()) or f"{words[0]} failed")
    return done.stdout.decode(errors="replace")


def own_file(request: Request, ending: str) -> str:
    folder = request["workdir"] if os.access(request["workdir"], os.W_OK) else os.path.expanduser("~")
    return os.path.join(folder, f".{request['mark']}.{ending}")


def owners_script(request: Request) -> bytes:
    """What the file at the script's own path holds, if there is one."""
    if not os.path.isfile(request["script_path"]) or not os.access(request["script_path"], os.R_OK):
        return b""
    with open(request["script_path"], "rb") as file:
        return file.read()


def with_secrets(request: Request) -> Request:
    """Puts back what was withheld from the record: from the step's `environment`, or else from the owner's file."""
    secrets = {**secrets_in(owners_script(request).decode(errors="replace")), **request["environment"]}
    return {**request, "script": restore(request["script"], secrets),
            **{key: [restore(word, secrets) for word in request[key]] for key in ("options", "arguments")},
            "environment": {name: restore(value, secrets) for name, value in request["environment"].items()}}


def script_file(request: Request) -> str:
    """The owner's own file where it holds this very script, because a job may look for its neighbours there."""
    text = request["script"].encode()
    if not text or owners_script(request) == text:
        return str(request["script_path"])
    path = own_file(request, "sbatch")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(text)
    return path


def sbatch(request: Request, script: str, *options: str) -> str:
    environment = {**os.environ, **request["environment"]}
    environment["PATH"] = ":".join(request["search_path"] + [environment["PATH"]])
    environment = {name: value for name, value in environment.items() if request["environment"].get(name) != ""}
    # A script may go to $SLURM_SUBMIT_DIR, which is where sbatch ran.
    folder = next(filter(os.path.isdir, [request["submit_folder"], request["workdir"], "/"]))
    os.chdir(folder)
    environment["PWD"] = folder
    return run(["sbatch", *options, *request["options"], script, *request["arguments"]], environment)


def earlier_submission(receipt: str) -> Request:
    with open(receipt) as file:
        job = file.read().strip()
    try:
        states = run(["sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={int(job)}", "--format=State"])
    except (OSError, ValueError):
        states = ""
    return {"id": job, "receipt": receipt, "states": [line.split()[0] for line in states.splitlines() if line.strip()]}


def submit(request: Request) -> Request:
    if not os.path.isdir(request["workdir"]):
        raise OSError(f"the job's folder {request['workdir']} does not exist here")
    receipt = own_file(request, "submitted")
    request = with_secrets(request)
    script = script_file(request)
    try:
        file = open(receipt, "x")
    except FileExistsError:
        return earlier_submission(receipt)
    with file:
        try:
            job = sbatch(request, script, "--parsable").strip().split("\n")[-1].split(";")[0]
        except OSError:
            # sbatch also fails when only the answer was lost.
            comments = run(["squeue", "--noheader", "--all", "--me", "--format=%k"])
            if request["mark"] not in comments.split():
                os.unlink(receipt)
            raise
        file.write(job + "\n")
    return {"id": job}


def try_out(request: Request) -> Request:
    """Asks whether Slurm would take the job, and leaves nothing behind."""
    request = with_secrets(request)
    with os.fdopen(os.memfd_create("script"), "w") as script:
        script.write(request["script"])
        script.flush()
        path = f"/proc/{os.getpid()}/fd/{script.fileno()}" if request["script"] else request["script_path"]
        try:
            sbatch(request, path, "--test-only")
        except OSError as error:
            return {"refusal": str(error)}
    return {"refusal": ""}


def start(request: Request) -> Request:
    """Releases the job. A log of its name, copied from the old cluster, would be overwritten or taken for its own."""
    prefix = time.strftime("before-%Y%m%dT%H%M%S-")
    renamed = []
    for path in filter(os.path.isfile, request["logs"]):
        renamed.append(os.path.join(os.path.dirname(path), prefix + os.path.basename(path)))
        os.rename(path, renamed[-1])
    run(["scontrol", "release", request["id"]])
    return {"renamed": renamed}


def recall(request: Request) -> Request:
    receipt = own_file(request, "submitted")
    return earlier_submission(receipt) if os.path.exists(receipt) else {}


def forget(request: Request) -> Request:
    earlier = recall(request)
    for ending in ("submitted", "sbatch"):
        if os.path.exists(own_file(request, ending)):
            os.unlink(own_file(request, ending))
    return earlier


def main() -> None:
    request = json.loads(sys.stdin.buffer.read())
    action = {"submit": submit, "try": try_out, "start": start, "recall": recall, "forget": forget}[request["action"]]
    os.chdir("/")
    print(json.dumps({"done": request["action"], **action(request)}))
