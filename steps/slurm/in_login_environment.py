"""Runs the Python program in the first argument with what this account has on logging in: its profile, its modules."""

import os
import shutil
import subprocess
import sys

MARK = b"\0\0environment\0"
PRINT_ENVIRONMENT = r"printf '\0\0environment\0'; /usr/bin/env -0"


def main() -> None:
    # The C locale was meant only for reading tools' output.
    own = {name: value for name, value in os.environ.items() if name != "LC_ALL" and not name.startswith("SUDO_")}
    try:
        shell = subprocess.run(["bash", "--login", "-c", PRINT_ENVIRONMENT], env=own, stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"the login shell of the job's owner failed: {error}")
    settings = (os.fsdecode(setting).partition("=") for setting in shell.stdout.partition(MARK)[2].split(b"\0"))
    # A profile that ends in `exec zsh` never reaches the command.
    environment = {name: value for name, equals, value in settings if name and equals} or dict(own)
    # Debian's profile resets PATH. The step's own Slurm must still be the one that is found.
    folders = environment.get("PATH", own["PATH"]).split(":")
    programs = [shutil.which(name) for name in ("srun", "sbatch")]
    slurm = [os.path.dirname(path) for path in programs if path]
    environment["PATH"] = ":".join(dict.fromkeys([folder for folder in slurm if folder not in folders] + folders))
    environment.update({name: value for name, value in own.items() if name.startswith("SLURM_")})
    os.execve(sys.executable, [sys.executable, "-I", "-c", *sys.argv[1:]], environment)


main()
