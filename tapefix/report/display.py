"""Paths, counts, colours and untrusted text as they are shown to a person."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from tapefix.findings import Span

# Control characters, line separators, overrides of the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "frame": "1;34",
    "bold": "1",
    "added": "32",
    "removed": "31",
    "hunk": "36",
}


def printable(text: str) -> str:
    """Text on one line that a terminal shows and does not obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", "    "))


def width(text: str) -> int:
    """How many columns of a terminal printable text takes."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def paint(text: str, style: str, color: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color and text else text


def count(number: int, noun: str) -> str:
    """As in "no tapes", "1 tape" and "1,200 tapes"."""
    return f"1 {noun}" if number == 1 else f"{f'{number:,}' if number else 'no'} {noun}s"


def filename(path: Path) -> str:
    """The path from the current folder if it lies below it, or else whole, with forward slashes."""
    here = os.getcwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def place(span: Span, *, column: bool = False) -> str:
    """As in "train.py:14", "train.py:14:9" and "train.ipynb:cell 3:14"."""
    cell = f":cell {span.cell}" if span.cell else ""
    name = printable(filename(span.path))
    lead = "./" * name.lstrip().startswith("::")  # which would start a command to a CI runner
    return f"{lead}{name}{cell}:{span.start.row}" + f":{span.start.column}" * column
