"""Reading and writing `x[i]`."""

from __future__ import annotations

import ast

from tapefix.graph.nodes import ContainerType, Handover, Slice, container_of
from tapefix.graph.objects import Argument, Call, Choice, Dictionary, Library, Sequence
from tapefix.graph.values import GATHERS, HOST, RESHAPES, TENSORS, Edge, Kind, Op, Role, Value
from tapefix.interpreter import attributes, calls, containers, expressions, library
from tapefix.interpreter.branches import join
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN, Effect


def read(m: Machine, whole: Argument, index: Argument, node: ast.AST) -> Value:
    """An item or a slice of anything."""
    value, key = whole.value, index.value
    if isinstance(value, Sequence):
        return _item(m, value, containers.key(m, index) if key.dtype == "bool" else key, node)
    if isinstance(value, Dictionary):
        return containers.look_up(m, value, containers.key(m, index), None, node)
    if isinstance(value, Choice):
        return join(m, node, [read(m, Argument(option, whole.expr), index, node) for option in value.options])
    if found := attributes.special(m, value, "__getitem__", node):
        return calls.call(m, found, Call(node, [index]))
    if (held := containers.inside(value)) is not value:
        return read(m, Argument(held), index, node)
    if isinstance(value, Library) and value.name in ("numpy.r_", "numpy.c_"):
        return library.call_named(m, value.name, Call(node, [index]))
    if value.kind in (Kind.OBJECT, Kind.CONSTANT):
        return m.given(node)
    # `config["x"]` and `models[0]` name one object however often they are written.
    named = value.kind is Kind.UNKNOWN and key.const is not UNKNOWN and value.op is not Op.HOLD
    if named and value.attributes and (key.const,) in value.attributes:
        return value.attributes[(key.const,)]
    key = containers.pack(m, key)
    edges = [
        Edge(value, Effect.LIVE, Role.WHOLE, whole.expr),
        Edge(key, Effect.INDEX, Role.INDEX, index.expr),
    ]
    parts = index_parts(key)
    bounds = (part.bound for part in parts if isinstance(part, Slice))
    edges += [Edge(bound, Effect.INDEX, Role.BOUND) for bound in bounds if bound]
    kind, rank = Kind.TENSOR if value.kind is Kind.VARIABLE else value.kind, _rank_after(value.rank, parts)
    entry = value.entry if kind is Kind.FOREIGN else None
    item = m.make(kind, Op.INDEX, node, edges, rank, value.dtype, RESHAPES, owner=value, entry=entry)
    if kind is Kind.ARRAY and m.context.traced and any(part.kind in TENSORS for part in parts):
        m.note_escape(item)
    if named and not value.edges:
        value.attributes = {**(value.attributes or {}), (key.const,): item}
    return item


def index_parts(key: Value) -> list[Value]:
    """A packed index, one value for each part between its commas."""
    if container_of(key) is ContainerType.TUPLE and key.length is not None:
        return [edge.value for edge in key.edges]
    return [key]


def is_basic(part: Value) -> bool:
    """Whether part of an index is a slice, None or an ellipsis."""
    return part.kind is Kind.CONSTANT and (isinstance(part, Slice) or part.const is None or part.const is ...)


def _rank_after(rank: int | None, parts: list[Value]) -> int | None:
    if rank is None:
        return None
    widest = 0
    for part in parts:
        if is_basic(part):
            rank += part.const is None
        elif part.rank is None or (part.dtype is None and part.rank > 1):
            return None
        elif part.dtype == "bool":
            rank, widest = rank - part.rank, max(widest, 1)
        else:
            rank, widest = rank - 1, max(widest, part.rank)
    return rank + widest if rank >= 0 else None


def _item(m: Machine, sequence: Sequence, key: Value, node: ast.AST) -> Value:
    values, exact = sequence.items
    if isinstance(key, Slice):
        if exact and key.known is not None:
            return m.sequence(node, values[key.known], True, sequence.container)
        some = m.sequence(node, values, False, sequence.container)
        some.selected = sequence.selected or key.known != slice(None)
        return some
    if type(key.const) is int and values:
        if exact and -len(values) <= key.const < len(values):
            return values[key.const]
        if key.const == -1 and values[-1].kind is not Kind.VARIABLE:
            return values[-1]
    return join(m, node, values)


def _array_behind(m: Machine, target: ast.Subscript) -> tuple[Value, Value, ast.expr]:
    """The object that is written into; for `a[i][j]` of an array also `a`, with its code."""
    container = whole = expressions.evaluate(m, target.value)
    code = target.value
    while whole.kind is Kind.ARRAY and whole.op is Op.INDEX and isinstance(code, ast.Subscript):
        whole, code = whole.whole.value, code.value
    return container, whole, code


def store(m: Machine, target: ast.Subscript, given: Argument, statement: ast.AST) -> None:
    """Assign to an item."""
    container, whole, code = _array_behind(m, target)
    m.note_change(container if container.kind is Kind.OBJECT else None)
    key = expressions.evaluate(m, target.slice)
    if own := attributes.special(m, container, "__setitem__", statement):
        calls.call(m, own, Call(statement, [Argument(key, target.slice), given]))
    elif container.kind is Kind.OBJECT:
        if isinstance(container, Dictionary):
            containers.key(m, Argument(key, target.slice))
        containers.put(m, container, key, given)
    elif container.kind is Kind.ARRAY or attributes.is_probably_array(container):
        stored = containers.pack(m, given.value)
        edges = [
            Edge(whole, Effect.LIVE, Role.WHOLE, code),
            Edge(containers.pack(m, key), Effect.INDEX, Role.INDEX, target.slice),
            Edge(stored, Effect.LIVE if stored.kind in HOST else Effect.CUT, Role.ITEM, given.expr),
        ]
        array = whole.origin
        array.changed = m.make(
            Kind.ARRAY, Op.STORE, statement, edges, whole.rank, whole.dtype, GATHERS, array
        )
    elif container.kind is Kind.UNKNOWN and key.const is not UNKNOWN:
        item = containers.hold(m, given, Handover.STORED)
        container.attributes = {**(container.attributes or {}), (key.const,): item}
    else:
        containers.hold(m, given, Handover.STORED)


def augment(m: Machine, statement: ast.AugAssign, item: Value, given: Argument) -> bool:
    """Carry out `a[i] += x` if `a` is an array."""
    if item.kind is not Kind.ARRAY or item.op is not Op.INDEX or item.node is not statement.target:
        return False
    assert isinstance(statement.target, ast.Subscript)
    store(m, statement.target, given, statement)
    return True
