"""Finds the explicit detaches that repairs undo. No measurement can tell whether one was meant."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tapefix.findings import Finding, Span
from tapefix.project import Module
from tapefix.project.scopes import last_name
from tapefix.sources import Source
from tapefix.sources.cell_order import defined_by

_METHODS = frozenset({"numpy", "item", "tolist"})
_FUNCTIONS = frozenset(
    {"array", "asanyarray", "asarray", "float", "float32", "float64"}
    | {"constant", "convert_to_numpy", "eval", "get_value", "stop_gradient"}
)


class Detach(NamedTuple):
    """A call by which the author took one value off the tape, and its text."""

    span: Span
    code: str


def undone_detaches(before: Source, after: Source, repaired: Sequence[Finding]) -> list[Detach]:
    """Those that the new text lacks, and those that a repair goes around with a twin function."""
    old, new = _detaches(Module(before)), _detaches(Module(after))
    aliases = (
        each for text in (before, after) for each in ast.walk(text.tree) if isinstance(each, ast.alias)
    )
    imported = defined_by(aliases)
    blamed = {finding.span for finding in repaired}
    undone = {call for call in old if before.span(call) in blamed}
    matcher = difflib.SequenceMatcher(None, _lines(before), _lines(after), autojunk=False)
    for change, first, last, start, end in matcher.get_opcodes():
        if change != "equal":
            undone.update(_missing(_on_rows(old, first, last), _on_rows(new, start, end), imported))
    found = [Detach(before.span(call), " ".join(before.segment(call).split())) for call in undone]
    return sorted(found, key=lambda detach: detach.span.order)


def _lines(source: Source) -> list[bytes]:
    return source.text.encode().splitlines()  # unlike text, bytes are split only where Python splits


def _detaches(module: Module) -> list[ast.Call]:
    calls = (node for node in ast.walk(module.tree) if isinstance(node, ast.Call))
    return [call for call in calls if _operand(call, module.callee(call))]


def _operand(call: ast.Call, name: str) -> ast.expr | None:
    """What a call detaches. An array that is made of a list only gathers its values."""
    if name in _METHODS and isinstance(call.func, ast.Attribute) and not call.args:
        return call.func.value
    if name in _FUNCTIONS and call.args:
        operand = call.args[0]
        # `tf.constant(np.sum(w))` only brings back what had left already.
        returns = name == "constant" and not isinstance(operand, ast.Name | ast.Attribute)
        if not returns and not isinstance(operand, ast.Constant | ast.List | ast.Tuple | ast.ListComp):
            return operand
    return None


def _on_rows(calls: list[ast.Call], after: int, last: int) -> list[ast.Call]:
    return [call for call in calls if after < (call.end_lineno or 0) and call.lineno <= last]


def _missing(old: list[ast.Call], new: list[ast.Call], imported: set[str]) -> list[ast.Call]:
    """A detach stays if it is there word for word, or else with the same values in other functions."""
    for likeness in (ast.dump, partial(_outline, imported)):
        kept = [likeness(call) for call in new]
        lacking = []
        for call in old:
            if likeness(call) in kept:
                index = kept.index(likeness(call))
                del kept[index], new[index]
            else:
                lacking.append(call)
        old = lacking
    return old


def _outline(imported: set[str], call: ast.Call) -> object:
    names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
    return last_name(call.func), names - imported
