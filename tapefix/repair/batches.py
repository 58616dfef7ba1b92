"""Code that is traced for batches of any size, so that it must read a batch's size when it runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tapefix.graph.frames import Frame
from tapefix.graph.values import TENSORS, Value
from tapefix.mapping.operands import Effect
from tapefix.project import scopes
from tapefix.repair.changes import Replace, Wrap
from tapefix.repair.retyped import FLOATS, NoRepair, Retyped, Rewrite, tensor
from tapefix.repair.scene import Scene
from tapefix.repair.shapes import names_read, own_nodes, readings, uses_of
from tapefix.repair.stage import grouped, place_of
from tapefix.repair.tracing import FIXED_BATCH, UNCOUNTED, is_masked, may_lack_batch_size
from tapefix.verdicts import sources

_MAKERS = {
    "zeros": "zeros",
    "empty": "zeros",
    "ones": "ones",
    "eye": "eye",
    "identity": "eye",
    "arange": "range",
}


class _Count(NamedTuple):
    """Code that asks for the batch size of `tensor`, with its templates for an open and a fixed size."""

    code: ast.expr
    tensor: ast.Name
    open: str
    fixed: str
    uses: list[ast.expr]


def _counts(frame: Frame) -> Iterator[_Count]:
    for code in own_nodes(frame):
        match code, frame.module.parents.get(code):
            case (
                ast.Call(ast.Name("len"), [ast.Name() as x])
                | ast.Subscript(ast.Attribute(ast.Name() as x, "shape"), ast.Constant(0))
            ) as count, _:
                yield _Count(count, x, "tf.shape({x})[0]", "{x}.shape[0]", uses_of(frame, count))
            case ast.Attribute(ast.Name() as x, "size") as size, _:
                yield _Count(size, x, "tf.size({x})", "{x}.shape.num_elements()", uses_of(frame, size))
            case ast.Attribute(ast.Name() as x, "shape") as shape, ast.Assign([ast.Tuple([ast.Name(n), *_])]):
                yield _Count(shape, x, "(tf.shape({x})[0], *{x}.shape[1:])", "{x}.shape", readings(frame, n))
            case ast.Attribute(ast.Name() as x, "shape") as shape, ast.keyword() | ast.Call(ast.Attribute()):
                call = next(each for each in frame.module.ancestors(shape) if isinstance(each, ast.Call))
                if _role(frame, shape) == "shape" or frame.module.imported(call.func).startswith(
                    ("np.", "numpy.")
                ):
                    yield _Count(shape, x, "tf.shape({x})", "{x}.shape", [shape])


def _holder(frame: Frame, use: ast.expr) -> ast.AST:
    """What a count goes into, past the sums, products and tuples that it is a part of."""
    for holder in frame.module.ancestors(use):
        inner = isinstance(holder, ast.BinOp) and isinstance(holder.op, (ast.Add, ast.Sub, ast.Mult))
        if not inner and not isinstance(holder, (ast.Tuple, ast.List)):
            break
    return holder


def _role(frame: Frame, use: ast.expr) -> str:
    """Whether a count is a "number" that divides or scales, part of a new "shape", or anything "else"."""
    match _holder(frame, use):
        case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div() | ast.Mult()):
            return "number"
        case ast.Call(ast.Attribute(attr="reshape")):
            return "shape"
        case ast.Call(function, [_], []) if scopes.last_name(function) in _MAKERS:
            return "shape"
    return "else"


def arrays(scene: Scene) -> Iterator[Value]:
    """The calls such as `np.ones(y.shape)` and `np.arange(len(y))`, which TensorFlow must now make."""
    rewritten = {value.frame for value in scene.seeds}
    calls = (call for name in _MAKERS for call in scene.stage.calls_of.get(f"numpy.{name}", ()))
    return filter(
        _is_sized_by_batch, (call for call in calls if call in scene.feeding or call.frame in rewritten)
    )


def _is_sized_by_batch(call: Value) -> bool:
    library, _, name = call.function.partition(".")
    if library != "numpy" or name not in _MAKERS or not may_lack_batch_size(call):
        return False
    frame = call.frame
    for count in _counts(frame):
        bound = frame.scope.names.get(count.tensor.id)
        sizes = {_holder(frame, use) for use in count.uses if _role(frame, use) == "shape"}
        if call.node in sizes and bound and _comes_from_tensor(bound):
            return True
    return False


def _comes_from_tensor(value: Value) -> bool:
    """Whether a value was computed from a tensor, if only by steps with no slope, such as `astype(int)`."""
    steps = sources.history(value, effects=(Effect.LIVE, Effect.CUT, Effect.FLAT))
    return any(each.kind in TENSORS for each in steps)


def array(scene: Scene, call: Value) -> Rewrite | None:
    """The TensorFlow form of one of `arrays`."""
    evaluations = scene.stage.at[place_of(call)] if call.function.rpartition(".")[2] in _MAKERS else []
    if not isinstance(call.node, ast.Call) or not any(map(_is_sized_by_batch, evaluations)):
        return None
    maker, size = _MAKERS[call.function.rpartition(".")[2]], call.subject.value
    shape = "[{n}]" if size.rank == 0 and maker in ("zeros", "ones") else "{n}"
    change = Replace(call.node, f"tf.{maker}({shape})", {"n": call.node.args[0]})
    return Rewrite([change], tensor(call, "int" if maker == "range" else "float32"))


def adjustments(scene: Scene, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The rewrites of `len`, `.size` and `.shape`, or the guess that they need none."""
    traced = (value for value in scene.values if value.context.traced)
    for frame, values in grouped(traced, lambda each: each.frame).items():
        if not any(value in after or value in scene.seeds for value in values):
            continue
        read = [pair for pair in names_read(frame, values) if pair[1] in after or pair[1].kind in TENSORS]
        masked = {name for name, value in read if value in after and is_masked(value)}
        tensors = {name for name, _ in read} if any(map(may_lack_batch_size, values)) else masked
        dtypes = [after[value].now.dtype for value in values if value in after and scene.carries(value)]
        dtype = next((each for each in reversed(dtypes) if each in FLOATS), "float32")
        if masked and any(map(_counts_a_part, own_nodes(frame))):
            raise NoRepair(UNCOUNTED)
        for count in _counts(frame):
            if count.tensor.id in tensors and count.uses:
                rewrite = _read_when_run(frame, count, f"tf.{dtype}")
                if rewrite.guess and count.tensor.id in masked:
                    raise NoRepair(UNCOUNTED)
                yield values[0], rewrite


def _counts_a_part(code: ast.AST) -> bool:
    """Whether code is `len` of an item or an attribute, which `_counts` does not follow."""
    match code:
        case ast.Call(ast.Name("len"), [ast.Subscript() | ast.Attribute()]):
            return True
    return False


def _read_when_run(frame: Frame, count: _Count, dtype: str) -> Rewrite:
    roles = grouped(count.uses, lambda use: _role(frame, use))
    holes = {"x": count.tensor}
    if "else" in roles:
        return Rewrite([Replace(count.code, count.fixed, holes)], guess=FIXED_BATCH)
    casts = [Wrap(use, f"tf.cast({{it}}, {dtype})") for use in roles.get("number", ())]
    return Rewrite([Replace(count.code, count.open, holes), *casts])
