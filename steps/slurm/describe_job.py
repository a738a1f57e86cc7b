"""Prints what can be learnt of one job, as JSON. Runs as the job's owner, in their login's environment.

Arguments: the job's id, and the text of look_inside_job.py. Standard input: the controller's file of the job's
environment, or nothing. Secrets are left out here, so that they never leave the host.
"""

import grp
import json
import os
import pwd
import re
import subprocess
import sys
import time
from typing import Any, Dict, Iterable, List, Optional

from withheld import SECRET_NAME, looks_secret, secrets_in, withhold

Report = Dict[str, Any]

# These belong to one session, host or allocation, and the next gives its own.
TRANSIENT = re.compile(
    r"(SLURM|SBATCH_|SALLOC_|SRUN_|PMI|SSH_|XDG_|SUDO_|DBUS_|TMUX|TERM|VSCODE_|BASH_|MIGRATE_|LC_|LESS|_).*"
    r"|.*_VISIBLE_DEVICES|.*HYDRA_(BOOTSTRAP|LAUNCHER).*|.*_MCA_plm_slurm_args|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
    r"|PATH|HOME|USER|LOGNAME|SHELL|MAIL|HOST|HOSTNAME|PWD|OLDPWD|SHLVL|TMPDIR|ENVIRONMENT|DISPLAY|XAUTHORITY"
    r"|STY|WINDOW|PS1|LS_COLORS|COLORTERM|KRB5CCNAME|MOTD_SHOWN|BROWSER|GIT_ASKPASS")
URL_WITH_LOGIN = re.compile(r"://[^/\s]+@")
ENDED = re.compile(r"COMPLETED|FAILED|CANCELLED|TIMEOUT|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|BOOT_FAIL|DEADLINE")
IMPORT = re.compile(r"^[ \t]*(?:from \S+ import (?:\([^)]*\)|.*)|import .*)", re.MULTILINE)
# What a script makes for itself need not exist beforehand.
OUTPUT = re.compile(r">\s*\S+|\b(?:mkdir|tee|touch)\s[^;&|\n]*")
MOST_PATHS = 500


def run(*words: str) -> str:
    """Gives a program's output. Raises OSError, with its complaint, unless it succeeds."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_"))}
    environment.update(SLURM_TIME_FORMAT="%s", SLURM_BITSTR_LEN="0")
    try:
        done = subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    except subprocess.TimeoutExpired:
        raise OSError(f"{words[0]} timed out") from None
    if done.returncode != 0:
        raise OSError(" ".join(done.stderr.decode(errors="replace").split()) or f"{words[0]} failed")
    return done.stdout.decode(errors="replace")


def field(details: str, name: str, value: str = r"\S*") -> str:
    found = re.search(rf"(?:^|\s){name}=({value})", details)
    return found[1] if found and found[1] != "(null)" else ""


def is_secret(name: str, value: str) -> bool:
    return bool(SECRET_NAME.fullmatch(name) or URL_WITH_LOGIN.search(value))


def leading_part(details: str) -> str:
    """The first component, or the first task that runs. Else one that is queued."""
    def rank(part: str) -> List[int]:
        state = field(part, "JobState")
        return [bool(ENDED.fullmatch(state)), state != "RUNNING", int(field(part, "HetJobOffset") or 0),
                int(field(part, "ArrayTaskId", r"\d*") or 0)]
    return min(re.split(r"\n\n(?=JobId=)", details), key=rank)


def owner() -> Report:
    def group(gid: int) -> Report:
        try:
            return {"name": grp.getgrgid(gid).gr_name, "gid": str(gid)}
        except KeyError:
            return {"name": str(gid), "gid": str(gid)}
    entry = pwd.getpwuid(os.getuid())
    gids = dict.fromkeys([entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)])
    return {"uid": str(entry.pw_uid), "home": entry.pw_dir, "shell": entry.pw_shell, "groups": list(map(group, gids))}


def script_path(command: str) -> str:
    """Slurm 22.05 joins the script's arguments to its path, which may itself hold spaces."""
    words = command.split(" ")
    starts = (" ".join(words[:count]) for count in range(1, len(words) + 1))
    return next(filter(os.path.isfile, starts), words[0])


def accounted_line(job: str, submitted: int) -> str:
    """The database hears of a job some seconds after its submission."""
    deadline = min(submitted + 60, time.time() + 20)
    while True:
        try:
            lines = run("sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={job}", "--format=SubmitLine")
        except OSError:
            return ""
        if lines.strip() or time.time() > deadline:
            return lines.strip().partition("\n")[0]
        time.sleep(0.5)


def without_secrets(exported: "re.Match[str]") -> str:
    """`--export=HF_TOKEN` takes its value from the environment, where the step can put it."""
    settings = exported[0].split(",")
    names = [setting.partition("=")[0] for setting in settings]
    return ",".join(name if is_secret(name, setting) else setting for name, setting in zip(names, settings))


