"""Where an infinite or NaN element is thrown away, so that the loss stays finite and hides it.

A discarded element gets a gradient of zero, and zero times infinity is NaN, which spreads to every weight.
"""

from __future__ import annotations

import ast
import enum
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tapefix import limits
from tapefix.graph.values import Edge, Kind, Op, Role, Value
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.repair.ranges import is_same_data, range_of, step_name
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.steps import only_adds

_PAIRWISE = {"add", "subtract", "multiply", "divide"}
ELEMENTWISE = {*_PAIRWISE, "power", "negate", "abs", "square", "sqrt", "exp", "expm1", "sin", "cos"}
ELEMENTWISE |= {"log", "log2", "log10", "log1p", "reciprocal", "sinh", "cosh"}
_LOGIC = {"logic", "logical_not", "logical_and", "logical_or"}
_FINDS_NAN = {"isnan", "isfinite", "isinf", "is_nan", "is_finite", "is_inf"}
_MASKS = {"select", "triu", "tril", "band_part", "fill_diagonal"}
_PICKS = {
    "take",
    "take_along_axis",
    "gather",
    "gather_nd",
    "delete",
    "diag",
    "diagonal",
    "diag_part",
    "trace",
}
_PICKS |= {"sort", "partition", "top_k", "median", "percentile", "quantile"}
_KEEP_ZERO = ("multiply", "negate", "abs", "square", "sqrt", "sum", "norm")
_FLOWS = (Effect.LIVE, Effect.CUT)
_CLAMPS = {"maximum", "minimum", "clip", "clip_by_value", "max", "min", "relu", "arctan", "atan"}
_SATURATES = {"exp", "logsumexp", "logaddexp", "softmax", "tanh", "sigmoid", "expit"}
_SATURATES |= {"erf", "erfc", "ndtr", "cdf", "sf"}


class How(enum.Enum):
    """The ways in which a step turns an element that is not finite into one that is."""

    MASK = enum.auto()  # `where`, or a boolean index; these and `NAN_TEST` also discard a NaN
    NAN_TEST = enum.auto()  # `nansum`, `nan_to_num`, or a mask made by `isnan`
    INDEX = enum.auto()
    CLAMP = enum.auto()
    SATURATION = enum.auto()  # exp(-inf) is 0
    DIVISION = enum.auto()  # 1 / inf is 0


class Discard(NamedTuple):
    """The step that may discard, its operand that the element arrives in, and the steps before that."""

    how: How
    step: Value
    arm: Edge
    route: tuple[Value, ...]

    @property
    def mask(self) -> Edge | None:
        """What chooses the elements."""
        return _mask_of(self.step)


def discards(subgraph: Subgraph, start: Value) -> Iterator[Discard]:
    """The nearest steps at which the elements of a value may be discarded, on the way to a target."""
    pending: list[tuple[Value, tuple[Value, ...]]] = [(start, ())]
    seen = {start}
    while pending and len(seen) < limits.VALUES_AROUND_POINT:
        value, route = pending.pop(0)
        for user, arm in uses(subgraph, value):
            arms = [edge.value for edge in user.edges if edge.parameter in ("x", "y")]
            is_in_both = step_name(user) == "where" and all(start in elementwise(each) for each in arms)
            how = None if is_in_both and not skips_nan(user) else _how(user, arm, start)
            how = How.NAN_TEST if _is_tested_item(subgraph, user) else how
            # A sum that is infinite is seldom meant, but as the logarithm of a product that is 0.
            if how and (how is How.SATURATION or not any(Tag.SUM in step.tags for step in route)):
                yield Discard(how, user, arm, route)
            passes = step_name(user) in ELEMENTWISE or not user.tags.isdisjoint((Tag.SUM, Tag.GATHERS))
            passes = (
                passes
                or step_name(user) == "where"
                or is_same_data(user)
                or user.op in (Op.JOIN, Op.PACK, Op.STORE)
            )
            if passes and user not in seen:
                seen.add(user)
                pending.append((user, (*route, user)))


def _is_tested_item(subgraph: Subgraph, item: Value) -> bool:
    """Whether Python goes through an array's items and tests them for NaN, so as to leave some out."""
    tests = subgraph.index.descendants(item, is_same_data) if item.op in (Op.ELEMENT, Op.INDEX) else []
    return any(step_name(test) in _FINDS_NAN for test in tests)


