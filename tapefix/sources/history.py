"""The inputs of a running notebook as one program: the cells that count, and the definitions in force."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tapefix import limits
from tapefix.findings import RUNNING_NOTEBOOK, Position, Span
from tapefix.sources.cell_order import DEFINITIONS, after_their_needs, defined_by, read_by
from tapefix.sources.excerpts import Excerpt, Stretch
from tapefix.sources.lines import split_lines
from tapefix.sources.magics import mask, written_file
from tapefix.sources.parsing import parse
from tapefix.sources.source import Source


class Input(NamedTuple):
    """`In[number]`. `cell_id` is the front end's, if any. `repairs` is the input that it was made from."""

    number: int
    text: str
    cell_id: str | None = None
    repairs: int | None = None


def is_code(text: str) -> bool:
    """Whether an input could run, and is more than line magics and comments."""
    masked = mask(text)
    if masked.problem:
        return False
    return bool(masked.skipped or written_file(text) or defined_by(_body(text)) or read_by(_body(text)))


def latest_versions(inputs: Sequence[Input]) -> list[Input]:
    """Inputs that are code, less those whose cell has been run again since."""
    cells: list[list[Input]] = []
    for each in inputs:
        same = [versions for versions in cells if _is_version(each, versions)]
        cells = [versions for versions in cells if versions not in same]
        cells.append([*(version for versions in same for version in versions), each])
    return [versions[-1] for versions in cells]


def _is_version(new: Input, versions: list[Input]) -> bool:
    last = versions[-1]
    if new.text == last.text or any(new.repairs == each.number for each in versions):
        return True
    if new.cell_id and last.cell_id and not written_file(new.text):
        return any(new.cell_id == each.cell_id for each in versions)
    functions = defined_by(each for each in _body(last.text) if isinstance(each, DEFINITIONS))
    return functions <= defined_by(_body(new.text)) and is_edit_of(new.text, last.text)


def is_edit_of(new: str, old: str) -> bool:
    """Whether two inputs look like one cell: they bind a name in common, and share most of their words."""
    if (file := written_file(new)) and (earlier := written_file(old)):
        return file.name == earlier.name and not file.appends or new.strip() == old.strip()
    if defined_by(_body(new)).isdisjoint(defined_by(_body(old))) or _imports_only(new):
        return new.strip() == old.strip()
    words = difflib.SequenceMatcher(None, re.findall(r"\w+", new), re.findall(r"\w+", old), autojunk=False)
    return words.quick_ratio() >= limits.KEPT_WORDS and words.ratio() >= limits.KEPT_WORDS


def _imports_only(text: str) -> bool:
    return all(isinstance(each, ast.Import | ast.ImportFrom) for each in _body(text))


@lru_cache(maxsize=1024)
def _body(text: str) -> list[ast.stmt]:
    return parse(mask(text).text, Path()).body


def program(folder: Path, inputs: Sequence[Input], made_in: Callable[[str], int | None]) -> Source:
    """The inputs as a notebook in a folder.

    `made_in` gives the input that made the function or class now bound to a name. Where it does not know,
    that is the last to define it.
    """
    texts = {each.number: each.text for each in inputs}
    cells = [texts.get(number) for number in range(1, max(texts, default=0) + 1)]
    bodies = {each.number: _body(each.text) for each in inputs}
    in_force = {}
    for name in {each.name for body in bodies.values() for each in body if isinstance(each, DEFINITIONS)}:
        definers = [number for number, body in bodies.items() if any(_defines(each, name) for each in body)]
        known = made_in(name)
        in_force[name] = known if known in definers and known else definers[-1]
    return _excerpt(in_force, Source.from_cells(folder / RUNNING_NOTEBOOK, cells))


def _defines(statement: ast.stmt, name: str) -> bool:
    kinds = (*DEFINITIONS, ast.Import, ast.ImportFrom)
    return isinstance(statement, kinds) and name in defined_by([statement])


def _excerpt(in_force: Mapping[str, int], notebook: Source) -> Source:
    bodies = {number: _body(text) for number, text in enumerate(notebook.cells or (), 1) if text}
    # `class Model(Model)` adds a method in a later cell, and needs the earlier class.
    extended = {
        each.name
        for body in bodies.values()
        for each in body
        if isinstance(each, ast.ClassDef) and any(getattr(base, "id", "") == each.name for base in each.bases)
    }
    outdated = {
        each
        for number, body in bodies.items()
        for each in body
        if isinstance(each, DEFINITIONS) and in_force.get(each.name, number) != number
        if each.name not in extended
    }
    kept = {number: [each for each in body if each not in outdated] for number, body in bodies.items()}
    first = {name: number for number in reversed(kept) for name in defined_by(kept[number])}
    definer = {**first, **in_force}
    order = after_their_needs(kept, lambda n: [definer[name] for name in read_by(kept[n]) if name in definer])
    stretches = [
        stretch
        for number in order
        if kept[number]
        for stretch in _stretches(notebook, number, [each for each in bodies[number] if each in outdated])
    ]
    return Excerpt.of(notebook, stretches, partial(_excerpt, in_force))


def _stretches(notebook: Source, number: int, left_out: list[ast.stmt]) -> Iterator[Stretch]:
    """A cell's text around some of its definitions."""
    top = Position(1, 1)
    low, high = notebook.cell_around(notebook.offsets_of(Span(notebook.path, top, top, number))[0])
    lines = split_lines(notebook.text[low:high])
    offsets = list(accumulate(map(len, lines), initial=low))
    edges = [0]
    for each in left_out:
        edges += [min(node.lineno for node in (each, *getattr(each, "decorator_list", ()))) - 1]
        edges += [each.end_lineno or 0]
    for start, stop in zip(edges[::2], [*edges[1::2], len(lines)], strict=True):
        if (text := "".join(lines[start:stop])).strip():
            yield Stretch(offsets[start], text)
