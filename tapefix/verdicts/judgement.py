"""The verdict on each break of each query."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from tapefix.graph.tapes import Graph, Query, Tape
from tapefix.graph.values import HOST, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.verdicts import breaks, decisions, guards, obstacles, switches, tracing
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.overview import Overview
from tapefix.verdicts.paths import Basis, Paths
from tapefix.verdicts.steps import Step, only_converts


@dataclass(eq=False)
class Judgement:
    """A query with its paths, and its breaks with the harm that each does."""

    graph: Graph
    overview: Overview
    query: Query
    paths: Paths
    strict: bool
    breaks: list[Break] = field(default_factory=list)

    def harmful(self, *steps: Step) -> list[Break]:
        """The breaks of some kinds that are findings."""
        return [broken for broken in self.breaks if broken.step in steps and broken.harm >= Harm.PARTIAL]

    def supposing_recorded(self, steps: Iterable[Value]) -> Judgement:
        """The judgement that the query would get if its tape had recorded some more steps."""
        paths = self.paths.supposing(moved=steps)
        return replace(self, paths=paths, breaks=_judged(paths, ()))

    @cached_property
    def first_cuts(self) -> dict[Break, list[Break]]:
        """The harmful cuts that no other one comes before, each with those that follow from it."""
        every = self.harmful(Step.CUT)
        restored = {broken.value: broken for broken in every if not broken.kept}
        first: dict[Break, list[Break]] = {}
        followers: set[Break] = set()
        for broken in every:
            later = [restored[value] for value in broken.region if value in restored and not broken.kept]
            if broken not in followers:
                first[broken] = [other for other in later if other is not broken]
            followers.update(later)
        return first

    @cached_property
    def first_obstacles(self) -> list[Break]:
        """The harmful obstacles, without those that a graver or an earlier one already explains."""
        chosen, lost, covered = [], 0, set[Value]()
        every = self.harmful(*(step for step in Step if step is not Step.CUT))
        for broken in sorted(every, key=self._precedence):
            if broken.lost & ~lost and covered.isdisjoint(broken.region) and broken.like is None:
                chosen.append(broken)
                lost |= broken.lost if broken.harm is Harm.LOST else 0
                covered.update(broken.region)
        return chosen

    def _precedence(self, broken: Break) -> tuple[int, bool, bool]:
        leaves_tape = any(self.paths.recorded(link.operand) for link in broken.links)
        never_in = broken.step is Step.OUTSIDE and not leaves_tape
        return -broken.harm, never_in, never_in and broken.value.id < self.query.tape.opened


def judge(
    graph: Graph, strict: bool, is_ignored: Callable[[Value], bool], elsewhere: Iterable[Value] = ()
) -> list[Judgement]:
    """A judgement of each query in a graph. A cut that `is_ignored` is kept out of every repair.

    `elsewhere` are the sources that a query outside this graph has a gradient for.
    """
    overview = Overview(graph)
    every = map(_paths, graph.queries)
    judgements = [Judgement(graph, overview, paths.query, paths, strict) for paths in every]
    trained = {source for judgement in judgements for source in _live_sources(judgement.paths)}
    trained.update(elsewhere)
    for judgement in judgements:
        judgement.breaks = _judged(judgement.paths, trained)
        if not judgement.harmful(*Step):
            _blame_numpy_target(judgement, trained)
        for broken in judgement.harmful(Step.CUT):
            broken.kept = broken.kept or is_ignored(broken.value)
    _add_raising(graph, judgements)
    return judgements


def _paths(query: Query) -> Paths:
    """A query's paths. Of a selection of weights, those that get no gradient are taken to be left out."""
    paths = Paths(query)
    live = _live_sources(paths) if query.selected else []
    if not live or len(live) == len(paths.sources):
        return paths
    kept = [source for source in query.sources or () if source.value.origin in live]
    return Paths(replace(query, sources=kept))


def _live_sources(paths: Paths) -> list[Value]:
    live = paths.live[paths.target] if paths.basis is Basis.NAMED else 0
    return [source for source, bit in paths.sources.items() if live & bit]


def _judged(paths: Paths, trained: Collection[Value]) -> list[Break]:
    found = breaks.find(paths)
    if others := [broken for broken in found if broken.step is not Step.CUT]:
        obstacles.weigh(paths, others, trained)
    if cuts := [broken for broken in found if broken.step is Step.CUT]:
        found += decisions.weigh(paths, cuts, trained)
    asking = paths.query.frame, paths.query.node
    for broken in found:
        if broken.harm >= Harm.PARTIAL and guards.exclude((broken.value.frame, broken.value.node), asking):
            broken.decide(Harm.NONE, "no gradient is asked when this branch is taken", kept=True)
    return found


def _blame_numpy_target(judgement: Judgement, trained: Collection[Value]) -> None:
    """A target that NumPy computed has no gradient, even where no source was seen to reach it."""
    paths = judgement.paths
    steps = paths.nearby(
        [paths.target], lambda link: _hands_on(link.user) and link.edge.effect is Effect.LIVE
    )
    results = [step for step in steps if _is_host(step) and paths.recorded(step)]
    if not results or paths.query.sources is None or paths.target.origin in paths.sources:
        return
    judgement.paths = Paths(judgement.query, Basis.ANYTHING)
    judgement.breaks = _judged(judgement.paths, trained)
    last = steps[-1]
    computed = last.op is Op.CALL and last in results and last.tags.isdisjoint({Tag.ALLOCATES, Tag.SAMPLES})
    if computed and all(step.op is not Op.JOIN for step in steps) and not judgement.harmful(*Step):
        judgement.breaks.append(Break(last, Step.CUT, 0, [], harm=Harm.LOST, kept=True))


def _hands_on(value: Value) -> bool:
    return value.op is Op.JOIN or (only_converts(value) and value.op in (Op.HOLD, Op.WRAP, Op.ENTER))


def _is_host(value: Value) -> bool:
    return value.kind in HOST or (value.entry is not None and value.entry.host)


def _add_raising(graph: Graph, judgements: list[Judgement]) -> None:
    """Make each step that raises under `tf.function` a cut, whether or not a gradient passes there."""
    steps, every = filter(tracing.raises, graph.escapes), [each.paths for each in judgements]
    raising = dict.fromkeys(switches.unavoidable(graph, steps, every), False)
    first: dict[Tape, Judgement] = {}
    for judgement in judgements if raising else ():
        first.setdefault(judgement.query.tape, judgement)
        for broken in judgement.breaks:
            if broken.value in raising and judgement.query.tape in broken.value.context.recording:
                raising[broken.value] = True
                if broken.step is Step.CUT or broken.harm is Harm.NONE:
                    broken.harm, broken.step = Harm.RAISES, Step.CUT
    for value in (value for value, known in raising.items() if not known):
        tapes = [tape for tape in (*value.context.recording, value.context.trace) if tape and tape in first]
        if tapes:
            innermost = max(tapes, key=lambda tape: tape.opened)
            first[innermost].breaks.append(Break(value, Step.CUT, 0, [], harm=Harm.RAISES))