def uses(subgraph: Subgraph, value: Value) -> Iterator[tuple[Value, Edge]]:
    """The steps that take a value's gradient on towards a target, each with the edge that it comes in by."""
    for user in filter(subgraph.carries, dict.fromkeys(subgraph.index.users(value))):
        edges = (edge for edge in user.edges if edge.effect in _FLOWS)
        yield from ((user, edge) for edge in edges if edge.value is value)


def _mask_of(step: Value) -> Edge | None:
    return (
        None
        if step.op is Op.JOIN
        else step.argument("condition") or step.edge(Role.INDEX) or step.argument("mask")
    )


def _how(user: Value, arm: Edge, start: Value) -> How | None:
    name, mask = step_name(user), _mask_of(user)
    if skips_nan(user):
        return How.NAN_TEST
    if mask is not None and (user.op is not Op.STORE or arm is user.subject):
        parts = index_parts(mask.value) if mask.role is Role.INDEX else []
        if not parts or any(part.dtype == "bool" for part in parts):
            return How.MASK
        return None if _takes_all(mask, parts) else How.INDEX
    if name in _MASKS or name in _PICKS:
        return How.MASK if name in _MASKS else How.INDEX
    if name in _CLAMPS:
        return How.CLAMP
    if name in _SATURATES:
        return How.SATURATION
    if name == "reciprocal" or (name == "divide" and arm is user.other):
        return None if name == "divide" and start in elementwise(user.subject.value) else How.DIVISION
    return None


def _takes_all(index: Edge, parts: list[Value]) -> bool:
    """Whether an index only adds axes, as `[:, None]` does."""
    slices = (node for node in ast.walk(index.expr) if isinstance(node, ast.Slice)) if index.expr else ()
    is_basic_only = all(is_basic(part) and part.dtype != "int" for part in parts)
    return is_basic_only and not any(each.lower or each.upper or each.step for each in slices)


def history(value: Value, passes: Callable[[Value], bool]) -> list[Value]:
    """A value and the nearest of those that it is computed from, through the steps that pass."""
    found = [value]
    for each in found:
        if len(found) < limits.VALUES_AROUND_POINT and (each.op in (Op.HOLD, Op.DETACH) or passes(each)):
            found += dict.fromkeys(edge.value for edge in each.edges if edge.value not in found)
    return found


def elementwise(value: Value) -> list[Value]:
    """A value and those from whose elements its own are computed one by one."""
    return history(value, lambda each: step_name(each) in ELEMENTWISE or is_same_data(each))


def _tests(mask: Edge) -> list[Value]:
    return history(
        mask.value, lambda each: each.op is Op.PACK or step_name(each) in _LOGIC or is_same_data(each)
    )


def skips_nan(step: Value) -> bool:
    """Whether a step is there to leave out or to replace what is NaN."""
    mask = _mask_of(step)
    tests = _tests(mask) if mask else []
    return step_name(step).startswith(("nan", "fmax", "fmin")) or any(
        step_name(test) in _FINDS_NAN for test in tests
    )


def is_tested(operand: Value, mask: Edge) -> bool:
    """Whether a mask compares something that an operand is computed from."""
    comparisons = (test for test in _tests(mask) if test.dtype == "bool" and step_name(test) not in _LOGIC)
    tested = {
        each.origin
        for test in comparisons
        for edge in test.edges
        for each in history(edge.value, lambda each: step_name(each) == "abs")
        if each.const is not None and not isinstance(each.const, (int, float))
    }
    return not tested.isdisjoint(each.origin for each in elementwise(operand))


def is_positive_in(operand: Value, discard: Discard) -> bool:
    """Whether the mask is `operand > 0`, or stricter, and the operand is in the arm that this chooses."""
    mask = discard.mask
    match mask.value.node if mask and discard.arm.parameter == "x" else None:
        case ast.Compare(ops=[ast.Gt()]) if mask and len(mask.value.edges) == 2:
            left, right = (edge.value for edge in mask.value.edges)
            return (
                left.origin is operand.origin and isinstance(right.const, (int, float)) and right.const >= 0
            )
    return False


