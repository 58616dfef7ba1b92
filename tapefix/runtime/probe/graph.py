"""The graph of observed values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from .stacks import Stack

# What a step does to a gradient, in the words of the mapping's effects.
CUT, FLAT, FOREIGN, STOPPED, ASSIGNED = "cut", "flat", "foreign", "stopped", "assigned"
ESCAPE, STATEMENT = "escape", "Python"  # the steps outside TensorFlow: a value leaves, and is computed with

tick = itertools.count(1).__next__


class Node:
    """A tensor, a variable, or a value outside TensorFlow that was computed from one.

    `cut` says why no gradient passes from this value to its parents. `tapes` holds the tapes that were
    recording, and is None for a step that needs no recording. `carries` says that a variable is among its
    ancestors, and `spent` that a gradient is. `facts` are what only some steps have to tell.
    """

    __slots__ = (
        *("op", "parents", "stack", "time", "tapes", "cut", "dtype", "facts"),
        *("scalar", "carries", "spent", "current", "used"),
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
        **facts: Any,
    ) -> None:
        self.op = op
        self.parents = tuple(parents)
        self.stack = stack or Stack()
        self.time = tick()
        self.tapes = tapes
        self.cut = cut
        self.dtype = dtype
        self.facts = facts
        self.scalar = False
        self.carries: bool = dtype == "resource" or any(parent.carries for parent in parents)
        self.spent: bool = any(parent.spent for parent in parents)
        self.current: Node | None = None  # of a variable: its value since the last assignment
        self.used: Node | None = None  # of a variable: the last value computed from it


class Recording:
    """One use of a tape, from its `with` to its last gradient. `owner` is the library that opened it."""

    def __init__(self, stack: Stack, *, late: bool, owner: str) -> None:
        self.stack = stack
        self.late = late  # nothing was being observed just before it opened
        self.owner = owner
        self.opened = tick()
        self.watched: dict[Node, tuple[int, Stack]] = {}
        self.pauses: list[tuple[int, float]] = []

    def missed(self, node: Node) -> bool:
        """Whether an operation ran while this tape was not recording."""
        return node.tapes is not None and self not in node.tapes

    def paused_for(self, node: Node) -> bool:
        """Whether an operation ran under `stop_recording`."""
        return node.tapes is not None and any(start < node.time < end for start, end in self.pauses)


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """Some nodes, oldest first, which puts each after its parents."""
    return sorted(nodes, key=lambda node: node.time)


def ancestors(nodes: Iterable[Node], since: int = 0, ends: Container[Node] = ()) -> set[Node]:
    """`nodes` and all that they were computed from, not looking behind `ends` or values before `since`."""
    found = set(nodes)
    pending = list(found)
    while pending:
        node = pending.pop()
        if node.time >= since and node not in ends:
            fresh = [parent for parent in node.parents if parent not in found]
            found.update(fresh)
            pending += fresh
    return found


def descendants(
    roots: Iterable[Node], among: Iterable[Node], through: Callable[[Node], bool] | None = None
) -> set[Node]:
    """`roots`, and the nodes of `among` computed from them by steps that `through` accepts."""
    found = set(roots)
    for node in in_order(among):
        if any(parent in found for parent in node.parents) and (through is None or through(node)):
            found.add(node)
    return found
