"""Which steps need a guard, so that the repaired gradient is finite wherever the loss was.

The mapping declares each function's points. At a *singular* one the value is finite and the derivative is
not, so the step is guarded unless its operand stays clear. At a *pole*, or outside the *domain*, the value
is not finite either, which matters only if a later step discards it. No guard changes a value that is kept.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from tapefix import limits
from tapefix.graph.values import Edge, Kind, Op, Value
from tapefix.mapping import Entry, load_table
from tapefix.mapping.entry import Point
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.repair import discards
from tapefix.repair.discards import Discard, How
from tapefix.repair.graph_index import Place, place_of
from tapefix.repair.ranges import Range, is_same_data, may_be_log_of_zero, range_of, step_name
from tapefix.repair.subgraph import Subgraph

_OPERATORS = {"divide": "numpy.divide", "power": "numpy.power"}
PRODUCTS = ("multiply", "divide")
_LINEAR = {"add", "subtract", "negate", "exp"}
PYTHONS = (Op.OPERATOR, Op.BUILTIN)
_HIDE_NAN = (How.MASK, How.NAN_TEST)
_KEEP_ZERO = ("multiply", "abs", "square", "sqrt")
_UNGUARDED_AT_INFINITY = ("power", "arctan2", "atan2", "cdf", "sf", "pdf")
_ALL_FINITE = "that the values which are left out are finite, since a NaN among them would reach the gradient"


@dataclass
class Needs:
    """What one piece of code needs, over all its evaluations. Operands go by their parameter.

    `singular` may be at a singular point. `masked` are given a harmless value in the arm of a `where` that
    is not chosen, and `stopped` lose their gradient where they are harmful. `helper` stands in for the step,
    and with `has_gaps` its result passes no gradient where it is not finite.
    """

    singular: set[str] = field(default_factory=set)
    masked: dict[str, tuple[Discard, float]] = field(default_factory=dict)
    stopped: dict[str, str] = field(default_factory=dict)
    helper: str = ""
    has_gaps: bool = False
    guess: str = ""


_known_needs: WeakKeyDictionary[Subgraph, dict[Place, Needs]] = WeakKeyDictionary()


def steps(subgraph: Subgraph) -> list[Value]:
    """The steps that need a guard, be it only because the repair makes them live."""
    guarded = {place for place, needs in _needs_by_place(subgraph).items() if needs != Needs()}
    return [step for step in subgraph.path | subgraph.revived if place_of(step) in guarded]


def singular_operands(subgraph: Subgraph, step: Value) -> set[str]:
    """The parameters of a call whose arguments may be at one of its singular points."""
    if needs := _needs_by_place(subgraph).get(place_of(step)):
        return needs.singular
    return set(step.entry.singular) if step.entry and subgraph.is_alternative(step) else set()


def needs_of(subgraph: Subgraph, step: Value) -> Needs:
    """What keeps a step's gradient finite."""
    return _needs_by_place(subgraph).get(place_of(step), Needs())


def stays_regular(step: Value) -> str:
    """The guess that a step needs no guard."""
    return f"that the derivative of `{step.frame.module.code(step.node)}` stays finite"


def _live_steps(subgraph: Subgraph) -> list[Value]:
    """The steps that a gradient passes once the repair is made, and did not pass before."""
    carrying = filter(subgraph.carries, subgraph.path | subgraph.revived)
    return sorted((step for step in carrying if not subgraph.only_raised(step)), key=lambda step: step.id)


