"""The casts that take a repaired step to float64, and its result back."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from tapefix.graph.values import TENSORS, Kind, Op, Role, Value
from tapefix.mapping.operands import Effect, Operand
from tapefix.repair.aliases import is_rebinding
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.graph_index import place_of
from tapefix.repair.retyped import TENSOR_KINDS, Input, NoRepair, Retyped, Rewrite, tensor
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources
from tapefix.verdicts.steps import gives_number

_WIDER = {
    None: "float64",
    "float16": "float64",
    "bfloat16": "float64",
    "float32": "float64",
    "complex64": "complex128",
}
_COMPUTING = (Op.CALL, Op.OPERATOR, Op.BUILTIN, Op.STORE, Op.WRAP, Op.OPAQUE)


def _cast(code: ast.expr, dtype: str) -> Wrap:
    return Wrap(code, f"tf.cast({{it}}, tf.{dtype})")


def operands(subgraph: Subgraph, value: Value, inputs: list[Input]) -> tuple[list[Change], list[Input]]:
    """The casts that a step's operands need first, and the operands as they then are."""
    changes: list[Change] = []
    if value.op not in _COMPUTING or not (
        subgraph.converts(value) or subgraph.is_alternative(value) or value.kind is Kind.TENSOR
    ):
        return changes, inputs
    wide = place_of(value) in subgraph.wide
    result = []
    for position, given in enumerate(inputs):
        is_data = given.edge.effect in (Effect.LIVE, Effect.CUT) and (value.op is not Op.STORE or position)
        is_data = is_data and not is_rebinding(value)
        is_mixed = any(other_type.kind in TENSOR_KINDS for other_type in given.other_types)
        if is_data and (is_mixed or (wide and _is_narrow(given.now))):
            given = _widened(given, changes)
        elif is_data and wide and not subgraph.is_traced(value) and _is_loose_data(given):
            given = _as_array(given, changes)
        result.append(given)
    return changes, result


def _is_narrow(operand: Operand) -> bool:
    if operand.kind == "sequence":
        return any(map(_is_narrow, operand.items))
    return operand.kind in TENSOR_KINDS and operand.carries and operand.dtype in _WIDER


def _widened(given: Input, changes: list[Change]) -> Input:
    code, now = given.expr, given.now
    if code is None:
        raise NoRepair("it computed in float64, and its argument is not written out here")
    if now.kind != "sequence":
        dtype = _WIDER.get(now.dtype) or str(now.dtype)
        changes.append(_cast(code, dtype))
        now = now._replace(kind="tensor", dtype=dtype, repeatable=False, dtype_code=f"tf.{dtype}")
        return replace(given, now=now, changed=True, other_types=())
    if _is_written_out(code, now):
        changes += _each_widened(code, now)
        return replace(given, now=_with_wide_items(now, only_tensors=True), changed=True)
    nested = any(item.kind == "sequence" for item in now.items)
    each = "tf.cast(part, tf.float64)"
    template = (
        f"tf.nest.map_structure(lambda part: {each}, {{it}})" if nested else f"[{each} for part in {{it}}]"
    )
    changes.append(Wrap(code, template))
    return replace(given, now=_with_wide_items(now, only_tensors=False), changed=True, other_item_types=())


def _is_written_out(code: ast.expr, listed: Operand) -> bool:
    """Whether each item of a list has its own piece of code."""
    if not isinstance(code, (ast.List, ast.Tuple)) or not len(code.elts) == listed.length == len(
        listed.items
    ):
        return False
    pairs = zip(code.elts, listed.items, strict=True)
    return all(
        not isinstance(part, ast.Starred) and (item.kind != "sequence" or _is_written_out(part, item))
        for part, item in pairs
    )


def _each_widened(code: ast.expr, operand: Operand) -> list[Change]:
    if operand.kind == "sequence" and isinstance(code, (ast.List, ast.Tuple)):
        return [
            change for pair in zip(code.elts, operand.items, strict=True) for change in _each_widened(*pair)
        ]
    return [_cast(code, _WIDER[operand.dtype])] if _is_narrow(operand) else []


def _with_wide_items(operand: Operand, only_tensors: bool) -> Operand:
    if operand.kind == "sequence":
        items = tuple(_with_wide_items(item, only_tensors) for item in operand.items)
        return operand._replace(items=items, dtype="float64", repeatable=False, dtype_code="tf.float64")
    if only_tensors and not _is_narrow(operand):
        return operand
    return Operand("tensor", operand.rank, _WIDER.get(operand.dtype, "float64"), carries=operand.carries)


def _is_loose_data(given: Input) -> bool:
    """Whether an operand may be a Python float, which `tf.cast` would take through float32."""
    value = given.edge.value
    recorded = value.op in (Op.MODEL, Op.OPAQUE) and bool(value.context.recording)
    return (
        given.now.kind == "unknown"
        and not given.now.carries
        and not recorded
        and given.edge.role in (Role.LEFT, Role.RIGHT)
    )


def _as_array(given: Input, changes: list[Change]) -> Input:
    if given.expr is None:
        return given
    changes.append(Wrap(given.expr, "np.asarray({it})"))
    return replace(given, now=given.now._replace(kind="array", repeatable=False))


def result(subgraph: Subgraph, value: Value, step: Rewrite) -> None:
    """Add the cast that a step's result needs, if it does."""
    place, node = place_of(value), value.node
    now = step.result.now if step.result else None
    if now is None or now.kind not in TENSOR_KINDS or not isinstance(node, ast.expr):
        return
    if place in subgraph.widened and now.dtype in _WIDER:
        dtype = _WIDER[now.dtype]
        if now.dtype is not None:  # a cast to another dtype converts a variable too
            step.changes = list(map(_unconverted, step.changes))
        step.changes.append(_cast(node, dtype))
        step.result = Retyped(now._replace(kind="tensor", dtype=dtype, dtype_code=f"tf.{dtype}"))
    elif now.dtype == "float64" and value.kind is Kind.TENSOR and value.op in _COMPUTING:
        # TensorFlow made float32 of Python's floats, and what follows relies on that.
        old = subgraph.narrowed.get(place, value.dtype)
        is_narrow = old in ("float16", "bfloat16", "float32") and not _is_python_arithmetic(value)
        if old and is_narrow and subgraph.wide and not subgraph.doubts_float32:
            step.changes.append(_cast(node, old))
            step.result = tensor(value, old)


def _is_python_arithmetic(step: Value) -> bool:
    """Whether a traced step is a float32 tensor only because AutoGraph would make one of `float(x)`."""
    steps = sources.history(step, through=lambda each: each.op in (Op.OPERATOR, Op.HOLD, Op.JOIN))
    starts = [
        each for each in steps if each.op not in (Op.OPERATOR, Op.HOLD, Op.JOIN) and each.kind in TENSORS
    ]
    return bool(starts) and all(map(gives_number, starts))


def _unconverted(change: Change) -> Change:
    converts = isinstance(change, Replace) and re.fullmatch(
        r"tf\.convert_to_tensor\((\{\w+\})\)", change.template
    )
    return replace(change, template=converts[1]) if converts and isinstance(change, Replace) else change
