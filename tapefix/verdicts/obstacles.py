"""The verdict on each obstacle: a break that no rewriting can carry a gradient through."""

from __future__ import annotations

import ast
from collections.abc import Collection
from functools import partial

from tapefix.graph.nodes import Operator, operator_of
from tapefix.graph.values import Kind, Op, Role, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import idioms, passes
from tapefix.verdicts.breaks import Break, Harm, is_term
from tapefix.verdicts.idioms.snapshots import snapshot
from tapefix.verdicts.intent import Intent, compares
from tapefix.verdicts.passes import Relation
from tapefix.verdicts.paths import MAYBE, Basis, Paths, is_vague_weights
from tapefix.verdicts.steps import CHOOSING, RESTORABLE, Link, Step, is_embedding, operation
from tapefix.verdicts.trails import Trail

MERELY_CHOOSES = "its result serves only as a mask, an index, a sample or a label"
# When a source is lost on several paths, the blame goes to the path that is nearest to working: work
# after the block before an assignment, and so on. Masks and old values are common in code that works.
_AFTER, _BEFORE = 1, 5
_COMPARISONS = ("greater", "greater_equal", "less", "less_equal")
_RANKS = {Step.ASSIGNED: 2, Step.FOREIGN: 3, Step.FLAT: 4, Step.INDEX: 6}


def weigh(paths: Paths, obstacles: list[Break], trained: Collection[Value]) -> None:
    """Decide the obstacles of one query. `trained` are the sources that some query has a gradient for."""
    intent, blamed = Intent(paths, paths.working, obstacles), _blamed(paths, obstacles)
    named = paths.basis is Basis.NAMED and paths.query.sources is not None
    is_made_up = paths.query.tape.supposed and all(each.kind is not Kind.VARIABLE for each in paths.sources)
    for broken in obstacles:
        if broken.like is not None:
            harm = broken.like.harm
        elif broken.step in CHOOSING and is_made_up:
            harm = Harm.NONE  # a model that takes ids need not support the saliency that it inherits
        elif named:
            harm = _harm(intent, broken, blamed.get(broken, 0), trained)
        else:
            harm = Harm.LOST if broken in blamed and _is_surely_the_cause(paths, broken) else Harm.NONE
        broken.decide(harm, "" if harm else MERELY_CHOOSES)
        # Recording what goes into an assignment would not help.
        assigned = next((value for value in broken.region if value.op is Op.ASSIGN), None)
        if harm is Harm.LOST and broken.step is Step.OUTSIDE and assigned and paths.recorded(paths.target):
            broken.value, broken.step, broken.links = assigned, Step.ASSIGNED, broken.region[assigned]


def _rank(paths: Paths, link: Link) -> int:
    if link.step is Step.OUTSIDE:
        return _AFTER if link.user.id > paths.query.tape.opened else _BEFORE
    return 0 if link.step in RESTORABLE else _RANKS[link.step]


def _is_within(paths: Paths, rank: int, link: Link) -> bool:
    return _rank(paths, link) <= rank


def _blamed(paths: Paths, obstacles: list[Break]) -> dict[Break, int]:
    """The sources that would have no gradient even if every cut were repaired, by the obstacle to blame."""
    blamed: dict[Break, int] = {}
    stranded = paths.depends[paths.target] & ~(paths.reach[paths.target] | paths.nominal | MAYBE)
    for rank in range(_AFTER, max(_RANKS.values()) + 1):
        follows = partial(_is_within, paths, rank)
        arriving = stranded and stranded & paths.spread(follows)[paths.target]
        on_the_way = paths.ancestors([paths.target], follows) if arriving else set()
        for broken in obstacles:
            if broken.lost & arriving and broken.value in on_the_way and follows(broken.links[0]):
                blamed[broken] = blamed.get(broken, 0) | broken.lost & arriving
        stranded &= ~arriving
    return blamed


def _is_surely_the_cause(paths: Paths, broken: Break) -> bool:
    """Whether an obstacle loses the whole gradient, whatever the sources that were not seen may be."""
    if paths.query.sources is None or paths.reach[paths.target] or paths.target not in broken.region:
        return False
    if broken.step is not Step.OUTSIDE:
        return paths.recorded(broken.value)
    return paths.basis is not Basis.ANYTHING and any(paths.recorded(link.operand) for link in broken.links)


def _harm(intent: Intent, broken: Break, stranded: int, trained: Collection[Value]) -> Harm:
    paths = intent.paths
    arrives = paths.reach[paths.target]
    if not arrives:
        return Harm.LOST if stranded else Harm.NONE
    if any(value.op is Op.ASSIGN and not paths.recorded(value) for value in broken.region):
        return Harm.NONE  # an update, or a copy into a target network, that the step starts from
    sources = {source for source, bit in paths.sources.items() if bit & stranded and source not in trained}
    if sources and all(map(is_vague_weights, sources)) and _needs_no_weights(paths, broken, sources):
        return Harm.NONE
    if sources and not arrives & MAYBE and not is_paused(paths, broken):
        return Harm.NONE if _is_reference_model(intent, broken, sources) else Harm.LOST
    # A value that also selects or weighs live ones is filling in a constant for the others.
    only_terms = all(is_term(paths, meeting) for meeting in broken.meetings)
    if only_terms and any(_loses_term(intent, broken, meeting) for meeting in _sized(intent, broken)):
        return Harm.TERM
    if broken.step is not Step.FOREIGN or not paths.recorded(broken.value):
        return Harm.NONE
    mixed = (meeting for meeting in _sized(intent, broken) if meeting.user in paths.working)
    return Harm.NONE if all(idioms.of_use(intent.use(broken, each)) for each in mixed) else Harm.PARTIAL


