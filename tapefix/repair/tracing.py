"""What code that was written for arrays also needs under `tf.function`, where tensors have no values."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.flow.state import Frame
from tapefix.flow.values import TENSORS, Kind, Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.retyped import FLOATS, Input, NoRepair, Retyped, Rewrite
from tapefix.repair.scene import Scene, definition_of, grouped, place_of

_FIXED_BATCH = "that every batch has the same size"


def _is_run_by_keras(value: Value) -> bool:
    """Whether `fit` traces a step. It may leave the size of a batch open."""
    steps = (frame for frame in value.frame.chain() if frame.name == "train_step")
    by_fit = any(scopes.last_name(getattr(frame.site, "func", value.node)) != "train_step" for frame in steps)
    return value.context.traced and (by_fit or any(tape.implicit for tape in value.context.recording))


def _has_autograph(value: Value) -> bool:
    """Whether Python's own control flow may depend on a tensor, which it may not in Keras 3's `fit`."""
    definitions = (definition_of(frame) for frame in value.frame.chain())
    decorators = (each for code in definitions for each in getattr(code, "decorator_list", ()))
    return not _is_run_by_keras(value) or any("function" in ast.unparse(each) for each in decorators)


def counts_a_batch(scene: Scene, use: Value) -> bool:
    """Whether a use is `.size` of a tensor whose shape may be open."""
    return use.name == "size" and any(map(_is_run_by_keras, scene.stage.at[place_of(use)]))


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


def adjustments(scene: Scene, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The further rewrites that traced code needs, given what each value has become."""
    traced = [value for value in scene.values if value.context.traced and not value.context.ghost]
    for value in traced:
        if value.op is Op.JOIN and value in after:
            yield value, _branches(value, after)
        elif value.op is Op.ELEMENT and value.edges[0].expr and _is_run_by_keras(value):
            unstacked = value in scene.seeds or value.edges[0].value in after
            yield value, Rewrite(guess=_FIXED_BATCH if unstacked else "")
    for frame, values in grouped(filter(_is_run_by_keras, traced), lambda value: value.frame).items():
        yield from _counts(frame, values, after)


def _branches(join: Value, after: Mapping[Value, Retyped]) -> Rewrite:
    """The arms of a traced branch must give one dtype."""
    condition = join.edge("condition")
    on_tensor = condition is not None and (condition.value in after or condition.value.kind in TENSORS)
    if on_tensor and not _has_autograph(join):
        raise NoRepair("`fit` cannot branch on a tensor's value, so it needs `tf.where`", join)
    dtype = after[join].now.dtype
    changes: list[Change] = []
    for option in (edge.value for edge in join.edges if edge is not condition):
        if option.kind is Kind.NUMBER and option.op is Op.GIVEN and isinstance(option.node, ast.Constant):
            if dtype in FLOATS and dtype != "float32":
                changes.append(Wrap(option.node, f"tf.constant({{it}}, tf.{dtype})"))
            elif option.dtype == "int" and dtype not in ("int", "bool"):
                changes.append(Replace(option.node, f"{option.node.value!r}.0"))
    return Rewrite(changes)


def _counts(
    frame: Frame, values: list[Value], after: Mapping[Value, Retyped]
) -> Iterator[tuple[Value, Rewrite]]:
    """`len(x)`, `x.shape[0]` and `x.size`, which must be read from the tensor when it runs."""
    edges = (edge for value in values for edge in value.edges if isinstance(edge.expr, ast.Name))
    tensors = {
        ast.unparse(edge.expr)
        for edge in edges
        if edge.expr and (edge.value in after or edge.value.kind in TENSORS) and edge.value.op is not Op.PACK
    }
    tensors.update(str(name) for name, value in frame.scope.names.items() if value.kind in TENSORS)
    dtype = next(
        (now.dtype for value in values if value in after and (now := after[value].now).dtype in FLOATS), None
    )
    for node in ast.walk(definition_of(frame)):
        match node:
            case ast.Call(ast.Name("len"), [ast.Name() as x]):
                count, fixed = "tf.shape({x})[0]", "{x}.shape[0]"
            case ast.Subscript(ast.Attribute(ast.Name() as x, "shape"), ast.Constant(0)):
                count, fixed = "tf.shape({x})[0]", "{x}.shape[0]"
            case ast.Attribute(ast.Name() as x, "size"):
                count, fixed = "tf.size({x})", "{x}.shape.num_elements()"
            case _:
                continue
        if x.id not in tensors:
            continue
        roles = {_role(frame, use) for use in _uses(frame, node)}
        if roles == {"number"}:
            yield values[0], Rewrite([Replace(node, f"tf.cast({count}, tf.{dtype or 'float32'})", {"x": x})])
        elif roles == {"shape"}:
            yield values[0], Rewrite([Replace(node, count, {"x": x})])
        else:
            yield values[0], Rewrite([Replace(node, fixed, {"x": x})], guess=_FIXED_BATCH)


def _uses(frame: Frame, code: ast.expr) -> list[ast.expr]:
    """An expression, or every reading of the name that it is assigned to."""
    match frame.module.parents[code]:
        case ast.Assign([ast.Name() as target]):
            names = (node for node in ast.walk(definition_of(frame)) if isinstance(node, ast.Name))
            return [name for name in names if name.id == target.id and name is not target]
    return [code]


def _role(frame: Frame, code: ast.expr) -> str:
    """Whether a count is a "number" that divides or scales, part of a new "shape", or anything "else"."""
    for holder in frame.module.ancestors(code):
        match holder:
            case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div() | ast.Mult()):
                return "number"
            case ast.Call(ast.Attribute(attr="reshape")):
                return "shape"
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.Tuple() | ast.List():
                pass
            case _:
                break
    return "else"
