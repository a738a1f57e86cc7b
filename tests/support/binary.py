"""The one way in which tests call the real binary, which $MIGRATE names."""

import os
import subprocess
from pathlib import Path

DEADLINE = 900


def path():
    return Path(os.environ["MIGRATE"]).resolve()


def command(*words, folder=None):
    """The command line, for a test that starts the process itself."""
    return [str(word) for word in (path(), *(["-C", folder] if folder else []), *words)]


def migrate(*words, folder=None, expect=None, merge=False, text=True, **options):
    """Runs it to its end. `expect` is the exit code that it must give, and `merge` puts stderr into stdout."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(command(*words, folder=folder), stdout=subprocess.PIPE, text=text, timeout=DEADLINE,
                          stderr=subprocess.STDOUT if merge else subprocess.PIPE, **options)
    if expect is not None and done.returncode != expect:
        raise AssertionError(f"{words} exited {done.returncode}, not {expect}:\n{done.stdout}{done.stderr or ''}")
    return done
