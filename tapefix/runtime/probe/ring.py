"""Keeps a traced gradient's norms in its graph: a call into Python costs more than the rest of the watch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import limits
from .patches import internal


class Ring:
    """The squares of the norms in the last steps.

    A step is *ordinary* if their sum is finite, unless it is the first of a lap. Any other must report
    for itself, which is also the occasion to `drain`.
    """

    def __init__(self, size: int) -> None:
        variable = internal("ops.resource_variable_ops:ResourceVariable")
        with internal("framework.ops:init_scope")(), internal("framework.ops:device")("CPU:0"):
            self._rows = variable(np.zeros((limits.RING_STEPS, size + 1), "float32"), trainable=False)
            self._last = variable(np.int64(-1), trainable=False)
        self._drained = 0

    def write(self, squares: list[Any]) -> Any:
        """Add to the graph that is being traced. Gives a tensor that says whether the step is ordinary."""
        maths, after = internal("ops.math_ops"), internal("framework.ops:control_dependencies")
        total = maths.add_n(squares)
        with after([total]):
            row = self._last.assign_add(1).read_value() % limits.RING_STEPS
        values = internal("ops.gen_array_ops:pack")([total, *squares])
        written = internal("ops.gen_resource_variable_ops:resource_scatter_update")(
            self._rows.handle, row, values
        )
        with after([written]):
            return maths.logical_and(maths.is_finite(total), row > 0)

    def drain(self) -> Iterator[Any]:
        """The squares of each ordinary step since the last time."""
        with internal("eager.context:eager_mode")():
            end, rows = int(self._last.numpy()) + 1, self._rows.numpy()
        start, self._drained = self._drained, end
        for row in (step % limits.RING_STEPS for step in range(start, end)):
            if row and np.isfinite(rows[row, 0]):
                yield rows[row, 1:]
