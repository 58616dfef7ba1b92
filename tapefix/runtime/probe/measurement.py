"""The numbers that `verify` takes from one gradient call."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from . import limits
from .places import Place
from .records import Record
from .replay import STEPS, CannotReplay, Replay, total
from .schedule import Appointment


class Slope(TypedDict):
    """The loss's slope along one direction: by the gradient, and by finite differences of each step."""

    gradient: float
    differences: list[float]


class Measurement(TypedDict):
    """One gradient call.

    `slopes` are along a seeded direction and then along the gradient, and `noise` is what rounding adds to
    each step's difference. `influenced` says that the program had already used a gradient of a repaired tape.
    """

    appointment: Appointment
    shapes: list[list[int]]
    values: list[float]
    total: float
    sources: int
    none: int
    raised: bool
    finite: bool
    record: Record | None
    influenced: bool
    traced: bool
    slopes: list[Slope]
    noise: list[float]
    no_differences: str
    detached: Place | None


class Call:
    """The arguments of `gradient`, `jacobian` or `batch_jacobian`, and its result unless it raised."""

    def __init__(self, method: str, args: Any, kwargs: dict[str, Any]) -> None:
        arguments = {**dict(zip(("target", "sources", "output_gradients"), args)), **kwargs}
        self.method = method
        self.target = arguments.get("target")
        self.nest = arguments.get("sources", arguments.get("source"))
        self.sources = _flatten(self.nest)
        self.weights = arguments.get("output_gradients") if method == "gradient" else None
        self.result: Any = None
        self.raised: Exception | None = None

    @property
    def gradients(self) -> list[Any]:
        """One for each source."""
        return [None] * len(self.sources) if self.raised else _flatten(self.result)

    def measure(self, appointment: Appointment, seed: int) -> Measurement:
        """What can be had without running anything."""
        targets = [np.asarray(getattr(each, "flat_values", each)) for each in _flatten(self.target)]
        targets = [target for target in targets if target.dtype != object]
        size = total([np.abs(target) for target in targets])
        precision = min((np.finfo(t.dtype).precision for t in targets if t.dtype.kind == "f"), default=2)
        gradients = self._dense_gradients()
        slopes: list[Slope] = [
            {"gradient": _dot(gradients, direction), "differences": []}
            for direction in _directions(gradients, seed)
        ]
        return {
            "appointment": appointment,
            "shapes": [list(target.shape) for target in targets],
            "values": [float(x) for target in targets for x in target.ravel()[: limits.COMPARED_VALUES].real],
            "total": total(targets),
            "sources": len(self.sources),
            "none": sum(gradient is None for gradient in self.gradients),
            "raised": self.raised is not None,
            "finite": all(_is_finite(gradient) for gradient in self.gradients if gradient is not None),
            "record": None,
            "influenced": False,
            "traced": False,
            "slopes": slopes,
            "noise": [10.0 ** -min(precision, 6) * size / step for step in STEPS],
            "no_differences": (
                "the beginning of the tape's block was not seen"
                if slopes
                else "this is not the plain gradient of a sum"
            ),
            "detached": None,
        }

    def add_differences(
        self, measurement: Measurement, replay: Replay, seed: int, rewind: Callable[[], None]
    ) -> None:
        """Complete a measurement's slopes by running the tape's block again."""
        try:
            for slope, direction in zip(measurement["slopes"], _directions(self._dense_gradients(), seed)):
                slope["differences"] = replay.slopes(self.sources, direction, measurement["total"], rewind)
        except CannotReplay as reason:
            measurement["no_differences"] = str(reason)

    def _dense_gradients(self) -> list[Any]:
        """Those of the target's sum, with zeros for None. Empty if the call asks for something else."""
        tensorflow = sys.modules["tensorflow"]
        if self.raised or self.method == "batch_jacobian" or self.weights is not None:
            return []
        dense = []
        for source, gradient in zip(self.sources, self.gradients):
            shape = tuple(getattr(source, "shape", ()))
            if None in shape or isinstance(source, tensorflow.SparseTensor):
                return []
            array = (
                np.zeros(shape) if gradient is None else np.asarray(tensorflow.convert_to_tensor(gradient))
            )
            if array.dtype.kind == "c":
                return []
            dense.append(array.astype(np.float64).sum(tuple(range(array.ndim - len(shape)))))
        return dense


def _flatten(nest: Any) -> list[Any]:
    return list(sys.modules["tensorflow"].nest.flatten(nest))


def _is_finite(gradient: Any) -> bool:
    values = np.asarray(getattr(gradient, "flat_values", getattr(gradient, "values", gradient)))
    return bool(np.all(np.isfinite(values)))


def _dot(left: list[Any], right: list[Any]) -> float:
    return float(sum(np.sum(a * b) for a, b in zip(left, right)))


def _directions(gradients: list[Any], seed: int) -> list[list[Any]]:
    """Among many weights the slope along a random direction drowns in rounding; the gradient's does not."""
    rng = np.random.default_rng(seed)
    found = []
    for direction in ([rng.standard_normal(np.shape(each)) for each in gradients], gradients):
        if 0 < (length := np.sqrt(_dot(direction, direction))) < np.inf:
            found.append([part / length for part in direction])
    return found
