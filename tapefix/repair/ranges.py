"""What is certain of the size of a value's elements, from the steps that made it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tapefix import limits
from tapefix.graph.nodes import OperatorResult
from tapefix.graph.values import Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_EPSILON = 0.01
_LEAST_FLOAT32 = 1.2e-38
_LEAST_EXPONENTIAL = 1e-15
_LARGEST_EXPONENT = 88.0


class Range(NamedTuple):
    """Bounds on every element. `padded` says that an epsilon was added, to keep it from zero."""

    low: float = -math.inf
    high: float = math.inf
    padded: bool = False

    def avoids(self, point: float) -> bool:
        """Whether no element is at a point. The point `inf` stands for where `exp` overflows."""
        if point == math.inf:
            return self.high < _LARGEST_EXPONENT
        return (self.padded and point == 0) or not self.low <= point <= self.high


_NOT_NEGATIVE, _SHARE, _SIGNED = Range(0), Range(0, 1), Range(-1, 1)


def step_name(value: Value) -> str:
    """The operator's name, or the last part of the function's, in NumPy's spelling."""
    name = value.operator.value if isinstance(value, OperatorResult) else value.function.rpartition(".")[2]
    return _SPELLINGS.get(name) or name.removeprefix("reduce_")


def is_same_data(value: Value) -> bool:
    """Whether a value holds only elements of its first operand."""
    moves = not value.tags.isdisjoint((Tag.RESHAPES, Tag.CONVERT)) and step_name(value) not in _ADD_ELEMENTS
    passes = value.op in (Op.HOLD, Op.DETACH, Op.ENTER, Op.WRAP, Op.PREDICT, Op.INDEX, Op.ELEMENT)
    return bool(value.edges) and (moves or passes) and value.subject.effect in (Effect.LIVE, Effect.CUT)


def range_of(value: Value, depth: int = limits.RANGE_STEPS) -> Range:
    """The bounds that hold whatever the data and the variables are."""
    if isinstance(value.const, (int, float)):
        return Range(_narrow(value.const), _narrow(value.const)) if abs(value.const) < 1e300 else Range()
    if not depth or value.kind is Kind.VARIABLE or value.origin.changed is not None:
        return Range()
    if value.dtype == "bool":
        return _SHARE
    name = step_name(value)
    if name in _FIXED:
        return _FIXED[name]
    if is_same_data(value):
        return range_of(value.subject.value, depth - 1)
    rule = _hull if value.op in (Op.JOIN, Op.PACK) or Tag.GATHERS in value.tags else _RULES.get(name)
    data = [edge.value for edge in value.edges if edge.effect in (Effect.LIVE, Effect.CUT)]
    if rule is None or not data or len(data) > limits.RANGED_OPERANDS:
        return Range()
    if name == "multiply" and len(data) == 2 and data[0].origin is data[1].origin:
        rule, data = _square, data[:1]
    if name in ("clip", "clip_by_value"):
        return _clipped(value, depth - 1)
    found = rule([range_of(each, depth - 1) for each in data])
    if math.isnan(found.low) or math.isnan(found.high):
        return Range()
    return Range(_narrow(found.low), _narrow(found.high), found.padded)


def may_be_log_of_zero(value: Value) -> bool:
    """Whether -inf, written so or as the logarithm of what may be 0, is among a value's nearest sources."""
    found = [value]
    for each in found:
        if each.const == -math.inf or (
            step_name(each) == "log" and not range_of(each.subject.value).avoids(0)
        ):
            return True
        if (
            len(found) < limits.VALUES_AROUND_POINT
            and each.op is not Op.MODEL
            and step_name(each) not in ("log", "exp")
        ):
            found += dict.fromkeys(edge.value for edge in each.edges if edge.value not in found)
    return False


def _narrow(number: float) -> float:
    """A bound as float32 holds it, in which `1 - 1e-10` is 1."""
    if abs(number) < _LEAST_FLOAT32:
        return 0.0
    return float(number if abs(number) > 1e38 else struct.unpack("f", struct.pack("f", number))[0])


