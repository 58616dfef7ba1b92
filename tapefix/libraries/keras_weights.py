"""Which weights a model, a layer or an unknown object has."""

from __future__ import annotations

from functools import cache

from tapefix.graph.objects import Component, Instance
from tapefix.graph.values import NO_TAGS, Context, Elsewhere, Kind, Op, Value
from tapefix.interpreter import containers, hooks
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_layers
from tapefix.libraries.keras_families import Family, family
from tapefix.libraries.keras_state import KerasState
from tapefix.mapping.tags import Tag

KERAS = frozenset({Tag.KERAS})
_WEIGHTED = ("Dense", "Conv", "LSTM", "GRU", "RNN", "Embedding", "Normalization", "Attention", "PReLU")


def own(m: Machine, holder: Value) -> Value:
    """The one value that stands for the weights of an object that are not seen one by one."""
    if holder.weights is None:
        dtype, tags = None, NO_TAGS
        if isinstance(holder, Instance) and holder.library.startswith("keras."):
            dtype, tags = dtype_of(m, holder), KERAS
        site = Elsewhere(holder.frame, Context())
        holder.weights = Value(
            site, Kind.VARIABLE, Op.WEIGHTS, holder.node, dtype=dtype, tags=tags, owner=holder
        )
    return holder.weights


def dtype_of(m: Machine, layer: Instance) -> str | None:
    """The dtype in which a layer computes."""
    chosen = layer.made.const(None, "dtype")
    if chosen is None:
        chosen = m.settings.policy if family(layer) in (Family.LAYER, Family.MODEL) else None
    return (
        m.floatx if chosen is None else chosen if isinstance(chosen, str) and chosen[:5] == "float" else None
    )


@cache
def _has_weights(library: str) -> bool:
    """Whether the instances of a library's class may have weights of their own."""
    name = library.rpartition(".")[2]
    return ".layers." not in library or (name != "Normalization" and any(part in name for part in _WEIGHTED))


def _is_frozen(value: Value) -> bool:
    if not isinstance(value, Instance):
        return not value.trainable
    flag = value.fields.get("trainable") or value.made.value(None, "trainable")
    return flag is not None and flag.const is False


def _may_be_layer(m: Machine, member: Value) -> bool:
    """Whether an unknown member of a model is used as a layer is, and not only asked for a constant."""
    is_adopted = member.attributes is not None and Instance in member.attributes
    return member.weights is not None and (is_adopted or member.id in m.state(KerasState).fed)


@hooks.variables_held
def _held(m: Machine, holder: Value) -> list[Value]:
    return of(m, holder)


def of(m: Machine, holder: Value, trainable: bool = False) -> list[Value]:
    """Every variable of an object and of its sub-layers, or only those that are not frozen."""
    if isinstance(holder, Instance) and holder.cls is None and not holder.parts and not holder.fields:
        return [own(m, holder)] if _has_weights(holder.library) else []
    found: dict[Value, None] = {}
    pending, seen = [holder], {holder}
    while pending:
        value = pending.pop()
        inner: list[Value] = []
        if trainable and value is not holder and _is_frozen(value):
            continue
        if value.kind is Kind.VARIABLE:
            found[value] = None
        elif isinstance(value, Instance) and (value.library or value is holder):
            if trainable and family(value):
                keras_layers.build(m, value)  # or its weights would not be among the sources
            if value.cls is not None or _has_weights(value.library):
                found[own(m, value)] = None
            parts = [
                part
                for key, part in value.parts.items()
                if key in (Component.LAYERS, Component.ADDED, Component.SHARED)
            ]
            inner = [leaf for part in (*value.fields.values(), *parts) for leaf in containers.leaves(part)]
        elif value.kind is Kind.UNKNOWN and (value is holder or _may_be_layer(m, value)):
            found[own(m, value)] = None
            adopted = value.attributes.get(Instance) if value.attributes else None
            inner = [adopted] if adopted else []
        pending += [part for part in reversed(inner) if part not in seen]
        seen.update(inner)
    return list(found)
