"""Steps whose value NumPy computes and then discards, but whose derivative is infinite or NaN.

A discarded element gets a gradient of zero, and zero times infinity is NaN, which spreads to every weight.
A `tf.where` before such a step picks the gradient where a product would not.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping

from tapefix.flow.indexing import index_parts, is_basic
from tapefix.flow.values import HOST, Edge, Kind, Op, Value
from tapefix.repair.changes import Wrap
from tapefix.repair.retyped import Retyped, Rewrite, is_repeatable
from tapefix.repair.scene import Scene

_After = Mapping[Value, Retyped]
_Found = Iterator[tuple[Value, Rewrite]]

_LOGARITHMS = {"log", "log2", "log10"}
_PAIRWISE = {"add", "subtract", "multiply", "divide"}
_ELEMENTWISE = {*_PAIRWISE, *_LOGARITHMS, "power", "negate", "abs", "square", "sqrt", "exp", "sin", "cos"}
_LOGIC = {"logic", "logical_not", "logical_and", "logical_or"}
_FINDS_NAN = {"isnan", "isfinite", "isinf"}
_SUMS_OF_SQUARES = {*_PAIRWISE, "sum", "einsum", "square", "power", "maximum", "clip", "abs"}
_TINY = 0.01
_NEAREST = 60
_ALL_FINITE = "that the values which are left out are finite, since a NaN among them would reach the gradient"


def adjustments(scene: Scene, after: _After) -> _Found:
    """The guards that keep the repaired gradient finite, or the guess that none is needed."""
    for value in (each for each in scene.values if each in scene.path and each in after):
        if value.op is Op.JOIN:
            continue  # only the arm that is taken is computed
        name, mask = _step(value), value.edge("condition") or value.edge("index")
        tests = _history(mask.value, lambda each: each.op is Op.PACK or _step(each) in _LOGIC) if mask else []
        if name.startswith("nan") or any(_step(test) in _FINDS_NAN for test in tests):
            yield from _missing_data(scene, value)
        elif mask is not None:
            yield from _masked(scene, after, value, mask, tests)
        elif name == "sqrt" and value.edges[0].expr and _is_distance_to_itself(value.edges[0].value):
            yield value, Rewrite([Wrap(value.edges[0].expr, "tf.maximum({it}, 1e-30)")])


def _step(value: Value) -> str:
    """The operator's name, or the last part of the function's."""
    return value.name.rpartition(".")[2] if value.op in (Op.CALL, Op.OPERATOR, Op.BUILTIN) else ""


def _history(value: Value, passes: Callable[[Value], bool]) -> list[Value]:
    """A value and the nearest of those that it is computed from, through the steps that pass."""
    found = [value]
    for each in found:
        if len(found) < _NEAREST and (each.op in (Op.HOLD, Op.DETACH) or passes(each)):
            found += dict.fromkeys(edge.value for edge in each.edges if edge.value not in found)
    return found


def _elementwise(value: Value) -> list[Value]:
    return _history(value, lambda each: _step(each) in _ELEMENTWISE)


def _risky_operand(step: Value) -> Edge | None:
    """The operand at some values of which a step's derivative is not finite."""
    name = _step(step)
    if name == "power":
        exponent = step.edges[1].value.const
        is_natural = isinstance(exponent, (int, float)) and exponent >= 1 and exponent % 1 == 0
        return None if is_natural else step.edges[0]
    if name != "divide" and name not in _LOGARITHMS:
        return None
    edge = step.edges[name == "divide"]
    is_setting = edge.value.kind is Kind.NUMBER and not edge.value.edges
    return None if is_setting or _is_kept_from_zero(edge.value) else edge


def _is_kept_from_zero(value: Value) -> bool:
    bounds = (edge.value.const for edge in value.edges) if _step(value) in ("add", "maximum", "clip") else ()
    return any(isinstance(bound, float) and 0 < bound < _TINY for bound in bounds)


