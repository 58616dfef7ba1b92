"""The places where a gradient is first lost, and where each lost value goes from there."""

from __future__ import annotations

import enum
import heapq
from dataclasses import dataclass, field

from tapefix.flow.values import Op, Value
from tapefix.verdicts.paths import MAYBE, RESTORABLE, Link, Paths, Step

_ADDITIVE = frozenset({"add", "subtract", "gathers", "sum"})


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
    is reached by. `meetings` are the links by which they then enter a live value. `kept` says that
    a repair of the target must leave this value detached, and `reason` why it is no finding.
    """

    value: Value
    step: Step
    lost: int
    links: list[Link]
    region: dict[Value, list[Link]] = field(default_factory=dict)
    meetings: list[Link] = field(default_factory=list)
    harm: Harm = Harm.NONE
    kept: bool = False
    reason: str = ""


def find(paths: Paths) -> list[Break]:
    """Every break on the way to the target, in the order in which they happen."""
    found = []
    for value in paths.nodes:
        by_step: dict[Step, list[Link]] = {}
        for link in paths.inputs[value]:
            masks = paths.live if link.step is Step.CUT else paths.reach
            if link.step is not Step.LIVE and masks[link.operand] > MAYBE:
                by_step.setdefault(link.step, []).append(link)
        for step, links in by_step.items():
            if step is not Step.CUT or value in paths.restorable:
                lost = 0
                for link in links:
                    lost |= (paths.live if step is Step.CUT else paths.reach)[link.operand]
                found.append(Break(value, step, lost & ~MAYBE, links))
    return found


def follow(paths: Paths, broken: Break) -> None:
    """Fill in where a lost value goes."""
    cut = broken.step is Step.CUT
    live, through = (paths.live, (Step.LIVE,)) if cut else (paths.reach, RESTORABLE)
    region = broken.region
    arrivals: dict[Value, list[Link]] = {broken.value: broken.links}
    queue = [(broken.value.id, broken.value)]
    while queue:
        value = heapq.heappop(queue)[1]
        others = (link for link in paths.inputs[value] if link.operand not in region and link.step in through)
        # One arm of a branch does not mix with the other, nor does a list that NumPy will take whole.
        passes = cut and (value.op is Op.JOIN or value.op is Op.PACK and _only_cut(paths, value))
        origin = paths.origins.get(value, 0) > MAYBE and value is not broken.value
        if origin or (not passes and any(live[link.operand] for link in others)):
            broken.meetings += arrivals[value]
            continue
        region[value] = arrivals[value]
        for link in paths.users[value]:
            if not cut or (link.step in RESTORABLE and link.user in paths.restorable):
                if link.user not in arrivals:
                    heapq.heappush(queue, (link.user.id, link.user))
                arrivals.setdefault(link.user, []).append(link)


def _only_cut(paths: Paths, value: Value) -> bool:
    return value is not paths.target and all(link.step is Step.CUT for link in paths.users[value])


def is_term(paths: Paths, meeting: Link) -> bool:
    """Whether a detached value is simply added to the target."""
    user = meeting.user
    additive = user.op is Op.PACK or not user.tags.isdisjoint(_ADDITIVE)
    return additive and user in paths.spine and paths.is_linear(meeting)


def trail(broken: Break, meeting: Link) -> list[Link]:
    """The links by which a lost value arrives at a meeting."""
    links, seen = [], {meeting.operand}
    pending = [meeting.operand]
    while pending:
        for link in broken.region.get(pending.pop(), ()):
            links.append(link)
            if link.operand not in seen:
                seen.add(link.operand)
                pending.append(link.operand)
    return links
