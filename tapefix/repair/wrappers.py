"""Decorators that were not followed, and that tensors would now pass through."""

from __future__ import annotations

from collections.abc import Container, Iterator

from tapefix.graph.frames import Frame
from tapefix.graph.nodes import Handover, handover_of
from tapefix.graph.values import Value
from tapefix.interpreter import containers
from tapefix.repair.graph_index import grouped
from tapefix.repair.retyped import NoRepair, Rewrite
from tapefix.repair.subgraph import Subgraph

_TRANSPARENT = ("tensorflow.", "tf.", "keras.", "abc.", "typing.", "typing_extensions.", "functools.wraps")
_COMPILERS = ("numba.", "jax.", "cython.", "torch.jit.", "numpy.frompyfunc")
_CACHES = ("functools.lru_cache", "functools.cache", "cachetools.", "joblib.")


def adjustments(subgraph: Subgraph, retyped: Container[Value]) -> Iterator[tuple[Value, Rewrite]]:
    """The guess that each such decorator takes tensors. Raises `NoRepair` if one is known not to."""
    for frame, values in grouped(subgraph.values, lambda value: value.frame).items():
        names = frame.function.wrappers if frame.function else ()
        for name in (each for each in names if not each.startswith(_TRANSPARENT)):
            takes = any(_is_argument(edge.value, frame, retyped) for each in values for edge in each.edges)
            gives = any(leaf in retyped for value in frame.returned for leaf in containers.leaves(value))
            if name.startswith(_COMPILERS) and (takes or gives):
                raise NoRepair(f"`{frame.name}` is compiled by `{name}`, which takes no tensors")
            if name.startswith(_CACHES) and takes:
                raise NoRepair(f"`{frame.name}` is cached by `{name}`, for which a tensor is no key")
            if takes or gives:
                yield values[0], Rewrite(guess=f"that the decorator `{name}` lets tensors through")


def _is_argument(value: Value, frame: Frame, retyped: Container[Value]) -> bool:
    """Whether a value was passed to a call, and will have another type."""
    return value in retyped and handover_of(value) is Handover.PASSED and value.frame is frame.caller
