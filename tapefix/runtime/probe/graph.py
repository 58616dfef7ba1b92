"""The graph of observed values, and the search for the least broken way through it."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from .stacks import Stack

FLAT = "not-differentiable"
STOPPED = "stopped"
GUESSED = "guessed"  # the operation of a step that may not have been taken
ESCAPES = frozenset({"numpy-call", "round-trip", "numpy-operator", "predict-call", "foreign-call"})

# A mask or a detached target often runs beside the way that the author meant the gradient to take. The
# cheapest path is taken for that way, so what is more often deliberate costs more.
_COSTS = {"foreign-call": 2.0, "variable-assignment": 3.0, FLAT: 10.0, STOPPED: 1e6}
_BEFORE_TAPE, _AFTER_TAPE, _STATEMENT = 100.0, 0.01, 0.001

tick = itertools.count(1).__next__


class Node:
    """A tensor, a variable, or a value outside TensorFlow that was computed from one.

    `cut` names the rule by which no gradient passes from this value to its parents. `tapes` holds the
    tapes that were recording, and is None for a step that needs no recording. `carries` says that a variable
    is among its ancestors, and `spent` that a gradient is.
    """

    __slots__ = (
        "op",
        "parents",
        "stack",
        "time",
        "tapes",
        "cut",
        "dtype",
        "scalar",
        "carries",
        "spent",
        "current",
        "origin",
        "used",
    )

    def __init__(
        self,
        op: str,
        parents: Sequence[Node] = (),
        stack: Stack | None = None,
        *,
        tapes: tuple[Recording, ...] | None = None,
        cut: str = "",
        dtype: str = "",
    ) -> None:
        self.op = op
        self.parents = tuple(parents)
        self.stack = stack or Stack()
        self.time = tick()
        self.tapes = tapes
        self.cut = cut
        self.dtype = dtype
        self.scalar = False
        self.carries: bool = dtype == "resource" or any(parent.carries for parent in parents)
        self.spent: bool = any(parent.spent for parent in parents)
        self.current: Node | None = None  # of a variable: its value since the last assignment
        self.used: Node | None = None  # of a variable: the last value computed from it
        self.origin: Any = None  # of a converted array: a weak reference to it


class Recording:
    """One use of a tape, from its `with` to its last gradient."""

    def __init__(self, stack: Stack, *, late: bool, in_library: bool) -> None:
        self.stack = stack
        self.late = late  # nothing was being observed just before it opened
        self.in_library = in_library
        self.opened = tick()
        self.watched: dict[Node, tuple[int, Stack]] = {}
        self.pauses: list[tuple[int, float]] = []

    def missed(self, node: Node) -> bool:
        """Whether an operation ran while this tape was not recording."""
        return node.tapes is not None and self not in node.tapes

    def paused_for(self, node: Node) -> bool:
        """Whether an operation ran under `stop_recording`."""
        return node.tapes is not None and any(start < node.time < end for start, end in self.pauses)


class Routes:
    """The least broken path to the targets from each of their ancestors."""

    def __init__(self, targets: Iterable[Node], recording: Recording | None, stops: Iterable[Node] = ()):
        self.recording = recording
        self.cost: dict[Node, float] = {}
        self._next: dict[Node, Node | None] = {}
        ends = set(stops)
        order = itertools.count()
        queue: list[tuple[float, int, Node, Node | None]] = [(0.0, next(order), t, None) for t in targets]
        while queue:
            cost, _, node, child = heapq.heappop(queue)
            if node in self.cost:
                continue
            self.cost[node], self._next[node] = cost, child
            if node not in ends:
                cost += self._toll(node)
                for parent in node.parents:
                    if parent not in self.cost:
                        heapq.heappush(queue, (cost, next(order), parent, node))

    def __contains__(self, node: Node) -> bool:
        return node in self.cost

    def _toll(self, node: Node) -> float:
        toll = _COSTS.get(node.cut, 1.0) if node.cut else _STATEMENT * (node.op == "Python")
        if self.recording is not None and self.recording.missed(node):
            if self.recording.paused_for(node):
                return _COSTS[STOPPED]
            toll += _BEFORE_TAPE if node.time < self.recording.opened else _AFTER_TAPE
        return toll

    def path(self, node: Node) -> list[Node]:
        """The values after `node`, up to and including a target."""
        steps = []
        step = self._next[node]
        while step is not None:
            steps.append(step)
            step = self._next[step]
        return steps

    def breaks(self, node: Node) -> list[Node]:
        """The steps of the path from `node` that the gradient does not pass."""
        recording = self.recording
        return [step for step in self.path(node) if step.cut or (recording and recording.missed(step))]


def principal(breaks: Sequence[Node]) -> Node:
    """The break to name: the first, unless another would defeat any repair of it."""
    for cut in (STOPPED, "predict-call", "foreign-call", FLAT, "variable-assignment"):
        for node in breaks:
            if node.cut == cut:
                return node
    return breaks[0]


def variables(nodes: Iterable[Node]) -> list[Node]:
    """The variables among `nodes`, oldest first."""
    roots = {node.parents[0] if node.op == "assigned" else node for node in nodes}
    return sorted((node for node in roots if node.op == "VarHandleOp"), key=lambda node: node.time)


def ancestors(nodes: Iterable[Node], since: int = 0) -> set[Node]:
    """`nodes` and all that they were computed from, not looking behind values older than `since`."""
    found = set(nodes)
    pending = list(found)
    while pending:
        node = pending.pop()
        if node.time >= since:
            fresh = [parent for parent in node.parents if parent not in found]
            found.update(fresh)
            pending += fresh
    return found


def descendants(roots: Iterable[Node], among: Iterable[Node], through: Any = None) -> set[Node]:
    """`roots`, and the nodes of `among` computed from them by steps that `through` accepts."""
    found = set(roots)
    for node in sorted(among, key=lambda node: node.time):
        if any(parent in found for parent in node.parents) and (through is None or through(node)):
            found.add(node)
    return found
