"""A gather straight from a source gives `tf.IndexedSlices` for a gradient, which is no tensor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tapefix.graph.values import Kind, Op, Value
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.repair.changes import Define, Wrap
from tapefix.repair.retyped import Retyped, Rewrite
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.steps import only_converts, operation

_DENSE = Define(
    "with_dense_gradient",
    '''def with_dense_gradient(x):
    """x, whose gradient is a tensor and not tf.IndexedSlices if rows are gathered."""
    return 1 * x
''',
)


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The rewrites that keep a gradient the tensor that the program was written for."""
    gathers = (each for each in subgraph.values if each in after and each in subgraph.path and _gathers(each))
    for step in {each.node: each for each in gathers if _is_source(subgraph, each.subject.value)}.values():
        if step.subject.expr and subgraph.was_array(step):
            yield step, Rewrite([_DENSE, Wrap(step.subject.expr, "with_dense_gradient({it})")])


def _gathers(step: Value) -> bool:
    """Whether a step picks rows. A gather along a later axis has a dense gradient."""
    if step.op is not Op.INDEX:
        axis = step.argument("axis")
        return operation(step) == "take" and (axis is None or axis.value.const in (0, None))
    rows = index_parts(step.index.value)[:1]
    return any(not is_basic(each) and each.kind is not Kind.NUMBER and each.dtype != "bool" for each in rows)


def _is_source(subgraph: Subgraph, value: Value) -> bool:
    while (
        value.origin not in subgraph.sources and (value.op is Op.HOLD or only_converts(value)) and value.edges
    ):
        value = value.subject.value
    return value.kind is Kind.VARIABLE or value.origin in subgraph.sources
