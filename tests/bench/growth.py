"""What grows with use: a year of hourly checks, and long lists of items. All hosts are local."""

import json
import os
import pwd
import resource
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from figures import judge, median_of
from offline import seconds_of
from support.forge import bodies, write_chain

HOURS_IN_A_YEAR = 8760


def write_migration(folder, hosts, steps):
    (folder / "hosts.ini").write_text(f"[gpu]\nn[1:{hosts}] ansible_connection=local migrate_spool={folder}/spool\n")
    first = steps[0].get("steps", steps)[0]
    gate = {"criteria": [{"id": "ran", "value": f"{first['id']}.exit_code", "equals": 0}]}
    (folder / "migration.yaml").write_text(json.dumps({
        "version": 1, "name": "bench", "inventory": "hosts.ini",
        "people": {"operator": {"login": pwd.getpwuid(os.getuid()).pw_name}},
        "owners": {"platform": {"people": ["operator"]}},
        "phases": [{"id": "phase1", "owner": "platform", "steps": steps, "gate": gate}]}))


def cpu_seconds_of(folder, *words):
    """Of the controller, and of the local hosts' shells that it has waited for."""
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    seconds_of([os.environ["MIGRATE"], "-C", folder, *words])
    return used() - before


def repeat_last_check(path, times):
    """A real year of checks would take an hour, so the last one's events are written again."""
    with closing(sqlite3.connect(path)) as store, store:
        events = bodies(store)
        start = max(index for index, body in enumerate(events) if '"type":"run.started"' in body)
        for body in events[start:] * times:
            events.append(json.dumps({**json.loads(body), "seq": len(events) + 1}, separators=(",", ":")))
        write_chain(store, events)


def year(options):
    print("a year of hourly checks: 3 steps on 16 hosts, in CPU seconds")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = folder / ".migrate/state.db"
        write_migration(folder, 16, [{"id": f"look{n}", "hosts": "gpu", "effect": "read", "run": "uname -r"}
                                     for n in range(3)])
        cpu_seconds_of(folder, "run", "phase1")

        def times():
            return {verb: median_of(9, lambda: cpu_seconds_of(folder, verb)) for verb in ("check", "status")}

        first = times()
        size = store.stat().st_size
        repeat_last_check(store, HOURS_IN_A_YEAR)
        print(f"  an unchanged check adds {(store.stat().st_size - size) / HOURS_IN_A_YEAR:.0f} bytes")
        last = times()
    for verb in first:
        print(f"  {verb}: {first[verb]:.3f} s on the first day, {last[verb]:.3f} s after a year")
        judge(f"{verb}, times its first day's", last[verb] / first[verb], at_most=2)


def groups(options):
    print("a group of five changes for each of many items, 16 at a time on one host, in CPU seconds")
    taken = {}
    for count in (1000, 10000):
        with tempfile.TemporaryDirectory() as name:
            steps = [{"id": f"step{n}", "hosts": "gpu", "run": "true"} for n in range(5)]
            group = {"id": "each", "for_each": [f"item{n}" for n in range(count)], "parallel": 16, "steps": steps}
            write_migration(Path(name), 1, [group])
            taken[count] = cpu_seconds_of(name, "run", "phase1")
        print(f"  {count} items: {taken[count]:.1f} s")
    judge("times the cost of a tenth of the items", taken[10000] / taken[1000], at_most=10)


def items(options):
    print("one change for each of many items, on one host, in CPU seconds")
    taken = {}
    for count in (5000, 50000):
        with tempfile.TemporaryDirectory() as name:
            step = {"id": "each", "hosts": "gpu", "for_each": [f"item{n}" for n in range(count)], "run": "true"}
            write_migration(Path(name), 1, [step])
            taken[count] = {"run": cpu_seconds_of(name, "run", "phase1"),
                            "status": median_of(5, lambda: cpu_seconds_of(name, "status"))}
        print(f"  {count} items: " + ", ".join(f"{verb} {seconds:.2f} s" for verb, seconds in taken[count].items()))
    for verb in taken[5000]:
        judge(f"{verb}, times that of a tenth of the items", taken[50000][verb] / taken[5000][verb], at_most=10)