def can_repeat(mask: Edge) -> bool:
    """Whether a mask's code is short and has no effects, so that it may be written a second time."""
    nodes = list(ast.walk(mask.expr)) if mask.expr else []
    is_plain = not any(isinstance(node, (ast.Call, ast.NamedExpr, ast.BinOp)) for node in nodes)
    return bool(nodes) and is_plain and mask.value.dtype == "bool"


def gaps(subgraph: Subgraph, skipping: Value) -> Iterator[Value]:
    """The steps before a test for NaN in which data that may hold some meets the path."""

    def passes(step: Value) -> bool:
        is_residual = step_name(step) == "subtract" and _takes_data(subgraph, step)
        return subgraph.carries(step) and step.op is not Op.MODEL and not is_residual

    steps = [step for step in history(skipping, passes) if subgraph.carries(step)]
    # Sums alone hand on the zero that a skipped element gets.
    curved = [step for step in steps[1:] if not only_adds(step) and step.op is not Op.DETACH]
    exposed = {earlier for step in curved for earlier in history(step, passes)}
    return (step for step in steps if step in exposed and _takes_data(subgraph, step))


def _takes_data(subgraph: Subgraph, step: Value) -> bool:
    data = [edge.value for edge in step.edges if not subgraph.carries(edge.value)]
    floats = [each for each in data if each.dtype not in ("int", "bool") and each.kind is not Kind.NUMBER]
    return step_name(step) in _PAIRWISE and bool(floats)


def takes_in_gaps(subgraph: Subgraph, step: Value) -> bool:
    """Whether a step brings onto the path a NaN or an infinity that the program itself wrote."""
    hands_on = step.op is Op.STORE or Tag.MUTATES in step.tags or _keeps_gaps(step)
    return hands_on and step_name(step) not in _CLAMPS and meets_gaps(subgraph, step)


def meets_gaps(subgraph: Subgraph, step: Value) -> bool:
    """Whether a step has an operand with a NaN or an infinity that the program itself made."""
    data = (edge.value for edge in step.edges if edge.effect in _FLOWS and not subgraph.carries(edge.value))
    return any(_is_gap(each) for value in data for each in history(value, _keeps_gaps))


def _is_gap(data: Value) -> bool:
    if isinstance(data.const, float):
        return not math.isfinite(data.const)
    name = step_name(data)
    if name in ("log", "log2", "log10", "reciprocal") and data.edges:
        return reaches_zero(data.subject.value)
    if name == "power" and len(data.edges) == 2 and range_of(data.other.value).high < 0:
        return reaches_zero(data.subject.value)
    return name == "divide" and len(data.edges) == 2 and reaches_zero(data.other.value)


def reaches_zero(array: Value) -> bool:
    """Whether the program shows that an array has a 0: it wrote one, or has NumPy keep quiet about it."""
    if array.rank == 0 or range_of(array).avoids(0):
        return False
    steps = history(array, lambda each: step_name(each) in _KEEP_ZERO or _only_moves(each))
    is_quiet = any(map(array.frame.module.references, ("errstate", "seterr")))
    return is_quiet or any(map(_starts_at_zero, steps))


def _starts_at_zero(step: Value) -> bool:
    name, operands = step_name(step), [edge.value for edge in step.edges]
    if name == "subtract" and len(operands) == 2:  # as in `x[:, None] - x`
        left, right = (each.whole.value if _only_adds_axes(each) else each for each in operands)
        return left.origin is right.origin
    if name in ("arange", "linspace"):
        return len(operands) == 1 or any(each.const == 0 for each in operands[:1])
    return name.endswith("fftfreq") or (step.op is Op.PACK and any(each.const == 0 for each in operands))


def _only_adds_axes(step: Value) -> bool:
    return step.op is Op.INDEX and _takes_all(step.index, index_parts(step.index.value))


def _only_moves(step: Value) -> bool:
    """Whether a step hands on all the elements of its operands."""
    return _only_adds_axes(step) if step.op is Op.INDEX else is_same_data(step) or Tag.GATHERS in step.tags


def _keeps_gaps(step: Value) -> bool:
    moves = step.op in (Op.STORE, Op.PACK, Op.JOIN) or not step.tags.isdisjoint((Tag.ALLOCATES, Tag.GATHERS))
    return moves or is_same_data(step) or step_name(step) in (*_PAIRWISE, "negate", "where", "r_", "c_")
