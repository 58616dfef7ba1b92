"""The verdict on each break of a query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tapefix.flow.graph import Graph, Query
from tapefix.flow.values import HOST, TENSORS, Edge, Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.verdicts import breaks, intent
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.intent import Sign
from tapefix.verdicts.paths import MAYBE, Basis, Link, Paths, Step

_MOST_FOLLOWED = 16  # evaluations of one piece of code; the rest are taken to go the same way


@dataclass(eq=False)
class Judgement:
    """A query with its paths, and its breaks with the harm that each does."""

    graph: Graph
    query: Query
    paths: Paths
    breaks: list[Break] = field(default_factory=list)
    strict: bool = False

    def harmful(self, *steps: Step) -> list[Break]:
        """The breaks of some kinds that are findings."""
        return [broken for broken in self.breaks if broken.step in steps and broken.harm >= Harm.PARTIAL]


def judge(graph: Graph, strict: bool, is_ignored: Callable[[Value], bool]) -> list[Judgement]:
    """A judgement of each query in a graph."""
    judgements = [Judgement(graph, query, Paths(query), strict=strict) for query in graph.queries]
    trained = {
        source
        for judgement in judgements
        if judgement.paths.basis is Basis.NAMED
        for source, bit in judgement.paths.sources.items()
        if judgement.paths.live[judgement.query.target] & bit
    }
    for judgement in judgements:
        judgement.breaks = _judge(judgement.paths, trained, is_ignored)
        if not judgement.harmful(*Step) and _is_numpy_result(judgement.paths, judgement.query.target):
            judgement.paths = Paths(judgement.query, Basis.ANYTHING)
            judgement.breaks = _judge(judgement.paths, trained, is_ignored)
    _add_raising(graph, judgements)
    return judgements


def _is_numpy_result(paths: Paths, value: Value) -> bool:
    while (
        value.op in (Op.HOLD, Op.WRAP, Op.ENTER) and len(value.edges) >= 1 and value.kind is not Kind.VARIABLE
    ):
        value = value.edges[0].value
    if value.op is Op.JOIN:
        return any(_is_numpy_result(paths, edge.value) for edge in value.edges if edge.effect is Effect.LIVE)
    computed = value.kind in HOST or (value.entry is not None and value.entry.host)
    return computed and paths.recorded(value) and paths.query.sources is not None


def _judge(paths: Paths, trained: set[Value], is_ignored: Callable[[Value], bool]) -> list[Break]:
    found = breaks.find(paths)
    seen: Counter[object] = Counter()
    samples: dict[object, Break] = {}
    for broken in found:
        place = broken.value.node, broken.step
        seen[place] += 1
        if seen[place] > _MOST_FOLLOWED:
            broken.harm, broken.kept = samples[place].harm, samples[place].kept
            continue
        samples[place] = broken
        breaks.follow(paths, broken)
        if broken.step is Step.CUT:
            _weigh_cut(paths, broken)
        else:
            _weigh_obstacle(paths, broken, trained)
    cuts = [broken for broken in found if broken.step is Step.CUT]
    if cuts:
        _settle_lost_sources(paths, cuts, trained)
    for broken in cuts:
        broken.kept = broken.kept or (broken.harm >= Harm.PARTIAL and is_ignored(broken.value))
    return found


def _weigh_cut(paths: Paths, broken: Break) -> None:
    """Judge a cut by where its value goes, as though every other cut were repaired."""
    if intent.is_harmless_shift(paths, broken):
        broken.kept, broken.reason = True, "taking this maximum off cannot change the gradient"
    elif intent.is_straight_through(paths, broken):
        broken.harm, broken.kept, broken.reason = (
            Harm.MEANT,
            True,
            "it is part of a straight-through estimator",
        )
    elif intent.is_bootstrapped(paths, broken):
        broken.harm, broken.kept, broken.reason = Harm.MEANT, True, Sign.SEPARATE.value
    elif paths.target in broken.region:
        broken.harm = Harm.LOST
    elif paths.basis >= Basis.UNDEFINED:
        broken.kept, broken.reason = True, "nothing shows that its input depends on a source"
    elif any(breaks.is_term(paths, meeting) for meeting in broken.meetings):
        broken.harm = Harm.TERM
    else:
        signs = [intent.sign(paths, broken, meeting) for meeting in broken.meetings]
        if None in signs:
            broken.harm = Harm.PARTIAL
            return
        broken.harm, broken.reason = Harm.MEANT, signs[0].value if signs[0] else ""
        works = paths.ancestors([paths.target], lambda link: link.step is Step.LIVE)
        # Inside a loss that NumPy computes, `.numpy()` on one side of a difference says nothing.
        broken.kept = all(
            sign is not Sign.DIFFERENCE or meeting.user in works
            for sign, meeting in zip(signs, broken.meetings, strict=True)
        )


def _settle_lost_sources(paths: Paths, cuts: list[Break], trained: set[Value]) -> None:
    """Raise to an error each cut that leaves a source with no gradient at all."""
    live = paths.live[paths.target]
    repaired = paths.without({broken.value for broken in cuts if broken.kept})[paths.target]
    for broken in cuts:
        stranded = broken.lost & ~(repaired if broken.kept else live)
        if not stranded or broken.harm is Harm.NONE:
            continue
        sources = [source for source, bit in paths.sources.items() if bit & stranded]
        unsure = live & MAYBE and (broken.harm is Harm.MEANT or all(s.kind is Kind.UNKNOWN for s in sources))
        if broken.reason == Sign.SEPARATE.value and not any(
            "subtract" in link.user.tags for link in broken.meetings
        ):
            unsure = False
        if unsure or (broken.harm is Harm.MEANT and sources and all(source in trained for source in sources)):
            continue
        broken.harm, broken.kept = Harm.LOST, False


def _weigh_obstacle(paths: Paths, broken: Break, trained: set[Value]) -> None:
    """Judge a step that no rewriting can carry a gradient through."""
    arrives = paths.reach[paths.target]
    stranded = [source for source, bit in paths.sources.items() if bit & broken.lost & ~arrives]
    beforehand = not paths.recorded(broken.value)
    if paths.basis is not Basis.NAMED or paths.query.sources is None:
        sure = paths.basis is not Basis.ANYTHING or broken.step is not Step.OUTSIDE
        after = broken.step is not Step.OUTSIDE or any(paths.recorded(link.operand) for link in broken.links)
        lost = not arrives and paths.target in broken.region and paths.query.sources is not None
        broken.harm = (
            Harm.LOST
            if lost and sure and after and (broken.step is Step.OUTSIDE or not beforehand)
            else Harm.NONE
        )
    elif not arrives and paths.target in broken.region:
        broken.harm = Harm.LOST
    elif stranded and not arrives & MAYBE and not all(source in trained for source in stranded):
        compared = all(_is_compared(broken, meeting) for meeting in broken.meetings)
        excused = (
            (beforehand or broken.step is Step.ASSIGNED)
            and compared
            and all(s.op is Op.WEIGHTS for s in stranded)
        )
        broken.harm = Harm.NONE if excused else Harm.LOST
    elif any(_loses_term(paths, broken, meeting) for meeting in broken.meetings):
        broken.harm = Harm.TERM
    elif broken.step is Step.FOREIGN and not beforehand:
        mixed = [meeting for meeting in broken.meetings if _carries_size(broken, meeting)]
        if any(intent.sign(paths, broken, meeting) is None for meeting in mixed):
            broken.harm = Harm.PARTIAL
    if broken.harm is Harm.NONE:
        broken.reason = "its result serves only as a mask, an index, a sample or a label"


def _is_compared(broken: Break, meeting: Link) -> bool:
    labelled = meeting.edge.label or any(link.edge.label for link in breaks.trail(broken, meeting))
    return labelled or not meeting.user.tags.isdisjoint({"subtract", "multiply"})


def _carries_size(broken: Break, meeting: Link) -> bool:
    """Whether a lost value arrives as a number, and not only as a choice among others."""
    smooth = {broken.value}
    for value, links in broken.region.items():
        if any(link.operand in smooth and link.step not in (Step.FLAT, Step.INDEX) for link in links):
            smooth.add(value)
    return meeting.operand in smooth and meeting.step not in (Step.FLAT, Step.INDEX)


def _loses_term(paths: Paths, broken: Break, meeting: Link) -> bool:
    if not breaks.is_term(paths, meeting) or not _carries_size(broken, meeting) or broken.step is Step.INDEX:
        return False
    if broken.step is Step.OUTSIDE:
        # What an earlier step computed, or what is subtracted from a live value, is a reference point.
        steps = [link.user for link in breaks.trail(broken, meeting)]
        stale = any(
            step.kind in HOST or step.context.recording and not paths.recorded(step) for step in steps
        )
        return (
            not stale
            and "subtract" not in meeting.user.tags
            and meeting.user.op is not Op.PACK
            or (not stale and meeting.user.op is Op.PACK and meeting.user is paths.target)
        )
    if not paths.recorded(broken.value) or broken.value.op is Op.JOIN:
        return False
    # A mask that also selects among live values is filling in a constant for the others.
    return (
        all(breaks.is_term(paths, other) for other in broken.meetings) and "samples" not in broken.value.tags
    )


def _is_traced(value: Value, depth: int = 0) -> bool:
    if value.kind in TENSORS:
        return value.context.traced or value.kind is Kind.VARIABLE
    if value.kind not in (Kind.UNKNOWN, Kind.SEQUENCE) or depth > 6:
        return False
    if value.op in (Op.MODEL, Op.ENTER, Op.GRADIENT):
        return value.context.traced
    derived = value.op in (Op.PACK, Op.ELEMENT, Op.INDEX, Op.OPERATOR, Op.HOLD)
    return derived and any(_is_traced(edge.value, depth + 1) for edge in value.edges)


def _raises(value: Value, edge: Edge) -> bool:
    if edge.effect is Effect.SHAPE:
        return "allocates" in value.tags and value.name.endswith("_like") and _is_traced(edge.value)
    certain = value.op is Op.DETACH and edge.value.kind is Kind.UNKNOWN
    return (
        value.op is not Op.WRAP
        and (certain or _is_traced(edge.value))
        and (edge.effect is not Effect.LIVE or value.op is Op.CALL and edge.value.kind is not Kind.SEQUENCE)
    )


def _add_raising(graph: Graph, judgements: list[Judgement]) -> None:
    """Under `tf.function`, any NumPy that meets a traced tensor stops the program."""
    for value in graph.escapes:
        if not value.context.traced or not any(_raises(value, edge) for edge in value.edges):
            continue
        under = [judgement for judgement in judgements if judgement.query.tape in value.context.recording]
        known = [broken for judgement in under for broken in judgement.breaks if broken.value is value]
        for broken in known:
            if broken.step is Step.CUT or broken.harm is Harm.NONE:
                broken.harm, broken.step = Harm.RAISES, Step.CUT
        if under and not known:
            under[0].breaks.append(Break(value, Step.CUT, 0, [], harm=Harm.RAISES))