def submit_line(part: str, job: str) -> Optional[str]:
    line = field(part, "SubmitLine", ".*") or accounted_line(job, int(field(part, "SubmitTime", r"\d*") or 0))
    return re.sub(r"(?<=--export[= ])\S+", without_secrets, line) or None


def look_inside(part: str, program: str) -> Report:
    if field(part, "JobState") != "RUNNING" or field(part, "BatchFlag") != "1":
        return {}
    try:
        printed = run("srun", f"--jobid={field(part, 'JobId')}", "--overlap", "--immediate=60", "--nodes=1",
                      "--ntasks=1", f"--nodelist={field(part, 'BatchHost')}", "--mpi=none", "--chdir=/", "--export=ALL",
                      "--job-name=migrate-look", "python3", "-I", "-c", program)
        return dict(json.loads(printed.splitlines()[-1]))
    except (OSError, ValueError, IndexError) as error:
        return {"trouble": str(error)}


def beyond_the_login(settings: Iterable[str]) -> Report:
    job = {name: value for name, equals, value in (setting.partition("=") for setting in settings) if name and equals}
    own = {name: value for name, value in job.items() if not TRANSIENT.fullmatch(name) and os.getenv(name) != value}
    secret = [name for name, value in own.items() if is_secret(name, value)]
    if job.get("SLURM_UMASK", "0022") != "0022":
        own["SLURM_UMASK"] = job["SLURM_UMASK"]
    usual = os.environ["PATH"].split(":")
    return {"variables": {name: own[name] for name in sorted(own) if name not in secret},
            "withheld": sorted(secret),
            "search_path": [folder for folder in dict.fromkeys(job.get("PATH", "").split(":"))
                            if folder not in usual and os.path.isdir(folder)],
            "submit_folder": job.get("SLURM_SUBMIT_DIR", "")}


def paths_in(texts: Iterable[str], workdir: str) -> List[str]:
    """The words that name something that exists. A bare word could be anything, so it must name a file."""
    found: Dict[str, None] = {}
    for text in texts:
        for word in [text, *re.split(r"""[\s=:,;"'()<>|&]+""", text)]:
            if not re.search(r"\w", word) or word.startswith(("/dev/", "/proc/", "/sys/", "/run/", "//")):
                continue
            path = os.path.join(workdir, word)
            if "\0" not in path and (os.path.exists(path) if "/" in word else "." in word and os.path.isfile(path)):
                found[os.path.normpath(word)] = None
    return list(found)[:MOST_PATHS]


def imports_of(files: Iterable[str]) -> str:
    lines: List[str] = []
    for path in dict.fromkeys(files):
        if path.endswith(".py") and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, errors="replace") as source:
                lines += [" ".join(found.split()) for found in IMPORT.findall(source.read(200_000))]
    return "\n".join(lines)


def describe(job: str, look_inside_program: str) -> Report:
    saved_environment = sys.stdin.buffer.read()[4:].decode(errors="replace").split("\0")[:-1]
    details = run("scontrol", "show", "job", job)
    part = leading_part(details)
    own_id, workdir = field(part, "JobId"), field(part, "WorkDir", ".*")
    report: Report = {"owner": owner(), "details": details, "now": int(time.time())}
    if field(part, "BatchFlag") == "0":
        return report
    inside = look_inside(part, look_inside_program)
    settings = saved_environment or inside.pop("environment", None)
    environment = beyond_the_login(settings) if settings else {}
    script = run("scontrol", "write", "batch_script", own_id, "-")
    command = field(part, "Command", ".*")
    arguments = inside.get("arguments", command.split(" ")[1:])
    code = re.sub(r"(?m)(^|\s)#.*", "", script)
    made = paths_in(OUTPUT.findall(code), workdir)
    named = paths_in([code, *arguments, *environment.get("variables", {}).values()], workdir)
    paths = [path for path in named if path not in made]
    commands = inside.get("commands", [])
    sources = [os.path.join(one["folder"], word) for one in commands for word in one["words"]]
    # scontrol fills in the names of the logs, and squeue leaves their patterns.
    streams = {name: run("squeue", "--noheader", "--states=all", f"--jobs={own_id}", f"--Format={name}:4096")
               .partition("\n")[0].strip() for name in ("stdout", "stderr")}
    whole = {**report, **streams, "script": script, "script_path": script_path(command),
             "submit_line": submit_line(part, job.partition("_")[0]), "arguments": inside.get("arguments"),
             "environment": environment or None, "commands": commands, "trouble": inside.get("trouble"),
             "paths": paths, "imports": imports_of(sources + [os.path.join(workdir, path) for path in paths])}
    # The shell may have copied a secret of the environment into a command line.
    exported = [setting for setting in settings or [] if looks_secret(*setting.partition("=")[::2])]
    return dict(withhold(whole, secrets_in("\n".join([script, " ".join(arguments), *exported]))))


def main() -> None:
    os.chdir("/")
    print(json.dumps(describe(sys.argv[1], sys.argv[2])))
