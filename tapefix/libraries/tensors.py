"""The attributes and methods of data: tensors, variables, arrays, and what may be any of them."""

from __future__ import annotations

import ast
from contextlib import suppress

from tapefix.graph.nodes import ContainerType, Conversion, Converter, Count, Inspection, Purpose, Reference
from tapefix.graph.objects import Argument, Call, Native
from tapefix.graph.values import NO_TAGS, TENSORS, Edge, Kind, Op, Role, Value
from tapefix.graph.walks import reachable
from tapefix.interpreter import attributes, containers, hooks, library
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_models
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag

_FOLDED = ("startswith", "endswith", "lower", "upper", "strip", "split", "rsplit", "partition", "rpartition")
_ASSIGNS = ("assign", "assign_add", "assign_sub", "scatter_update", "scatter_add", "scatter_sub")
_SCATTERS = ("scatter_nd_update", "scatter_nd_add", "scatter_nd_sub")


@hooks.data_attribute
def read(m: Machine, given: Argument, name: str, node: ast.AST) -> Value | None:
    """An attribute of data, or None if nothing is known of it."""
    value = given.value
    if value.kind is Kind.CONSTANT and (name == "format" or name in _FOLDED):
        return Native(m, node, lambda call: _text_method(m, value, name, call))
    if value.kind is Kind.CONSTANT:
        return m.given(node)
    if name == "shape":
        note_counted(m, given, node)
        return shape_of(m, value, node)
    if name == "get_shape":
        return Native(m, node, lambda call: shape_of(m, value, call.node))
    if name in ("ndim", "size", "dtype"):
        return _description(m, given, name, node)
    if name == "numpy":
        return Native(m, node, lambda call: detach(m, given, call.node, Converter.NUMPY))
    if name in _ASSIGNS and value.kind is not Kind.ARRAY:
        return Native(m, node, lambda call: assign(m, value, call.get(0, "value", "delta"), call.node))
    if name in _SCATTERS and value.kind is not Kind.ARRAY:
        return Native(m, node, lambda call: assign(m, value, call.get(1, "updates"), call.node))
    if value.kind is Kind.VARIABLE and name in ("value", "read_value"):
        return value if name == "value" and Tag.KERAS in value.tags else Native(m, node, lambda call: value)
    if value.kind is Kind.FOREIGN:
        return m.add(Reference(m, Op.ATTRIBUTE, node, name, value, given.expr, Kind.FOREIGN, value.entry))
    if value.kind is Kind.NUMBER or attributes.is_probably_array(value):
        entry = m.table.lookup(f"numpy.ndarray.{name}")
        holder = m.frame.module.parent(node) if entry and value.kind is Kind.ARRAY and value.edges else None
        is_read_on = isinstance(holder, (ast.Attribute, ast.Subscript)) and holder.value is node
        if entry is not None and (Tag.ATTRIBUTE in entry.tags or (is_read_on and not entry.listed)):
            return library.apply(m, entry, Call(node, [given]))
        if entry is not None and (entry.listed or value.kind is Kind.ARRAY):
            return Native(m, node, lambda call: library.apply(m, entry, call.after(given)))
    if value.kind in TENSORS and name in ("name", "device", "trainable", "set_shape", "ref"):
        return m.given(node)
    return keras_models.unknown_attribute(m, given, name, node) if value.kind is Kind.UNKNOWN else None


def note_counted(m: Machine, given: Argument, node: ast.AST) -> None:
    """Note whose shape or length traced code asks for, since a repair may have to read it when it runs."""
    if m.context.traced and given.value.kind is not Kind.OBJECT:
        m.add(Inspection(m, Purpose.SHAPE, node, (Edge(given.value, Effect.SHAPE, expr=given.expr),)))


def shape_of(m: Machine, value: Value, node: ast.AST) -> Value:
    """A value's shape, which carries no gradient."""
    count = 1 if value.rank is None else value.rank
    return m.sequence(
        node, [Count(m, node) for _ in range(count)], value.rank is not None, ContainerType.TUPLE
    )


def _description(m: Machine, given: Argument, name: str, node: ast.AST) -> Value:
    value = given.value
    if name == "ndim":
        return Count(m, node) if value.rank is None else m.constant(node, value.rank)
    edges = (Edge(value, Effect.SHAPE, expr=given.expr),)
    if name == "size":
        kind = Kind.NUMBER if value.kind is Kind.ARRAY else Kind.UNKNOWN
        return m.add(Inspection(m, Purpose.SIZE, node, edges, kind))
    is_known = value.dtype is not None and value.dtype.startswith("float") and value.dtype != "float"
    return m.add(Inspection(m, Purpose.DTYPE, node, edges, const=value.dtype if is_known else UNKNOWN))


def _text_method(m: Machine, text: Value, name: str, call: Call) -> Value:
    consts = [containers.pack(m, value).const for value, _ in call.arguments]
    if (
        isinstance(text.const, str)
        and name in _FOLDED
        and not call.keywords
        and all(isinstance(const, (str, int)) for const in consts)
    ):
        with suppress(TypeError, ValueError):
            result = getattr(text.const, name)(*consts)
            if isinstance(result, (list, tuple)):
                return m.sequence(call.node, [m.constant(call.node, part) for part in result], True)
            return m.constant(call.node, result)
    if name != "format":
        return m.given(call.node)
    edges = [
        Edge(containers.pack(m, value), Effect.SHAPE, Role.OPERAND, expr) for value, expr in call.arguments
    ]
    fields = text.const.split("{")[1:] if isinstance(text.const, str) else [""]
    purpose = Purpose.DIGITS if all(":" in field.partition("}")[0] for field in fields) else Purpose.TEXT
    return m.add(Inspection(m, purpose, call.node, tuple(edges)))


def detach(m: Machine, given: Argument, node: ast.AST, converter: Converter) -> Value:
    """The array that holds a tensor's value."""
    value = given.value
    edges = (Edge(value, Effect.CUT, Role.WHOLE, given.expr),)
    return m.add(Conversion(m, Kind.ARRAY, converter, node, value, edges, value.rank, value.dtype))


def assign(m: Machine, variable: Value, given: Argument | None, node: ast.AST) -> Value:
    """Write a value into a variable, or into a slice of one."""
    if given is None or m.context.untaken:
        return variable
    m.note_change()
    edges = [Edge(containers.pack(m, given.value), Effect.ASSIGNED, expr=given.expr)]
    is_guess = variable.op is Op.JOIN and not m.context.recording
    written = m.make(
        Kind.TENSOR, Op.ASSIGN, node, edges, tags=frozenset({Tag.GUESSED}) if is_guess else NO_TAGS
    )
    for value in reachable([variable], _wholes):
        if value.kind is Kind.VARIABLE and value.op is not Op.JOIN:
            value.changed = written
    return variable


def _wholes(value: Value) -> list[Value]:
    """What a value may be, or be a slice of."""
    if value.op is Op.JOIN:
        return [edge.value for edge in value.edges if edge.effect is Effect.LIVE]
    return [value.whole.value] if value.op is Op.INDEX and value.kind is not Kind.VARIABLE else []