def _needs_by_place(subgraph: Subgraph) -> dict[Place, Needs]:
    if subgraph not in _known_needs:
        by_place: dict[Place, Needs] = {}
        for step in _live_steps(subgraph):
            name = _OPERATORS.get(step_name(step)) if step.op in PYTHONS and len(step.edges) == 2 else None
            entry = load_table().lookup(name) if name else step.entry if step.op is Op.CALL else None
            if entry is not None and (entry.singular or entry.poles):
                _note_points(subgraph, step, entry, by_place.setdefault(place_of(step), Needs()))
                _note_discards(subgraph, step, entry, by_place)
            _note_gaps(subgraph, step, by_place)
        for needs in by_place.values():
            if needs.singular and needs.singular <= needs.stopped.keys():
                needs.singular, needs.helper = set(), ""
        _known_needs[subgraph] = by_place
    return _known_needs[subgraph]


def _operands(step: Value, entry: Entry) -> dict[str, Edge]:
    return dict(zip(map(entry.signature.parameter_of, parameters(step)), step.edges, strict=False))


def parameters(step: Value) -> list[str]:
    """The name of each operand in the mapping, where Python's operators go by NumPy's functions."""
    return ["x1", "x2"] if step.op in PYTHONS else [edge.parameter for edge in step.edges]


def _exponent(step: Value) -> object:
    return step.other.value.const if step_name(step) == "power" and len(step.edges) > 1 else None


def _avoids(operand: Value, points: Sequence[Point]) -> bool:
    if -math.inf in points:
        return not may_be_log_of_zero(operand)
    numbers = [0.0 if point == "zeros" else point for point in points]
    return all(isinstance(point, float) and range_of(operand).avoids(point) for point in numbers)


def _note_points(subgraph: Subgraph, step: Value, entry: Entry, needs: Needs) -> None:
    operands, exponent = _operands(step, entry), _exponent(step)
    if step_name(step) == "power":
        is_smooth = range_of(step.other.value).low >= 1 or not subgraph.carries(step.subject.value)
        if is_smooth or (isinstance(exponent, (int, float)) and exponent < 0):
            return
    if step_name(step) in ("norm", "std", "sqrt", "det", "hypot", "power") and _only_divides(subgraph, step):
        return
    for name, points in entry.singular.items():
        edge = operands.get(name)
        if edge is None or _avoids(edge.value, points) or _is_loss_of_a_fit(subgraph, step, edge.value):
            continue
        where = _enclosing_where(subgraph, step, edge)
        if points == (0,) and where and discards.is_positive_in(edge.value, where):
            needs.masked[name] = where, 1
            continue
        needs.singular.add(name)
        if step.op in PYTHONS:
            is_root = exponent == 0.5 and isinstance(step.other.expr, ast.Constant)
            needs.helper = "safe_sqrt" if is_root else "safe_pow"
        elif not entry.host:
            needs.helper = entry.fields.get("guard", "")


def _only_divides(subgraph: Subgraph, value: Value) -> bool:
    """Whether a value of 0 would have made the loss infinite or NaN already, as in `z / norm(z)`."""

    def is_fatal(user: Value, edge: Edge) -> bool:
        if step_name(user) == "log" or (step_name(user) == "divide" and edge is user.other):
            return user.argument("where") is None and not any(discards.discards(subgraph, user))
        passes = step_name(user) in _KEEP_ZERO or (is_same_data(user) and user.op is not Op.INDEX)
        return passes and user.id - value.id < limits.VALUES_TO_DIVISION and _only_divides(subgraph, user)

    users = list(discards.uses(subgraph, value))
    return bool(users) and all(is_fatal(*each) for each in users)


def _is_loss_of_a_fit(subgraph: Subgraph, norm: Value, operand: Value) -> bool:
    """Whether this is one norm of all a network's errors on some data, which is 0 only at a perfect fit."""
    residual = _unmoved(operand)
    if step_name(norm) != "norm" or norm.rank != 0 or step_name(residual) != "subtract":
        return False
    data, output = sorted(
        (_unmoved(edge.value) for edge in (residual.subject, residual.other)), key=subgraph.carries
    )
    is_learnt = data.op is Op.OPAQUE or any(each.op is Op.MODEL for each in discards.history(data, bool))
    return output.op in (Op.MODEL, Op.OPAQUE) and not subgraph.carries(data) and not is_learnt


