"""Where the nodes of a file stand: their parents, parentheses, lines and cells."""

from __future__ import annotations

import ast
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tapefix.findings import Position
from tapefix.transforms.fstrings import locate_fields
from tapefix.transforms.lexemes import NEWLINE, indentation, lexemes
from tapefix.transforms.refusal import CannotRender

if TYPE_CHECKING:
    from tapefix.sources import Source

_TRIVIA = re.compile(r"(?:[ \t\f\r\n\\]+|#[^\r\n]*)*")
_FILE_HEADER = re.compile(r"#!|#.*coding[:=]")


class Stretch(NamedTuple):
    start: int
    end: int


class Outline:
    """An index of one source. `text` always ends in a line end, whether or not the file does."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = source.tree
        first = NEWLINE.search(source.text)
        self.text = source.text
        if not self.text.endswith(("\n", "\r")):
            self.text += first[0] if first else "\n"
        self.parents: dict[ast.AST, ast.AST] = {}
        pending: list[ast.AST] = [self.tree]
        for node in pending:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr_context):
                    self.parents[child] = node
                    pending.append(child)
        self._fields: dict[ast.AST, tuple[int, int]] = {}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, then each node around it up to the module."""
        yield node
        while node in self.parents:
            node = self.parents[node]
            yield node

    def holds(self, outer: ast.AST, node: ast.AST) -> bool:
        return any(each is outer for each in self.ancestors(node))

    def statement(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that is, or holds, the node."""
        return next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement and its siblings."""
        parent = self.parents[statement]
        blocks: list[list[ast.stmt]] = [getattr(parent, name, []) for name in ("body", "orelse", "finalbody")]
        return next(block for block in blocks if statement in block)

    def strings_around(self, node: ast.AST) -> list[ast.JoinedStr]:
        """The f-strings that hold the node, innermost first."""
        return [
            each
            for each in self.ancestors(self.parents[node])
            if isinstance(each, ast.JoinedStr)
            and getattr(self.parents[each], "format_spec", None) is not each
        ]

    def place(self, node: ast.AST) -> Stretch:
        """The node's own text, without parentheses around it."""
        if sys.version_info < (3, 12) and (strings := self.strings_around(node)):
            if node not in self._fields:
                start, end = self.place(strings[0])
                self._fields |= locate_fields(strings[0], self.text[start:end], start)
            if node not in self._fields:
                raise CannotRender("the text of an f-string is not an expression")
            return Stretch(*self._fields[node])
        return Stretch(*self.source.offsets(node))

    def segment(self, node: ast.AST) -> str:
        start, end = self.place(node)
        return self.text[start:end]

    def skip(self, offset: int) -> int:
        """The first offset from here on that is not space or comment."""
        match = _TRIVIA.match(self.text, offset)
        return match.end() if match else offset

    def grouped(self, node: ast.expr) -> Stretch:
        """The node with the parentheses that only group it."""
        start, end = self.place(node)
        parent = self.parents[node]
        limit = self.place(parent).end if isinstance(parent, ast.Call) else len(self.text)
        while (closer := self.skip(end)) < limit - 1 and self.text[closer] == ")":
            opener = self._token_before(start, node)
            if self.text[opener] != "(":
                break
            start, end = opener, closer + 1
        return Stretch(start, end)

    def _token_before(self, offset: int, node: ast.expr) -> int:
        before = offset - 1
        while before > 0 and self.text[before] in " \t\f\\":
            before -= 1
        if self.text[before] not in "\r\n":
            return before
        origin = self.logical_line(node).start
        text = self.text[origin:offset]
        for each in lexemes(text):
            if each.kind == "comment":
                text = text[: each.start] + " " * (each.end - each.start) + text[each.end :]
        return origin + len(text.rstrip(" \t\f\\\r\n")) - 1

    def is_bracketed(self, node: ast.expr) -> bool:
        """Whether a line may break where the node stands."""
        text = self.text[self.logical_line(node).start : self.place(node).start]
        return sum({"open": 1, "close": -1}.get(each.kind, 0) for each in lexemes(text)) > 0

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in NEWLINE.finditer(self.text))]

    def line(self, offset: int) -> Stretch:
        """The physical line that holds `offset`, with its line end."""
        row = min(bisect_right(self._line_starts, offset), len(self._line_starts) - 1)
        return Stretch(self._line_starts[row - 1], self._line_starts[row])

    def line_text(self, offset: int) -> str:
        start, end = self.line(offset)
        return self.text[start:end]

    def newline(self, offset: int) -> str:
        """The line end in use at `offset`."""
        line = self.line_text(offset)
        return "\r\n" if line.endswith("\r\n") else line[-1]

    def is_blank(self, offset: int) -> bool:
        return self.line_text(offset).isspace() and not self.is_masked(self.line(offset))

    def begins_line(self, offset: int) -> bool:
        start = self.line(offset).start
        return not self.text[start:offset].strip()

    def logical_line(self, node: ast.expr | ast.stmt) -> Stretch:
        """The physical lines that Python reads as one at the start of the node."""
        offset = self.place(node).start
        origin, end = self._origin(self.statement(node)), self.place(self.statement(node)).end
        start = origin
        for each in lexemes(self.text[origin : self.line(end).end]):
            if each.kind == "newline" and each.depth == 0:
                if origin + each.start >= offset:
                    return Stretch(start, origin + each.end)
                start = origin + each.end
        return Stretch(start, self._end_of_line(end))

    def _end_of_line(self, offset: int) -> int:
        """The end of a logical line that goes on past its statement, after a `;` or a backslash."""
        ends = (each.end for each in lexemes(self.text[offset:]) if each.kind == "newline" and not each.depth)
        return offset + next(ends, len(self.text) - offset)

    def _origin(self, statement: ast.stmt) -> int:
        """A start of a logical line, at or before the statement and its decorators."""
        while True:
            decorators = getattr(statement, "decorator_list", None)
            if decorators:
                return self.line(self._decorator_start(decorators[0])).start
            offset = self.place(statement).start
            start = self.line(offset).start
            if self.begins_line(offset) and not self.text[max(start - 3, 0) : start].rstrip().endswith("\\"):
                return start
            block = self.block(statement)
            if statement is not block[0]:
                statement = block[block.index(statement) - 1]
            elif self.parents[statement] is self.tree:
                return start
            else:
                statement = self.statement(self.parents[statement])

    def _decorator_start(self, decorator: ast.expr) -> int:
        offset = self.place(decorator).start
        while not self.line_text(offset).lstrip().startswith("@"):
            offset = self.line(offset).start - 1
        return offset

    def lines(self, statement: ast.stmt) -> Stretch:
        """All the physical lines of a statement, with its decorators and its last comment."""
        start = self.logical_line(statement).start
        if getattr(statement, "decorator_list", None):
            start = self._origin(statement)
        if not hasattr(statement, "body") and not isinstance(statement, ast.Match):
            return Stretch(start, self.logical_line(statement).end)
        return Stretch(start, self.line(self.place(statement).end).end)

    def indent(self, statement: ast.stmt) -> str:
        start = self.logical_line(statement).start
        line = self.line_text(start)
        indent = line[: len(line) - len(line.lstrip(" \t\f"))]
        # A form feed in a notebook masks the last space of a cell that is indented as a whole.
        return indent if self.source.is_notebook else indent.rpartition("\f")[2]

    def neighbours(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statements that share this one's logical line, itself included."""
        start, end = self.logical_line(statement)
        block = self.block(statement)
        first = bisect_left(block, start, key=lambda each: self.place(each).start)
        return block[first : bisect_left(block, end, key=lambda each: self.place(each).start)]

    def follows_colon(self, statement: ast.stmt) -> bool:
        """Whether the statement is on the line of its block's header."""
        first = self.neighbours(statement)[0]
        return bool(self.text[self.logical_line(first).start : self.place(first).start].strip())

    def is_alone(self, statement: ast.stmt) -> bool:
        return len(self.neighbours(statement)) == 1 and not self.follows_colon(statement)

    def commented(self, statement: ast.stmt) -> Stretch:
        """`lines`, with the comments directly above and those that end a compound statement's block."""
        start, end = self.lines(statement)
        indent, cell = self.indent(statement), self.cell(start)
        block = self.block(statement)
        position = block.index(statement)
        floor = self.place(block[position - 1]).end if position else 0
        top = start
        while top > max(floor, cell.start) and self._is_comment(top - 1, indent):
            top = self.line(top - 1).start
        # Comments that open a file or a cell are about all of it.
        if top > cell.start and top >= floor:
            start = top
        if hasattr(statement, "body"):
            while end < cell.end and self._is_comment(end, indent + " ", indent + "\t", deeper=True):
                end = self.line(end).end
        return Stretch(start, end)

    def _is_comment(self, offset: int, *indents: str, deeper: bool = False) -> bool:
        line = self.line_text(offset)
        fits = line.startswith(indents) if deeper else indentation(line) in indents
        is_comment = line.lstrip().startswith("#") and not _FILE_HEADER.match(line)
        return fits and is_comment and not self.is_masked(self.line(offset))

    def cell(self, offset: int) -> Stretch:
        """The notebook cell that holds `offset`, or the whole file."""
        if not self.source.is_notebook:
            return Stretch(0, len(self.text))
        span = self.source.span_between(offset, offset)
        return Stretch(
            *self.source.offsets_of(replace(span, start=Position(1, 1), end=Position(sys.maxsize, 1)))
        )

    def is_masked(self, stretch: Stretch) -> bool:
        """Whether these lines of a notebook hold a magic, whose text is not what Python was shown."""
        if not self.source.is_notebook:
            return False
        offset = self.line(stretch.start).start
        while offset < stretch.end:
            span = self.source.span_between(offset, offset)
            if self.source.line(span.start.row, span.cell).split() != self.line_text(offset).split():
                return True
            offset = self.line(offset).end
        return False
