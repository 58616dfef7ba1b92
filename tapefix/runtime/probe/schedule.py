"""Which gradient calls `verify` measures. The first run finds them, and the second is told.

A call is known by its site, which is the user's innermost statement that is running, and by its turn among
the calls there. So it makes no difference whether the tape is the user's, or that of `fit` or `minimize`.
"""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from . import limits


class Site(NamedTuple):
    """A file's real path, and the first row of a statement."""

    path: str
    row: int


class Demand(TypedDict):
    """A repair, by its mark's index, is to be measured in up to `calls` calls at a site.

    Without a site, it is to be measured on whichever tape records it.
    """

    repair: int
    site: tuple[str, int] | None
    calls: int


class Appointment(TypedDict):
    """A call to measure. `first_turn` was the site's next when the call's tape was opened."""

    site: tuple[str, int]
    turn: int
    first_turn: int
    repairs: list[int]


@dataclass
class Opening:
    """When a tape was opened, and how many calls each site had had by then."""

    time: int
    turns: collections.Counter[Site]


class Schedule:
    """Counts the calls at each site."""

    def __init__(self) -> None:
        self.turns: collections.Counter[Site] = collections.Counter()
        self._tick = itertools.count(1).__next__

    def open(self) -> Opening:
        """Take note that a tape is opened."""
        return Opening(self._tick(), self.turns.copy())

    def call(self, site: Site, opening: Opening) -> Appointment | None:
        """Count a call, and say whether it is to be measured."""
        self.turns[site] += 1
        return self._appointment(site, self.turns[site] - 1, opening)

    def _appointment(self, site: Site, turn: int, opening: Opening) -> Appointment | None:
        raise NotImplementedError

    @property
    def complete(self) -> bool:
        """Whether the run may stop."""
        raise NotImplementedError


class Discovery(Schedule):
    """For the run without the repairs: a call is measured if the code of a repair has run before it."""

    def __init__(self, demands: list[Demand], reached: Callable[[list[int]], None]) -> None:
        super().__init__()
        self._reached = reached
        self._last_run: dict[int, int] = {}
        self._left = {
            (each["repair"], each["site"] and _site(each["site"])): each["calls"] for each in demands
        }
        self._met: set[tuple[int, Site]] = set()

    def reach(self, repair: int) -> None:
        """Take note that the code which a repair would change is running."""
        first = repair not in self._last_run
        self._last_run[repair] = self._tick()
        if first:
            self._reached(sorted(self._last_run))

    def _appointment(self, site: Site, turn: int, opening: Opening) -> Appointment | None:
        repairs = set()
        for (repair, wanted), left in self._left.items():
            if wanted is None:
                due = self._last_run.get(repair, 0) > opening.time and (repair, site) not in self._met
            else:
                due = wanted == site and repair in self._last_run and left > 0
            if due:
                repairs.add(repair)
                self._left[repair, wanted] -= 1
        self._met.update((repair, site) for repair in repairs)
        if not repairs:
            return None
        return {"site": site, "turn": turn, "first_turn": opening.turns[site], "repairs": sorted(repairs)}

    @property
    def complete(self) -> bool:
        met = {repair for repair, _ in self._met}
        return all(
            repair in met if site is None else left <= 0 or self.turns[site] >= limits.AWAITED_CALLS
            for (repair, site), left in self._left.items()
        )


class Plan(Schedule):
    """For the run with the repairs: the calls that the other run measured."""

    def __init__(self, appointments: list[Appointment]) -> None:
        super().__init__()
        self._left = {(_site(each["site"]), each["turn"]): each for each in appointments}

    def expected(self) -> list[Appointment]:
        """The calls that a tape which is opened now may be for."""
        return [each for (site, _), each in self._left.items() if self.turns[site] == each["first_turn"]]

    def _appointment(self, site: Site, turn: int, opening: Opening) -> Appointment | None:
        return self._left.pop((site, turn), None)

    @property
    def complete(self) -> bool:
        return not self._left


def _site(given: tuple[str, int]) -> Site:
    return Site(os.path.realpath(given[0]), given[1])