def _unmoved(value: Value) -> Value:
    while is_same_data(value):
        value = value.subject.value
    return value


def _enclosing_where(subgraph: Subgraph, step: Value, operand: Edge) -> Discard | None:
    """The `where` in whose arm a step is written, if its mask can be written before the step as well."""
    if step_name(step) not in discards.ELEMENTWISE and not (step.entry and step.entry.domain):
        return None
    if operand.value.op is Op.PACK:
        return None
    around = set(step.frame.module.ancestors(step.node))
    for each in discards.discards(subgraph, step):
        mask = each.mask
        if mask is None or mask.parameter != "condition" or each.step.frame is not step.frame:
            continue
        is_aligned = not any(is_same_data(user) or Tag.SUM in user.tags for user in each.route)
        # A graph cannot hand its mask to NumPy.
        is_writable = operand.expr and (subgraph.carries(operand.value) or not subgraph.is_traced(step))
        if each.step.node in around and is_aligned and is_writable and discards.can_repeat(mask):
            return each
    return None


def _note_discards(subgraph: Subgraph, step: Value, entry: Entry, by_place: dict[Place, Needs]) -> None:
    needs, exponent = by_place[place_of(step)], _exponent(step)
    poles, domain = entry.poles, entry.domain
    if step_name(step) == "power":
        is_whole = step.other.value.dtype == "int" or (isinstance(exponent, float) and exponent % 1 == 0)
        poles = entry.singular if isinstance(exponent, (int, float)) and exponent < 0 else {}
        may_invert = exponent is UNKNOWN and range_of(step.other.value).low < 0
        poles = entry.singular if may_invert and discards.reaches_zero(step.subject.value) else poles
        domain = {} if is_whole else domain
    for name, edge in _operands(step, entry).items():
        points = [point for point in poles.get(name, ()) if isinstance(point, float)]
        low, high = domain.get(name, (-math.inf, math.inf))
        bounds = range_of(edge.value)
        at_pole, outside = not _avoids(edge.value, points), bounds.low < low or bounds.high > high
        at_pole = at_pole or (
            step_name(step) in ("sinh", "cosh") and not Range(high=-bounds.low).avoids(math.inf)
        )
        if not (at_pole or outside) or (edge.value.kind is Kind.NUMBER and not subgraph.carries(edge.value)):
            continue
        if (mask := step.argument("where")) and discards.is_tested(edge.value, mask):
            continue  # its form computes nothing where the mask is false
        found = [
            each
            for each in discards.discards(subgraph, step)
            if (at_pole or each.how in _HIDE_NAN) and _is_meant(subgraph, step, edge.value, points, each)
        ]
        if not found:
            continue
        where = _enclosing_where(subgraph, step, edge)
        # The chosen arm may hold the pole too, if a later step discards that.
        is_last = where and (
            discards.is_positive_in(edge.value, where) or all(each.step is where.step for each in found)
        )
        if where and (is_last or not (subgraph.carries(edge.value) or (points and "guard" in entry.fields))):
            needs.masked[name] = where, _filler([*points, low, high])
            continue
        if points and "guard" in entry.fields:
            needs.helper = entry.fields["guard"]
        elif not subgraph.carries(edge.value):
            needs.guess = _ALL_FINITE
        elif name in domain:
            limits = f"{low:g}" if high == math.inf else f"{low:g}, {high:g}"
            needs.stopped[name] = f"stop_gradient_outside({{it}}, {limits})"
        elif math.inf not in points:
            needs.stopped[name] = f"stop_gradient_at({{it}}, {', '.join(map(_spelled, points))})"
        else:
            needs.guess = _ALL_FINITE
        others = (each.value for other, each in _operands(step, entry).items() if other not in {name, *poles})
        if name in needs.stopped and any(map(subgraph.carries, others)):
            needs.guess = _ALL_FINITE
        for later in {user for each in found for user in each.route}:
            _note_leak(subgraph, later, by_place)


