"""The steps that a traced function would stop at next, once the NumPy that raises in it is repaired."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.nodes import EXTREMES, Converter, Operator, converter_of, operator_of
from tapefix.graph.values import HOST, TENSORS, Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.repair.seeding import allocation_of, float_argument
from tapefix.verdicts import sources, tracing
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import arguments


def find(judgement: Judgement, carrying: set[Value], raising: set[Value]) -> Iterator[Value]:
    """The steps to rewrite beside those that are `raising`, given the values `carrying` a gradient."""
    traced = [each for each in carrying if each.context.traced]
    traces = {each.context.trace for each in raising or filter(_is_constant_of_tensor, traced)} - {None}
    if not traces:
        return
    loops = {loop for value in raising for loop, _ in value.context.laps}
    yield from (each for each in traced if _converts_eagerly(each) or _iterates(each, loops))
    steps = [
        each for each in judgement.graph.values if each.context.trace in traces and not each.context.untaken
    ]
    batches = _batches(steps)
    failing = [each for each in steps if _takes_only_arrays(each) or _reads_a_batch(each, batches)]
    yield from failing
    # These may well work, so a metric with nothing else to repair stays as it is.
    repaired = {frame for value in raising for frame in value.frame.chain()}
    yield from (each for each in steps if each.frame in repaired and _may_mix_whole_labels(each))
    # The quotient of integers has a dtype that depends on their width, which is not known.
    for operand in (edge.value for step in (*failing, *raising) for edge in step.edges):
        made = sources.history(operand, lambda each: each.op in (Op.OPERATOR, Op.HOLD) and not each.dtype)
        yield from (each for each in made if each.context.traced and _divides_integers(each))
    # As into one-hot labels.
    for store in (each for each in steps if each.op is Op.STORE and each in judgement.paths.inputs):
        if any(part.kind in TENSORS for part in index_parts(store.index.value)):
            yield from filter(None, (store, allocation_of(store)))


def _is_constant_of_tensor(step: Value) -> bool:
    return converter_of(step) is Converter.CONSTANT and step.subject.value.kind in TENSORS


def _converts_eagerly(step: Value) -> bool:
    """`tf.convert_to_tensor` gives a Python float any dtype, but refuses to cast a tensor."""
    casts = (
        step.op is Op.WRAP and step.kind is Kind.TENSOR and step.subject.value.dtype not in (None, step.dtype)
    )
    is_float = step.op is Op.ENTER and float_argument(step.node) is not None
    return casts or is_float or converter_of(step) is Converter.CONSTANT


def _iterates(step: Value, loops: set[ast.AST]) -> bool:
    """AutoGraph turns a `for` statement into a loop of the graph, which may work as it is."""
    if step.op is not Op.ELEMENT or step.whole.value.kind not in TENSORS:
        return False
    statement = step.frame.module.statement_of(step.node)
    return not isinstance(statement, ast.For) or statement in loops


def _takes_only_arrays(step: Value) -> bool:
    """Whether an index, `max`, `@` of a vector, or a float beside integers meets a tensor and fails."""
    operands, operator = [edge.value for edge in step.edges], operator_of(step)
    if step.kind not in (Kind.TENSOR, Kind.UNKNOWN):
        return False
    if step.op is Op.INDEX:
        parts = index_parts(step.index.value)
        picks = any(
            (len(parts) > 1 and part.dtype == "bool") or (part.rank and part.dtype == "int")
            for part in parts
            if not is_basic(part)
        )
        return picks and any(map(tracing.is_traced, operands))
    if operator in EXTREMES:
        return step.kind is Kind.TENSOR or any(map(tracing.is_traced, operands))
    if operator is Operator.MATMUL:
        return any(each.rank == 1 for each in operands)
    has_float = any(each.kind in HOST and each.dtype in ("float", "float64") for each in operands)
    return operator is not None and has_float and any(map(is_whole_tensor, operands))


def _may_mix_whole_labels(step: Value) -> bool:
    operands = [edge.value for edge in step.edges] if step.op is Op.OPERATOR else []
    return any(map(_may_be_whole_labels, operands)) and any(each.dtype == "float32" for each in operands)


def _may_be_whole_labels(value: Value) -> bool:
    """Keras casts the labels for a loss, but not for a metric."""
    trace = value.context.trace
    is_for_metric = trace is not None and trace.by_keras and not value.context.recording
    return is_for_metric and value.op is Op.ENTER and value.kind is Kind.TENSOR and value.dtype is None


def is_whole_tensor(value: Value) -> bool:
    """Whether a value is a tensor of integers, or the `int(x)` that AutoGraph makes one of."""
    return value.dtype == "int" and (value.kind in TENSORS or converter_of(value) is Converter.INT)


def _divides_integers(step: Value) -> bool:
    operands = [edge.value for edge in step.edges]
    is_whole = all(each.dtype == "int" for each in operands) and any(map(is_whole_tensor, operands))
    return operator_of(step) is Operator.DIVIDE and is_whole


def _batches(steps: list[Value]) -> set[Value]:
    """The unknown values that a trace takes in and gives to a model, and their neighbours in a batch."""
    inputs = (edge.value for step in steps if Tag.FORWARD in step.tags for edge in arguments(step)[:1])

    def operands(step: Value) -> list[Value]:
        edges = step.edges if step.context.traced and step.rank != 0 else ()
        return [edge.value for edge in edges if edge.effect in (Effect.LIVE, Effect.CUT)]

    unknown = (each for each in reachable(inputs, operands) if each.kind is Kind.UNKNOWN)
    return {_batch_of(each) for each in unknown if each.op is Op.ELEMENT and not each.context.traced}


def _batch_of(item: Value) -> Value:
    return item.whole.value if item.op is Op.ELEMENT else item


def _reads_a_batch(step: Value, batches: set[Value]) -> bool:
    """Whether NumPy is given what must be a tensor, since `tf.function` converts the arrays it is passed."""
    read = (edge.value for edge in step.edges if edge.effect is Effect.CUT and step.op is Op.CALL)
    return any(_batch_of(each) in batches for each in reachable(read, tracing.parts))
