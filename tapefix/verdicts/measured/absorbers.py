"""Finds the operation that makes a source's gradient zero.

Many weights of working programs get zero or rounding noise, such as a bias before a normalisation. So a small
norm is never enough: every path to the target must cross an operation that is seen to absorb the gradient.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from tapefix import limits
from tapefix.verdicts.measured.run import COPIES, READS, Run, Series, Snapshot, Value

_ADDITIVE = COPIES | {"Sum", "Mean", "Add", "AddV2", "AddN", "Mul", "RealDiv", "DivNoNan", "Neg", "Pack"}
_PRODUCTS = frozenset({"MatMul", "BatchMatMulV2", "Einsum", "Conv2D", "Conv3D", "Mul"})
_CROSS_ENTROPIES = frozenset({"SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"})
SATURATING = frozenset({"Sigmoid", "Tanh", "Softmax", "Softplus", "Exp", "Elu", "Selu", "Erf"})


class Way(enum.Enum):
    """How an operation absorbs a gradient."""

    FLAT = enum.auto()
    CLIPPED = enum.auto()
    DEAD = enum.auto()
    SATURATED = enum.auto()
    ONE_UNIT = enum.auto()
    ZERO_WEIGHTS = enum.auto()
    UNDERFLOW = enum.auto()
    NORMALISED = enum.auto()
    VANISHING = enum.auto()


@dataclass(eq=False)
class Absorber:
    """`value` passes only `share` of its gradient to its operand at `index`. `depth` counts the like."""

    way: Way
    value: Value
    index: int
    share: float
    depth: int = 1

    @property
    def operand(self) -> Value:
        return self.value.inputs[self.index]


def dead_sources(run: Run, series: Series) -> list[int]:
    """The positions of the sources whose gradient was never more than noise, here or in another call."""
    alive = {
        variable
        for other in run.series
        for variable, peak in zip(other.variables, other.peaks, strict=True)
        if peak > limits.NOISE and variable is not None
    }
    return [
        position
        for position, peak in enumerate(series.peaks)
        if 0 <= peak <= limits.NOISE
        and not series.spoiled[position]
        and series.variables[position] not in alive
    ]


def absorbed(run: Run, series: Series) -> Iterator[tuple[int, Absorber]]:
    """The position of each source that an operation starves, with that operation."""
    snapshot, dead = series.first, dead_sources(run, series)
    if snapshot is None or not snapshot.is_finite or series.is_shared or not dead:
        return
    paths = _Paths(series, snapshot, dead)
    for position in dead:
        source = snapshot.sources[position]
        if source is None or paths.share.get(source, 1) > limits.NOISE:
            continue
        crossed = list(paths.crossed(source))
        worst = min(crossed, key=lambda each: each.share)
        if (crossed[0].value.edges[crossed[0].index] or 0) > limits.NOISE and worst.way is not Way.NORMALISED:
            continue  # the gradient gets past them, and is lost for another reason
        yield position, (
            worst
            if worst.share < limits.GRADUAL_SHARE
            else Absorber(Way.VANISHING, worst.value, worst.index, paths.share[source], len(crossed))
        )


class _Paths:
    """For each value, the greatest share of the gradient that absorbers leave on any path to it."""

    def __init__(self, series: Series, snapshot: Snapshot, dead: list[int]) -> None:
        self._stuck = {snapshot.sources[position] for position in dead} if series.steps > 1 else set()
        self._by_input = not any(series.variables)
        self.share = dict.fromkeys(snapshot.targets, 1.0)
        self._next: dict[Value, tuple[Value, Absorber | None]] = {}
        for value in reversed(snapshot.values):
            for user, index in value.users:
                if user in self.share and user.edges[index] is not None:
                    absorber = self._absorber(user, index)
                    share = self.share[user] * (absorber.share if absorber else 1)
                    if share > self.share.get(value, -1):
                        self.share[value], self._next[value] = share, (user, absorber)

    def crossed(self, value: Value) -> Iterator[Absorber]:
        """The absorbers on the best path from a value to the target."""
        while value in self._next:
            value, absorber = self._next[value]
            yield from [absorber] if absorber else []

    def _absorber(self, value: Value, index: int) -> Absorber | None:
        operand, edge = value.inputs[index], value.edges[index] or 0
        if value.site.layer_made and len(operand.users) > 1 and operand.original.op != "Variable":
            inflow = max(user.edges[at] or 0 for user, at in operand.users)
            if (operand.slope or 0) < limits.NOISE / 10 * inflow and operand.op not in READS:
                return Absorber(Way.NORMALISED, value, index, (operand.slope or 0) / inflow)
        way = self._way(value, index) if value.slope and edge < value.slope else None
        return Absorber(way, value, index, edge / value.slope) if way and value.slope else None

    def _way(self, value: Value, index: int) -> Way | None:
        operand, others = value.inputs[index], value.inputs[:index] + value.inputs[index + 1 :]
        if value.op in ("Softmax", "LogSoftmax", *_CROSS_ENTROPIES) and operand.shape[-1:] == (1,):
            return Way.ONE_UNIT
        if value.op in SATURATING or (value.op in _CROSS_ENTROPIES and self._by_input):
            return Way.SATURATED
        if value.op.startswith("FusedBatchNorm") and (value.edges[index] or 0) < limits.NOISE * (
            value.slope or 0
        ):
            return None if index else Way.NORMALISED
        if value.edges[index]:
            return None
        if value.op == "Sign":
            return Way.FLAT
        if value.op == "Cast" and operand.dtype == "float16":
            return Way.UNDERFLOW
        if value.op in _PRODUCTS and any(o.range == (0, 0) and o.original in self._stuck for o in others):
            return Way.ZERO_WEIGHTS
        is_bound = value.op in ("Maximum", "Minimum", "ClipByValue") and not any(o.is_live for o in others)
        if not (is_bound or value.op in ("Relu", "Relu6")) or _is_met_hinge(value):
            return None
        return Way.DEAD if value.op.startswith("Relu") and operand.range.high <= 0 else Way.CLIPPED


def _is_met_hinge(value: Value) -> bool:
    """Whether a value is a term of the loss, and has got down to zero."""
    uses = value.onwards(lambda user: True)
    return value.range == (0, 0) and all(user.op in _ADDITIVE or user.slope is None for user, _ in uses)
