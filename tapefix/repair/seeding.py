"""Where a repair starts: the steps that must be rewritten whatever their operands are."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.nodes import EXTREMES, Converter, Operator, converter_of, operator_of
from tapefix.graph.tapes import Graph
from tapefix.graph.values import TENSORS, Kind, Op, Value
from tapefix.interpreter.indexing import index_parts
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.verdicts import sources
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import RESTORABLE


def is_cut(value: Value) -> bool:
    """Whether a step takes an operand out of TensorFlow."""
    return any(edge.effect is Effect.CUT for edge in value.edges)


def following(paths: Paths, starts: set[Value], kept: set[Value]) -> set[Value]:
    """Some values, and all that follow from them on the way to the target without passing a kept cut."""
    path = starts - kept
    for value in paths.nodes:
        follows = any(link.step in RESTORABLE and link.operand in path for link in paths.inputs[value])
        if follows and value in paths.restorable and value not in kept:
            path.add(value)
    return path


def needless_conversions(judgement: Judgement, values: set[Value]) -> Iterator[Value]:
    """The conversions among some values that convert nothing in any of their evaluations."""
    for value in values:
        evaluations = judgement.graph.conversions.get(value.node) if value.op is Op.WRAP else None
        if evaluations and all(map(sources.converts_nothing, evaluations)):
            yield value


def eager_only(graph: Graph, carrying: set[Value], raising: set[Value]) -> Iterator[Value]:
    """Where a traced function would stop next: loops, `float`, `tf.constant`, and some operators."""
    loops = {loop for value in raising for loop, _ in value.context.laps}
    traced = [each for each in carrying if each.context.traced]
    for value in traced if raising or any(map(_is_constant_of_tensor, traced)) else ():
        if value.op is Op.ELEMENT and value.whole.value.kind in TENSORS:
            statement = value.frame.module.statement_of(value.node)
            # AutoGraph turns a `for` statement into a loop of the graph, which may work as it is.
            if not isinstance(statement, ast.For) or statement in loops:
                yield value
        is_float = value.op is Op.ENTER and float_argument(value.node)
        # `tf.convert_to_tensor` gives a Python float any dtype, but refuses to cast a tensor.
        casts = value.op is Op.WRAP and value.kind is Kind.TENSOR and value.dtype != value.subject.value.dtype
        is_constant = converter_of(value) is Converter.CONSTANT
        if is_float or is_constant or (casts and value.subject.value.dtype):
            yield value
    traces = {value.context.trace for value in (raising or filter(_is_constant_of_tensor, traced))} - {None}
    failing = [each for each in graph.values if each.context.trace in traces and _takes_only_arrays(each)]
    yield from failing
    # The quotient of integers has a dtype that depends on their width, which is not known.
    for operand in (edge.value for step in (*failing, *raising) for edge in step.edges):
        steps = sources.history(operand, lambda each: each.op in (Op.OPERATOR, Op.HOLD) and not each.dtype)
        yield from (each for each in steps if each.context.traced and _divides_integers(each))


def _divides_integers(step: Value) -> bool:
    is_whole = all(edge.value.dtype == "int" for edge in step.edges)
    return operator_of(step) is Operator.DIVIDE and step.kind is Kind.TENSOR and is_whole


def _takes_only_arrays(step: Value) -> bool:
    """Whether Python's `max`, `@` of a vector, or a float beside integers meets a tensor that it fails on."""
    operands, operator = [edge.value for edge in step.edges], operator_of(step)
    if operator is None or step.kind not in (Kind.TENSOR, Kind.UNKNOWN) or step.context.untaken:
        return False
    if operator in EXTREMES:
        return step.kind is Kind.TENSOR or any(each.op is Op.MODEL for each in sources.history(step))
    if operator is Operator.MATMUL:
        return any(each.rank == 1 for each in operands)
    kinds = {(each.kind in TENSORS, each.dtype) for each in operands}
    return (True, "int") in kinds and not kinds.isdisjoint({(False, "float"), (False, "float64")})


def _is_constant_of_tensor(step: Value) -> bool:
    return converter_of(step) is Converter.CONSTANT and step.subject.value.kind in TENSORS


def filled_at_tensors(paths: Paths) -> Iterator[Value]:
    """Stores at a traced index, as into one-hot labels, and the arrays that they fill."""
    for value in paths.inputs:
        parts = index_parts(value.index.value) if value.op is Op.STORE and value.context.traced else ()
        if any(part.kind in TENSORS for part in parts):
            yield from filter(None, (value, allocation_of(value)))


def float_argument(code: ast.AST) -> ast.expr | None:
    """The `x` of `float(x)`."""
    match code:
        case ast.Call(ast.Name("float"), [argument], []):
            return argument
    return None


def allocation_of(store: Value) -> Value | None:
    """The call such as `np.zeros` that made the array which is stored into, if the same function made it."""
    made = store.origin
    return made if made.op is Op.CALL and Tag.ALLOCATES in made.tags and made.frame is store.frame else None