def is_paused(paths: Paths, broken: Break) -> bool:
    """Whether a break is under `stop_recording`, which says that the value is meant as a constant."""
    return broken.step is Step.OUTSIDE and paths.query.tape in broken.value.context.paused


def _needs_no_weights(paths: Paths, broken: Break, sources: set[Value]) -> bool:
    """Whether unknown objects only give ids, as a tokeniser does, or a mask or an index by some method."""
    value = broken.value
    if broken.step is Step.FLAT and (is_embedding(value) or value.function.endswith(".one_hot")):
        return True
    return broken.step in CHOOSING and not any(map(paths.is_trained, sources & paths.users.keys()))


def _is_reference_model(intent: Intent, broken: Break, sources: set[Value]) -> bool:
    """Whether the sources are a teacher's or a target network's, swept in with those of its owner."""
    paths = intent.paths
    if paths.recorded(broken.value) and broken.step is not Step.ASSIGNED:
        return False
    listed = (source for source in paths.query.sources or () if source.value.origin in sources)
    swept_in = all(
        source.value.op is Op.WEIGHTS and (not isinstance(source.expr, ast.BinOp) or source.value.changed)
        for source in listed
    )
    return swept_in and all(
        compares(meeting.user)
        or Tag.MULTIPLY in meeting.user.tags
        or idioms.of_use(intent.use(broken, meeting))
        for meeting in broken.meetings
    )


def _sized(intent: Intent, broken: Break) -> list[Link]:
    """The meetings at which a lost value arrives as a number, and not only as a choice among others."""
    # What was flat already, as `argmax` is, loses no more by being compared with labels and counted.
    needed = Trail.COUNTED if broken.step is Step.FLAT else Trail.SMOOTH
    smooth = (meeting for meeting in broken.meetings if meeting.step not in CHOOSING)
    return [meeting for meeting in smooth if needed in intent.trail(broken, meeting.operand)]


def _loses_term(intent: Intent, broken: Break, meeting: Link) -> bool:
    paths, value = intent.paths, broken.value
    if snapshot.matches(intent.use(broken, meeting)):
        return False
    if broken.step is Step.OUTSIDE:
        return not _is_reference_point(intent, broken, meeting)
    if broken.step is Step.INDEX or Tag.SAMPLES in value.tags or _is_barrier(paths, broken):
        return False
    # `x - floor(x)` is a fraction, and `loss - average` is measured from a baseline.
    sides = {intent.numbers.get(edge.value) for edge in meeting.user.edges}
    rounded = meeting.operand is value and any(intent.numbers[link.operand] in sides for link in broken.links)
    offset = Tag.SUBTRACT in meeting.user.tags and (rounded or broken.step is Step.ASSIGNED)
    return paths.recorded(value) and not offset


def _is_barrier(paths: Paths, broken: Break) -> bool:
    """Whether a term is a constant that one test picks. A test of each element, or in a loop, counts them."""
    value = broken.value
    if value.op is Op.JOIN:
        return True
    if operator_of(value) is not Operator.COMPARE and operation(value) not in _COMPARISONS:
        return False
    single = value.rank == 0 or any(step.edge(Role.CONDITION) for step in broken.region if step.op is Op.JOIN)
    return single and value.context.laps == paths.query.tape.laps


def _is_reference_point(intent: Intent, broken: Break, meeting: Link) -> bool:
    """Whether a term from outside the block is what an earlier step computed, or a value to improve on."""
    paths, user = intent.paths, meeting.user
    if Trail.STALE in intent.trail(broken, meeting.operand) and not is_paused(paths, broken):
        return True
    if user.op is Op.PACK:
        return user is not paths.target and all(Tag.GATHERS in link.user.tags for link in paths.users[user])
    if Tag.SUBTRACT not in user.tags:
        return False
    before = paths.nearby([meeting.operand], lambda link: link.operand in broken.region)
    use, sums = intent.use(broken, meeting), [value for value in before if Tag.SUM in value.tags]
    if sums and not any(map(paths.is_pass, before)):
        # A penalty on the variables alone is a reference point only for the same penalty.
        return any(
            intent.numbers[a] == intent.numbers[b] or a.node is b.node for a in sums for b in use.history
        )
    if use.meets_score:
        return True  # old log-probabilities, less the new ones, estimate a divergence
    own = [value for value in before if Tag.FORWARD in value.tags and paths.is_pass(value)]
    return passes.relation(paths, intent.numbers, own, use.history) is Relation.SAME
