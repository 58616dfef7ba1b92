"""Indexing a former array, where NumPy takes more kinds of index than a tensor does."""

from __future__ import annotations

import ast
import enum
from typing import NamedTuple

from tapefix.flow.indexing import index_parts, is_basic
from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping import Table
from tapefix.repair import bystanders
from tapefix.repair.changes import Replace
from tapefix.repair.retyped import Input, NoRepair, Rewrite, tensor
from tapefix.repair.scene import Scene

_NEVER_NEGATIVE = (
    "argmax",
    "argmin",
    "argsort",
    "permutation",
    "choice",
    "where",
    "nonzero",
    "flatnonzero",
    "_indices",
)


class Form(enum.Enum):
    """The kinds of index."""

    ALL = enum.auto()
    SLICE = enum.auto()  # any other slice, None or an ellipsis
    SCALAR = enum.auto()
    INTEGERS = enum.auto()
    MASK = enum.auto()
    ARRAY = enum.auto()  # integers or a mask
    UNKNOWN = enum.auto()


class Part(NamedTuple):
    """One part of an index, between its commas."""

    form: Form
    value: Value
    code: ast.expr


def parts_of(index: Input) -> list[Part]:
    """The parts of an index."""
    assert index.expr is not None
    values = index_parts(index.edge.value)
    codes = index.expr.elts if isinstance(index.expr, ast.Tuple) else [index.expr]
    if len(values) != len(codes):
        plain = all(_form(value) in (Form.ALL, Form.SLICE, Form.SCALAR) for value in values)
        return [Part(Form.SLICE if plain else Form.ARRAY, index.edge.value, index.expr)]
    return [Part(_form(value), value, code) for value, code in zip(values, codes, strict=True)]


def _form(part: Value) -> Form:
    if is_basic(part):
        return Form.ALL if part.const == ("slice", None, None, None) else Form.SLICE
    if part.kind is Kind.NUMBER or (part.rank == 0 and part.dtype != "bool"):
        return Form.SCALAR
    if part.dtype in ("bool", "int"):
        return Form.MASK if part.dtype == "bool" else Form.INTEGERS
    return Form.UNKNOWN if part.kind is Kind.UNKNOWN else Form.ARRAY


def is_never_negative(value: Value, depth: int = 0) -> bool:
    """Whether an index surely counts from the front, as `tf.gather` needs."""
    if isinstance(value.const, int):
        return value.const >= 0
    if value.op is Op.GIVEN:
        return value.kind is Kind.NUMBER and value.dtype == "int" and value.name == "counter"
    if value.op is Op.CALL and value.name.endswith(_NEVER_NEGATIVE):
        return not value.name.endswith("choice") or value.edges[0].value.kind is Kind.NUMBER
    moves = value.op in (Op.PACK, Op.HOLD, Op.JOIN, Op.ELEMENT) or bool(
        value.tags & {"reshapes", "convert", "add"}
    )
    ranges = value.name.endswith(("arange", "randint", ".range"))
    operands = [
        edge.value for edge in value.edges if edge.parameter not in ("index", "dtype", "size", "shape")
    ]
    return (
        depth < 8 and (moves or ranges) and all(is_never_negative(operand, depth + 1) for operand in operands)
    )


def read(scene: Scene, table: Table, value: Value, whole: Input, index: Input) -> Rewrite:
    """`x[i]` where `x` or `i` has become a tensor."""
    node = value.node
    converted = scene.on_path(value) or value.context.traced
    if not isinstance(node, ast.Subscript) or whole.expr is None or index.expr is None:
        return Rewrite()
    if not whole.is_tensor and not value.context.traced:
        return Rewrite(bystanders.give_back(index))
    result = tensor(value, whole.now.dtype, whole.strays) if whole.changed or index.changed else None
    if whole.was.kind in ("tensor", "variable"):
        return Rewrite(result=result if whole.changed else None)
    parts = parts_of(index)
    fancy = [part for part in parts if part.form in (Form.INTEGERS, Form.MASK, Form.ARRAY)]
    if not fancy and whole.is_tensor:
        unknown = next((part for part in parts if part.form is Form.UNKNOWN), None)
        if unknown is None or whole.was.kind == "unknown":
            return Rewrite(result=result)
        if converted:
            return Rewrite(result=result, guess=f"that `{ast.unparse(unknown.code)}` is one integer")
    if not converted:
        return Rewrite(bystanders.give_back(whole, for_method=True))
    if isinstance(node.ctx, ast.Store):
        return Rewrite(result=result)
    holes = {"x": whole.expr, **{f"i{n}": part.code for n, part in enumerate(parts)}}
    template = _gather(value, whole, parts, fancy or parts)
    if template is None and not value.context.traced and whole.now.repeatable:
        # NumPy itself says which elements it would pick.
        holes["index"] = index.expr
        template = "tf.gather(tf.reshape({x}, [-1]), np.arange(np.size({x})).reshape({x}.shape)[{index}])"
    if template is None:
        raise NoRepair("a tensor does not take this kind of index")
    return Rewrite([Replace(node, template, holes)], tensor(value, whole.now.dtype))


def _gather(value: Value, whole: Input, parts: list[Part], fancy: list[Part]) -> str | None:
    axis = parts.index(fancy[0])
    if any(part.form is not Form.ALL for part in parts if part not in fancy):
        return None
    if len(fancy) == 1:
        part, keyword = fancy[0], f", axis={axis}" if axis else ""
        hole = f"{{i{axis}}}"
        if part.form is Form.MASK:
            return f"tf.boolean_mask({{x}}, {hole}{keyword})"
        if part.form not in (Form.INTEGERS, Form.SCALAR):
            return None
        if is_never_negative(part.value):
            listed = f"list({hole})" if part.value.name == "range" else hole
            return f"tf.gather({{x}}, {listed}{keyword})"
        if (
            isinstance(part.code, ast.List)
            and whole.now.repeatable
            and not axis
            and isinstance(part.value.const, tuple)
        ):
            return f"tf.stack([{', '.join(f'{{x}}[{i}]' for i in part.value.const)}])"
        wrapped = f"tf.cast({hole}, tf.int32) % tf.shape({{x}})[{axis}]"
        return f"tf.gather({{x}}, {wrapped}{keyword})" if whole.now.repeatable else None
    paired = len(fancy) == 2 and parts[:2] == fancy and all(part.form is Form.INTEGERS for part in fancy)
    if not paired or any(part.value.rank != 1 for part in fancy):
        return None
    pairs = "tf.stack([tf.cast({i0}, tf.int32), tf.cast({i1}, tf.int32)], axis=1)"
    if not value.context.traced:
        pairs = "np.column_stack([{i0}, {i1}])"
    if all(is_never_negative(part.value) for part in fancy):
        return f"tf.gather_nd({{x}}, {pairs})"
    return (
        f"tf.gather_nd({{x}}, {pairs} % {'tf.shape({x})' if value.context.traced else '{x}.shape'}[:2])"
        if whole.now.repeatable
        else None
    )
