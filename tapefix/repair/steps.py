"""What one step needs when its operands become tensors, by the kind of step."""

from __future__ import annotations

import ast
from contextlib import suppress

from tapefix.graph.values import Op, Role, Value
from tapefix.mapping import Table
from tapefix.mapping.tags import Tag
from tapefix.repair import (
    aliases,
    arithmetic,
    batches,
    buffers,
    bystanders,
    conversions,
    guarding,
    library_calls,
    model_calls,
    stores,
    subscripts,
    tracing,
    widening,
)
from tapefix.repair.changes import Change, Wrap
from tapefix.repair.retyped import (
    Input,
    NoRepair,
    Retyped,
    Rewrite,
    as_one_type,
    either,
    tensor,
    without_deque,
)
from tapefix.repair.subgraph import Subgraph

_TELL_TENSORS_APART = ("keras.utils.", "numpy.result_type")


def rewrite(subgraph: Subgraph, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """The changes for one step, and the type that it then gives. Raises `NoRepair`."""
    casts, inputs = widening.operands(subgraph, value, inputs)
    step = _by_kind(subgraph, table, value, inputs)
    step.changes[:0] = casts
    if value.op in (Op.CALL, Op.WRAP, Op.OPERATOR) and subgraph.converts(value):
        step.changes[:0] = (
            change for given in inputs for change in as_one_type(given) or without_deque(given)
        )
    elif value.op is Op.BUILTIN and step.changes and subgraph.converts(value):
        step.changes[:0] = without_deque(inputs[0])
    guarding.guard(subgraph, value, inputs, step)
    if isinstance(value.node, ast.AugAssign) and value.op is Op.OPERATOR:
        step.changes = arithmetic.spelled_out(value.node, step.changes)
        step.changes += aliases.other_names(subgraph, value) if inputs[0].changed or step.result else []
    widening.result(subgraph, value, step)
    if value in subgraph.stopped:
        if not isinstance(value.node, ast.expr):
            raise NoRepair("it would have to stay detached, and is not an expression")
        step.changes.append(Wrap(value.node, "tf.stop_gradient({it})"))
    return step


def _by_kind(subgraph: Subgraph, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    computes = value.op in (Op.CALL, Op.OPERATOR)
    if computes and subgraph.is_revived(value) and not any(each.changed for each in inputs):
        return Rewrite()
    if aliases.is_rebinding(value) and value.op is Op.STORE:
        aliases.require_sole_holder(subgraph, value)
        return stores.through_view(value, *inputs)
    if aliases.is_rebinding(value):
        return _one_of(inputs)
    if aliases.changes_in_place(value) and not subgraph.converts(value):
        return bystanders.mutation(subgraph, value, inputs)
    match value.op:
        case Op.JOIN:
            return _one_of([each for each in inputs if each.edge.role is not Role.CONDITION])
        case Op.REPEAT:
            return _one_of(inputs[:1])
        case Op.PACK:
            return Rewrite(
                result=Retyped(
                    value.operand(),
                    tuple(
                        other_type
                        for each in inputs
                        for other_type in each.other_item_types + each.other_types
                    ),
                )
            )
        case Op.HOLD:
            return bystanders.hold(subgraph, value, inputs[0])
        case Op.ELEMENT:
            return bystanders.element(subgraph, value, inputs[0]) or _element(subgraph, value, inputs[0])
        case Op.INDEX | Op.ATTRIBUTE if inputs[0].changed and inputs[0].now.kind == "sequence":
            return _part(value, inputs[0], [])
        case Op.OPERATOR:
            return arithmetic.operator(subgraph, table, value, inputs)
        case Op.INDEX:
            return subscripts.read(subgraph, value, *inputs[:2])
        case Op.STORE:
            return stores.store(subgraph, value, *inputs[:3])
        case Op.WRAP:
            return conversions.wrap(subgraph, value, inputs)
        case Op.DETACH:
            return conversions.detach(subgraph, value, inputs[0])
        case Op.ENTER:
            return conversions.enter(subgraph, value, inputs)
        case Op.MODEL | Op.GRADIENT | Op.ASSIGN:
            return arithmetic.absorbed(subgraph, value, inputs)
        case Op.USE:
            return (
                Rewrite()
                if tracing.counts_a_batch(subgraph, value)
                else bystanders.use(subgraph, value, inputs)
            )
        case Op.CALL if value.entry is not None and not value.entry.host:
            is_op = value.entry.listed and not value.function.startswith(_TELL_TENSORS_APART)
            if not (is_op or subgraph.converts(value) or subgraph.feeds(value)):
                return bystanders.call(subgraph, value, inputs)
            return arithmetic.tensorflow_call(value, inputs)
    if subgraph.converts(value):
        return _call(subgraph, table, value, inputs)
    if value.op in (Op.CALL, Op.BUILTIN) and subgraph.is_alternative(value):
        with suppress(NoRepair):
            return _call(subgraph, table, value, inputs)
    return bystanders.call(subgraph, value, inputs)


def _call(subgraph: Subgraph, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    match value.op:
        case Op.CALL if Tag.MUTATES in value.tags:
            return stores.mutating_call(subgraph, value, inputs)
        case Op.CALL if aliases.writes_to_out(value):
            operands = [given for given in inputs if given.edge.parameter != "out"]
            return stores.into_out(subgraph, value, library_calls.host_call(subgraph, table, value, operands))
        case Op.CALL:
            made = buffers.allocation(subgraph, value, inputs) or batches.array(subgraph, value)
            return made or library_calls.host_call(subgraph, table, value, inputs)
        case Op.BUILTIN:
            return library_calls.builtin(table, value, inputs)
        case Op.PREDICT:
            return model_calls.predict(subgraph, value, inputs[0])
        case Op.OPAQUE:
            return model_calls.unresolved(subgraph, value, inputs)
    if any(each.promoted for each in inputs):
        raise NoRepair("a tensor has no such attribute")
    return Rewrite()


def _one_of(options: list[Input]) -> Rewrite:
    if not any(each.changed for each in options):
        return Rewrite()
    return Rewrite(result=either([Retyped(each.now, each.other_types) for each in options]))


def _element(subgraph: Subgraph, value: Value, whole: Input) -> Rewrite:
    changes = tracing.iteration(value, whole) if subgraph.is_traced(value) else []
    return _part(value, whole, changes) if whole.changed else Rewrite(changes)


def _part(value: Value, whole: Input, changes: list[Change]) -> Rewrite:
    dtypes = {item.dtype for item in whole.now.items} or {whole.now.dtype}
    return Rewrite(changes, tensor(value, dtypes.pop() if len(dtypes) == 1 else None, whole.other_types))
