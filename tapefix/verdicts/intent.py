"""The signs that a value was detached on purpose, or that detaching it changes nothing."""

from __future__ import annotations

import enum

from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.verdicts.breaks import Break, trail
from tapefix.verdicts.paths import MAYBE, RESTORABLE, Link, Paths, Step

_MOVES = frozenset({"convert", "reshapes", "gathers"})
_SCALES = _MOVES | {"sum", "add", "subtract", "negate", "multiply", "divide"}
_STRUCTURE = (Op.HOLD, Op.JOIN, Op.PACK)


class Sign(enum.Enum):
    """A reason to leave a value detached, as a clause for a message."""

    LABEL = "it is a label or a sample weight"
    ADVANTAGE = "it is detached to serve as a baseline or an advantage"
    DIFFERENCE = "it is the explicitly detached side of a difference"
    CARRIED = "it is state that is carried from one step to the next"
    SEPARATE = "it comes from a separate forward pass that is wholly detached"


def is_explicit(broken: Break) -> bool:
    """Whether the author asked for a detached value, rather than for a computation."""
    return "convert" in broken.value.tags or broken.value.op is Op.WRAP


def sign(paths: Paths, broken: Break, meeting: Link) -> Sign | None:
    """The sign of intent, if there is one, in how a detached value meets a live one."""
    if broken.value.name == "get_weights":
        return None
    if meeting.edge.label or any(link.edge.label for link in trail(broken, meeting)):
        return Sign.LABEL
    user, explicit = meeting.user, is_explicit(broken)
    if explicit and "multiply" in user.tags and _is_advantage(paths, broken, meeting):
        return Sign.ADVANTAGE
    if _is_separate_pass(paths, broken, meeting):
        return Sign.SEPARATE
    single = explicit and all(link.operand.op is not Op.PACK for link in broken.links)
    if single and _is_carried(broken, meeting):
        return Sign.CARRIED
    if single and ("subtract" in user.tags or user.name.endswith("squared_difference")):
        return Sign.DIFFERENCE
    return None


def _scaled(broken: Break) -> dict[Value, bool]:
    """The values that a lost one reaches by linear steps, and whether data was subtracted on the way."""
    reached = {broken.value: False}
    for value, links in broken.region.items():
        linear = value.op in _STRUCTURE or not value.tags.isdisjoint(_SCALES) or value.name.endswith("clip")
        arrived = [reached[link.operand] for link in links if link.operand in reached]
        if linear and arrived and value is not broken.value:
            against_data = all(edge.value.const is UNKNOWN for edge in value.edges)
            reached[value] = any(arrived) or ("subtract" in value.tags and against_data)
    return reached


def _is_advantage(paths: Paths, broken: Break, meeting: Link) -> bool:
    subtracted = _scaled(broken).get(meeting.operand)
    if subtracted is None:
        return False
    others = [link.operand for link in paths.inputs[meeting.user] if link.operand is not meeting.operand]
    history = paths.ancestors(others, lambda link: link.step is Step.LIVE)
    if any(link.operand in history for link in broken.links):
        return False  # a value times itself is no baseline
    scores = any("log" in value.name or "loss" in value.tags or "entropy" in value.name for value in history)
    return subtracted or scores


def _is_carried(broken: Break, meeting: Link) -> bool:
    before = dict(broken.value.context.laps)
    later = any(before.get(loop, lap) < lap for loop, lap in meeting.user.context.laps)
    through_unknown = any(link.user.op is Op.OPAQUE for link in trail(broken, meeting))
    # Read at the start of a step, last step's value has been carried as well.
    fed_back = meeting.user.op in (Op.MODEL, Op.OPAQUE) and bool(before) and "forward" in meeting.user.tags
    return later or through_unknown or (fed_back and _only_moves(broken, meeting))


def _only_moves(broken: Break, meeting: Link) -> bool:
    users = (link.user for link in trail(broken, meeting))
    return all(user.op in _STRUCTURE or not user.tags.isdisjoint(_MOVES) for user in users)


def _is_pass(paths: Paths, value: Value) -> bool:
    """Whether a value is where a source is applied to data."""
    operands = [link.operand for link in paths.inputs[value]]
    weights = [operand for operand in operands if operand.kind is Kind.VARIABLE and operand in paths.origins]
    promoted = paths.origins.get(value, 0) > MAYBE and "forward" in value.tags
    return promoted or (bool(weights) and len(weights) < len(operands))


def _nearest_passes(paths: Paths, broken: Break) -> list[Value]:
    def follows(link: Link) -> bool:
        return link.step is Step.LIVE and not _is_pass(paths, link.user) and paths.live[link.operand] > MAYBE

    found = paths.ancestors((link.operand for link in broken.links), follows)
    return [value for value in found if _is_pass(paths, value)]


