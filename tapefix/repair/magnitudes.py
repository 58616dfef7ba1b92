"""Data that float32 holds well enough, since it is known to be of moderate size: masks, noise, grids."""

from __future__ import annotations

import math
from collections.abc import Callable

from tapefix import limits
from tapefix.graph.nodes import Conversion
from tapefix.graph.values import Edge, Kind, Op, Role, Value
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.verdicts import sources
from tapefix.verdicts.steps import only_moves, operation

_COUNT = 10  # stands for a length or a counter, which float32 holds exactly whatever it is
_SPREAD = 4  # of a random number, in standard deviations
_SETTINGS = ("size", "shape", "num", "axis", "dtype", "keepdims", "condition")


def _each(names: str, rule: Callable[[list[float]], float]) -> dict[str, Callable[[list[float]], float]]:
    return dict.fromkeys(names.split(), rule)


#: The size of a result whatever the operands are.
_FIXED = {
    **dict.fromkeys(["zeros", "ones", "eye", "identity", "zeros_like", "ones_like", "one_hot"], 1.0),
    **dict.fromkeys(["to_categorical", "rand", "random", "random_sample", "beta", "dirichlet"], 1.0),
    **dict.fromkeys(["sin", "cos", "tanh", "sigmoid", "expit", "softmax", "sign"], 1.0),
    **dict.fromkeys(["randn", "standard_normal"], float(_SPREAD)),
    **dict.fromkeys(["log", "log1p", "log2", "log10"], 50.0),
}
#: The size of a result, from those of the operands.
_RULES = {
    **_each("negate abs mean max min std where clip maximum minimum astype cast constant", max),
    **_each("linspace arange range full meshgrid uniform randint integers binomial sqrt", max),
    **_each("add subtract", sum),
    **_each("multiply outer", math.prod),
    **_each("dot matmul", lambda sizes: _SPREAD * math.prod(sizes)),
    **_each("sum cumsum", lambda sizes: _COUNT * max(sizes)),
    **_each("normal poisson", lambda sizes: _SPREAD * (1 + sum(sizes))),
    **_each("square", lambda sizes: max(sizes) ** 2),
    **_each("exp", lambda sizes: math.exp(max(sizes))),
    **_each("power pow vander", lambda sizes: math.pow(max(sizes[0], 1), min(sizes[-1], 50))),
}


def is_moderate(data: Value, scales: bool) -> bool:
    """Whether some data is known to be neither large nor tiny, as an offset or if it `scales` as a factor."""
    if data.const is not UNKNOWN:
        return _is_moderate_constant(data.const, scales)
    return _size(data, {}) <= (limits.LARGEST_FACTOR if scales else limits.LARGEST_OFFSET)


def starts_moderate(value: Value, known: dict[Value, bool]) -> bool:
    """Whether all the variables and data that a value is computed from are moderate. `known` is a cache."""
    steps = list(sources.history(value, lambda each: each not in known and each.op is not Op.OPAQUE))
    for step in sorted((each for each in steps if each not in known), key=lambda each: each.id):
        operands = [edge.value for edge in step.edges if not _is_setting(edge) and edge.value in known]
        is_computed = bool(operands) and step.op is not Op.OPAQUE
        known[step] = all(known[each] for each in operands) if is_computed else is_moderate(step, False)
    return known[value]


def magnifies(product: Value, factor: Value) -> bool:
    """Whether a factor or a divisor of known size makes a rounding error large enough to be seen."""
    size = abs(factor.const) if isinstance(factor.const, (int, float)) else _size(factor, {})
    if operation(product) == "divide" and factor is product.other.value:
        return size < 1 / limits.LARGEST_GAIN
    return limits.LARGEST_GAIN < size < math.inf


def _is_moderate_constant(number: object, scales: bool) -> bool:
    if isinstance(number, tuple):
        return all(_is_moderate_constant(each, scales) for each in number)
    if not isinstance(number, (int, float, complex)) or number == 0 or math.isinf(size := abs(number)):
        return True
    if 0 < abs(size - 1) < limits.NEAR_ONE:
        return False  # as the bound `1 - 1e-15` is
    return (
        limits.SMALLEST_FACTOR <= size <= limits.LARGEST_FACTOR
        if scales
        else limits.SMALLEST_NUMBER <= size <= limits.LARGEST_OFFSET
    )


def _is_setting(edge: Edge) -> bool:
    return edge.parameter in _SETTINGS or edge.role is Role.CONDITION or edge.effect is Effect.INDEX


def _size(value: Value, known: dict[Value, float]) -> float:
    """About the largest element of a value. Infinite if that is not known, or if the value may be tiny."""
    if value not in known:
        size = _measured(value, known)
        known[value] = size if size <= limits.LARGEST_FACTOR else math.inf
    return known[value]


def _measured(value: Value, known: dict[Value, float]) -> float:
    name = operation(value).removeprefix("reduce_")
    if value.const is not UNKNOWN and value.op is not Op.PACK:
        moderate = _is_moderate_constant(value.const, scales=True)
        return math.inf if not moderate else abs(value.const) if isinstance(value.const, (int, float)) else 1
    if value.dtype == "bool":
        return 1
    if value.kind is Kind.NUMBER and value.dtype == "int" and value.op in (Op.GIVEN, Op.USE):
        return _COUNT
    if isinstance(value, Conversion) and value.kind is Kind.VARIABLE:
        return max(_size(value.original, known), 1)  # it is taken to stay about as large as it starts
    if value.op is Op.OPAQUE or not (value.edges or value.op is Op.CALL):
        return math.inf
    if value.op is Op.CALL and name in _FIXED:
        return _FIXED[name]
    data = [e.value for e in value.edges if not _is_setting(e)]
    if name == "divide" and data[-1].kind is Kind.NUMBER and math.isfinite(divisor := _size(data[-1], known)):
        return _size(data[0], known) / (divisor if data[-1].const is not UNKNOWN and divisor else 1)
    rule = _RULES.get(name) or (max if only_moves(value) else None)
    sizes = [_size(each, known) for each in data] or [1.0] if rule else [math.inf]
    fits = max(sizes) <= (limits.LARGEST_OFFSET if name == "exp" else limits.LARGEST_FACTOR)
    return rule(sizes) if rule and fits else math.inf
