"""Lines and columns as the protocol counts them, and what differs between two texts."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence

from lsprotocol import types
from pygls.workspace import PositionCodec

from tapefix.sources.lines import common_ends, split_lines

# An edit may not end inside a CRLF, and reads badly in a preview if it ends inside a word.
_TOKEN = re.compile(r"\r\n|\w+|.", re.DOTALL)


def editor_lines(text: str) -> list[str]:
    """The lines with their ends. The last has no end and may be empty, since a cursor can stand there."""
    return split_lines(text) + [""] * (not text or text.endswith(("\r", "\n")))


def offset_at(lines: Sequence[str], position: types.Position, codec: PositionCodec) -> int:
    """The index in the joined lines of an editor's position. One past its line means the line's end."""
    offset = sum(map(len, lines[: position.line]))
    if position.line < len(lines):
        units = 0
        for character in lines[position.line].rstrip("\r\n"):
            if units >= position.character:
                break
            units += codec.client_num_units(character)
            offset += 1
    return offset


def position_at(lines: Sequence[str], line: int, column: int, codec: PositionCodec) -> types.Position:
    """The editor's position for a line and a column in characters, both from 0."""
    if line >= len(lines):
        line, column = len(lines) - 1, len(lines[-1])
    return types.Position(line, codec.client_num_units(lines[line][:column]))


def _compare(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, range, range]]:
    """Runs of lines in both texts, each with whether they are equal."""
    # Typing changes one spot; trimming the rest keeps difflib's quadratic time away from it.
    head, tail = common_ends(old, new)
    yield True, range(head), range(head)
    matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield tag == "equal", range(head + old_start, head + old_end), range(head + new_start, head + new_end)
    yield True, range(len(old) - tail, len(old)), range(len(new) - tail, len(new))


def surviving_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The index in `new` of each line of `old` that is still there."""
    bare = [[line.rstrip("\r\n") for line in lines] for lines in (old, new)]
    return {
        before: after
        for equal, olds, news in _compare(*bare)
        if equal
        for before, after in zip(olds, news, strict=True)
    }


def text_edits(old: str, new: str, codec: PositionCodec) -> list[types.TextEdit]:
    """Small edits, in order and apart, that turn one text into the other."""
    lines, new_lines = editor_lines(old), editor_lines(new)
    edits = []
    for equal, olds, news in _compare(lines, new_lines):
        if equal:
            continue
        blocks = [(olds, news)]
        if len(olds) == len(news):
            blocks = [(range(a, a + 1), range(b, b + 1)) for a, b in zip(olds, news, strict=True)]
        for rows, new_rows in blocks:
            before = _TOKEN.findall("".join(lines[rows.start : rows.stop]))
            after = _TOKEN.findall("".join(new_lines[new_rows.start : new_rows.stop]))
            head, tail = common_ends(before, after)
            if head == len(before) == len(after):
                continue
            start, end = (_after(lines, rows.start, before[:n], codec) for n in (head, len(before) - tail))
            edits.append(types.TextEdit(types.Range(start, end), "".join(after[head : len(after) - tail])))
    return edits


def _after(lines: Sequence[str], line: int, tokens: list[str], codec: PositionCodec) -> types.Position:
    """The position behind tokens that begin at the start of a line."""
    passed = editor_lines("".join(tokens))
    return position_at(lines, line + len(passed) - 1, len(passed[-1]), codec)