def _masked(scene: Scene, after: _After, picking: Value, mask: Edge, tests: list[Value]) -> _Found:
    """`np.where(x > 0, np.log(x), 0)`, whose mask is there to hide what `log` gives elsewhere."""
    comparisons = [test for test in tests if test.dtype == "bool" and _step(test) not in _LOGIC]
    sides = [edge.value for test in comparisons for edge in test.edges]
    tested = {
        each.origin
        for side in sides
        for each in _history(side, lambda each: _step(each) == "abs")
        if each.const is not None and not isinstance(each.const, (int, float))
    }
    at_zero = any(isinstance(side.const, (int, float)) and abs(side.const) < _TINY for side in sides)
    for arm in (edge for edge in picking.edges if edge.parameter in ("x", "y", "whole")):
        for step in filter(scene.carries, _elementwise(arm.value)):
            risky = _risky_operand(step)
            if risky is None or tested.isdisjoint(each.origin for each in _elementwise(risky.value)):
                continue
            inside = step.frame is picking.frame and picking.node in step.frame.module.ancestors(step.node)
            if inside and arm.parameter != "whole" and (guard := _guard(scene, after, risky, mask, arm)):
                yield step, Rewrite([guard])
            elif at_zero:
                yield step, Rewrite(guess=_ALL_FINITE)


def _guard(scene: Scene, after: _After, risky: Edge, mask: Edge, arm: Edge) -> Wrap | None:
    """The change that makes an operand 1 wherever its arm is not chosen."""
    if mask.expr is None or risky.expr is None or not _is_pure(mask.expr) or mask.value.dtype != "bool":
        return None
    first = arm.parameter == "x"
    if risky.value.kind in HOST and risky.value not in after:
        if scene.is_traced(mask.value) and (mask.value in after or mask.value.kind not in HOST):
            return None
        template = "np.where({mask}, {it}, 1)" if first else "np.where({mask}, 1, {it})"
    else:
        # The op takes its dtype from its first arm, so the tensor must be that one.
        template = "tf.where({mask}, {it}, 1)" if first else "tf.where(tf.logical_not({mask}), {it}, 1)"
    return Wrap(risky.expr, template, {"mask": mask.expr})


def _is_pure(code: ast.expr) -> bool:
    called = (ast.unparse(node.func) for node in ast.walk(code) if isinstance(node, ast.Call))
    return all(name.rpartition(".")[2] in ("abs", "numpy", *_LOGIC) for name in called)


def _missing_data(scene: Scene, skipping: Value) -> _Found:
    """`np.nanmean((y - t) ** 2)`, where `t` has gaps: `y` must get no gradient from them."""

    def passes(step: Value) -> bool:
        is_residual = _step(step) == "subtract" and _data_and_live(scene, step) is not None
        return scene.carries(step) and step.op is not Op.MODEL and not is_residual

    for step in filter(scene.carries, _history(skipping, passes)):
        if _risky_operand(step) is not None:
            yield step, Rewrite(guess=_ALL_FINITE)
        if (sides := _data_and_live(scene, step)) is None:
            continue
        data, live = sides
        if data.expr is None or live.expr is None or not is_repeatable(data.expr):
            yield step, Rewrite(guess=_ALL_FINITE)
        else:
            test = "tf.math.is_nan" if scene.is_traced(step) and data.value.kind not in HOST else "np.isnan"
            guard = Wrap(live.expr, f"tf.where(~{test}({{data}}), {{it}}, 0)", {"data": data.expr})
            yield step, Rewrite([guard])


def _data_and_live(scene: Scene, step: Value) -> tuple[Edge, Edge] | None:
    """The operands of a step in which data that may hold NaN meets the gradient's path."""
    if _step(step) not in _PAIRWISE or len(step.edges) != 2:
        return None
    data, live = sorted(step.edges, key=lambda edge: scene.carries(edge.value))
    is_whole = data.value.dtype in ("int", "bool") or data.value.kind is Kind.NUMBER
    return None if scene.carries(data.value) or is_whole else (data, live)


def _is_distance_to_itself(square: Value) -> bool:
    """Whether squared distances are between all pairs of one set of points, and so zero on the diagonal."""

    def may_stay_zero(step: Value) -> bool:
        bounds = (
            (edge.value.const for edge in step.edges) if _step(step) in ("add", "maximum", "clip") else ()
        )
        return _step(step) in _SUMS_OF_SQUARES and not any(isinstance(b, float) and b > 0 for b in bounds)

    for step in _history(square, may_stay_zero):
        sides = [edge.value.origin for edge in step.edges] if _step(step) in ("add", "subtract") else []
        if len(set(sides)) == 2 and len(set(map(_unmoved, sides))) == 1:
            return True
    return False


def _unmoved(value: Value) -> Value:
    """A value as it was before it got a new axis, or was transposed."""
    if value.op is Op.INDEX:
        parts = index_parts(value.edges[1].value)
        moved = any(part.const is None for part in parts) and all(map(is_basic, parts))
    else:
        moved = _step(value) in ("expand_dims", "reshape", "T", "transpose")
    return _unmoved(value.edges[0].value.origin) if moved else value
