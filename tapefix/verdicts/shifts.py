"""The cut that cannot change a gradient: a maximum that is taken off for stability, and cancels."""

from __future__ import annotations

import heapq
from typing import NamedTuple

from tapefix import limits
from tapefix.graph.values import Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.intent import Intent
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import RESTORABLE, Link, Step, only_moves, operation, unconverted

_EXTREMES = ("max", "amax", "nanmax", "reduce_max", "min", "amin", "nanmin", "reduce_min")
_PRODUCTS = ("matmul", "dot", "tensordot", "einsum", "matvec")
_SELECTS = ("where", "maximum", "minimum", "cumsum")


class Response(NamedTuple):
    """How a value moves when `c` is added to the maximum: by `times * c`, or if `scaled` by that exponent.

    Only the sign of a factor is kept, since a temperature that divides is multiplied back later.
    """

    times: int
    scaled: bool = False


_STILL = Response(0)


def is_harmless_shift(intent: Intent, broken: Break) -> bool:
    """Whether the lost value is an extreme, and the target would be the same whatever it was."""
    if not _is_extreme(broken):
        return False
    # The same maximum may be taken once to be subtracted, and once more to be added back.
    paths, numbers = intent.paths, intent.numbers
    alike = [
        value for value in paths.nodes if numbers[value] == numbers[broken.value] and _is_cut(paths, value)
    ]
    subtracted = len(alike) > 1 or any(Tag.SUBTRACT in meeting.user.tags for meeting in broken.meetings)
    return subtracted and _cancels(paths, alike)


def _is_extreme(broken: Break) -> bool:
    """Whether the first thing that is computed of a lost value, or the last before it, is an extreme."""
    if any(operation(link.operand) in _EXTREMES for link in broken.links):
        return True
    first = next((step for step in broken.region if not only_moves(step)), None)
    return first is not None and operation(first) in _EXTREMES


def _is_cut(paths: Paths, value: Value) -> bool:
    return any(link.step is Step.CUT for link in paths.inputs[value])


def _cancels(paths: Paths, cuts: list[Value]) -> bool:
    responses = dict.fromkeys(cuts, Response(1))
    queue, queued = [(value.id, value) for value in cuts], set(cuts)
    while queue:
        value = heapq.heappop(queue)[1]
        moved = [link for link in paths.inputs[value] if link.operand in responses]
        response = responses.get(value) or _response(value, moved, responses)
        if (
            response is None
            or len(queued) > limits.SHIFTED_STEPS
            or (response.times and value is paths.target)
        ):
            return False
        if response.times:
            responses[value] = response
            for link in paths.users[value]:
                if link.step in RESTORABLE and link.user in paths.restorable and link.user not in queued:
                    queued.add(link.user)
                    heapq.heappush(queue, (link.user.id, link.user))
    return True


def _response(value: Value, moved: list[Link], responses: dict[Value, Response]) -> Response | None:
    """A step's response to those of its operands, or None if it is not that simple."""
    first, name = responses[moved[0].operand], operation(value)
    if len({responses[link.operand].scaled for link in moved}) > 1:
        return None
    if not value.tags.isdisjoint({Tag.ADD, Tag.SUBTRACT, Tag.MULTIPLY, Tag.DIVIDE}) or name in _PRODUCTS:
        left, right = (responses.get(edge.value, _STILL).times for edge in (value.subject, value.edges[-1]))
        return _combined(value, left, right, first)
    if Tag.NEGATE in value.tags:
        return first if first.scaled else Response(-first.times)
    if only_moves(value) or not value.tags.isdisjoint({Tag.SUM}) or name in (*_EXTREMES, *_SELECTS):
        return first
    if first.scaled:
        return Response(first.times) if name == "log" else None
    if Tag.EXP in value.tags:
        return Response(first.times, scaled=True)
    if Tag.LOGSUMEXP in value.tags:
        return first
    normalises = Tag.SOFTMAX in value.tags or name == "softmax" or "categorical" in name
    return _STILL if normalises or value.op is Op.OPAQUE else None


def _combined(value: Value, left: int, right: int, first: Response) -> Response | None:
    sign = -1 if Tag.SUBTRACT in value.tags or Tag.DIVIDE in value.tags else 1
    adds = Tag.ADD in value.tags or Tag.SUBTRACT in value.tags
    constants = [unconverted(edge.value).const for edge in value.edges]
    if adds and first.scaled:
        # The only constant that is added to a sum of exponentials is a tiny one.
        return first if left == right or any(each is not UNKNOWN for each in constants) else None
    if adds or first.scaled:
        return Response(left + sign * right or first.times * (not left and not right), first.scaled)
    if (left and right) or (right and Tag.DIVIDE in value.tags):
        return None
    negative = any(isinstance(each, (int, float)) and each < 0 for each in constants)
    return Response(-first.times if negative else first.times)
