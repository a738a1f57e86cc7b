"""Alters a test's own store as someone with write access could, making every hash good again.

forge.py STORE replay OTHER_STORE PHASE    append OTHER_STORE's last approval, as if given to PHASE
forge.py STORE rewrite OLD NEW             replace text in every event
forge.py STORE cache OLD NEW               replace text of the same length in the cached state
forge.py STORE sql STATEMENT               run SQL, and mend nothing
"""

import hashlib
import json
import sqlite3
import sys


def bodies(store):
    return [body for (body,) in store.execute("SELECT body FROM events ORDER BY seq")]


def write_chain(store, events):
    store.execute("DELETE FROM events")
    head = "0" * 64
    for seq, body in enumerate(events, 1):
        head = hashlib.sha256(f"{head}\n{body}\n".encode()).hexdigest()
        store.execute("INSERT INTO events VALUES (?, ?, ?)", (seq, body, head))
    store.execute("UPDATE head SET seq = ?, hash = ?", (len(events), head))


def main(path, action, *arguments):
    with sqlite3.connect(path) as store:
        if action == "sql":
            store.executescript(arguments[0])
        elif action == "cache":
            header, _, rest = store.execute("SELECT bytes FROM cache").fetchone()[0].partition(b"\n")
            state = rest[64:].replace(*map(str.encode, arguments))
            checksum = hashlib.sha256(state).hexdigest().encode()
            store.execute("UPDATE cache SET bytes = ?", (header + b"\n" + checksum + state,))
        elif action == "rewrite":
            write_chain(store, [body.replace(*arguments) for body in bodies(store)])
        else:
            events = bodies(store)
            approval = [event for event in map(json.loads, bodies(sqlite3.connect(arguments[0])))
                        if event["type"] == "approved"][-1]
            approval.update(seq=len(events) + 1, phase=arguments[1])
            write_chain(store, events + [json.dumps(approval, separators=(",", ":"))])


if __name__ == "__main__":
    main(*sys.argv[1:])
