"""What happens to a lost value between its break and the live values that it meets."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterator

from tapefix.graph.values import HOST, Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import Link, Step, only_adds, only_moves, operation


class Trail(enum.Flag):
    """What holds of some way from a break to a value."""

    NOTHING = 0
    MOVED = enum.auto()  # it was at most copied, selected and gathered
    LINEAR = enum.auto()  # ... and added, scaled or clipped
    SMOOTH = enum.auto()  # ... or put through anything but a flat step
    COUNTED = enum.auto()  # ... or through flat steps too, but it was never an index
    SCALED = enum.auto()  # it was multiplied, or its maximum was taken
    DISCOUNTED = enum.auto()  # data was added to it after that
    CENTRED = enum.auto()  # it was subtracted from data, or data from it
    LABELLED = enum.auto()  # it was the label or the weight of a loss
    NOISY = enum.auto()  # noise that was drawn under the tape was added
    AVERAGED = enum.auto()  # it was blended into a running average
    UNSEEN = enum.auto()  # it went through a call that could not be followed
    ACTED = enum.auto()  # ... and that was an environment's `step`
    NORMALISED = enum.auto()  # it was divided by its own sum, as probabilities are
    UNIT = enum.auto()  # it was divided by its own norm, or is a matrix's eigenvector or singular vector
    STALE = enum.auto()  # it left TensorFlow, or an earlier step's tape recorded it


_UNTOUCHED = Trail.MOVED | Trail.LINEAR | Trail.SMOOTH | Trail.COUNTED
_ENDED_BY = {Step.FLAT: Trail.MOVED | Trail.LINEAR | Trail.SMOOTH, Step.INDEX: _UNTOUCHED}


def trails(paths: Paths, broken: Break) -> dict[Value, Trail]:
    """The trail of each value in a break's region."""
    found: dict[Value, Trail] = {}
    for value, links in broken.region.items():
        if value is broken.value:
            found[value] = _onwards(paths, broken, value, _UNTOUCHED)
            continue
        arrived = Trail.NOTHING
        for link in links:
            before = found[link.operand] | (Trail.LABELLED if link.edge.label else Trail.NOTHING)
            arrived |= before & ~_ENDED_BY.get(link.step, Trail.NOTHING)
        found[value] = _onwards(paths, broken, value, arrived)
    return found


def _onwards(paths: Paths, broken: Break, value: Value, trail: Trail) -> Trail:
    """A trail after one more step."""
    tags, name = value.tags, operation(value)
    others = [link.operand for link in paths.inputs[value] if link not in broken.region[value]]
    data = [other for other in others if other.const is UNKNOWN]
    if not only_moves(value):
        trail &= ~Trail.MOVED
    if not (only_adds(value) or Tag.MULTIPLY in tags or Tag.DIVIDE in tags or name in ("clip", "where")):
        trail &= ~Trail.LINEAR
    if Tag.ADD in tags:
        trail |= _added(paths, broken, value, data, trail)
    if Tag.MULTIPLY in tags or Tag.MAX in tags:
        trail |= Trail.SCALED
    if Tag.DIVIDE in tags and len(value.edges) == 2 and _is_own_sum(broken, value.other.value):
        trail |= Trail.NORMALISED
    if name in ("eig", "eigh", "svd") or (Tag.DIVIDE in tags and _is_own_norm(broken, value.edges[-1].value)):
        trail |= Trail.UNIT
    if Tag.SUBTRACT in tags and data:
        trail |= Trail.CENTRED
    if value.op is Op.OPAQUE and value is not broken.value:
        trail |= Trail.UNSEEN | Trail.ACTED if name == "step" else Trail.UNSEEN
    if value.kind in HOST or _is_from_earlier_step(paths, value):
        trail |= Trail.STALE
    return trail


def _is_from_earlier_step(paths: Paths, value: Value) -> bool:
    tape = paths.query.tape
    return any(each.node is tape.node and each is not tape for each in value.context.recording)


def _is_own_sum(broken: Break, divisor: Value) -> bool:
    while divisor in broken.region and (only_moves(divisor) or Tag.ADD in divisor.tags):
        divisor = broken.region[divisor][0].operand
    return divisor in broken.region and Tag.SUM in divisor.tags


def _is_own_norm(broken: Break, divisor: Value) -> bool:
    return divisor in broken.region and operation(divisor) == "norm"


def _added(paths: Paths, broken: Break, value: Value, data: list[Value], trail: Trail) -> Trail:
    gained = Trail.NOTHING
    if Trail.SCALED in trail and any(paths.reach[other] <= MAYBE for other in data):
        gained |= Trail.DISCOUNTED
    if Trail.SCALED in trail and _is_news(paths, broken, value):
        gained |= Trail.AVERAGED
    factors = paths.nearby(data, _scales)
    if any(Tag.SAMPLES in factor.tags and paths.recorded(factor) for factor in factors):
        gained |= Trail.NOISY
    return gained


def _scales(link: Link) -> bool:
    return only_moves(link.user) or Tag.MULTIPLY in link.user.tags


def _is_news(paths: Paths, broken: Break, value: Value) -> bool:
    """Whether a lost value is the new part of a sum that updates a place, as `x` is in `m = 0.9 * m + x`."""
    statement = value.frame.module.parent(value.node) if isinstance(value.node, ast.expr) else value.node
    if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)) or not statement.value:
        return False
    place = ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
    if place not in map(ast.unparse, _factors(statement.value)):
        return False
    inside = set(ast.walk(statement))
    steps = (
        step for step in paths.nearby([value], lambda link: link.user.node in inside) if step.node in inside
    )
    links = (link for step in steps for link in broken.region.get(step, ()))
    lost = [link.edge.expr for link in links if link.edge.expr and link.edge.expr in inside]
    # If the place holds the lost value already, the statement is one more step of a computation.
    return any(map(_is_operand, lost)) and place not in map(ast.unparse, lost)


def _is_operand(code: ast.expr) -> bool:
    return not isinstance(code, (ast.BinOp, ast.UnaryOp))


def _factors(code: ast.expr) -> Iterator[ast.expr]:
    """What is multiplied in an expression: `m` in `0.9 * m`, and in `0.1 * (x - m)`."""
    for node in ast.walk(code):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for side in (node.left, node.right):
                yield side.right if isinstance(side, ast.BinOp) and isinstance(side.op, ast.Sub) else side
