"""The ways in which a statement can end, and the interpreter's count of its own work."""

from __future__ import annotations

import enum
import sys
from dataclasses import dataclass

from tapefix import limits
from tapefix.graph.values import Value


class Flow(enum.IntEnum):
    """Where control goes after a statement, from the nearest to the farthest."""

    NEXT = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3
    RAISE = 4


@dataclass(slots=True)
class Visits:
    """How often one call has been followed, the steps that took, and what it last gave."""

    count: int = 0
    steps: int = 0
    escapes: int = 0  # in the graph, before the first
    oldest_changed: int = sys.maxsize
    last: Value | None = None
    span: tuple[int, int] = (0, 0)  # the moments between which that was made

    @property
    def are_enough(self) -> bool:
        """Whether the last result stands in from now on."""
        is_costly = self.count > 1 and self.steps > limits.STATEMENTS_TO_REVISIT
        return self.last is not None and (is_costly or self.count >= limits.VISITS)


class OutOfBudget(Exception):
    """The interpreter has taken all the steps that one entry point may."""
