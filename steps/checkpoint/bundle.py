#!/usr/bin/env python3
"""Runs several modules that were sent as one script. The controller appends the call of `run`."""
from __future__ import annotations

import sys
import types


def run(sources: dict[str, str]) -> None:
    """Each module may import those before it. Then the `main` of each that has one is called, in their order."""
    mains = []
    for name, source in sources.items():
        module = sys.modules[name] = types.ModuleType(name)
        vars(module)["__source__"] = source  # so that it can be sent on to another host
        exec(compile(source, name + ".py", "exec", dont_inherit=True), module.__dict__)
        mains += [module.main] if hasattr(module, "main") else []
    try:
        for main in mains:
            main()
    except OSError as error:
        raise SystemExit(str(error)) from None
