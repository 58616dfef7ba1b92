"""Under `tf.function`, any NumPy that meets a traced tensor stops the program."""

from __future__ import annotations

from tapefix.flow.values import TENSORS, Edge, Kind, Op, Value
from tapefix.mapping.operands import Effect

_DEEPEST = 6
_DERIVED = (Op.PACK, Op.ELEMENT, Op.INDEX, Op.OPERATOR, Op.HOLD)


def raises(value: Value) -> bool:
    """Whether a step outside TensorFlow asks for the elements of a tensor that has none yet."""
    return value.context.traced and value.op is not Op.WRAP and any(_reads(value, e) for e in value.edges)


def _reads(value: Value, edge: Edge) -> bool:
    operand = edge.value
    if value.name == "tensorflow.get_static_value":
        return False  # it gives None instead
    if edge.effect is Effect.SHAPE:
        return "allocates" in value.tags and value.name.endswith("_like") and _is_traced(operand)
    if value.op is Op.DETACH and operand.kind is Kind.UNKNOWN:
        return True
    hands_on = edge.effect is Effect.LIVE and (value.op is not Op.CALL or operand.kind is Kind.SEQUENCE)
    return not hands_on and _is_traced(operand)


def _is_traced(value: Value, depth: int = 0) -> bool:
    if value.kind in TENSORS:
        return value.context.traced or value.kind is Kind.VARIABLE
    if value.kind not in (Kind.UNKNOWN, Kind.SEQUENCE) or depth > _DEEPEST:
        return False
    if value.op in (Op.MODEL, Op.ENTER, Op.GRADIENT):
        return value.context.traced
    return value.op in _DERIVED and any(_is_traced(edge.value, depth + 1) for edge in value.edges)
