"""Questions about a query's sources, which several rules ask."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from itertools import islice

from tapefix import limits
from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.tapes import GradientSource, Query, Watch
from tapefix.graph.values import Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.libraries.keras_models import TRAINABLE
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import is_vague_weights, stand_ins
from tapefix.verdicts.steps import UNSEEN_BY_TAPE, only_moves, options

_MAY_USE_WEIGHTS = (Op.MODEL, Op.OPAQUE, Op.REPEAT)


def named(judgement: Judgement, source: GradientSource) -> str:
    """A source as a message names it."""
    return f"`{judgement.query.frame.module.code(source.expr)}`" if source.expr else "a source"


def distinct(judgement: Judgement) -> Iterator[GradientSource]:
    """The sources that the user wrote, one for each piece of code and kind of value."""
    if judgement.query.tape.implicit or judgement.query.tape.escaped:
        return
    yield from {(s.expr, s.value.origin.node): s for s in judgement.query.sources or ()}.values()


def history(
    value: Value,
    through: Callable[[Value], bool] | None = None,
    effects: tuple[Effect, ...] = (Effect.LIVE, Effect.CUT),
) -> Iterator[Value]:
    """A value and those that it was computed from, nearest first, by any steps or only `through` some."""

    def operands(step: Value) -> list[Value]:
        edges = step.edges if through is None or through(step) else ()
        return [edge.value for edge in edges if edge.effect in effects]

    return reachable([value], operands)


def watches_of(query: Query, value: Value) -> list[Watch]:
    """The calls of `watch` that cover a value."""
    same = _alternatives(value)
    return [watch for watch in query.tape.watched if not same.isdisjoint(_alternatives(watch.value))]


def _alternatives(value: Value) -> set[Value]:
    """The objects that a value may be."""
    return set(reachable([value.origin], options))


def is_recorded(judgement: Judgement, value: Value) -> bool:
    """Whether the tape follows a value without being asked, since it made it from one that it follows."""
    paths = judgement.paths
    if not any(map(paths.recorded, _alternatives(value))):
        return False
    watched = {each for watch in judgement.query.tape.watched for each in _alternatives(watch.value)}

    def is_followed(step: Value) -> bool:
        if step.origin in watched or step.op is Op.UNDEFINED:
            return True
        if step.op in _MAY_USE_WEIGHTS:
            return paths.recorded(step)
        return step.kind is Kind.VARIABLE and step.trainable

    steps = history(value.origin, through=lambda step: paths.recorded(step) or _is_alias(step))
    return any(each.kind is Kind.UNKNOWN for each in watched) or any(map(is_followed, steps))


def _is_alias(value: Value) -> bool:
    """Whether a value may be the very object that its operand is."""
    return (
        value.same is not None
        or value.op in UNSEEN_BY_TAPE
        or (value.kind is Kind.UNKNOWN and only_moves(value))
    )


def feeds_target(judgement: Judgement, value: Value) -> bool:
    """Whether the target was seen to be computed from a source."""
    seen = judgement.paths.inputs
    return any(each in seen for each in stand_ins(value.origin, seen))


def was_variable(judgement: Judgement, source: GradientSource) -> bool:
    """Whether a source is what an update made of the variable that its name held a step before."""
    value = source.value.origin
    if value.kind is not Kind.TENSOR or judgement.paths.recorded(value):
        return False
    earlier = judgement.overview.variables.get(source.expr, ())
    return any(each.origin in earlier for each in islice(history(value), limits.UPDATE_STEPS))


def keras_watches(query: Query) -> list[Watch]:
    """The calls that ask a tape to watch a Keras model's trainable weights."""
    found = {
        watch.node: watch
        for watch in query.tape.watched
        if isinstance(watch.expr, ast.Attribute)
        and watch.expr.attr in TRAINABLE
        and _may_be_keras(watch.value)
    }
    return list(found.values())


def _may_be_keras(weights: Value) -> bool:
    return Tag.KERAS in weights.tags or is_vague_weights(weights)


def conversions(judgement: Judgement) -> dict[ast.AST, list[Value]]:
    """Every evaluation of each conversion to a tensor that runs under the query's tape."""
    by_node = judgement.graph.conversions
    return {node: by_node[node] for node in judgement.query.tape.conversions}


def converts_nothing(wrap: Value) -> bool:
    """Whether a conversion is given a tensor of the right dtype that the same function computed."""
    operand = wrap.subject.value
    own = operand.frame is wrap.frame and operand.op in (Op.CALL, Op.OPERATOR, Op.MODEL)
    same_dtype = wrap.argument("dtype") is None or (wrap.dtype is not None and wrap.dtype == operand.dtype)
    return (
        converter_of(wrap) is Converter.CONVERT_TO_TENSOR
        and operand.kind is Kind.TENSOR
        and own
        and same_dtype
    )
