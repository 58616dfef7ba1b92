"""Add, remove, move and copy statements."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tapefix.repair.changes import Move, Twin
from tapefix.transforms.formatting import Formatter
from tapefix.transforms.lexemes import comments, reindented
from tapefix.transforms.outline import Outline, Stretch
from tapefix.transforms.refusal import CannotRender
from tapefix.transforms.splices import BEFORE, Splice, rank_after, settled, spliced

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Addition(NamedTuple):
    """A simple statement's text, with no indentation, to go before or after `anchor`."""

    anchor: ast.stmt
    text: str
    after: bool


@dataclass
class Blocks:
    """Changes the blocks of one file. `splices` starts as the changes within lines, and ends as all."""

    outline: Outline
    formatter: Formatter
    splices: list[Splice]
    _shared: list[Addition] = field(default_factory=list)

    def rearrange(
        self, additions: list[Addition], deleted: list[ast.stmt], moves: list[Move], twins: list[Twin]
    ) -> None:
        outline = self.outline
        gone = [*deleted, *(node for move in moves for node in move.nodes)]
        filled = [each.anchor for each in additions] + [move.anchor for move in moves]
        emptied = self._emptied(gone, filled)
        for addition in additions:
            self._add(addition)
        for statement in deleted:
            if outline.is_alone(statement):
                self._delete(statement, statement in emptied)
        whole = [move for move in moves if all(map(outline.is_alone, [*move.nodes, move.anchor]))]
        for move in moves:
            if move not in whole:
                self._move_between_lines(move, emptied)
        self._rebuild_shared_lines(gone, emptied)
        # What is inside a moved or copied statement must be done before the statement itself.
        steps: list[Move | Twin] = [*whole, *twins]
        for step in sorted(steps, key=self._nesting, reverse=True):
            if isinstance(step, Move):
                self._move(step, emptied)
            else:
                self._twin(step, [each for each in twins if each.function is step.function])

    def _nesting(self, step: Move | Twin) -> int:
        return (
            self._depth(step.nodes[0]) * 2 if isinstance(step, Move) else self._depth(step.function) * 2 + 1
        )

    def _depth(self, node: ast.AST) -> int:
        return len(list(self.outline.ancestors(node)))

    def _emptied(self, gone: list[ast.stmt], filled: list[ast.stmt]) -> set[ast.stmt]:
        """The first statement of each block that would be left with none."""
        emptied = set()
        for statement in gone:
            block = self.outline.block(statement)
            if (
                block is not self.outline.tree.body
                and set(block) <= set(gone)
                and not set(block) & set(filled)
            ):
                emptied.add(block[0])
        return emptied

    def _take(self, statements: Iterable[ast.stmt], within: Stretch) -> list[Splice]:
        """Remove and return the splices that belong to these statements."""
        outline, inside = self.outline, set(statements)

        def belongs(splice: Splice) -> bool:
            if splice.owner is None or not within.start <= splice.start <= splice.end <= within.end:
                return False
            # What is put beside a statement belongs to the block around it.
            around = outline.parents[splice.owner] if splice.rank else splice.owner
            return any(each in inside for each in outline.ancestors(around))

        taken = [splice for splice in self.splices if belongs(splice)]
        self.splices = [splice for splice in self.splices if not belongs(splice)]
        return taken

    def _add(self, addition: Addition) -> None:
        anchor, text, after = addition
        outline = self.outline
        if not outline.is_alone(anchor):
            self._shared.append(addition)
            return
        start = outline.place(anchor).start
        line = outline.indent(anchor) + text + outline.newline(start)
        self._put(self.formatter.formatted("", line, start), anchor, after)

    def _put(self, lines: str, anchor: ast.stmt, after: bool) -> None:
        outline = self.outline
        if isinstance(anchor, ast.If) and outline.segment(anchor).startswith("elif"):
            raise CannotRender("no statement can stand beside an `elif`")
        parent = outline.parents[anchor]
        if isinstance(parent, (*_DEFINITIONS, ast.Module)) and anchor is parent.body[0]:
            after = after or ast.get_docstring(parent) is not None
        start, end = outline.commented(anchor)
        blanks = 0
        if isinstance(anchor, _DEFINITIONS):
            blanks = 2 if parent is outline.tree else 1
        elif isinstance(anchor, ast.Import | ast.ImportFrom) and after:
            blanks = 1
        gap = outline.newline(start) * blanks
        if after:
            self.splices.append(Splice(end, end, gap + lines, anchor, rank_after(self._depth(anchor))))
        else:
            self.splices.append(Splice(start, start, lines + gap, anchor, BEFORE))

    def _delete(self, statement: ast.stmt, leaves_pass: bool) -> None:
        outline = self.outline
        start, end = outline.lines(statement)
        if outline.is_masked(Stretch(start, end)):
            raise CannotRender("the statement shares its line with a magic")
        self._take([statement], Stretch(start, end))
        kept = comments(outline.text[start:end]) + ["pass"] * leaves_pass
        text = "".join(outline.indent(statement) + line + outline.newline(start) for line in kept)
        self.splices.append(Splice(start, end, text, statement))

    def _copy(self, statements: Iterable[ast.stmt], stretch: Stretch, more: Iterable[Splice] = ()) -> str:
        if self.outline.is_masked(stretch):
            raise CannotRender("the code to be moved or copied holds a magic")
        splices = settled(self.outline, [*self._take(statements, stretch), *more], stretch)
        return spliced(self.outline.text, splices, *stretch)

    def _move(self, move: Move, emptied: set[ast.stmt]) -> None:
        outline = self.outline
        first, last = min(move.nodes, key=outline.place), max(move.nodes, key=outline.place)
        block = outline.block(first)
        if set(block[block.index(first) :][: len(move.nodes)]) != set(move.nodes):
            raise CannotRender("the statements to be moved are not neighbours")
        if any(outline.holds(node, move.anchor) for node in move.nodes):
            raise CannotRender("a statement cannot be moved into itself")
        lines = ""
        # Cell by cell, since no edit spans two.
        for cell in sorted({outline.cell(outline.place(node).start) for node in move.nodes}):
            nodes = [
                node
                for node in block
                if node in move.nodes and cell.start <= outline.place(node).start < cell.end
            ]
            stretch = Stretch(outline.commented(nodes[0]).start, outline.commented(nodes[-1]).end)
            beside = [each for each in self.splices if each.rank and each.owner in nodes]
            self.splices = [each for each in self.splices if each not in beside]
            lines += self._copy(nodes, stretch, beside)
            left = (
                outline.indent(first) + "pass" + outline.newline(stretch.start) if nodes[0] in emptied else ""
            )
            self.splices.append(Splice(*stretch, left, nodes[0]))
        self._put(
            reindented(lines, outline.indent(last), outline.indent(move.anchor)), move.anchor, move.after
        )

    def _move_between_lines(self, move: Move, emptied: set[ast.stmt]) -> None:
        """Move simple statements from or to a line that holds others."""
        outline = self.outline
        for node in sorted(move.nodes, key=outline.place):
            if hasattr(node, "body") or isinstance(node, ast.Match):
                raise CannotRender("a block cannot go on a shared line")
            text = self._copy([node], outline.place(node))
            if outline.is_alone(node):
                self._delete(node, node in emptied)
            self._add(Addition(move.anchor, text, move.after))

    def _rebuild_shared_lines(self, gone: list[ast.stmt], emptied: set[ast.stmt]) -> None:
        """Write anew each line with `;`, or with its block's header, that gains or loses a statement."""
        outline = self.outline
        touched = [each.anchor for each in self._shared] + [
            each for each in gone if not outline.is_alone(each)
        ]
        for line in {tuple(outline.neighbours(statement)): None for statement in touched}:
            parts: list[str] = []
            for statement in line:
                own = self._copy([statement], outline.place(statement))
                added = [each for each in self._shared if each.anchor is statement]
                parts += [each.text for each in added if not each.after]
                parts += ["pass"] if statement in emptied else [] if statement in gone else [own]
                parts += [each.text for each in added if each.after]
            start, end = outline.place(line[0]).start, outline.place(line[-1]).end
            top, bottom = outline.logical_line(line[0])
            if outline.is_masked(Stretch(top, bottom)):
                raise CannotRender("the statement shares its line with a magic")
            kept = [text for each in line if each in gone for text in comments(outline.segment(each))]
            if not parts:
                kept += comments(outline.text[end:bottom])
                start, end = top, bottom
            above = "".join(outline.indent(line[0]) + text + outline.newline(top) for text in kept)
            self.splices += [Splice(top, top, above, line[0]), Splice(start, end, "; ".join(parts), line[0])]

    def _twin(self, twin: Twin, of_function: list[Twin]) -> None:
        outline, function = self.outline, twin.function
        if twin is not of_function[0]:
            return
        stretch = Stretch(outline.lines(function).start, outline.commented(function).end)
        copy = self._copy([function], stretch)
        for each in of_function:
            self._put(self._renamed(copy, function, each.name), function, after=True)

    def _renamed(self, copy: str, function: ast.FunctionDef, name: str) -> str:
        outline = self.outline
        header = re.compile(rf"^([ \t]*(?:async[ \t]+)?def[ \t]+){re.escape(function.name)}\b", re.MULTILINE)
        start, end = outline.logical_line(function)
        old = outline.text[start:end]
        if old not in copy or outline.follows_colon(function.body[0]):
            return header.sub(rf"\g<1>{name}", copy, count=1)
        return copy.replace(
            old, self.formatter.formatted(old, header.sub(rf"\g<1>{name}", old, count=1), start), 1
        )
