"""Which files are copied, by the rules among the tool's options. The walk applies them, at both ends."""
from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

from job import Job, Refusal

# Options that only mean what they should when the tool walks the whole tree itself.
RSYNC_WALKS = re.compile(r"--(del|max-delete|cvs-|files-from|from0|one-file|prune-|relative|no-r(ecursive)?$|dirs|"
                         r"keep-dirl|copy-dirl|dry-run|list-only|iconv|remove-s|backup|(write|read|only-write)-batch)|"
                         r"-[A-Za-z0-9]*[CFKRbdfkmnx0][A-Za-z0-9]*$")
RCLONE_WALKS = re.compile(r"--(exclude|include|filter|files-from|m..-age|m..-size|max-depth|ignore-case($|=)|links|"
                          r"one-file|delete|dry-run|backup|suffix|create-empty)|-[A-Za-z]*[flnx][A-Za-z]*$")
RULE_OPTIONS = ("--exclude", "--include", "--exclude-from", "--include-from", "--filter", "-f")
CLASSES = {b"alpha": b"A-Za-z", b"digit": b"0-9", b"alnum": b"A-Za-z0-9", b"upper": b"A-Z", b"lower": b"a-z",
           b"xdigit": b"0-9A-Fa-f", b"space": rb" \t-\r", b"blank": rb" \t"}
PIECES = re.compile(rb"\*+|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\.|.", re.DOTALL)


class NotUnderstood(Exception):
    pass


class Rule(NamedTuple):
    includes: bool
    expression: re.Pattern[bytes]  # matches a path with a slash before it, and one after it if it is a folder


def class_expression(inside: bytes) -> bytes:
    negated = inside[:1] in (b"!", b"^")
    members = b""
    for name, low, high in re.findall(rb"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", inside[negated:], re.DOTALL):
        if (name and name not in CLASSES) or (high and high < low):
            raise NotUnderstood
        members += CLASSES[name] if name else re.escape(low) + (b"-" + re.escape(high) if high else b"")
    if not members:
        raise NotUnderstood
    return b"(?!/)[" + b"^" * negated + members + b"]"


def piece_expression(piece: bytes) -> bytes:
    if piece.startswith(b"*"):
        return b"[^/]*" if piece == b"*" else b".*"
    if piece in (b"[", b"\\"):
        raise NotUnderstood
    if piece.startswith(b"["):
        return class_expression(piece[1:-1])
    return b"[^/]" if piece == b"?" else re.escape(piece[-1:])


def rule_of(includes: bool, pattern: bytes, files_only: bool = False) -> Rule:
    start = b"\\A/" if pattern.startswith(b"/") else b"/"
    end = b"\\Z" if files_only else b"/\\Z" if pattern.endswith(b"/") else b"/?\\Z"
    body = pattern[pattern.startswith(b"/"):len(pattern) - pattern.endswith(b"/")]
    if body.startswith(b"**/") and not pattern.startswith(b"/"):
        body = body[3:]
    if body.endswith(b"/***"):
        body, end = body[:-4], b"/(?:.*/)?\\Z" if pattern.endswith(b"/") else b"/"
    if not body or b"***" in body or b"//" in pattern:
        raise NotUnderstood
    has_wildcards = re.search(rb"[*?[]", pattern)
    middle = b"".join(map(piece_expression, PIECES.findall(body))) if has_wildcards else re.escape(body)
    return Rule(includes, re.compile(start + middle + b"(?<!/)" + end, re.DOTALL))


def lines_of(path: bytes) -> list[bytes]:
    try:
        with open(path, "rb") as file:
            return [line for line in re.split(rb"[\r\n]", file.read()) if line and line[:1] not in b"#;"]
    except OSError as problem:
        raise Refusal(f"the rules in {os.fsdecode(path)} cannot be read: {problem.strerror}",
                      "That file must be on the step's host.") from None


def rsync_rules(option: str, value: bytes, depth: int = 0) -> Iterator[Rule]:
    if value == b"!" or depth > 8:
        raise NotUnderstood
    if option.endswith("-from"):
        for line in lines_of(value):
            yield from rsync_rules(option[:-len("-from")], line)
    elif option in ("--exclude", "--include"):
        if value[:2] in (b"+ ", b"- "):
            yield rule_of(value[:1] == b"+", value[2:])
        elif value:
            yield rule_of(option == "--include", value)
    else:
        parts = re.fullmatch(rb"(\+|-|\.|include|exclude|merge)[ _](.+)", value, re.DOTALL)
        if not parts:
            raise NotUnderstood
        if parts[1] in (b".", b"merge"):
            for line in lines_of(parts[2]):
                yield from rsync_rules(option, line, depth + 1)
        else:
            yield rule_of(parts[1] in (b"+", b"include"), parts[2])


def rclone_rules(option: str, value: bytes) -> Iterator[Rule]:
    if option != "--exclude" or re.search(rb"[{[\\]|\*\*\*|\*\*/|/\Z", value):
        raise NotUnderstood
    yield rule_of(False, value, files_only=True)


class Selection(NamedTuple):
    rules: list[Rule]
    follows: str  # which links: all, unsafe, or empty for none
    options: list[str]  # those that are left for the tool
    tool_walks: str  # the option for whose sake the tool first copies the tree in one piece; else empty

    def leaves_out(self, path: str) -> bool:
        """`path` is not encoded. Its parents are taken to be selected."""
        if not self.rules:
            return False
        text = b"/" + os.fsencode(path)
        return not next((rule.includes for rule in self.rules if rule.expression.search(text)), True)

    def follows_link(self, path: str, link: str) -> bool:
        if self.follows != "unsafe":
            return self.follows == "all"
        first = os.path.normpath(os.path.join(os.path.dirname(path), link)).split("/")[0]
        # rsync also distrusts a `..` that follows a name, which could be a link.
        return first in ("", "..") or ".." in re.sub(r"\A(\.\./)*(\.\.\Z)?", "", link).split("/")


def exclusions_of(job: Job) -> list[Rule]:
    rules = []
    for pattern in job.excludes:
        try:
            rules.append(rule_of(False, os.fsencode(pattern)))
        except NotUnderstood:
            raise Refusal(f"'{pattern}' in `exclude` is not a pattern", "Put a \\ before a [ that is meant.") from None
    return rules


def selection_of(job: Job) -> Selection:
    is_rsync = job.tool == "rsync"
    rules: list[Rule] = []
    others, misunderstood = [], ""
    words = iter(job.options)
    for word in words:
        option, equals, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:3], word[2:])
        if option not in RULE_OPTIONS:
            others.append(word)
            continue
        text = os.fsencode(value if equals else next(words, ""))
        try:
            rules += rsync_rules(option, text) if is_rsync else rclone_rules(option, text)
        except NotUnderstood:
            misunderstood = misunderstood or word
    follows = "unsafe" if "--copy-unsafe-links" in others else ""
    if any(re.fullmatch(r"--copy-links|-[A-Za-z]*L[A-Za-z]*", word) for word in others):
        follows = "all"
    tool_walks = misunderstood or next(filter((RSYNC_WALKS if is_rsync else RCLONE_WALKS).match, others), "")
    # A rule that is not understood may take a file back in, and that file would then go unproven.
    if misunderstood or any(re.match(r"--cvs-|-[A-Za-z0-9]*[CFf][A-Za-z0-9]*$", word) for word in others):
        rules = []
    return Selection(exclusions_of(job) + rules, follows, others, tool_walks)
