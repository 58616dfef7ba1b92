"""Code that is traced for batches of any size, so that it must read a batch's size when it runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tapefix.graph.frames import Frame
from tapefix.graph.values import HOST, TENSORS, Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.repair.changes import Replace, Wrap
from tapefix.repair.graph_index import grouped, place_of
from tapefix.repair.retyped import FLOATS, NoRepair, Retyped, Rewrite, is_repeatable, tensor
from tapefix.repair.shapes import own_nodes, readings, uses_of
from tapefix.repair.subgraph import Subgraph
from tapefix.repair.tracing import (
    FIXED_BATCH,
    UNCOUNTED,
    is_drawn_from_dataset,
    is_masked,
    may_lack_batch_size,
)
from tapefix.verdicts import sources

_PYTHONS = (*HOST, Kind.SEQUENCE)
_MAKERS = {
    "zeros": "zeros",
    "empty": "zeros",
    "ones": "ones",
    "eye": "eye",
    "identity": "eye",
    "arange": "range",
}


class _Count(NamedTuple):
    """Code that asks for the batch size of `tensor`, with its templates for an open and a fixed size.

    `question` is the `len(...)`, `.size` or `.shape` in it, of which the graph has the evaluations.
    """

    code: ast.expr
    question: ast.expr
    tensor: ast.expr
    open: str
    fixed: str
    uses: list[ast.expr]

    def subjects(self, subgraph: Subgraph) -> list[Value]:
        """The values that are counted in traced code."""
        asked = subgraph.index.at.get((self.question, Op.USE, ""), ())
        return [each.subject.value for each in asked if each.context.traced]


def _counts(frame: Frame) -> Iterator[_Count]:
    for code in own_nodes(frame):
        match code, frame.module.parents.get(code):
            case ast.Call(ast.Name("len"), [x]) as count, _:
                yield _Count(count, count, x, "tf.shape({x})[0]", "{x}.shape[0]", uses_of(frame, count))
            case ast.Subscript(ast.Attribute(x, "shape") as shape, ast.Constant(0)) as rows, _:
                yield _Count(rows, shape, x, "tf.shape({x})[0]", "{x}.shape[0]", uses_of(frame, rows))
            case ast.Attribute(x, "size") as size, _:
                yield _Count(size, size, x, "tf.size({x})", "{x}.shape.num_elements()", uses_of(frame, size))
            case ast.Attribute(x, "shape") as shape, ast.Assign([ast.Tuple([ast.Name(n), *_])]):
                sizes = (
                    "(tf.shape({x})[0], *{x}.shape[1:])" if is_repeatable(x) else "tf.unstack(tf.shape({x}))"
                )
                yield _Count(shape, shape, x, sizes, "{x}.shape", readings(frame, n))
            case ast.Attribute(x, "shape") as shape, ast.keyword() | ast.Call(ast.Attribute()):
                call = next(each for each in frame.module.ancestors(shape) if isinstance(each, ast.Call))
                is_numpys = frame.module.imported(call.func).startswith("numpy.")
                if is_numpys or _role(frame, shape) == "shape":
                    yield _Count(shape, shape, x, "tf.shape({x})", "{x}.shape", [shape])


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
        case ast.Call(_, [_], []) as call if frame.module.callee(call) in _MAKERS:
            return "shape"
    return "else"


def arrays(subgraph: Subgraph) -> Iterator[Value]:
    """The calls such as `np.ones(y.shape)` and `np.arange(len(y))`, which TensorFlow must now make."""
    rewritten = {value.frame for value in subgraph.seeds}
    calls = (call for name in _MAKERS for call in subgraph.index.calls_of.get(f"numpy.{name}", ()))
    wanted = (call for call in calls if call in subgraph.feeding or call.frame in rewritten)
    return (call for call in wanted if _is_sized_by_batch(subgraph, call))


def _is_sized_by_batch(subgraph: Subgraph, call: Value) -> bool:
    library, _, name = call.function.partition(".")
    if library != "numpy" or name not in _MAKERS or not call.context.traced:
        return False
    frame = call.frame
    for count in _counts(frame):
        sizes = {_holder(frame, use) for use in count.uses if _role(frame, use) == "shape"}
        for counted in count.subjects(subgraph) if call.node in sizes else ():
            is_open = may_lack_batch_size(call) and _comes_from_tensor(counted)
            if is_open or is_drawn_from_dataset(counted) or is_masked(counted):
                return True
    return False


def _comes_from_tensor(value: Value) -> bool:
    """Whether a value was computed from a tensor, if only by steps with no slope, such as `astype(int)`."""
    steps = sources.history(value, effects=(Effect.LIVE, Effect.CUT, Effect.FLAT))
    return any(each.kind in TENSORS for each in steps)


def array(subgraph: Subgraph, call: Value) -> Rewrite | None:
    """The TensorFlow form of one of `arrays`."""
    evaluations = subgraph.index.at[place_of(call)] if call.function.rpartition(".")[2] in _MAKERS else []
    if not isinstance(call.node, ast.Call) or not any(
        _is_sized_by_batch(subgraph, each) for each in evaluations
    ):
        return None
    maker, size = _MAKERS[call.function.rpartition(".")[2]], call.subject.value
    shape = "[{n}]" if size.rank == 0 and maker in ("zeros", "ones") else "{n}"
    change = Replace(call.node, f"tf.{maker}({shape})", {"n": call.node.args[0]})
    return Rewrite([change], tensor(call, "int" if maker == "range" else "float32"))


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The rewrites of `len`, `.size` and `.shape`, or the guess that they need none."""
    traced = (value for value in subgraph.values if value.context.traced)
    for frame, values in grouped(traced, lambda each: each.frame).items():
        if not any(value in after or value in subgraph.seeds for value in values):
            continue
        dtypes = [after[value].now.dtype for value in values if value in after and subgraph.carries(value)]
        dtype = next((each for each in reversed(dtypes) if each in FLOATS), "float32")
        for count in (each for each in _counts(frame) if each.uses):
            counted = count.subjects(subgraph)
            masked = any(is_masked(each) for each in counted if each in after or each.kind not in _PYTHONS)
            of_tensor = any(each in after or each.kind in TENSORS for each in counted)
            is_open = of_tensor and any(map(may_lack_batch_size, values))
            if masked or is_open or any(map(is_drawn_from_dataset, counted)):
                rewrite = _read_when_run(frame, count, f"tf.{dtype}")
                if rewrite.guess and masked:
                    raise NoRepair(UNCOUNTED)
                yield values[0], rewrite


def _read_when_run(frame: Frame, count: _Count, dtype: str) -> Rewrite:
    roles = grouped(count.uses, lambda use: _role(frame, use))
    holes = {"x": count.tensor}
    if "else" in roles:
        return Rewrite([Replace(count.code, count.fixed, holes)], guess=FIXED_BATCH)
    casts = [Wrap(use, f"tf.cast({{it}}, {dtype})") for use in roles.get("number", ())]
    return Rewrite([Replace(count.code, count.open, holes), *casts])
