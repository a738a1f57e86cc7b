"""Makes the request's `calls` of kubectl side by side, and prints what each gave as JSON. Nothing is judged here."""
from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import kubectl

AT_ONCE = 6


def pruned(tree: Any, paths: list[list[str]]) -> Any:
    """Only what lies along those paths. A path goes through a list into each of its items."""
    if [] in paths or not isinstance(tree, (dict, list)):
        return tree
    if isinstance(tree, list):
        return [pruned(item, paths) for item in tree]
    below = {key: [path[1:] for path in paths if path[0] == key] for key in tree}
    return {key: pruned(tree[key], rest) for key, rest in below.items() if rest}


def objects_in(output: str, keep: list[str]) -> list[Any]:
    """kubectl prints one object, a list, or several objects in a row."""
    objects = []
    while output.strip():
        thing, end = json.JSONDecoder().raw_decode(output.lstrip())
        output = output.lstrip()[end:]
        objects += thing["items"] if thing.get("kind", "").endswith("List") else [thing]
    paths = [path.split(".") for path in ["kind", *keep]] if keep else [[]]
    return [kubectl.fit_to_log(pruned(thing, paths)) for thing in objects]


def reply_to(call: dict[str, Any]) -> dict[str, Any]:
    ran = kubectl.run(call["words"], call["input"])
    text = ran.out.decode(errors="replace")
    if "--output=json" not in call["words"]:
        return {"code": ran.code, "err": ran.err, "text": kubectl.without_secrets(text)}
    try:
        return {"code": ran.code, "err": ran.err, "objects": objects_in(text, call["keep"])}
    except ValueError:
        return {"code": ran.code or 1, "err": ran.err or "kubectl did not print JSON"}


def main() -> None:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        print(json.dumps({"replies": list(pool.map(reply_to, kubectl.REQUEST["calls"]))}, separators=(",", ":")))
