"""Loops that AutoGraph makes into loops of the graph, where what is carried must keep its dtype and shape."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.graph.nodes import Handover, handover_of
from tapefix.graph.values import HOST, TENSORS, Kind, Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Wrap
from tapefix.repair.graph_index import definition_of
from tapefix.repair.retyped import FLOATS, NoRepair, Retyped, Rewrite
from tapefix.repair.subgraph import Subgraph
from tapefix.repair.tracing import as_dtype, is_drawn_from_dataset


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The rewrites of the numbers that such loops start from. Raises `NoRepair` for what they cannot do."""
    repaired = [each for each in subgraph.values if each.context.traced and each in after]
    for step in (each for each in repaired if after[each].now.dtype == "float64" and _is_in_a_body(each)):
        yield step, Rewrite(guess="that the loop's state may be float64")
    loops = {loop for value in repaired for loop, _ in value.context.laps}
    for loop in (each for each in loops if isinstance(each, (ast.For, ast.While))):
        if _is_of_the_graph(subgraph, loop, after):
            for step in (each for each in repaired if _is_within(each, loop)):
                _require_no_list(subgraph, step, loop)
                yield from _starts(step, after[step], loop)
            yield from _counters(repaired, after, loop)


def _is_in_a_body(step: Value) -> bool:
    """Whether a step is in the body of `tf.while_loop`, or of an `RNN`, which asks for a `state_size`."""
    if any(frame.called.endswith(".while_loop") for frame in step.frame.chain()):
        return True
    classes = (each.function.cls for each in step.frame.chain() if each.function and each.function.cls)
    nodes = (node for each in classes for node in ast.walk(each.definition))
    return any("state_size" in (getattr(node, key, "") for key in ("id", "attr", "name")) for node in nodes)


def _is_within(value: Value, loop: ast.AST) -> bool:
    return any(each is loop for each, _ in value.context.laps)


def _is_of_the_graph(subgraph: Subgraph, loop: ast.For | ast.While, after: Mapping[Value, Retyped]) -> bool:
    if isinstance(loop, ast.While):
        tests = subgraph.index.at.get((loop.test, Op.OPERATOR, ""), ())
        return any(each.context.traced and (each.kind in TENSORS or each in after) for each in tests)
    items = subgraph.index.at.get((loop.iter, Op.ELEMENT, None), ())
    unedited = (each for each in items if each not in subgraph.seeds and each.whole.value not in after)
    return any(
        each.context.traced and (each.whole.value.kind in TENSORS or is_drawn_from_dataset(each))
        for each in unedited
    )


def _require_no_list(subgraph: Subgraph, step: Value, loop: ast.AST) -> None:
    users = subgraph.index.users(step) if handover_of(step) is Handover.STORED else ()
    if any(not _is_within(user, loop) for user in users):
        raise NoRepair("a loop of the graph cannot fill a Python list, so it needs a `tf.TensorArray`", step)


def _starts(step: Value, result: Retyped, loop: ast.For | ast.While) -> Iterator[tuple[Value, Rewrite]]:
    carried = scopes.carried_names(loop)
    for edge in step.edges:
        start = edge.value
        if not isinstance(edge.expr, ast.Name) or edge.expr.id not in carried:
            continue
        if start.kind not in HOST or start.dtype == "bool" or _is_within(start, loop):
            continue
        is_sum = edge.expr.id in scopes.bound_names([step.frame.module.statement_of(step.node)])
        if is_sum and start.rank == 0 and step.rank:
            raise NoRepair(f"`{edge.expr.id}` must keep its shape in a loop of the graph", step)
        if is_sum and isinstance(start.node, ast.Constant) and step.rank == 0 and result.now.dtype:
            yield start, Rewrite(as_dtype(start, start.node, result.now.dtype))
        elif is_sum or start.dtype != "int":
            yield step, Rewrite(guess=f"that `{edge.expr.id}` keeps its dtype and shape in the traced loop")


def _counters(
    steps: list[Value], after: Mapping[Value, Retyped], loop: ast.For | ast.While
) -> Iterator[tuple[Value, Rewrite]]:
    """The casts of the integers that a loop counts with, which it makes into tensors."""
    counted = set(scopes.bound_names(loop.body))
    for step in (each for each in steps if each.op is Op.OPERATOR and after[each].now.dtype in FLOATS):
        for edge in step.edges if loop in ast.walk(definition_of(step.frame)) else ():
            names = {node.id for node in ast.walk(edge.expr or loop) if isinstance(node, ast.Name)}
            is_counter = edge.value.kind is Kind.NUMBER and edge.value.dtype == "int" and names & counted
            if edge.expr and is_counter and isinstance(step.node, ast.BinOp) and edge.value not in after:
                yield step, Rewrite([Wrap(edge.expr, f"tf.cast({{it}}, tf.{after[step].now.dtype})")])
