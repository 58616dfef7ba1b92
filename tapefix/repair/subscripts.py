"""Reading from a former array by index."""

from __future__ import annotations

import ast

from tapefix.graph.nodes import ContainerType, container_of
from tapefix.graph.values import Value
from tapefix.repair import bystanders
from tapefix.repair.changes import Replace
from tapefix.repair.indices import (
    BASIC,
    Form,
    Part,
    is_never_negative,
    is_vector,
    may_be_empty_list,
    parts_of,
)
from tapefix.repair.items import ITEMS_AT
from tapefix.repair.retyped import TENSOR_KINDS, Input, NoRepair, Rewrite, tensor
from tapefix.repair.subgraph import Subgraph


def read(subgraph: Subgraph, value: Value, whole: Input, index: Input) -> Rewrite:
    """`x[i]` where `x` or `i` has become a tensor."""
    node, traced = value.node, subgraph.is_traced(value)
    if not isinstance(node, ast.Subscript) or whole.expr is None or index.expr is None:
        return Rewrite()
    raises = traced and value in subgraph.seeds
    if not whole.is_tensor and not (raises or (traced and index.changed)):
        return Rewrite()  # an array takes an eager tensor as an index
    result = tensor(value, whole.now.dtype, whole.other_types)
    if isinstance(node.ctx, ast.Store) or (
        whole.was.kind in TENSOR_KINDS and not (raises or _gathers(index, traced))
    ):
        return Rewrite(result=result if whole.changed else None)
    parts = parts_of(index)
    if whole.is_tensor and all(part.form in BASIC for part in parts):
        return Rewrite(result=result)
    if not subgraph.converts(value):
        return Rewrite(bystanders.as_array(whole, exact=not subgraph.is_only_shown(value)))
    holes = {"x": whole.expr, "index": index.expr, **{f"i{n}": part.code for n, part in enumerate(parts)}}
    template = _along_one_axis(whole, parts) or _by_coordinates(whole, parts, traced)
    return Rewrite(
        [Replace(node, template or _as_numpy_would(whole, index, traced), holes), ITEMS_AT],
        tensor(value, whole.now.dtype),
    )


def _gathers(index: Input, traced: bool) -> bool:
    """Whether a traced index is rewritten and has a list of integers, which no tensor takes."""
    return traced and index.changed and any(part.form is Form.INTEGERS for part in parts_of(index))


def _along_one_axis(whole: Input, parts: list[Part]) -> str | None:
    """One mask or list of integers, among slices and single integers."""
    picking = [n for n, part in enumerate(parts) if part.form not in BASIC] or [0]
    at, part = picking[0], parts[picking[0]]
    others = [each.form for each in parts if each is not part]
    scalars = [n for n, each in enumerate(parts) if each.form is Form.SCALAR or each is part]
    # NumPy moves the picked axis to the front if a slice parts it from an integer.
    if len(picking) > 1 or scalars[-1] - scalars[0] >= len(scalars):
        return None
    if part.form is Form.INTEGERS and others == [Form.SHIFT] and at == 1 and parts[0].value.const is ...:
        return _gather(whole, "{x}", part, at, -1)
    if Form.SHIFT in others or part.form not in (Form.MASK, Form.INTEGERS, Form.SCALAR):
        return None
    rest = [":" if each is part else f"{{i{n}}}" for n, each in enumerate(parts)]
    while rest and (rest[-1] == ":" or parts[len(rest) - 1].form is Form.ALL):
        rest.pop()
    if part.form is Form.MASK and at == 0 and part.value.rank != 1 and len(rest) > 1:
        return f"tf.boolean_mask({{x}}, {{i0}})[{', '.join(rest)}]"
    sliced = f"{{x}}[{', '.join(rest)}]" if set(others) - {Form.ALL} else "{x}"
    axis = sum(each.form is not Form.SCALAR for each in parts[:at])
    if sliced != "{x}" and not whole.is_tensor:
        return None
    if part.form is not Form.MASK:
        return _gather(whole, sliced, part, at, axis)
    if len(rest) > at and part.value.rank != 1:
        return None
    return f"tf.boolean_mask({sliced}, {{i{at}}}{f', axis={axis}' if axis else ''})"


def _gather(whole: Input, sliced: str, part: Part, at: int, axis: int) -> str | None:
    hole, keyword = f"{{i{at}}}", f", axis={axis}" if axis else ""
    if is_never_negative(part):
        listed = f"list({hole})" if container_of(part.value) is ContainerType.RANGE else hole
        listed = f"tf.cast({listed}, tf.int32)" if may_be_empty_list(part.value) else listed
        return f"tf.gather({sliced}, {listed}{keyword})"
    if not whole.now.repeatable or sliced != "{x}":
        return None
    if isinstance(part.code, ast.List) and isinstance(part.value.const, tuple) and not axis:
        return f"tf.stack([{', '.join(f'{{x}}[{i}]' for i in part.value.const)}])"
    return f"tf.gather({{x}}, tf.cast({hole}, tf.int32) % tf.shape({{x}})[{axis}]{keyword})"


def _by_coordinates(whole: Input, parts: list[Part], traced: bool) -> str | None:
    """`x[rows, columns]`, and `x[np.nonzero(mask)]`."""
    picking = [part for part in parts if part.form is not Form.ALL]
    if picking != parts[: len(picking)]:
        return None
    if [part.form for part in picking] == [Form.COORDINATES]:
        return "tf.gather_nd({x}, tf.transpose({i0}))"
    if len(picking) < 2 or not all(is_vector(part, traced) for part in picking):
        return None
    holes = [f"{{i{n}}}" for n in range(len(picking))]
    if traced:
        points = f"tf.stack([{', '.join(f'tf.cast({hole}, tf.int32)' for hole in holes)}], axis=1)"
    else:
        points = f"np.column_stack([{', '.join(holes)}])"
    if all(map(is_never_negative, picking)):
        return f"tf.gather_nd({{x}}, {points})"
    shape = "tf.shape({x})" if traced else "{x}.shape"
    return f"tf.gather_nd({{x}}, {points} % {shape}[:{len(holes)}])" if whole.now.repeatable else None


def _as_numpy_would(whole: Input, index: Input, traced: bool) -> str:
    """A form that is right for any index, since NumPy itself says which elements it picks."""
    if traced and (index.is_tensor or index.changed or index.now.kind == "unknown"):
        raise NoRepair("a tensor does not take this kind of index")
    parts = parts_of(index)
    if whole.now.repeatable and (whole.now.rank == 1 or (len(parts) == 1 and parts[0].form is Form.INTEGERS)):
        return "tf.gather({x}, np.arange({x}.shape[0])[{index}])"
    return "items_at({x}, np.s_[{index}])"