def _hull(parts: Sequence[Range]) -> Range:
    return Range(min(p.low for p in parts), max(p.high for p in parts), all(p.avoids(0) for p in parts))


def _add(parts: Sequence[Range]) -> Range:
    padded = any(part.low > 0 and part.high < _EPSILON for part in parts)
    return Range(sum(part.low for part in parts), sum(part.high for part in parts), padded)


def _negate(parts: Sequence[Range]) -> Range:
    return Range(-parts[0].high, -parts[0].low, parts[0].padded)


def _subtract(parts: Sequence[Range]) -> Range:
    return _add([parts[0], _negate(parts[-1:])])._replace(padded=False)


def _multiply(parts: Sequence[Range]) -> Range:
    a, b = parts[0], parts[-1]
    corners = [x * y if x and y else 0.0 for x in a[:2] for y in b[:2]]
    return Range(min(corners), max(corners), a.avoids(0) and b.avoids(0))


def _divide(parts: Sequence[Range]) -> Range:
    b = parts[-1]
    inverse = Range(1 / b.high, 1 / b.low if b.low else math.inf) if b.low >= 0 and b.high else Range()
    return _multiply([parts[0], inverse._replace(padded=True)])


def _abs(parts: Sequence[Range]) -> Range:
    low, high, padded = parts[0]
    return Range(max(low, -high, 0), max(high, -low), padded)


def _square(parts: Sequence[Range]) -> Range:
    return _multiply([_abs(parts)] * 2)


def _power(parts: Sequence[Range]) -> Range:
    base, exponent = parts[0], parts[-1]
    if exponent[:2] == (2, 2):
        return _square([base])
    is_even = exponent.low == exponent.high and exponent.low % 2 == 0
    return Range(0 if is_even or base.low >= 0 else -math.inf, padded=base.avoids(0))


def _sqrt(parts: Sequence[Range]) -> Range:
    return Range(math.sqrt(max(parts[0].low, 0)), math.sqrt(max(parts[0].high, 0)), parts[0].avoids(0))


def _exp(parts: Sequence[Range]) -> Range:
    return Range(_LEAST_EXPONENTIAL, math.exp(parts[0].high) if parts[0].avoids(math.inf) else math.inf)


def _sum(parts: Sequence[Range]) -> Range:
    low, high, _ = parts[0]
    return Range(low if low >= 0 else -math.inf, high if high <= 0 else math.inf)


def _maximum(parts: Sequence[Range]) -> Range:
    return Range(max(part.low for part in parts), max(part.high for part in parts))


def _minimum(parts: Sequence[Range]) -> Range:
    return Range(min(part.low for part in parts), min(part.high for part in parts))


def _clipped(clip: Value, depth: int) -> Range:
    found = range_of(clip.subject.value, depth)
    for edge in (edge for edge in clip.edges[1:] if edge.value.const is not None):
        rule = _maximum if edge.parameter.endswith("min") else _minimum
        found = rule([found, range_of(edge.value, depth)])
    return found


_SPELLINGS = {
    "pow": "power",
    "negative": "negate",
    "truediv": "divide",
    "true_divide": "divide",
    "fabs": "abs",
}
_ADD_ELEMENTS = ("pad", "diag", "triu", "tril")
_FIXED = {
    **dict.fromkeys(("var", "variance", "std", "norm", "hypot", "relu", "softplus"), _NOT_NEGATIVE),
    **dict.fromkeys(("sigmoid", "expit", "softmax"), _SHARE),
    **dict.fromkeys(("tanh", "sin", "cos"), _SIGNED),
    "cosh": Range(1),
    "epsilon": Range(1e-7, 1e-7),
}
_RULES: dict[str, Callable[[Sequence[Range]], Range]] = {
    **{rule.__name__[1:]: rule for rule in (_add, _negate, _subtract, _multiply, _divide, _abs, _square)},
    **{rule.__name__[1:]: rule for rule in (_power, _sqrt, _exp, _sum, _maximum, _minimum)},
    **dict.fromkeys(("max", "clip", "clip_by_value"), _maximum),
    "min": _minimum,
    "mean": lambda parts: parts[0]._replace(padded=False),
    "where": _hull,
}
