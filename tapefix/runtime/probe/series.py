"""The norms of one call's gradients over the whole run, in a fixed amount of memory."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from . import limits
from .patches import internal
from .ring import Ring

NONE = -1.0  # in place of the norm of a gradient that is None
HUGE = 2e19  # in place of a norm that is finite, though its square is not


def squares_of(gradients: list[Any]) -> list[Any]:
    """Half the square of each gradient's norm."""
    return _each(internal("ops.gen_nn_ops:l2_loss"), gradients)


def measure(gradients: list[Any]) -> Any:
    """A tensor with the `squares_of` some gradients, and then their sums, which tell a square's overflow."""
    sums = _each(internal("ops.math_ops:reduce_sum"), gradients)
    return internal("ops.gen_array_ops:pack")(squares_of(gradients) + sums)


def _each(reduce: Callable[[Any], Any], gradients: list[Any]) -> list[Any]:
    maths, results = internal("ops.math_ops"), []
    for gradient in gradients:
        part = getattr(gradient, "values", gradient)
        part = maths.abs(part) if part.dtype.is_complex else part
        part = part if part.dtype.name in ("float32", "float64") else maths.cast(part, "float32")
        results.append(maths.cast(reduce(part), "float32"))
    return results


class Series:
    """The steps of one gradient call with one list of sources. `facts` are those that do not change."""

    def __init__(self, facts: dict[str, Any], size: int) -> None:
        self.facts = facts
        self.steps = 0
        self._stride = 1
        self._history = np.full((limits.HISTORY_COLUMNS, size), NONE)
        self._peaks = np.full(size, NONE)
        self._spoiled = np.zeros(size, int)
        self._recent: collections.deque[float] = collections.deque(maxlen=limits.RECENT_STEPS)
        self._rings: dict[tuple[int, ...], Ring] = {}
        self._lock = threading.RLock()
        self._streak = self._streaks = self._first_bad = self._last_finite = 0

    @property
    def recent(self) -> list[float]:
        """The norms of all the gradients together in the last steps at which they were finite."""
        return list(self._recent)

    @property
    def is_finite(self) -> bool:
        """Whether the last step's gradients were."""
        return not self._streak

    def ring(self, present: list[int]) -> Ring:
        """Where a graph leaves the ordinary steps of the sources at some positions."""
        if tuple(present) not in self._rings:
            self._rings[tuple(present)] = Ring(len(present))
        return self._rings[tuple(present)]

    def catch_up(self) -> None:
        """Take the steps that graphs have left in rings."""
        with self._lock:
            for present, ring in list(self._rings.items()):
                for squares in ring.drain():
                    self._add([squares, squares], list(present))

    def add(self, measured: Any, present: list[int]) -> bool:
        """Take the result of `measure` for the sources at some positions. True if it turned non-finite."""
        with self._lock:
            self.catch_up()
            return self._add(measured, present)

    def _add(self, measured: Any, present: list[int]) -> bool:
        norms = np.full(len(self._peaks), NONE)
        with np.errstate(all="ignore"):
            squares, sums = np.asarray(measured, float).reshape(2, -1)
            found = np.sqrt(2 * squares)
            total = float(np.sqrt(2 * squares.sum()))
            if not np.isfinite(total):
                found[np.isinf(found) & np.isfinite(sums)] = HUGE
            norms[present] = found
            self._remember(norms)
        bad = ~np.isfinite(norms)
        if not bad.any():
            self._streak, self._last_finite = 0, self.steps
            if np.isfinite(total):
                self._recent.append(total)
            return False
        self._spoiled += bad
        self._first_bad = self._first_bad or self.steps
        self._streak += 1
        if self._streak == 1 and self._streaks < limits.STREAKS + self.steps.bit_length():
            self._streaks += 1
            return True
        return self._streak == limits.LONG_STREAK and self._first_bad + limits.LONG_STREAK <= self.steps

    def _remember(self, norms: Any) -> None:
        if self.steps == limits.HISTORY_COLUMNS * self._stride:
            self._history[: limits.HISTORY_COLUMNS // 2] = np.maximum(self._history[::2], self._history[1::2])
            self._history[limits.HISTORY_COLUMNS // 2 :] = NONE
            self._stride *= 2
        column = self._history[self.steps // self._stride]
        np.maximum(column, norms, out=column)
        np.fmax(self._peaks, norms, out=self._peaks, where=np.isfinite(norms))
        self.steps += 1

    def results(self) -> dict[str, Any]:
        """`history` has, for each source, the greatest norm of every `stride` steps."""
        columns = -(-self.steps // self._stride)
        return {
            **self.facts,
            "steps": self.steps,
            "stride": self._stride,
            "history": self._history[:columns].T.tolist(),
            "peaks": self._peaks.tolist(),
            "spoiled": self._spoiled.tolist(),
            "first_bad": self._first_bad,
            "last_finite": self._last_finite,
        }
