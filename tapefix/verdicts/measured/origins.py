"""Traces NaN and infinity in a gradient back to the operation that first made them."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tapefix import limits
from tapefix.verdicts.measured.run import COPIES, READS, Series, Snapshot, Spot, Value

SELECTS = frozenset({"Select", "SelectV2"})
ELEMENTWISE = COPIES | frozenset(
    "Abs Acos Add AddV2 Asin Atan Atanh Cos Cosh DivNoNan Exp Expm1 Log Log1p Maximum Minimum Mul Neg Pow"  # noqa: SIM905
    " RealDiv Reciprocal Relu Rsqrt Sigmoid Sign Sin Sinh Softplus Sqrt Square Sub Tan Tanh".split()
)
# The operand of each operation that has a domain, and the open interval in which all is well.
_DOMAINS = {
    "Sqrt": (0, 0, math.inf),
    "Rsqrt": (0, 0, math.inf),
    "Log": (0, 0, math.inf),
    "Log1p": (0, -1, math.inf),
    "Pow": (0, 0, math.inf),
    "Xlogy": (1, 0, math.inf),
    "Lgamma": (0, 0, math.inf),
    "Acos": (0, -1, 1),
    "Asin": (0, -1, 1),
    "Atanh": (0, -1, 1),
    "Acosh": (0, 1, math.inf),
}
_POLES = {"RealDiv": 1, "Div": 1, "Xdivy": 1, "FloorMod": 1, "Reciprocal": 0, "Inv": 0, "Atan2": 1}
_GROWING = frozenset(
    "Add AddN AddV2 BatchMatMulV2 BiasAdd Cast Conv2D Conv3D Cosh Cumprod Einsum Exp Expm1 L2Loss MatMul Mean"  # noqa: SIM905
    " Mul Prod Sinh Square SquaredDifference Sub Sum".split()
)


class Cause(enum.Enum):
    """Why an operation gave NaN or infinity."""

    SINGULAR = enum.auto()
    UNSELECTED = enum.auto()  # singular or overflowing, where a `where` takes its other branch
    OVERFLOW = enum.auto()
    DATA = enum.auto()
    DIVERGENCE = enum.auto()


@dataclass(eq=False)
class Origin:
    """`value` is the guilty operation. With `is_forward` its result is not finite, else only its slope.

    `leaf` is the input or weight that was not finite to begin with. `trail` leads from `value` to the
    operation at which the gradient went wrong. `select` is the `where` and the index of the branch.
    """

    cause: Cause
    value: Value
    spot: Spot
    is_forward: bool
    trail: list[Value]
    leaf: Value | None = None
    select: tuple[Value, int] | None = None

    @property
    def operand(self) -> int:
        """The index of the operand that is to blame."""
        if self.value.op == "Pow" and not _is_singular(self.value, self.spot):
            return int(not self.value.inputs[0].is_live)
        return _DOMAINS[self.value.op][0] if self.value.op in _DOMAINS else _POLES.get(self.value.op, 0)


def origins(series: Series, snapshot: Snapshot) -> Iterator[Origin]:
    """The origins in a step that was not finite, without those that a loss scale is there to provoke."""
    seen = set()
    for value in snapshot.values:
        for birth in value.births:
            origin = _trace(value, birth)
            if origin.value in seen or (is_transient(origin) and _is_expected(series, snapshot)):
                continue
            seen.add(origin.value)
            is_weight = origin.leaf is not None and origin.leaf.op in READS
            if (origin.cause is Cause.OVERFLOW or is_weight) and has_grown(snapshot):
                origin.cause = Cause.DIVERGENCE
            yield origin


def is_transient(origin: Origin) -> bool:
    """Whether only the backward pass overflowed, which a smaller loss scale may cure."""
    return origin.cause is Cause.OVERFLOW and not origin.is_forward


def has_grown(snapshot: Snapshot) -> bool:
    """Whether the norm rose steeply in the steps before."""
    recent = snapshot.recent
    rises = sum(later > earlier for earlier, later in pairwise(recent))
    return (
        bool(recent) and recent[-1] > limits.DIVERGENT_GROWTH * min(recent) > 0 and 2 * rises >= len(recent)
    )


def _is_expected(series: Series, snapshot: Snapshot) -> bool:
    if series.last_finite > snapshot.step:
        return True
    factors = (
        each for target in snapshot.targets if target.original.op == "Mul" for each in target.original.inputs
    )
    is_scaled = any(
        each.size == 1 and not each.is_live and each.range.low >= limits.LEAST_LOSS_SCALE for each in factors
    )
    return is_scaled and series.steps < snapshot.step + limits.BACKING_OFF_STEPS


def _trace(value: Value, birth: Spot) -> Origin:
    trail, spot = [value], value.spot or birth
    while True:
        pairs = zip(trail[0].inputs, spot.operands, strict=False)
        spoilt = [each for each, there in pairs if not there.is_finite and not each.is_finite]
        if not spoilt:
            break
        trail.insert(0, max(spoilt, key=lambda each: bool(each.nan)))
        spot = trail[0].spot or spot
    first, leaf = trail[0], None
    if not first.is_finite and (not first.inputs or first.op in READS):
        leaf = first
        met = next((each for each in trail[1:] if each.op not in COPIES and each.site.span), trail[-1])
        trail, spot = trail[trail.index(met) :], met.spot or birth
        cause = Cause.DATA
    else:
        cause = Cause.SINGULAR if _is_singular(first, spot) else Cause.OVERFLOW
    origin = Origin(cause, trail[0], spot, not trail[0].is_finite, trail, leaf)
    if birth.upstream == 0 and (select := _select_after(value)):
        origin.cause, origin.select = cause if leaf else Cause.UNSELECTED, select
    return origin


def _is_singular(value: Value, spot: Spot) -> bool:
    if value.op in _DOMAINS:
        index, low, high = _DOMAINS[value.op]
        return spot.operands[index].low <= low or spot.operands[index].high >= high
    if value.op in _POLES:
        return spot.operands[_POLES[value.op]].low <= 0 <= spot.operands[_POLES[value.op]].high
    if value.op in _GROWING:
        return any(each.size == 0 for each in value.inputs)
    return not value.inf and value.dtype != "float16"


def _select_after(value: Value) -> tuple[Value, int] | None:
    uses = value.onwards(lambda user: user.op in ELEMENTWISE)
    return next(((user, index) for user, index in uses if user.op in SELECTS and index), None)
