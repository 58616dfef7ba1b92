"""Goes backwards through the operations behind a gradient, and writes down what it meets as JSON values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .makers import Makers, serial
from .operations import READS, Operation
from .patches import internal
from .places import places_of
from .stacks import Stack
from .unrolling import is_variable

_Edge = tuple[int, int]  # an operation's position, and that of one of its inputs
Facts = dict[str, Any]


class Question(NamedTuple):
    """A gradient to take again. A source is a tensor, a variable's handle, or None if it is neither."""

    operations: Sequence[Operation]
    targets: Sequence[Any]
    seeds: Sequence[Any]
    sources: Sequence[Any]
    whole: bool = True


class _Slope(NamedTuple):
    tensor: Any
    births: frozenset[_Edge]  # where its NaN and infinities came from


def numbers(tensor: Any) -> Any:
    """A tensor's elements as real floats. There are none in a handle, a list or a string."""
    dtype = tensor.dtype
    if not (dtype.is_floating or dtype.is_complex or dtype.is_integer):
        return np.zeros(0)
    array = np.asarray(tensor._numpy())
    if dtype.is_complex:
        return np.abs(array)
    return array if dtype.name in ("float32", "float64") else array.astype("float32")


def _peak(tensor: Any) -> float:
    """The greatest magnitude, which is NaN or infinite if any element is. That of a list is not known."""
    return 1.0 if tensor.dtype.name == "variant" else float(np.max(np.abs(numbers(tensor)), initial=0))


def _is_finite(tensor: Any) -> bool:
    return bool(np.isfinite(numbers(tensor)).all())


def _range(array: Any) -> list[float]:
    return [float(array.min()), float(array.max())] if array.size else [0.0, 0.0]


def _spot(operation: Operation, bad: Any, upstream: Any = None) -> Facts:
    """How many elements are `bad`, with the operands and the gradient from above at those elements."""
    shape = tuple(operation.outputs[0].shape)

    def there(tensor: Any) -> Any:
        array = numbers(tensor)
        try:
            return np.broadcast_to(array, shape)[np.broadcast_to(bad, shape)]
        except ValueError:  # not element by element
            return array

    return {
        "count": int(bad.sum()),
        "size": int(bad.size),
        "operands": [_range(there(each)) for each in operation.inputs],
        "upstream": None if upstream is None else float(np.max(np.abs(there(upstream)), initial=0)),
    }


class _Backward:
    """One backward pass. NaN that is born at a `mended` edge, or after the first pass of NaN, becomes 0."""

    def __init__(self, question: Question, live: set[int], mended: set[_Edge]) -> None:
        self.peaks: dict[int, float] = {}
        self.edges: dict[_Edge, float] = {}
        self.spots: dict[_Edge, Facts] = {}
        self.reached: set[_Edge] = set()
        self.whole = True
        self._live, self._mended = live, mended
        self._arrays, self._maths = internal("ops.array_ops"), internal("ops.math_ops")
        self._slopes: dict[int, _Slope] = {}
        self._sources = {id(each) for each in question.sources}
        for target, seed in zip(question.targets, question.seeds):
            self._add(target, _Slope(self._arrays.ones_like(target) if seed is None else seed, frozenset()))
        for position in reversed(range(len(question.operations))):
            self._through(position, question.operations[position])
        for key in list(self._slopes):
            self._take(key)

    def _add(self, tensor: Any, slope: _Slope) -> None:
        if earlier := self._slopes.get(id(tensor)):
            slope = _Slope(self._maths.add_n([earlier.tensor, slope.tensor]), earlier.births | slope.births)
        self._slopes[id(tensor)] = slope

    def _take(self, key: int) -> _Slope | None:
        slope = self._slopes.pop(key, None)
        if slope:
            self.peaks[key] = _peak(slope.tensor)
            self.reached |= slope.births if key in self._sources else set()
        return slope

    def _through(self, position: int, operation: Operation) -> None:
        above = [self._take(id(each)) for each in operation.outputs]
        if not any(above) or not any(id(each) in self._live for each in operation.inputs):
            return
        births = frozenset().union(*(slope.births for slope in above if slope))
        if operation.name in READS:
            key, peak = id(operation.inputs[0]), self.peaks[id(operation.outputs[0])]
            self.edges[position, 0] = peak
            self.peaks[key] = float(np.maximum(peak, self.peaks.get(key, 0)))
            self.reached |= births if key in self._sources else set()
            return
        upstream = [
            slope.tensor if slope else self._zeros(output) for slope, output in zip(above, operation.outputs)
        ]
        for index, (operand, slope) in enumerate(zip(operation.inputs, self._derive(operation, upstream))):
            if slope is None or id(operand) not in self._live or not _is_differentiable(operand):
                continue
            slope, edge = internal("framework.ops:convert_to_tensor")(slope), (position, index)
            peak = self.edges[edge] = _peak(slope)
            blamed = frozenset() if np.isfinite(peak) and operand.dtype.name != "variant" else births
            if not np.isfinite(peak) and not births:
                follows = not all(map(_is_finite, [*operation.inputs, *operation.outputs]))
                bad = ~np.isfinite(numbers(slope))
                if edge in self._mended or (self._mended and follows):
                    slope = self._arrays.where_v2(bad, self._arrays.zeros_like(slope), slope)
                else:
                    self.spots[edge], blamed = _spot(operation, bad, upstream[0]), frozenset({edge})
            self._add(operand, _Slope(slope, blamed))

    def _zeros(self, output: Any) -> Any:
        return self._arrays.zeros_like(output) if _is_differentiable(output) else None

    def _derive(self, operation: Operation, upstream: list[Any]) -> Sequence[Any]:
        name, attributes, inputs, outputs = operation[:4]
        if operation.backward:
            slopes = operation.backward(*upstream)
        elif attributes is None:
            # A custom gradient that was traced cannot be run, so its body's own stands in for it.
            return upstream if name == "IdentityN" else ()
        else:
            derive = internal("eager.backprop:_gradient_function")
            try:
                slopes = derive(
                    name, attributes, len(inputs), list(inputs), list(outputs), upstream, None, ""
                )
            except LookupError:
                self.whole = False
                return ()
        return slopes if isinstance(slopes, (list, tuple)) else [slopes]