def _spelled(point: float) -> str:
    return "-np.inf" if point == -math.inf else f"{point:g}"


def _is_meant(
    subgraph: Subgraph, step: Value, operand: Value, poles: Sequence[float], discard: Discard
) -> bool:
    """Whether a discard is of the kind that programs rely on after this step."""
    is_tested = discard.mask is not None and discards.is_tested(operand, discard.mask)
    if math.inf in poles:
        # Ahead of the cut or of a variable, an exponential that is itself the divisor is a positive scale.
        is_learnt = step in subgraph.revived or _unmoved(operand).kind is Kind.VARIABLE
        is_scale = is_learnt and not any(Tag.ADD in each.tags for each in discard.route)
        hides = discard.how in (How.CLAMP, How.NAN_TEST) or (discard.how is How.DIVISION and not is_scale)
        return is_tested or hides
    if step_name(step) in ("divide", "power") and poles:
        # A scalar such as a temperature or a count is not 0 in a program that works, unless it is tested.
        is_array = bool(operand.rank) or (operand.rank is None and subgraph.carries(operand))
        # Nor is a learnt scale in an exponent, while data may hold any number.
        is_scale = (
            discard.how is How.SATURATION and subgraph.carries(operand) and not discards.reaches_zero(operand)
        )
        return is_tested or discard.how is How.NAN_TEST or (is_array and not is_scale)
    return True


def _filler(edges: Sequence[float]) -> float:
    """A value that lies between two edges, or above one."""
    finite = {edge for edge in edges if math.isfinite(edge)}
    return sum(finite) / 2 if len(finite) != 1 else min(finite) + 1


def _note_leak(subgraph: Subgraph, step: Value, by_place: dict[Place, Needs]) -> None:
    """A product hands its other factor the infinite one as a gradient, before any guard of that one."""
    live = [edge for edge in step.edges if subgraph.carries(edge.value)]
    if len(live) > 1 and step_name(step) in (*PRODUCTS, "power"):
        _note_gap(step, by_place)


def _note_gap(step: Value, by_place: dict[Place, Needs]) -> None:
    """A step with an operand that is not finite in places, where the other must get no gradient."""
    needs, name = by_place.setdefault(place_of(step), Needs()), step_name(step)
    if name in PRODUCTS:
        needs.helper = f"safe_{name}"
    elif name in ("add", "subtract"):
        needs.has_gaps = True
    elif name == "power":
        needs.guess = _ALL_FINITE


def _note_gaps(subgraph: Subgraph, step: Value, by_place: dict[Place, Needs]) -> None:
    """`np.nanmean((y - t) ** 2)` where `t` has gaps, or `np.exp(np.where(seen, z, -np.inf) / t)`."""
    for each in discards.gaps(subgraph, step) if discards.skips_nan(step) else ():
        _note_gap(each, by_place)
    if discards.takes_in_gaps(subgraph, step):
        found = list(discards.discards(subgraph, step))
        route = {user for each in found for user in (step, *each.route)}
        # In float64, TensorFlow's error function of an infinity is NaN.
        for erf in (each for each in found if step_name(each.step) == "erf"):
            needs = by_place.setdefault(place_of(erf.step), Needs())
            needs.stopped[erf.arm.parameter] = "tf.clip_by_value({it}, -9, 9)"
        # Sums alone hand on the zero that a discarded element gets.
        if any(step_name(user) in discards.ELEMENTWISE - _LINEAR for user in route):
            _note_gap(step, by_place)
        for user in route - {step}:
            _note_leak(subgraph, user, by_place)
    elif step_name(step) in _UNGUARDED_AT_INFINITY and discards.meets_gaps(subgraph, step):
        by_place.setdefault(place_of(step), Needs()).guess = stays_regular(step)
