"""Questions about a query's sources, which several rules ask."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.flow.graph import Query, Source, Watch
from tapefix.flow.keras_models import TRAINABLE
from tapefix.flow.objects import Instance
from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import stand_ins


def named(judgement: Judgement, source: Source) -> str:
    """A source as a message names it."""
    return f"`{judgement.query.frame.module.code(source.expr)}`" if source.expr else "a source"


def distinct(judgement: Judgement) -> Iterator[Source]:
    """The sources that the user wrote, one for each piece of code and kind of value."""
    if judgement.query.tape.implicit or judgement.query.tape.escaped:
        return
    yield from {(s.expr, s.value.origin.node): s for s in judgement.query.sources or ()}.values()


def history(value: Value, limit: int = 300) -> Iterator[Value]:
    """A value and those that it was computed from, nearest first."""
    found = [value]
    seen = {value}
    for each in found:
        yield each
        for edge in each.edges if len(found) < limit else ():
            if edge.value not in seen and edge.effect in (Effect.LIVE, Effect.CUT):
                seen.add(edge.value)
                found.append(edge.value)


def watches_of(query: Query, value: Value) -> list[Watch]:
    """The calls of `watch` that cover a value."""
    same = {value.origin}
    if value.origin.op is Op.JOIN:
        same.update(edge.value.origin for edge in value.origin.edges)
    return [
        watch
        for watch in query.tape.watched
        if watch.value.origin in same
        or value.origin in (edge.value.origin for edge in watch.value.edges if watch.value.op is Op.JOIN)
    ]


def is_recorded(judgement: Judgement, value: Value) -> bool:
    """Whether the tape follows a value without being asked, since it made it from one that it follows."""
    query, recorded = judgement.query, judgement.paths.recorded
    if not recorded(value.origin):
        return False
    return any(
        each.kind is Kind.VARIABLE
        and each.trainable
        or each.op in (Op.MODEL, Op.OPAQUE, Op.UNDEFINED, Op.REPEAT)
        and recorded(each)
        or each.op is Op.UNDEFINED
        or watches_of(query, each)
        for each in history(value.origin)
    ) or any(watch.value.kind is Kind.UNKNOWN for watch in query.tape.watched)


def feeds_target(judgement: Judgement, value: Value) -> bool:
    """Whether the target was seen to be computed from a source."""
    return any(each in judgement.paths.inputs for each in stand_ins(value.origin))


def was_variable(judgement: Judgement, source: Source) -> bool:
    """Whether a source is what an update made of the variable that its name held a step before."""
    if source.value.kind is not Kind.TENSOR or judgement.paths.recorded(source.value.origin):
        return False
    earlier = {
        other.value.origin
        for query in judgement.graph.queries
        if query.node is judgement.query.node and query is not judgement.query
        for other in query.sources or ()
        if other.expr is source.expr and other.value.kind is Kind.VARIABLE
    }
    return any(edge.value.origin in earlier for edge in source.value.origin.edges)


def keras_watches(query: Query) -> list[Watch]:
    """The calls that ask a tape to watch a Keras model's trainable weights."""
    found = {
        watch.node: watch
        for watch in query.tape.watched
        if isinstance(watch.expr, ast.Attribute) and watch.expr.attr in TRAINABLE
        if "keras" in watch.value.tags
        or (watch.value.op is Op.WEIGHTS and not isinstance(watch.value.owner, Instance))
    }
    return list(found.values())


def conversions(judgement: Judgement) -> dict[ast.AST, list[Value]]:
    """Every evaluation of each conversion to a tensor that runs under the query's tape."""
    by_node = judgement.graph.conversions
    return {node: by_node[node] for node in judgement.query.tape.conversions}


def converts_nothing(wrap: Value) -> bool:
    """Whether a conversion is given a tensor of the right dtype that the same function computed."""
    operand = wrap.edges[0].value
    own = operand.frame is wrap.frame and operand.op in (Op.CALL, Op.OPERATOR, Op.MODEL)
    same_dtype = wrap.edge("dtype") is None or (wrap.dtype is not None and wrap.dtype == operand.dtype)
    return wrap.name == "convert_to_tensor" and operand.kind is Kind.TENSOR and own and same_dtype
