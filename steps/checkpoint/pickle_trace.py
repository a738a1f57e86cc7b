"""Reads a pickle without unpickling it: its opcodes are only traced, so no name in it is imported or called."""
from __future__ import annotations

import pickletools
from typing import Any, Callable


class Call:
    """What a pickle would have built by calling `name`."""

    __slots__ = ("name", "arguments", "fields")

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name = name
        self.arguments = arguments
        self.fields: dict[Any, Any] = {}


def fill(taken: list[Any]) -> Any:
    target = taken[0]
    (target.fields if isinstance(target, Call) else target).update(zip(taken[1::2], taken[2::2]))
    return target


def extend(taken: list[Any]) -> Any:
    if isinstance(taken[0], list):
        taken[0] += taken[1:]
    return taken[0]


def set_state(taken: list[Any]) -> Any:
    if isinstance(taken[0], Call) and isinstance(taken[1], dict):
        taken[0].fields.update(taken[1])
    return taken[0]


# What an opcode makes of the values that it takes from the stack. Any other leaves the first of them, or its argument.
OUTCOMES: dict[str, Callable[[list[Any]], Any]] = {
    **dict.fromkeys(("SETITEM", "SETITEMS"), fill),
    **dict.fromkeys(("APPEND", "APPENDS"), extend),
    **dict.fromkeys(("REDUCE", "NEWOBJ", "NEWOBJ_EX"), lambda taken: Call(taken[0].name, taken[1])),
    **dict.fromkeys(("EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"), tuple),
    **dict.fromkeys(("EMPTY_LIST", "LIST"), list),
    **dict.fromkeys(("EMPTY_DICT", "DICT"), lambda taken: dict(zip(taken[::2], taken[1::2]))),
    "BUILD": set_state,
    "STACK_GLOBAL": lambda taken: Call(" ".join(taken)),
    "BINPERSID": lambda taken: Call("storage", taken[0]),
    "NEWTRUE": lambda _: True,
    "NEWFALSE": lambda _: False,
}


def trace(pickle: bytes) -> Any:
    """The pickle's data, with a Call wherever loading it would run code."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickle):
        name, before = opcode.name, opcode.stack_before
        if name == "MEMOIZE":
            memo[len(memo)] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET", "GET"):
            stack.append(memo[argument])
        elif name in ("BINPUT", "LONG_BINPUT", "PUT"):
            memo[argument] = stack[-1]
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "GLOBAL":
            stack.append(Call(str(argument)))
        elif name not in ("PROTO", "FRAME", "STOP"):
            if pickletools.markobject in before:
                start = marks.pop() - before.index(pickletools.markobject)
            else:
                start = len(stack) - len(before)
            taken = stack[start:]
            outcome = OUTCOMES[name](taken) if name in OUTCOMES else taken[0] if taken else argument
            stack[start:] = [outcome] * len(opcode.stack_after)
    return stack[-1]
