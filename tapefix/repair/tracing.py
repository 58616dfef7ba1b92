"""What code that was written for arrays also needs under `tf.function`, where tensors have no values."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.graph.frames import Frame
from tapefix.graph.nodes import Purpose, purpose_of
from tapefix.graph.values import HOST, TENSORS, Kind, Op, Role, Value
from tapefix.interpreter.indexing import index_parts
from tapefix.mapping.operands import Effect
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.graph_index import place_of
from tapefix.repair.retyped import FLOATS, Input, NoRepair, Retyped, Rewrite
from tapefix.repair.shapes import own_nodes
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources
from tapefix.verdicts.steps import operation

FIXED_BATCH = "that every batch has the same size"
_BRANCHES = "`fit` cannot branch on a tensor's value, so it needs `tf.where`"
_PICKING = ("boolean_mask", "unique", "unique_with_counts", "dynamic_partition", "nonzero", "segment_sum")
_OF_TENSORS = (Op.ELEMENT, Op.INDEX, Op.OPERATOR, Op.MODEL)
UNCOUNTED = "under `tf.function` the rows that a mask has picked cannot be counted"


def may_lack_batch_size(value: Value) -> bool:
    """Whether a step may be traced for batches of any size, so that its shapes begin with None."""
    trace = value.context.trace
    return trace is not None and (trace.by_keras or trace.signature)


def _rows_from(value: Value) -> Iterator[Value]:
    """The traced steps that may decide how many rows a value has."""
    steps = sources.history(
        value, lambda each: each.context.traced and each.rank != 0, (Effect.LIVE, Effect.CUT, Effect.INDEX)
    )
    return (step for step in steps if step.context.traced and step.rank != 0)


def is_masked(value: Value) -> bool:
    """Whether a traced value's rows may have been picked by a mask, so that its shape begins with None."""
    return any(map(_picks_rows, _rows_from(value)))


def _picks_rows(step: Value) -> bool:
    if step.op is Op.INDEX:
        return any(part.dtype == "bool" for part in index_parts(step.index.value))
    name = operation(step) if step.op in (Op.CALL, Op.OPAQUE) else ""
    return name in _PICKING or (name == "where" and len(step.edges) == 1)


def is_drawn_from_dataset(value: Value) -> bool:
    """Whether a value comes of a traced loop over what may be a dataset, whose last batch may be short."""
    wholes = (step.whole.value for step in _rows_from(value) if _is_item_of_a_loop(step))
    return any(whole.kind in (Kind.UNKNOWN, Kind.FOREIGN) and whole.op not in _OF_TENSORS for whole in wholes)


def _is_item_of_a_loop(step: Value) -> bool:
    return step.op is Op.ELEMENT and isinstance(step.frame.module.statement_of(step.node), ast.For)


def has_signature(value: Value) -> bool:
    """Whether a step is in a function that is traced with an `input_signature`, or enters one."""
    return value.context.trace is not None and value.context.trace.signature


def counts_a_batch(subgraph: Subgraph, use: Value) -> bool:
    """Whether a use asks for a size that may be open, which is for `batches` to rewrite."""
    uses = subgraph.index.at[place_of(use)] if purpose_of(use) is Purpose.SIZE else ()
    is_open = any(is_masked(each.subject.value) or is_drawn_from_dataset(each.subject.value) for each in uses)
    return is_open or any(map(may_lack_batch_size, uses)) or purpose_of(use) is Purpose.SHAPE


