"""Collecting garbage between checks, without scanning the whole project each time."""

from __future__ import annotations

import gc

# Several times what one edited file leaves alive, and far less than a large project's syntax trees.
_WORTH_FREEZING = 200_000
_ALLOCATIONS_BETWEEN_COLLECTIONS = 400_000


class Collector:
    """Takes over the process's collections.

    Left alone, Python scans every syntax tree of a large project once in a few keystrokes, which takes
    many times as long as the check.
    """

    def __init__(self) -> None:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        self._frozen = 0
        self._alive_when_thawed = 0

    def collect(self) -> None:
        """Free what the last check has left behind. If much survives, later collections pass over it."""
        gc.collect()
        survivors = len(gc.get_objects())
        if survivors < _WORTH_FREEZING and self._frozen:
            return
        self._frozen += survivors
        # What is frozen can die too, so it is all looked at again whenever it has doubled.
        if self._frozen > 2 * self._alive_when_thawed:
            if self._alive_when_thawed:
                gc.unfreeze()
                gc.collect()
            self._frozen = self._alive_when_thawed = len(gc.get_objects())
        gc.freeze()
