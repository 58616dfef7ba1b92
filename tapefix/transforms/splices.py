"""Replacements of text by offset, and their way to the edits of a report."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from tapefix.findings import Edit
from tapefix.transforms.lexemes import NEWLINE, indentation
from tapefix.transforms.outline import Outline, Stretch
from tapefix.transforms.refusal import CannotRender

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WORD = re.compile(r"[\w.]+|\r\n|.", re.DOTALL)


IMPORT_AFTER, IMPORT_BEFORE, BEFORE = -3, -2, -1


def rank_after(depth: int) -> int:
    """The rank of lines after a statement: what ends an inner block comes first."""
    return IMPORT_AFTER - depth


class Splice(NamedTuple):
    """Text for a stretch. It goes wherever `owner` goes, and `rank` orders insertions at one offset.

    Lines that are put beside their owner have a rank below zero.
    """

    start: int
    end: int
    text: str
    owner: ast.AST | None = None
    rank: int = 0


def in_order(splices: Iterable[Splice]) -> list[Splice]:
    ordered = sorted(splices, key=lambda splice: (splice.start, splice.end, splice.rank))
    if any(first.end > second.start for first, second in zip(ordered, ordered[1:], strict=False)):
        raise CannotRender("two changes overlap")
    return ordered


def spliced(text: str, splices: Iterable[Splice], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with the splices applied."""
    parts = []
    for splice in in_order(splices):
        parts += [text[start : splice.start], splice.text]
        start = splice.end
    return "".join([*parts, text[start:end]])


def narrowed(text: str, splice: Splice) -> Iterator[Splice]:
    """The splice as smaller ones that leave out the lines, and the ends of lines, that it does not change."""
    old, new = _LINE.findall(text[splice.start : splice.end]), _LINE.findall(splice.text)
    starts = list(accumulate(map(len, old), initial=splice.start))
    for tag, first, last, new_first, new_last in SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        if tag == "equal":
            continue
        before, after = _WORD.findall("".join(old[first:last])), _WORD.findall(
            "".join(new[new_first:new_last])
        )
        head = _common(before, after)
        tail = _common(before[head:][::-1], after[head:][::-1])
        yield splice._replace(
            start=starts[first] + len("".join(before[:head])),
            end=starts[last] - len("".join(before[len(before) - tail :])),
            text="".join(after[head : len(after) - tail]),
        )


def _common(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def settled(outline: Outline, splices: Iterable[Splice], within: Stretch) -> list[Splice]:
    """The splices in order, those that touch made one, and no run of blank lines grown by a deletion."""
    merged: list[Splice] = []
    for splice in in_order(splices):
        between = outline.text[merged[-1].end : splice.start] if merged else ""
        if merged and not between:
            merged[-1] = merged[-1]._replace(end=splice.end, text=merged[-1].text + splice.text)
        elif (
            merged
            and between.isspace()
            and _drops_lines(outline, merged[-1])
            and _drops_lines(outline, splice)
        ):
            merged[-1] = merged[-1]._replace(end=splice.end)
        else:
            merged.append(splice)
    for index, splice in enumerate(merged):
        if _drops_lines(outline, splice):
            start, end = _with_spare_blanks(outline, splice, within)
            floor = merged[index - 1].end if index else within.start
            ceiling = merged[index + 1].start if index + 1 < len(merged) else within.end
            merged[index] = splice._replace(start=max(start, floor), end=min(end, ceiling))
    return merged


def _drops_lines(outline: Outline, splice: Splice) -> bool:
    starts_line = outline.line(splice.start).start == splice.start
    return not splice.text and starts_line and outline.text[splice.end - 1] in "\r\n"


def _with_spare_blanks(outline: Outline, splice: Splice, within: Stretch) -> tuple[int, int]:
    above, below = [splice.start], [splice.end]
    while above[-1] > within.start and outline.is_blank(above[-1] - 1):
        above.append(outline.line(above[-1] - 1).start)
    while below[-1] < within.end and outline.is_blank(below[-1]):
        below.append(outline.line(below[-1]).end)
    depth = len(indentation(outline.text, splice.start))
    if below[-1] == within.end or len(indentation(outline.text, below[-1])) < depth:
        return above[-1], splice.end
    previous = outline.line_text(above[-1] - 1)
    if above[-1] == within.start or (len(indentation(previous)) < depth and ":" in previous):
        return splice.start, below[-1]
    return splice.start, below[min(len(above), len(below)) - 1]


def to_edits(outline: Outline, splices: Iterable[Splice]) -> list[Edit]:
    """Sorted edits, each inside one cell, that leave the end of the file or cell as it was."""
    cells: dict[Stretch, list[Splice]] = {}
    for splice in splices:
        cells.setdefault(outline.cell(splice.start), []).append(splice)
    edits = []
    for cell in sorted(cells):
        kept: list[Splice] = []
        for splice in settled(outline, cells[cell], cell):
            if kept and kept[-1].end == splice.start:
                splice = splice._replace(start=kept[-1].start, text=kept.pop().text + splice.text)
            if splice.end > len(outline.source.text):
                splice = _before_last_newline(outline, splice)
            kept.append(splice)
        edits += [
            outline.source.edit(splice.start, splice.end, splice.text)
            for splice in kept
            if splice.text != outline.text[splice.start : splice.end]
        ]
    return edits


def _before_last_newline(outline: Outline, splice: Splice) -> Splice:
    """The same change, said without the last line end, which the file does not have."""
    start, end, text = splice.start, len(outline.source.text), splice.text
    if start and (start > end or not text):
        newline = outline.newline(start - 1)
        start, text = start - len(newline), newline + text
    last = [match.start() for match in NEWLINE.finditer(text) if match.end() == len(text)]
    return splice._replace(start=start, end=end, text=text[: last[0]] if last else text)
