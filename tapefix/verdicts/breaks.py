"""The places where a gradient is first lost, and where each lost value goes from there."""

from __future__ import annotations

import enum
import heapq
from dataclasses import dataclass, field

from tapefix import limits
from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import RESTORABLE, Link, Step

_ADDITIVE = frozenset({Tag.ADD, Tag.SUBTRACT, Tag.GATHERS, Tag.SUM})


class Harm(enum.IntEnum):
    """What a break does to the gradient, from the least."""

    NONE = 0
    MEANT = 1  # the value is detached, by all signs on purpose
    PARTIAL = 2  # the gradient exists, but ignores this value
    TERM = 3  # a term of the target gives no gradient
    LOST = 4  # a source gets None
    RAISES = 5


@dataclass(eq=False)
class Break:
    """One value at which the gradient of the sources in `lost` stops.

    `region` holds the values that follow from it while they stay detached, each with the links it
    is reached by. `meetings` are the links by which they then enter a live value. `like` is an earlier
    break whose verdict it takes, if it was not followed to the end. `kept` says that a repair of the
    target must leave this value detached, and `reason` why it is no finding. `held` are the meetings at
    which it must stay constant though it is repaired, and `guess` is what repairing it would guess.
    """

    value: Value
    step: Step
    lost: int
    links: list[Link]
    region: dict[Value, list[Link]] = field(default_factory=dict)
    meetings: list[Link] = field(default_factory=list)
    like: Break | None = None
    harm: Harm = Harm.NONE
    kept: bool = False
    reason: str = ""
    held: list[Link] = field(default_factory=list)
    guess: str = ""

    def decide(self, harm: Harm, reason: str = "", *, kept: bool = False) -> None:
        """Replace the verdict."""
        self.harm, self.reason, self.kept = harm, reason, kept
        self.held, self.guess = [], ""

    def decide_like(self, other: Break) -> None:
        """Take the verdict of another."""
        self.decide(other.harm, other.reason, kept=other.kept)


def find(paths: Paths) -> list[Break]:
    """Every break on the way to the target, in the order in which they happen, each followed."""
    live, reach, inputs = Step.LIVE, paths.reach, paths.inputs
    places = [
        value
        for value in paths.nodes
        for operand, _, step, _ in inputs[value]
        if step is not live and reach[operand] > MAYBE
    ]
    found = [broken for value in dict.fromkeys(places) for broken in _breaks_at(paths, value)]
    evaluations: dict[object, list[Break]] = {}
    arrived: dict[Value, list[Break]] = {}
    for broken in found:
        earlier = evaluations.setdefault((broken.value.node, broken.step), [])
        if len(earlier) < limits.FOLLOWED_EVALUATIONS:
            earlier.append(broken)
            _follow(paths, broken, arrived)
        else:
            broken.like = earlier[-1]
    return found


def _breaks_at(paths: Paths, value: Value) -> list[Break]:
    by_step: dict[Step, Break] = {}
    for link in paths.inputs[value]:
        lost = (paths.live if link.step is Step.CUT else paths.reach)[link.operand] & ~MAYBE
        # A cut on the way to a mask or an index is none: the flat step after it is the break.
        if lost and link.step is not Step.LIVE and (link.step is not Step.CUT or value in paths.restorable):
            broken = by_step.setdefault(link.step, Break(value, link.step, 0, []))
            broken.lost |= lost
            broken.links.append(link)
    return list(by_step.values())


def _follow(paths: Paths, broken: Break, arrived: dict[Value, list[Break]]) -> None:
    arrivals: dict[Value, list[Link]] = {broken.value: broken.links}
    queue, is_cut = [(broken.value.id, broken.value)], broken.step is Step.CUT
    while queue:
        value = heapq.heappop(queue)[1]
        if paths.reach[value] and _meets_live_value(paths, broken, value):
            broken.meetings += arrivals[value]
            continue
        broken.region[value] = arrivals[value]
        crowd = arrived.setdefault(value, [])
        if len(crowd) >= limits.MERGING_BREAKS:
            broken.like = next((other for other in reversed(crowd) if other.step is broken.step), None)
            if broken.like:
                return
        crowd.append(broken)
        for link in paths.users[value]:
            if is_cut and not (link.step in RESTORABLE and link.user in paths.restorable):
                continue
            if link.user in arrivals:
                arrivals[link.user].append(link)
            else:
                arrivals[link.user] = [link]
                heapq.heappush(queue, (link.user.id, link.user))


def _meets_live_value(paths: Paths, broken: Break, value: Value) -> bool:
    if paths.origins.get(value, 0) > MAYBE and value is not broken.value:
        return True
    others = (link for link in paths.inputs[value] if link.operand not in broken.region)
    if broken.step is not Step.CUT:
        return any(link.step in RESTORABLE and paths.reach[link.operand] for link in others)
    # One arm of a branch does not mix with the other, nor does a list that NumPy will take whole.
    if value.op is Op.JOIN or (value.op is Op.PACK and _is_only_cut(paths, value)):
        return False
    return any(link.step is Step.LIVE and paths.live[link.operand] for link in others)


def _is_only_cut(paths: Paths, value: Value) -> bool:
    return value is not paths.target and all(link.step is Step.CUT for link in paths.users[value])


def is_term(paths: Paths, meeting: Link) -> bool:
    """Whether a detached value is simply added to the target."""
    user = meeting.user
    additive = user.op is Op.PACK or not user.tags.isdisjoint(_ADDITIVE)
    return additive and user in paths.spine and paths.is_linear(meeting)
