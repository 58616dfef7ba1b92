"""Under `tf.function`, any NumPy that meets a traced tensor stops the program."""

from __future__ import annotations

from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import Edge, Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_VAGUE = (Kind.UNKNOWN, Kind.SEQUENCE)
_DERIVED = (Op.PACK, Op.ELEMENT, Op.INDEX, Op.OPERATOR, Op.HOLD)


def raises(value: Value) -> bool:
    """Whether a step outside TensorFlow asks for the elements of a tensor that has none yet."""
    return value.context.traced and value.op is not Op.WRAP and any(_reads(value, e) for e in value.edges)


def _reads(value: Value, edge: Edge) -> bool:
    operand = edge.value
    if value.function == "tensorflow.get_static_value":
        return False  # it gives None instead
    if edge.effect is Effect.SHAPE:
        return Tag.ALLOCATES in value.tags and value.function.endswith("_like") and is_traced(operand)
    if value.op is Op.PREDICT or (value.op is Op.DETACH and operand.kind is Kind.UNKNOWN):
        return True
    hands_on = edge.effect is Effect.LIVE and (value.op is not Op.CALL or operand.kind is Kind.SEQUENCE)
    return not hands_on and is_traced(operand)


def is_traced(value: Value) -> bool:
    """Whether a value is, or holds, a tensor of a trace or a variable."""
    return any(
        each.kind is Kind.VARIABLE or (each.context.traced and _is_tensor(each))
        for each in reachable([value], parts)
    )


def _is_tensor(value: Value) -> bool:
    is_output = value.op in (Op.MODEL, Op.ENTER, Op.GRADIENT) and not _is_cast(value)
    return value.kind is Kind.TENSOR or (value.kind in _VAGUE and is_output)


def _is_cast(value: Value) -> bool:
    """Whether a step is AutoGraph's `float` or `int`, which gives a tensor only if it gets one."""
    return converter_of(value) in (Converter.FLOAT, Converter.INT)


def parts(value: Value) -> list[Value]:
    """What a value of no sure kind is made of, so that it is a tensor if they are."""
    follows = value.kind in _VAGUE and (value.op in _DERIVED or _is_cast(value))
    return [edge.value for edge in value.edges] if follows else []
