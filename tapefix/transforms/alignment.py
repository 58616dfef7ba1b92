"""Keep continuation lines where their author had them, relative to the bracket that they continue."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tapefix.transforms.lexemes import NEWLINE, indentation, lexemes
from tapefix.transforms.splices import Splice, spliced


class _Line(NamedTuple):
    """A line inside brackets. `opener` is the bracket, and `opener_line` the start of that one's line."""

    start: int
    opener: int
    opener_line: int


class _Style(NamedTuple):
    """`extra` follows the bracket's column if `aligned`, else the indentation of the bracket's line."""

    aligned: bool
    extra: str


def realigned(old: str, new: str) -> str:
    """`new`, a rewrite of the logical line `old`, with each continuation line moved as its bracket moved."""
    if not NEWLINE.search(new.rstrip()):
        return new
    # A rewrite keeps the indentation of the lines that it copies, which tells where each came from.
    styles: dict[tuple[str, bool], set[_Style | None]] = {}
    for line in _continuations(old):
        styles.setdefault(_key(old, line), set()).add(_style(old, line))
    moved: dict[int, Splice] = {}
    for line in _continuations(new):
        found = styles.get(_key(new, line), set())
        if len(found) != 1 or (style := next(iter(found))) is None:
            continue
        was = indentation(new, line.opener_line)
        indent = moved[line.opener_line].text if line.opener_line in moved else was
        if style.aligned:
            indent += " " * (line.opener + 1 - line.opener_line - len(was))
        moved[line.start] = Splice(
            line.start, line.start + len(indentation(new, line.start)), indent + style.extra
        )
    return spliced(new, moved.values())


def _continuations(text: str) -> Iterator[_Line]:
    openers: list[int] = []
    for each in lexemes(text):
        if each.kind == "open":
            openers.append(each.start)
        elif each.kind == "close" and openers:
            openers.pop()
        elif each.kind == "newline" and openers and text[each.end :].lstrip(" \t")[:1] not in "\r\n":
            opener = openers[-1]
            yield _Line(each.end, opener, max(text.rfind(end, 0, opener) for end in "\r\n") + 1)


def _key(text: str, line: _Line) -> tuple[str, bool]:
    indent = indentation(text, line.start)
    return indent, text[line.start + len(indent)] in ")]}"


def _style(text: str, line: _Line) -> _Style | None:
    indent, outer = indentation(text, line.start), indentation(text, line.opener_line)
    if not indent.startswith(outer):
        return None
    column = outer + " " * (line.opener + 1 - line.opener_line - len(outer))
    hangs = text[line.opener + 1 :].lstrip(" \t")[0] in "#\r\n"
    if not hangs and indent.startswith(column):
        return _Style(True, indent[len(column) :])
    return _Style(False, indent[len(outer) :])