def iteration(value: Value, whole: Input) -> list[Change]:
    """The change that lets Python iterate over a traced tensor."""
    sure = whole.changed or whole.edge.value.kind in TENSORS
    if not (whole.is_tensor and sure):
        return []
    if whole.expr is not None:
        return [Wrap(whole.expr, "tf.unstack({it})")]
    if isinstance(value.node, (ast.Tuple, ast.List)):
        raise NoRepair("under `tf.function` a tensor cannot be unpacked")
    return []


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The further rewrites that traced code needs, given what each value has become."""
    traced = [value for value in subgraph.values if value.context.traced and not value.context.untaken]
    by_keras = [value for value in traced if value.context.trace and not value.context.trace.autograph]
    for value in by_keras:
        if (
            value in after
            and value.kind in HOST
            and any(value in each.tested for each in subgraph.index.graphs)
        ):
            raise NoRepair(_BRANCHES, value)
    for frame in {value.frame for value in by_keras if value in subgraph.seeds}:
        yield from _casts(subgraph, frame)
    for value in traced:
        _require_no_number(value, after)
        whole = value.subject.value if value.op is Op.ELEMENT or value.function.endswith(".tolist") else None
        if (
            whole
            and whole.op is not Op.PACK
            and (whole in after or value in subgraph.seeds)
            and is_masked(whole)
        ):
            raise NoRepair(UNCOUNTED, value)
        if value.op is Op.JOIN and value in after:
            _require_fit_branch(subgraph, value, after)
            yield value, _branches(value, after)
        elif value.op is Op.ELEMENT and value.whole.expr and may_lack_batch_size(value):
            unstacked = value in subgraph.seeds or value.whole.value in after
            yield value, Rewrite(guess=FIXED_BATCH if unstacked else "")


def _require_no_number(value: Value, after: Mapping[Value, Retyped]) -> None:
    """AutoGraph converts neither `assert`, `raise` nor formatting, and each needs a tensor's value."""
    is_new = value in after and value.kind in HOST and value.node in value.frame.module.parents
    statement = value.frame.module.statement_of(value.node) if is_new else None
    if isinstance(statement, (ast.Assert, ast.If)) and _decides(value, statement.test):
        if isinstance(statement, ast.Assert):
            raise NoRepair(
                "`assert` cannot branch on a traced tensor, so it needs `tf.debugging.Assert`", value
            )
        if any(isinstance(each, ast.Raise) for each in (*statement.body, *statement.orelse)):
            raise NoRepair(
                "tracing runs both arms of a branch, so `raise` needs `tf.debugging.Assert`", value
            )
    shown = sources.history(value, lambda each: each.op in (Op.USE, Op.PACK), (Effect.LIVE, Effect.SHAPE))
    if purpose_of(value) is Purpose.DIGITS and any(each in after and each.kind in HOST for each in shown):
        raise NoRepair("a traced tensor has no digits to format, so it needs `tf.print`", value)


def _decides(value: Value, test: ast.expr) -> bool:
    return value.node is test or (value.dtype == "bool" and value.node in ast.walk(test))


def _casts(subgraph: Subgraph, frame: Frame) -> Iterator[tuple[Value, Rewrite]]:
    """`float` and `int` of a tensor beside the gradient's path, where no AutoGraph turns them into casts."""
    for code in own_nodes(frame):
        match code:
            case ast.Call(ast.Name("float" | "int" as name), [argument], []):
                casts = subgraph.index.at.get((code, Op.ENTER, ""), [])
                if casts and all(_is_bystander_cast(subgraph, each) for each in casts):
                    yield casts[0], Rewrite([Replace(code, f"tf.cast({{x}}, tf.{name}32)", {"x": argument})])


def _is_bystander_cast(subgraph: Subgraph, cast: Value) -> bool:
    return cast.kind in TENSORS and not subgraph.carries(cast)


def _require_fit_branch(subgraph: Subgraph, join: Value, after: Mapping[Value, Retyped]) -> None:
    """AutoGraph makes an op of a branch on a tensor, so that it no longer just hands a value on."""
    if not (subgraph.carries(join) and isinstance(join.node, (ast.If, ast.IfExp))):
        return
    tests = subgraph.index.at.get((join.node.test, Op.OPERATOR, ""), [])
    tests = [*tests, *(each for each in subgraph.values if each.node is join.node.test)]
    if not any(each in after or each.kind in TENSORS for each in tests):
        return
    if not join.context.recording:
        raise NoRepair("under `tf.function` a branch on a tensor must be inside the tape's block", join)
    if any(each.kind == "tensor" for each in after[join].other_types):
        raise NoRepair("under `tf.function` its arms must have one dtype, and one would be float64", join)


def _branches(join: Value, after: Mapping[Value, Retyped]) -> Rewrite:
    """The arms of a traced branch must give one dtype."""
    condition = join.edge(Role.CONDITION)
    on_tensor = condition is not None and condition.value.kind in TENSORS
    if on_tensor and join.context.trace is not None and not join.context.trace.autograph:
        raise NoRepair(_BRANCHES, join)
    dtype = after[join].now.dtype
    changes: list[Change] = []
    for option in (edge.value for edge in join.edges if edge is not condition):
        if option.kind is Kind.NUMBER and option.op is Op.GIVEN and isinstance(option.node, ast.Constant):
            changes += as_dtype(option, option.node, dtype)
    return Rewrite(changes)


def as_dtype(number: Value, code: ast.Constant, dtype: str | None) -> list[Change]:
    """The change that makes AutoGraph give a literal some dtype."""
    if dtype in FLOATS and dtype != "float32":
        return [Wrap(code, f"tf.constant({{it}}, tf.{dtype})")]
    is_whole = number.dtype == "int" and dtype not in ("int", "bool")
    return [Replace(code, f"{code.value!r}.0")] if is_whole else []
