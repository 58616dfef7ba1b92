"""Places of expressions inside f-strings, which Python 3.11 gives only roughly."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from tapefix.transforms.lexemes import NEWLINE, lexemes
from tapefix.transforms.refusal import CannotRender

_OPENING = re.compile(r"([A-Za-z]*)(\"\"\"|'''|\"|')")


def offsets_in(text: str, node: ast.expr) -> tuple[int, int]:
    """The start and end, in characters, of a node that was parsed from `text`."""
    starts = [0, *(match.end() for match in NEWLINE.finditer(text))]

    def offset(row: int | None, column: int | None) -> int:
        start = starts[(row or 1) - 1]
        return start + len(text[start:].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def quote_at(text: str, offset: int) -> str:
    """The quote of the literal that holds `offset`, among the adjacent literals of `text`."""
    starts = [each.start for each in lexemes(text) if each.kind == "string" and each.start <= offset]
    opening = _OPENING.match(text, starts[-1])
    return opening[2] if opening else ""


def locate_fields(string: ast.JoinedStr, text: str, base: int) -> dict[ast.AST, tuple[int, int]]:
    """The places of the expressions in an f-string whose text, `text`, starts at `base`."""
    places: dict[ast.AST, tuple[int, int]] = {}
    starts = _field_starts(text)
    passed = 0
    for value in _values(string):
        for start in starts:
            if start >= passed and (found := _field(text, start, value)):
                break
        else:
            raise CannotRender("an expression could not be found in its f-string")
        field, parsed = found
        passed = start + len(field) - 2
        pairs = [(value, parsed)]
        while pairs:
            ours, theirs = pairs.pop()
            if isinstance(theirs, ast.expr):
                first, last = offsets_in(field, theirs)
                if first == 0:  # A bare tuple took in the parentheses that it was parsed with.
                    first, last = len(field) - len(field[1:].lstrip()), len(field[:-1].rstrip())
                places[ours] = base + start - 1 + first, base + start - 1 + last
            if not isinstance(ours, ast.JoinedStr):
                pairs += zip(ast.iter_child_nodes(ours), ast.iter_child_nodes(theirs), strict=True)  # type: ignore[arg-type]
    return places


def _values(string: ast.JoinedStr) -> Iterator[ast.expr]:
    for part in string.values:
        if isinstance(part, ast.FormattedValue):
            yield part.value
            if isinstance(part.format_spec, ast.JoinedStr):
                yield from _values(part.format_spec)


def _field_starts(text: str) -> Iterator[int]:
    for each in lexemes(text):
        opening = _OPENING.match(text, each.start) if each.kind == "string" else None
        if opening and "f" in opening[1].lower():
            for braces in re.compile(r"\{+").finditer(text, each.start, each.end):
                if len(braces[0]) % 2:
                    yield braces.end()


def _field(text: str, start: int, value: ast.expr) -> tuple[str, ast.expr] | None:
    wanted = ast.dump(value)
    for end in re.compile(r"[}!:=]").finditer(text, start):
        field = f"({text[start : end.start()]})"
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(field, mode="eval").body
        except SyntaxError:
            continue
        if ast.dump(parsed) == wanted:
            return field, parsed
    return None
