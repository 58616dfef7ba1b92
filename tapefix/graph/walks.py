"""Searching a graph, whatever its nodes are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Node = TypeVar("_Node")


def reachable(start: Iterable[_Node], onwards: Callable[[_Node], Iterable[_Node]]) -> Iterator[_Node]:
    """Some nodes and all that `onwards` leads to, each once and nearest first. Take as many as are needed."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for node in found:
        yield node
        for other in onwards(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
