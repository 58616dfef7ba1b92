"""The parts of a file that libcst parses, and the way from their nodes to `ast` nodes and to edits."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, product

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from tapefix.findings import Edit
from tapefix.sources import Source
from tapefix.sources.lines import LINE_END, common_ends, split_lines
from tapefix.sources.parsing import scan
from tapefix.transforms.refusal import CannotRender

Spans = dict[cst.CSTNode, tuple[int, int]]

_WORD = re.compile(r"[\w.]+|\r\n|.", re.DOTALL)
_MARGIN = re.compile(r"(?m)^[ \t]*\f")


class Parse:
    """Some lines as a tree. Trees do not change, so every repair of these lines shares one."""

    def __init__(self, text: str) -> None:
        try:
            self.module = cst.parse_module(text).with_changes(has_trailing_newline=True)
        except cst.ParserSyntaxError:
            raise CannotRender("libcst cannot read the code around it") from None
        self.text, self.code = text, self.module.code

    @cached_property
    def spans(self) -> Spans:
        """Where each node starts and ends in the text, without its parentheses."""
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        rows = [0, *accumulate(map(len, split_lines(self.code)), initial=0)]
        offsets = _offsets(self.code, self.text)
        spans = {}
        for node, at in positions.items():
            start, end = rows[at.start.line] + at.start.column, rows[at.end.line] + at.end.column
            spans[node] = offsets[start], offsets[end - 1] + 1
        return spans

    @cached_property
    def _in_order(self) -> list[cst.CSTNode]:
        return sorted(self.spans, key=lambda node: (self.spans[node][0], -self.spans[node][1]))

    def nodes_from(self, start: int, end: int) -> Iterator[cst.CSTNode]:
        """The nodes that start in a stretch of the text, outer ones first."""
        first, last = (bisect_left(self._in_order, at, key=lambda n: self.spans[n][0]) for at in (start, end))
        return iter(self._in_order[first:last])


@lru_cache(maxsize=64)
def _parse(text: str, occurrence: int) -> Parse:
    """Lines that a file repeats get a tree for each occurrence, since nodes are told apart by identity."""
    return Parse(text)


class Fragment:
    """Neighbouring top-level statements with the lines around them, or one method below a made-up header.

    `module` is what they have become, and `zero` the offset in the file at which their parse would start.
    """

    def __init__(self, source: Source, start: int, end: int, indent: str | None, header: str = "") -> None:
        self._source, self.start, self.end = source, start, end
        self.opens_cell, self.closes_cell = (at in source.cell_around(start) for at in (start, end))
        text = source.text[start:end]
        newline = found[0] if (found := LINE_END.search(text) or LINE_END.search(source.text)) else "\n"
        header = header and header + newline
        self.zero, self._added = start - len(header), "" if text.endswith(("\r", "\n")) else newline
        self.parse = _parse(header + text + self._added, source.text.count(text, 0, start))
        self.module = self.parse.module.with_changes(default_indent=indent) if indent else self.parse.module

    def edits(self) -> Iterator[Edit]:
        """The differences between `module` and the text."""
        code = self.module.code if self.module.children else ""
        old, new = self._as_written(self.parse.code), self._as_written(code)
        offsets = _offsets(old, self.parse.text)
        for start, end, content in _differences(old, new):
            last = offsets[end - 1] + 1 if end else 0
            yield self._source.edit(
                self.zero + (offsets[start] if start < end else last), self.zero + last, content
            )

    def _as_written(self, code: str) -> str:
        # A form feed masks the indentation of a cell that is indented as a whole.
        if self._source.is_notebook and (margin := _MARGIN.search(self.parse.text)):
            code = re.sub(r"(?m)^(?=\S)", margin[0], code)
        return code.removesuffix(self._added)


def _offsets(code: str, text: str) -> Sequence[int]:
    """Where each character of libcst's `code` is in `text`. It drops form feeds and a few odd spaces."""
    if text.startswith(code):
        return range(len(code) + 1)
    offsets, at = [], 0
    for character in code:
        found = text.find(character, at)
        if found < 0 or text[at:found].strip():
            raise CannotRender("libcst does not reproduce the code around it")
        offsets.append(found)
        at = found + 1
    return [*offsets, at]


def _differences(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """What to put in place of stretches of `old`: one for each logical line, without the words that stay."""
    before, after = _logical_lines(old), _logical_lines(new)
    head, tail = common_ends(before, after)
    start = len("".join(before[:head]))
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    for _, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for was, now in _paired(before[i:j], after[k:m]):
            words = _WORD.findall(now)
            first, last = common_ends(_WORD.findall(was), words)
            while last and (kept := words[first:-last]).count("(") > kept.count(")"):
                last -= 1
            left, right = len("".join(words[:first])), len("".join(words[len(words) - last :]))
            if was != now:
                yield start + left, start + len(was) - right, now[left : len(now) - right]
            start += len(was)


def _logical_lines(text: str) -> list[str]:
    ends = [0, *(mark.end for mark in scan(text) if mark.kind == "end"), len(text)]
    return [text[start:end] for start, end in pairwise(ends) if start < end]


def _paired(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    """Each line with what it has become, where some may have come or gone."""
    if len(before) == len(after):
        return list(zip(before, after, strict=True))
    if not before or not after:
        return [("".join(before), "".join(after))]
    old, new = ([set(_WORD.findall(line)) for line in lines] for lines in (before, after))
    pairs = product(range(len(old)), range(len(new)))
    i, j = max(pairs, key=lambda at: len(old[at[0]] & new[at[1]]) / len(old[at[0]] | new[at[1]]))
    return [*_paired(before[:i], after[:j]), (before[i], after[j]), *_paired(before[i + 1 :], after[j + 1 :])]
