"""The brackets, comments, strings and line ends of a piece of Python, which `ast` does not keep."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

NEWLINE = re.compile(r"\r\n|\r|\n")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LONE_RETURN = re.compile(r"\r(?!\n)")


class Lexeme(NamedTuple):
    """`depth` counts the brackets around it. A line end after a backslash is no `newline`."""

    kind: Literal["open", "close", "comment", "string", "newline"]
    start: int
    end: int
    depth: int


def lexemes(text: str) -> Iterator[Lexeme]:
    """The lexemes of any text that starts outside a string, however it is indented or cut short."""
    # Columns after non-ASCII text are wrong in some releases of 3.12, and the bracket in front
    # switches indentation off.
    plain = "(" + _LONE_RETURN.sub("\n", _NOT_ASCII.sub("x", text)) + "\n)"
    rows = [0, *accumulate((len(line) + 1 for line in plain.split("\n")), initial=-1)]
    depth, formatted = -1, list[int]()
    try:
        for token in tokenize.generate_tokens(io.StringIO(plain).readline):
            start, end = rows[token.start[0]] + token.start[1], rows[token.end[0]] + token.end[1]
            name = tokenize.tok_name[token.type]
            if start >= len(text):
                return
            if name.endswith("STRING_START"):
                formatted.append(start)
            elif name.endswith("STRING_END"):
                start = formatted.pop()
                if not formatted:
                    yield Lexeme("string", start, end, depth)
            elif formatted:
                continue
            elif name == "STRING":
                yield Lexeme("string", start, end, depth)
            elif name == "COMMENT":
                yield Lexeme("comment", start, start + len(token.string.rstrip("\r")), depth)
            elif name in ("NL", "NEWLINE"):
                end = text.find("\n", start, start + 2) + 1 or start + 1
                yield Lexeme("newline", end - 1 - text.endswith("\r\n", 0, end), end, depth)
            elif name == "OP" and token.string in "([{":
                if start >= 0:
                    yield Lexeme("open", start, end, depth)
                depth += 1
            elif name == "OP" and token.string in ")]}":
                depth -= 1
                yield Lexeme("close", start, end, depth)
    except (tokenize.TokenError, SyntaxError):
        return


def comments(text: str) -> list[str]:
    """The comments in `text`, in order."""
    if "#" not in text:
        return []
    return [text[each.start : each.end] for each in lexemes(text) if each.kind == "comment"]


def without_comments(text: str) -> str:
    for each in reversed([each for each in lexemes(text) if each.kind == "comment"] if "#" in text else []):
        text = text[: each.start].rstrip(" \t") + text[each.end :]
    return text


def needs_brackets(text: str) -> bool:
    """Whether `text` breaks a line outside any bracket of its own."""
    if not NEWLINE.search(text):
        return False
    return any(each.kind == "newline" and each.depth == 0 for each in lexemes(text))


def is_parenthesised(text: str) -> bool:
    """Whether one pair of parentheses holds all of `text`."""
    closers = (each.end for each in lexemes(text) if each.kind == "close" and each.depth == 0)
    return text.startswith("(") and next(closers, 0) == len(text)


def indentation(text: str, start: int = 0) -> str:
    """The spaces and tabs at `start`."""
    end = start
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    return text[start:end]


def reindented(text: str, old: str, new: str) -> str:
    """`text` with `new` in place of `old` at the start of each line that is not inside a string."""
    if old == new:
        return text
    strings = [(each.start, each.end) for each in lexemes(text) if each.kind == "string"]

    def replace(match: re.Match[str]) -> str:
        return old if any(start < match.start() < end for start, end in strings) else new

    return re.sub(rf"(?:\A|(?<=[\r\n])){re.escape(old)}(?=[^\r\n])", replace, text)
