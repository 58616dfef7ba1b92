"""The statements that take gradients, and where a repair moves them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from tapefix import limits
from tapefix.project.scopes import last_name

_DIFFERENTIATES = ("gradient", "jacobian", "batch_jacobian")
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Call(NamedTuple):
    """`row` is the first of the call's statement."""

    row: int
    name: str
    node: ast.Call
    repeats: bool


def gradient_site(tree: ast.Module, row: int) -> tuple[int, int] | None:
    """The first row of the statement with a gradient call on `row`, and how many of its calls to measure."""
    calls = [call for call in _calls(tree) if call.name in _DIFFERENTIATES]
    for call in calls:
        if call.node.lineno <= row <= (call.node.end_lineno or 0):
            return call.row, sum(
                limits.MEASURED_TURNS if other.repeats else 1 for other in calls if other.row == call.row
            )
    return None


def moved(row: int, before: ast.Module, after: ast.Module) -> int | None:
    """Where a statement starts after a repair. It is known by a function called as often as before."""
    old, new = list(_calls(before)), list(_calls(after))
    names = [call.name for call in old if call.row == row]
    for name in sorted(names, key=lambda name: name not in _DIFFERENTIATES):
        old_rows, new_rows = (sorted(call.row for call in calls if call.name == name) for calls in (old, new))
        if len(old_rows) == len(new_rows):
            return new_rows[old_rows.index(row)]
    return None


def _calls(tree: ast.Module) -> Iterator[_Call]:
    """In the order of their statements, and within one from the outside in."""
    pending: list[tuple[ast.AST, int, bool]] = [(tree, 0, False)]
    while pending:
        node, row, repeats = pending.pop()
        if isinstance(node, ast.stmt):
            row = node.lineno
        if isinstance(node, _LOOPS):
            repeats = not any(isinstance(inner, ast.With) for inner in ast.walk(node))
        elif isinstance(node, ast.Call):
            yield _Call(row, last_name(node.func), node, repeats)
        pending += [(child, row, repeats) for child in reversed(list(ast.iter_child_nodes(node)))]
