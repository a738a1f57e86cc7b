"""Tells what kind of storage a path lies on."""
from __future__ import annotations

import glob
import os
import re
from typing import Any, Iterator


def drive_models(device: str) -> Iterator[str]:
    """The models of the drives under a block device's folder in /sys, through partitions, RAID and LVM."""
    for model in glob.glob(f"{device}/device/model") or glob.glob(f"{device}/../device/model"):
        with open(model) as text:
            yield text.read().strip()
    for member in glob.glob(f"{device}/slaves/*"):
        yield from drive_models(os.path.realpath(member))


def storage_of(path: str) -> dict[str, Any]:
    mount, kind = "", ""
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            fields = line.split()
            point = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), fields[4])
            if len(point) >= len(mount) and (path + "/").startswith(point.rstrip("/") + "/"):
                mount, kind = point, fields[fields.index("-") + 1]
    device = os.stat(path).st_dev
    drives = drive_models(os.path.realpath(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
    return {"mount": mount, "type": kind, "drives": sorted(set(drives))}
