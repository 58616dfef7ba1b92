"""Under `tf.function`, any NumPy that meets a traced tensor stops the program."""

from __future__ import annotations

from tapefix.graph.values import TENSORS, Edge, Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_DERIVED = (Op.PACK, Op.ELEMENT, Op.INDEX, Op.OPERATOR, Op.HOLD)


def raises(value: Value) -> bool:
    """Whether a step outside TensorFlow asks for the elements of a tensor that has none yet."""
    return value.context.traced and value.op is not Op.WRAP and any(_reads(value, e) for e in value.edges)


def _reads(value: Value, edge: Edge) -> bool:
    operand = edge.value
    if value.function == "tensorflow.get_static_value":
        return False  # it gives None instead
    if edge.effect is Effect.SHAPE:
        return Tag.ALLOCATES in value.tags and value.function.endswith("_like") and _is_traced(operand)
    if value.op is Op.PREDICT or (value.op is Op.DETACH and operand.kind is Kind.UNKNOWN):
        return True
    hands_on = edge.effect is Effect.LIVE and (value.op is not Op.CALL or operand.kind is Kind.SEQUENCE)
    return not hands_on and _is_traced(operand)


def _is_traced(value: Value) -> bool:
    """Whether a value is, or holds, a tensor of a trace or a variable."""
    found, seen = [value], {value}
    for each in found:
        if each.kind in TENSORS:
            if each.context.traced or each.kind is Kind.VARIABLE:
                return True
        elif each.kind in (Kind.UNKNOWN, Kind.SEQUENCE):
            if each.op in (Op.MODEL, Op.ENTER, Op.GRADIENT) and each.context.traced:
                return True
            operands = {edge.value for edge in each.edges} - seen if each.op in _DERIVED else set()
            found += operands
            seen |= operands
    return False
