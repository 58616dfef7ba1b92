"""Calls that only check their arguments, as most calls in a large library do, are followed once.

Such a call gives nothing that has a history, changes nothing, and has no step outside TensorFlow. Another
with the same kinds of arguments can then bring no cut. A repair must see every use of a value, so it gets
a graph that was made without summaries.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.objects import Call, Function, Instance, Library
from tapefix.graph.values import Kind, Value
from tapefix.interpreter import containers
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN


def _key(m: Machine, function: Function, call: Call) -> tuple[object, ...]:
    """What is equal for two calls that take the same way through a function. It keeps no value alive."""
    return function.id, bool(m.context.recording), m.context.traced, *call.keywords, *_kinds(call)


def _kinds(call: Call) -> Iterator[object]:
    for value, _ in call.arguments:
        yield type(value) if value.kind is Kind.OBJECT else Value
        for leaf in containers.leaves(value):
            if leaf.kind is Kind.OBJECT:
                is_plain = isinstance(leaf, Instance) and leaf.cls is None
                yield leaf.name if isinstance(leaf, Library) else leaf.node if is_plain else leaf.id
            else:
                yield leaf.kind, leaf.const


def note(m: Machine, function: Function, call: Call, result: Value) -> None:
    """Keep the result of a call that changed nothing, if it is None or a number that has no history."""
    if result.const is None or (result.kind is Kind.NUMBER and result.const is UNKNOWN and not result.edges):
        m.summaries.setdefault(function.definition, {})[_key(m, function, call)] = result.operand()


def recall(m: Machine, function: Function, call: Call) -> Value | None:
    """The result of a call, if it has a summary."""
    known = m.summaries.get(function.definition)
    result = known.get(_key(m, function, call)) if known else None
    if result is None:
        return None
    if result.const is None:
        return m.constant(call.node, None)
    return m.given(call.node, Kind.NUMBER, result.rank, result.dtype)
