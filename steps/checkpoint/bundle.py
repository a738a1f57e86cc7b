#!/usr/bin/env python3
"""Runs several modules that were sent as one script. The controller appends the call of `run`."""
from __future__ import annotations

import sys
import types


def run(sources: dict[str, str]) -> None:
    """Each module may import those before it. The last one has the `main`."""
    for name, source in sources.items():
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name + ".py", "exec", dont_inherit=True), module.__dict__)
    try:
        module.main()
    except OSError as error:
        raise SystemExit(str(error)) from None