def _data_of(paths: Paths, call: Value) -> set[Value]:
    """What a forward pass was given, looking through the layers before it."""
    history = paths.ancestors(
        [call], lambda link: paths.live[link.user] > MAYBE and link.user not in paths.sources
    )
    roots = set()
    for value in history:
        if value.kind is not Kind.VARIABLE and (paths.live[value] <= MAYBE or value in paths.sources):
            while value.op in (Op.ENTER, Op.HOLD, Op.WRAP) and value.edges and value not in paths.sources:
                value = value.edges[0].value
            roots.add(value)
    return roots


def _same_code(a: Value, b: Value) -> bool:
    return a.callee is b.callee if a.callee is not None else a.node is b.node


def _other_passes(paths: Paths, broken: Break) -> tuple[list[Value], list[Value]]:
    """The passes that feed this break and nothing else, and the other passes on the way to the target."""
    own = _nearest_passes(paths, broken)
    # Other cuts of the same pass do not make it live, unless a repair would have to restore them.
    elsewhere = paths.ancestors(
        [paths.target],
        lambda link: link.step in RESTORABLE
        and link.user is not broken.value
        and (link.step is Step.LIVE or not set(own) & _fed_by(paths, link, own)),
    )
    if not own or any(value in elsewhere for value in own):
        return [], []
    return own, [value for value in elsewhere if _is_pass(paths, value)]


def _fed_by(paths: Paths, link: Link, passes: list[Value]) -> set[Value]:
    """Those of some passes that a cut's operand is directly the output of."""
    history = paths.ancestors(
        [link.operand], lambda step: step.step is Step.LIVE and len(step.user.edges) == 1
    )
    return history & set(passes)


def _is_separate_pass(paths: Paths, broken: Break, meeting: Link) -> bool:
    own, others = _other_passes(paths, broken)
    if not own:
        return False
    for call in own:
        twins = [other for other in others if _same_code(call, other)]
        if any(_data_of(paths, call) == _data_of(paths, twin) for twin in twins):
            return False
        # Another model's output is a target only where it is compared with, not where it is fed on.
        if not twins and (
            call.callee is None or "subtract" not in meeting.user.tags and "loss" not in meeting.user.tags
        ):
            return False
    return True


def is_bootstrapped(paths: Paths, broken: Break) -> bool:
    """Whether NumPy alone subtracts one forward pass from data plus another: a bootstrapped target."""
    shifted: set[Value] = set()
    for value, links in broken.region.items():
        others = [link.operand for link in paths.inputs[value] if link.operand not in broken.region]
        arrives_shifted = any(link.operand in shifted for link in links)
        if (
            arrives_shifted
            and "subtract" in value.tags
            and any(paths.reach[other] > MAYBE for other in others)
        ):
            own, rest = _other_passes(paths, broken)
            return bool(own) and all(
                any(
                    _same_code(call, other) and _data_of(paths, call) != _data_of(paths, other)
                    for other in rest
                )
                for call in own
            )
        adds_data = "add" in value.tags and others and not any(paths.reach[other] > MAYBE for other in others)
        discounted = any("multiply" in link.operand.tags for link in links)
        if arrives_shifted or (adds_data and discounted):
            shifted.add(value)
    return False


def is_harmless_shift(paths: Paths, broken: Break) -> bool:
    """Whether the lost value is a maximum that is taken off before a softmax, or added back after."""
    region = [value for value in broken.region if value.op not in _STRUCTURE]
    if not broken.meetings or not all(value.tags & (_MOVES | {"max"}) for value in region):
        return False
    if not any("max" in value.tags for value in (*region, *(link.operand for link in broken.links))):
        return False
    taken = [
        link for link in broken.meetings if "subtract" in link.user.tags and link.edge is link.user.edges[1]
    ]
    rest = [link for link in broken.meetings if link not in taken]
    return (
        bool(taken)
        and all("add" in link.user.tags or "subtract" in link.user.tags for link in rest)
        and all(_is_normalised(paths, link.user, 0, False) for link in taken)
    )


def _is_normalised(paths: Paths, value: Value, depth: int, exponentiated: bool) -> bool:
    if value.tags & {"softmax", "logsumexp"} or (exponentiated and "sum" in value.tags):
        return True
    exponentiated = exponentiated or "exp" in value.tags
    return depth < 6 and any(
        _is_normalised(paths, link.user, depth + 1, exponentiated) for link in paths.users[value]
    )


def is_straight_through(paths: Paths, broken: Break) -> bool:
    """Whether a detached copy is taken from a rounded or foreign one, to add the difference back."""
    return is_explicit(broken) and any(
        "subtract" in value.tags
        and all(link.edge is value.edges[-1] for link in links)
        and any(
            paths.depends[link.operand] & broken.lost and not paths.reach[link.operand]
            for link in paths.inputs[value]
        )
        and all("add" in meeting.user.tags for meeting in broken.meetings)
        and broken.meetings
        for value, links in broken.region.items()
    )
