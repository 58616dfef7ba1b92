"""Copies. That of a tensor keeps its history, while a variable's or a model's has only the numbers."""

from __future__ import annotations

from tapefix.graph.objects import Argument, Call, Dictionary, Instance, Sequence
from tapefix.graph.values import Kind, Op, Value
from tapefix.interpreter import library
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_weights, tensors
from tapefix.libraries.keras_families import Family, family
from tapefix.mapping.tags import Tag


def _shallow(m: Machine, call: Call) -> Value:
    value = call.value(0)
    if isinstance(value, Sequence):
        return m.sequence(call.node, *value.items, value.container)
    if isinstance(value, Dictionary):
        return Dictionary(m, call.node, dict(value.entries))
    if value is not None and value.kind is Kind.ARRAY:
        return library.call_named(m, "numpy.copy", call)
    return value if value is not None and value.kind in (Kind.TENSOR, Kind.NUMBER) else m.given(call.node)


handles("copy.copy")(_shallow)


@handles("copy.deepcopy")
def _deepcopy(m: Machine, call: Call) -> Value:
    value, node = call.value(0), call.node
    if isinstance(value, Sequence):
        items = [_variable_like(m, v, call) if v.kind is Kind.VARIABLE else v for v in value.items.values]
        return m.sequence(node, items, value.items.exact, value.container)
    if isinstance(value, Instance) and value.cls is None and family(value) is Family.MODEL:
        model, weights = Instance(m, None, "keras.Model", Call(node)), keras_weights.of(m, value)
        tensors.assign(m, keras_weights.own(m, model), Argument(m.sequence(node, weights, False)), node)
        return model
    if value is not None and value.kind is Kind.VARIABLE:
        return _variable_like(m, value, call)
    return _shallow(m, call)


def _variable_like(m: Machine, variable: Value, call: Call) -> Value:
    tags = variable.tags & {Tag.KERAS, Tag.FROZEN}
    copy = Value(m, Kind.VARIABLE, Op.GIVEN, call.node, (), variable.rank, variable.dtype, tags=tags)
    return tensors.assign(m, copy, Argument(variable), call.node)
