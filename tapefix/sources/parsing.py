"""Python text to lines, comments and `ast`, with each way in which parsing fails put in one line."""

from __future__ import annotations

import ast
import itertools
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tapefix import limits
from tapefix.sources.lines import split_lines
from tapefix.sources.unreadable import Unreadable

_TOKEN = re.compile(
    r"""\#[^\r\n]* | \\(?:\r\n|.) | \r\n | [\r\n()\[\]{}]
    | '''(?:\\.|[^\\])*?(?:'''|\Z) | \"\"\"(?:\\.|[^\\])*?(?:\"\"\"|\Z)
    | '(?:\\\r\n|\\.|[^\\'\r\n])*'? | "(?:\\\r\n|\\.|[^\\"\r\n])*"?""",
    re.VERBOSE | re.DOTALL,
)
_TOO_DEEP = "the code is nested too deeply"
_MOST_BYTES_A_CHARACTER = 1000  # of memory, while it is parsed


class Mark(NamedTuple):
    """A comment, the end of a logical line, or a line break between brackets."""

    kind: Literal["comment", "end", "break"]
    start: int
    end: int


def scan(text: str, at: int = 0) -> Iterator[Mark]:
    """The comments and line ends outside strings. Unlike `tokenize`, it takes text that is not Python."""
    depth = 0
    for token in _TOKEN.finditer(text, at):
        first = text[token.start()]
        if first == "#":
            yield Mark("comment", *token.span())
        elif first in "\r\n":
            yield Mark("break" if depth else "end", *token.span())
        else:
            depth = max(depth + (first in "([{") - (first in ")]}"), 0)


def parse(text: str, path: Path) -> ast.Module:
    """The tree of some text. Raises `Unreadable`, and prints no warning."""
    if len(text) > limits.CODE_CHARACTERS:
        limit = limits.CODE_CHARACTERS // 2**20
        raise Unreadable.at(path, f"the code is larger than the limit of {limit} MiB")
    if "\0" in text:
        raise Unreadable.at(path, "this is binary data, not Python: it has null bytes")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except SyntaxError as error:
        row = min(max(error.lineno or 1, 1), max(len(split_lines(text)), 1))
        raise Unreadable.at(path, _explain(error), row, max(error.offset or 1, 1)) from None
    except RecursionError:
        raise Unreadable.at(path, _TOO_DEEP) from None
    except MemoryError:
        # The parser raises this too when its own stack is full, and before Python 3.12 does not say so.
        reason = _TOO_DEEP if _has_memory_for(text) else "there is not enough memory to parse the code"
        raise Unreadable.at(path, reason) from None
    except ValueError as error:
        raise Unreadable.at(path, f"this is not valid text: {error}") from None
    if deep_row := _too_deep(tree, text):
        raise Unreadable.at(path, f"{_TOO_DEEP}: the limit is {limits.SYNTAX_DEPTH:,} levels", deep_row)
    return tree


def reparse(text: str, path: Path, old_text: str, old_tree: ast.Module) -> ast.Module:
    """As `parse`, but sharing the top-level statements that an edit has neither changed nor moved."""
    old, new, body = split_lines(old_text), split_lines(text), old_tree.body
    changed = [row for row, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
    if not changed or len(text) > limits.CODE_CHARACTERS:
        return parse(text, path)
    # How many statements end by each row after which the text can be cut.
    cuts = {0: 0} | {
        end: count
        for count, (statement, following) in enumerate(itertools.pairwise(body), 1)
        if (end := statement.end_lineno or 0) < following.lineno and not old[end - 1].rstrip().endswith("\\")
    }
    start = max(row for row in cuts if row <= changed[0])
    stop = min((row for row in cuts if row > changed[-1] and len(old) == len(new)), default=None)
    try:
        middle = parse("\n" * start + "".join(new[start:stop]), path)
    except Unreadable:  # the edit may continue the statement before it
        return parse(text, path)
    return ast.Module([*body[: cuts[start]], *middle.body, *(body[cuts[stop] :] if stop else ())], [])


def _has_memory_for(text: str) -> bool:
    try:
        return bool(bytes(_MOST_BYTES_A_CHARACTER * len(text) + 2**24))
    except MemoryError:
        return False


def _too_deep(tree: ast.Module, text: str) -> int | None:
    """A row where the tree passes our limit. Python's own changes with its version and its stack."""
    longest = max(map(len, text.split("\n")))
    level: list[Any] = list(tree.body)
    for levels_left in range(limits.SYNTAX_DEPTH, 0, -1):
        # Each level takes a character, so a node on too few lines need not be opened. That is nearly all.
        rows = levels_left // (longest + 1)
        level = [
            node for node in level if not hasattr(node, "lineno") or node.end_lineno - node.lineno >= rows
        ]
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return None
    return next((node.lineno for node in level if hasattr(node, "lineno")), None)


def _explain(error: SyntaxError) -> str:
    if error.msg.startswith("too many"):
        return f"{_TOO_DEEP} ({error.msg})"
    if error.msg.startswith("Missing parentheses in call to"):
        return "this is Python 2: `print` and `exec` need parentheses in Python 3"
    return f"not valid Python {sys.version_info.major}.{sys.version_info.minor}: {error.msg}"
