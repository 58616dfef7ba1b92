"""Calls of code outside the project, as the mapping describes them."""

from __future__ import annotations

import ast
from functools import lru_cache

from tapefix.graph.nodes import ContainerType
from tapefix.graph.objects import Argument, Call, Library, dotted
from tapefix.graph.values import HOST, KINDS, RESHAPES, Edge, Kind, Op, Role, Value
from tapefix.interpreter import containers, functions, hooks, unresolved
from tapefix.interpreter.hooks import HANDLERS
from tapefix.interpreter.machine import Machine
from tapefix.mapping import Entry
from tapefix.mapping.operands import UNKNOWN, Effect, Operand
from tapefix.mapping.tags import Tag

_INERT = (*HOST, Kind.CONSTANT)


def call(m: Machine, callee: Library, given: Call) -> Value:
    """The result of calling a library's function or class."""
    handler = HANDLERS.get(callee.name)
    result = (handler(m, given) if handler else None) or hooks.library_call.ask(m, callee.name, given)
    if result is not None:
        return result
    name, dtype = callee.name, given.value(None, "dtype")
    # An array of objects holds the tensors themselves.
    entry = None if dtype and dotted(dtype) == "builtins.object" else m.table.lookup(name)
    return unresolved.call(m, callee, given) if entry is None else apply(m, entry, given)


def is_numeric(entry: Entry) -> bool:
    """Whether a call is NumPy's, or of a library that gives arrays as NumPy does."""
    return entry.host and entry.name.startswith(("numpy.", "math.", "scipy.special."))


@lru_cache(maxsize=4096)
def _describe(
    entry: Entry, positional: int, keywords: tuple[str, ...], given: tuple[Operand, ...]
) -> tuple[list[tuple[str, Effect, bool]], Operand]:
    """Each argument's parameter, effect and whether it is a label, and the result. Most calls are alike."""
    names = [*entry.bind(positional, keywords).names, "*"][: len(given)]
    operands = dict(zip(names, given, strict=True))
    result = entry.result(operands)
    if "*" in operands:
        result = Operand("unknown" if result.kind == "sequence" else result.kind)
    return [(name, entry.effect(name, operands), entry.is_label(name)) for name in names], result


def bind(m: Machine, entry: Entry, given: Call) -> tuple[list[Edge], Operand]:
    """The edges of a library call, and what it gives."""
    arguments = given.arguments
    values = [containers.pack(m, value) for value, _ in arguments]
    parameters, result = _describe(
        entry, len(given.positional), tuple(given.keywords), tuple(map(_operand, values))
    )
    edges = []
    for (name, effect, label), value, (_, expr) in zip(parameters, values, arguments, strict=True):
        if name == "out" and isinstance(expr, ast.Constant) and expr.value is None:
            continue
        # From an array the gradient was lost before, or there never was one.
        inert = effect is Effect.CUT and value.kind in _INERT
        edges.append(Edge(value, Effect.LIVE if inert else effect, Role.ARGUMENT, expr, label, name))
    if len(given.keywords) > 1:  # a step's subject is its first parameter, however the call is written
        order, start = {name: at for at, name in enumerate(entry.signature.named)}, len(given.positional)
        edges[start:] = sorted(edges[start:], key=lambda edge: order.get(edge.parameter, len(order)))
    return edges, result


def _operand(value: Value) -> Operand:
    if isinstance(value, Library) and value.const is UNKNOWN:
        dtype = {"builtins.float": "float64", "builtins.int": "int", "builtins.bool": "bool"}.get(value.name)
        return Operand("other", const=dtype) if dtype else Operand()
    return Operand("other", const=value.const) if isinstance(value, Library) else value.operand()


def apply(m: Machine, entry: Entry, given: Call) -> Value:
    """The value of a call that the mapping describes."""
    edges, result = bind(m, entry, given)
    for result_of_callback in unresolved.run_callbacks(m, given, Kind.ARRAY if entry.host else None):
        edges.append(Edge(result_of_callback, entry.effect("*", {})))
    kind = KINDS[result.kind]
    if entry.host and not is_numeric(entry) and kind is Kind.UNKNOWN:
        kind = Kind.FOREIGN
    rank, dtype, same, length = result.rank, result.dtype, None, None
    if (array := _written_into(entry, edges)) is not None:
        kind, rank, dtype, same = Kind.ARRAY, array.rank, array.dtype, array.origin
    elif kind is Kind.SEQUENCE:
        kind, rank, dtype, length = Kind.UNKNOWN, None, None, len(result.items) or 1
    value = m.add(
        Value(
            m,
            kind,
            Op.CALL,
            given.node,
            tuple(edges),
            rank,
            dtype,
            UNKNOWN,
            entry.tags,
            same,
            entry=entry,
            length=length,
        )
    )
    if entry.host:
        m.note_escape(value)
    if same is not None:
        m.note_change(same)
        same.changed = value
    if length is None:
        return value
    parts = [_one_result(m, entry, value, item) for item in result.items or (Operand(),)]
    return m.sequence(given.node, parts, result.length == length, ContainerType.TUPLE)


def _written_into(entry: Entry, edges: list[Edge]) -> Value | None:
    """The array that a call changes in place."""
    for edge in edges if entry.host else ():
        if Tag.MUTATES in entry.tags or edge.parameter == "out":
            return edge.value if edge.value.kind is Kind.ARRAY else None
    return None


def _one_result(m: Machine, entry: Entry, call: Value, item: Operand) -> Value:
    """One of the several results of a call. TensorFlow's integers and truths have no gradient."""
    is_flat = item.dtype in ("int", "bool") and not entry.host
    kind = Kind.UNKNOWN if item.kind == "sequence" else KINDS[item.kind]
    edges, blamed = [Edge(call, Effect.FLAT if is_flat else Effect.LIVE, Role.WHOLE)], (
        entry if is_flat else None
    )
    return m.make(
        kind, Op.ELEMENT, call.node, edges, item.rank, item.dtype, RESHAPES, owner=call, entry=blamed
    )


def call_foreign(m: Machine, callee: Value, given: Call) -> Value:
    """The result of calling an object of a foreign library, or one of its methods."""
    effect = callee.entry.effect("*", {}) if callee.entry else Effect.FOREIGN
    effect = effect if effect is Effect.FLAT else Effect.FOREIGN
    inputs = [*given.arguments, *map(Argument, unresolved.run_callbacks(m, given, Kind.ARRAY))]
    edges = [
        Edge(callee),
        *(Edge(containers.pack(m, value), effect, Role.OPERAND, expr) for value, expr in inputs),
    ]
    return m.make(Kind.FOREIGN, Op.OPAQUE, given.node, edges, callee=callee, entry=callee.entry)


def call_named(m: Machine, name: str, given: Call) -> Value:
    """The result of a call as the mapping alone describes it."""
    entry = m.table.lookup(name)
    return apply(m, entry, given) if entry else functions.call_bare(m, m.given(given.node), given.node)
