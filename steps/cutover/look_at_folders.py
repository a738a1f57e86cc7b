#!/usr/bin/env python3
"""For each folder in $FOLDERS: its file system, the room on that, and the times that a rehearsal has left beside it."""

import json
import os
from typing import Any, Dict


def rehearsed_times(folder: str) -> Any:
    try:
        with open(folder + ".rehearsal/times.json") as file:
            return json.load(file)
    except (OSError, ValueError):
        return None


def look_at(folder: str) -> Dict[str, Any]:
    nearest = folder
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    room = os.statvfs(nearest)
    return {"device": os.stat(nearest).st_dev, "free": room.f_bavail * room.f_frsize, "times": rehearsed_times(folder)}


print(json.dumps([look_at(os.path.abspath(folder)) for folder in json.loads(os.environ["FOLDERS"])]))
