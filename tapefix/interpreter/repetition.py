"""A call is followed until its cuts are known. After that its last result stands in."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tapefix import limits
from tapefix.graph.nodes import ContainerType
from tapefix.graph.objects import Call, Sequence
from tapefix.graph.values import Edge, Kind, Op, Value, now
from tapefix.interpreter import exclusions, unresolved
from tapefix.interpreter.control import Visits
from tapefix.interpreter.machine import Machine

_Result = TypeVar("_Result", bound="Value | None")


def visit(m: Machine, visits: Visits, run: Callable[..., _Result], *given: object) -> tuple[_Result, bool]:
    """Follow a call once more. Gives its result, and whether it has left no other trace."""
    visits.escapes = visits.escapes if visits.count else len(m.graph.escapes)
    visits.count += 1
    steps, events, outer = m.steps, _events(m), m.oldest_changed
    m.oldest_changed = start = now()
    try:
        result = visits.last = run(m, *given)
    finally:
        changed, m.oldest_changed = m.oldest_changed, min(outer, m.oldest_changed)
    visits.steps, visits.span = visits.steps + steps - m.steps, (start, now())
    is_pure = changed >= start and _events(m) == events
    if not is_pure:
        visits.oldest_changed = changed if changed < start else -1
    return result, is_pure


def _events(m: Machine) -> int:
    """A count that goes up with everything that the verdicts will be told of."""
    graph = m.graph
    return len(graph.escapes) + len(graph.tapes) + len(graph.queries) + len(graph.exhausted)


def again(m: Machine, visits: Visits, call: Call) -> Value:
    """Stand in for a call whose visits are enough."""
    assert visits.last is not None
    m.oldest_changed = min(m.oldest_changed, visits.oldest_changed)
    exclusions.conflate(m, *visits.span)
    return _like(m, visits.last, call, unresolved.operands(m, call), 0)


def _like(m: Machine, value: Value, call: Call, operands: list[Edge], depth: int) -> Value:
    if isinstance(value, Sequence) and value.container is ContainerType.TUPLE and depth < limits.NESTING:
        items = [_like(m, each, call, operands, depth + 1) for each in value.items.values]
        copy = m.sequence(value.node, items, value.items.exact, ContainerType.TUPLE)
        copy.fields, copy.cls = value.fields, value.cls
        return copy
    if value.kind in (Kind.OBJECT, Kind.CONSTANT):
        return value
    return m.make(value.kind, Op.REPEAT, call.node, [Edge(value), *operands], None, value.dtype)
