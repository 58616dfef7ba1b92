"""Which cuts a repair must keep: suppose that the accidents are repaired, and judge the rest again."""

from __future__ import annotations

import enum
from collections.abc import Collection

from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import breaks, cuts, idioms, tracing
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.idioms.factors import is_plain_advantage, scales_a_term
from tapefix.verdicts.idioms.inputs import carried_state
from tapefix.verdicts.intent import Intent
from tapefix.verdicts.paths import Basis, Paths
from tapefix.verdicts.steps import Step
from tapefix.verdicts.trails import Trail


class _Turn(enum.IntEnum):
    """The order in which cuts are supposed to be repaired: the less a cut shows of a decision, the sooner."""

    ACCIDENT = 0  # NumPy is applied straight to a tensor
    BY_THE_WAY = 1  # `predict`, `get_weights`, a new variable, or `np.array` of a list
    EXPLICIT = 2  # `.numpy()`, `float()` or `np.array` of one tensor
    ADVANTAGE = 3  # it will look like a baseline once the log-probability beside it is live


def weigh(paths: Paths, found: list[Break], trained: Collection[Value]) -> list[Break]:
    """Decide the cuts of a query. Gives the further detaches that lie behind them, and that must stay."""
    intent = cuts.weigh(paths, found, trained)
    further = []
    raises = any(tracing.raises(broken.value) for broken in found)
    if paths.basis < Basis.UNDEFINED and (raises or any(map(_is_error, found))):
        further = _after_repair(intent, found, trained, raises)
    for broken in (*found, *further):
        # Traced code raises at such a detach, so it cannot be left with a warning.
        if (
            broken.harm is Harm.PARTIAL
            and _turn(intent, broken) >= _Turn.EXPLICIT
            and tracing.raises(broken.value)
        ):
            broken.kept, broken.guess = False, cuts.NOT_MEANT
    return further


def _is_error(broken: Break) -> bool:
    return broken.harm > Harm.PARTIAL and not broken.kept


def _after_repair(
    intent: Intent, found: list[Break], trained: Collection[Value], raises: bool
) -> list[Break]:
    """Traced code that `raises` is judged again in any case, for the sake of each `float()` in it."""
    paths, left = intent.paths, found
    own = {broken.value: broken for broken in found}
    settled = {broken.value for broken in found if broken.kept}
    mended: set[Value] = set()
    further = []
    while (batch := _next_batch(intent, [each for each in left if each.value not in settled])) or raises:
        raises = False
        for broken in batch:
            if (first := own.get(broken.value)) is not None:
                first.held, first.guess = broken.held, broken.guess
            elif broken.held or broken.guess:
                further.append(broken)
        # The later turns of a loop go as the first did.
        places = {_place(broken.value) for broken in batch}
        waiting = {broken.value for broken in left}.difference(broken.value for broken in batch)
        mended.update(value for value in paths.nodes if value not in waiting and _place(value) in places)
        supposed = paths.supposing(mended=mended)
        left = [broken for broken in breaks.find(supposed) if broken.step is Step.CUT]
        intent = cuts.weigh(supposed, left, trained)
        _release_mere_numbers(intent, left)
    for broken in (each for each in left if each.value not in settled):
        if broken.value not in own:
            further.append(broken)
        own.get(broken.value, broken).decide(broken.harm, broken.reason, kept=True)
    return further


def _place(value: Value) -> object:
    return value.node, value.op, *(frame.site for frame in value.frame.chain())


def _next_batch(intent: Intent, left: list[Break]) -> list[Break]:
    """The cuts to repair next. An explicit one is repaired only if a source or a term hangs on it."""
    turns = {broken: _turn(intent, broken) for broken in left if not broken.kept}
    due = {
        broken: turn
        for broken, turn in turns.items()
        if _is_error(broken) or not _is_written_out(intent, broken) or _is_number_of_array(intent, broken)
    }
    first = min(due.values(), default=None)
    return [broken for broken, turn in due.items() if turn is first]


def _turn(intent: Intent, broken: Break) -> _Turn:
    within = (link for value, links in broken.region.items() if value is not broken.value for link in links)
    uses = (intent.use(broken, link) for link in within if Tag.MULTIPLY in link.user.tags)
    if any(is_plain_advantage(use) and not use.meets_itself for use in uses):
        return _Turn.ADVANTAGE
    if not intent.is_explicit(broken):
        return _Turn.ACCIDENT
    return _Turn.EXPLICIT if _is_written_out(intent, broken) else _Turn.BY_THE_WAY


def _is_number_of_array(intent: Intent, broken: Break) -> bool:
    """Whether a cut is a `float()` that detaches nothing yet: of what NumPy computed, or in traced code."""
    of_array = all(link.operand in intent.paths.arrays for link in broken.links)
    return broken.value.op is Op.ENTER or (broken.value.op is Op.CALL and of_array)


def _release_mere_numbers(intent: Intent, left: list[Break]) -> None:
    """NumPy code is full of `float()`, so there it shows a decision only by a firm idiom or by company."""
    decided = {
        link.operand
        for broken in left
        if broken.harm <= Harm.PARTIAL and not _is_number_of_array(intent, broken)
        for link in broken.meetings
    }
    for broken in (each for each in left if _is_number_of_array(intent, each)):
        if broken.harm not in (Harm.MEANT, Harm.PARTIAL):
            continue
        uses = [intent.use(broken, link) for link in broken.meetings]
        shown = [(use, idioms.of_use(use)) for use in uses]
        firm = all(
            each and (each.firm or (each is carried_state and Trail.AVERAGED in use.trail))
            for use, each in shown
        )
        # A value that is also used as it is has been converted to be a constant factor.
        weighs = intent.is_also_live(broken) and all(map(scales_a_term, uses))
        # What never was an array has no other reason to become a number.
        of_tensor = intent.paths.arrays.isdisjoint(link.operand for link in broken.links)
        is_shown = of_tensor and broken.harm is Harm.MEANT
        broken.kept = firm or weighs or is_shown or any(link.operand in decided for link in broken.meetings)
        broken.guess = cuts.NOT_MEANT if of_tensor and not broken.kept else broken.guess
        broken.harm = Harm.MEANT if broken.value.context.traced else broken.harm


def _is_written_out(intent: Intent, broken: Break) -> bool:
    """Whether a cut does nothing but detach one tensor."""
    value = broken.value
    return (
        intent.detaches_one_tensor(broken)
        and value.op not in (Op.PREDICT, Op.WRAP)
        and converter_of(value) is not Converter.GET_WEIGHTS
    )