def _is_differentiable(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex or tensor.dtype.name == "variant")


def _behind(question: Question) -> Iterator[Operation]:
    """The operations that the targets were computed by, last first. Of two, the later one made a tensor."""
    needed = {id(each) for each in question.targets}
    for operation in reversed(question.operations):
        if not needed.isdisjoint(map(id, operation.outputs)):
            needed.difference_update(map(id, operation.outputs))
            needed.update(map(id, operation.inputs))
            yield operation


def snapshot(question: Question, makers: Makers, named: Callable[[Any], str]) -> Facts:
    """Every value behind the targets, operands first, with its range and that of its gradient."""
    question = question._replace(operations=list(_behind(question))[::-1])
    live = {id(each) for each in question.sources}
    for operation in question.operations:
        live.update(id(each) for each in operation.inputs if is_variable(each))
        if not live.isdisjoint(map(id, operation.inputs)):
            live.update(map(id, operation.outputs))
    with np.errstate(all="ignore"):
        first = last = _Backward(question, live, set())
        births: dict[_Edge, Facts] = {}
        for _ in range(limits.BACKWARD_PASSES):
            births.update({edge: last.spots[edge] for edge in last.reached})
            if not last.reached:
                break
            last = _Backward(question, live, set(births))
        return _Writer(question, first, makers, named).facts(births)


class _Writer:
    def __init__(
        self, question: Question, backward: _Backward, makers: Makers, named: Callable[[Any], str]
    ) -> None:
        self._question, self._backward, self._makers, self._named = question, backward, makers, named
        self._values: list[Facts] = []
        self._positions: dict[int, int] = {}
        self._sites: dict[object, tuple[int, Stack]] = {}

    def facts(self, births: dict[_Edge, Facts]) -> Facts:
        question = self._question
        used = {id(each) for operation in question.operations for each in operation.inputs}
        used.update(map(id, question.targets))
        for position, operation in enumerate(question.operations):
            edges = [(position, index) for index in range(len(operation.inputs))]
            shared = {
                "op": operation.name,
                "inputs": [self._position(each) for each in operation.inputs],
                "site": self._number(operation.stack),
                "edges": [self._backward.edges.get(edge) for edge in edges],
                "births": [births[edge] for edge in edges if edge in births],
            }
            for output in (each for each in operation.outputs if id(each) in used):
                value = self._add(output, shared)
                if value["nan"] or value["inf"]:
                    array = numbers(output)
                    value["spot"] = _spot(operation, np.isnan(array) if value["nan"] else np.isinf(array))
        return {
            "targets": [self._position(each) for each in question.targets],
            "sources": [self._positions.get(id(each)) for each in question.sources],
            "values": self._values,
            "sites": [self._site(stack) for _, stack in self._sites.values()],
            "whole": question.whole and self._backward.whole,
        }

    def _position(self, tensor: Any) -> int:
        if id(tensor) not in self._positions:
            value = self._add(tensor, {"op": "Variable" if is_variable(tensor) else "Input"})
            if is_variable(tensor):
                value["variable"] = serial(tensor)
            if is_variable(tensor) or value["nan"] or value["inf"]:
                value["name"] = self._named(tensor)
            if made := self._makers.of(tensor):
                value["site"] = self._number(made.stack)
        return self._positions[id(tensor)]

    def _add(self, tensor: Any, facts: Facts) -> Facts:
        array = numbers(tensor)
        low, high = _range(array)
        nan = inf = 0
        if not np.isfinite([low, high]).all():
            nan, inf = int(np.isnan(array).sum()), int(np.isinf(array).sum())
            low, high = _range(array[~np.isnan(array)])
        value = {
            **facts,
            "shape": list(tensor.shape),
            "dtype": tensor.dtype.name,
            "low": low,
            "high": high,
            "nan": nan,
            "inf": inf,
            "slope": self._backward.peaks.get(id(tensor)),
        }
        self._positions[id(tensor)] = len(self._values)
        self._values.append(value)
        return value

    def _number(self, stack: Stack) -> int:
        return self._sites.setdefault((stack.frames, stack.layer), (len(self._sites), stack))[0]

    def _site(self, stack: Stack) -> Facts:
        return {"places": places_of(stack), "layer": stack.layer, "layer_made": self._makers.layer_of(stack)}
