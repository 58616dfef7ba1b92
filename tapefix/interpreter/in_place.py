"""What `a += b` does to the other names in its scope that show the same array."""

from __future__ import annotations

import ast

from tapefix.graph.nodes import Handover, Hold
from tapefix.graph.values import GATHERS, Edge, Kind, Op, Role, Value
from tapefix.interpreter import indexing, names
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_REBINDS = GATHERS | {Tag.REBINDS}


def show_elsewhere(m: Machine, statement: ast.AugAssign, before: Value, after: Value) -> None:
    """Have the other names for an array, and that of the array which it is a slice of, read its new value."""
    target, scope = statement.target, m.frame.scope.names
    if not (isinstance(target, ast.Name) and before.kind is after.kind is Kind.ARRAY and before.rank):
        return
    if not (before.edges and m.graph.escapes):
        return
    for name in [str(name) for name, value in scope.items() if name != target.id and value is before]:
        names.bind(m, name, m.add(Hold(m, Handover.ALIAS, statement, Edge(after, expr=target), name)))
    if before.op is not Op.INDEX or before.frame is not m.frame:
        return
    whole, index = before.whole, before.index
    is_view = all(
        indexing.is_basic(part) or part.kind is Kind.NUMBER for part in indexing.index_parts(index.value)
    )
    is_fixed = index.expr is not None and not any(isinstance(node, ast.Name) for node in ast.walk(index.expr))
    if is_view and is_fixed and isinstance(whole.expr, ast.Name) and scope.get(whole.expr.id) is whole.value:
        edges, old = [whole, index, Edge(after, Effect.LIVE, Role.ITEM, target)], whole.value
        names.bind(
            m, whole.expr.id, m.make(Kind.ARRAY, Op.STORE, statement, edges, old.rank, old.dtype, _REBINDS)
        )
