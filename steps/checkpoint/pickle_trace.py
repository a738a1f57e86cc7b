"""Reads a pickle without unpickling it: its opcodes are only traced, so no name in it is imported or called."""
from __future__ import annotations

import pickletools
from typing import Any


class Call:
    """What a pickle would have built by calling `name`."""

    __slots__ = ("name", "arguments", "fields")

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name = name
        self.arguments = arguments
        self.fields: dict[Any, Any] = {}


def fill(target: Any, pairs: list[Any]) -> None:
    (target.fields if isinstance(target, Call) else target).update(zip(pairs[::2], pairs[1::2]))


def trace(pickle: bytes) -> Any:
    """The pickle's data, with a Call wherever loading it would run code."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickle):
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name == "MEMOIZE" or name.endswith("PUT"):
            memo[len(memo) if name == "MEMOIZE" else argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name not in ("PROTO", "FRAME", "STOP"):
            before = opcode.stack_before
            if pickletools.markobject in before:
                start = marks.pop() - before.index(pickletools.markobject)
            else:
                start = len(stack) - len(before)
            taken = stack[start:]
            del stack[start:]
            stack += [outcome_of(name, argument, taken)] * len(opcode.stack_after)
    return stack[-1]


def outcome_of(name: str, argument: Any, taken: list[Any]) -> Any:
    if name in ("SETITEM", "SETITEMS"):
        fill(taken[0], taken[1:])
    elif name in ("APPEND", "APPENDS") and isinstance(taken[0], list):
        taken[0] += taken[1:]
    elif name == "BUILD" and isinstance(taken[0], Call) and isinstance(taken[1], dict):
        taken[0].fields.update(taken[1])
    elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        return Call(taken[0].name, taken[1])
    elif name in ("GLOBAL", "STACK_GLOBAL"):
        return Call(argument or " ".join(taken))
    elif name == "BINPERSID":
        return Call("storage", taken[0])
    elif "TUPLE" in name:
        return tuple(taken)
    elif name.endswith("LIST"):
        return taken
    elif name.endswith("DICT"):
        return dict(zip(taken[::2], taken[1::2]))
    elif name in ("NEWTRUE", "NEWFALSE"):
        return name == "NEWTRUE"
    return taken[0] if taken else argument
