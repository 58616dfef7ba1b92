"""Grouping diagnoses into plans. A plan covers every cause on the way to its targets, or does not exist."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from tapefix.graph.values import HOST, Value
from tapefix.mapping import Table
from tapefix.project import Module, Project
from tapefix.repair import (
    aliases,
    batches,
    conversions,
    exponentials,
    graph_loops,
    handlers,
    keras_dialect,
    lookalikes,
    moves,
    precision,
    shapes,
    singularities,
    sparse_gradients,
    tape_edits,
    tracing,
    unseen_readers,
    wrappers,
)
from tapefix.repair.changes import Change, Wrap
from tapefix.repair.graph_index import GraphIndex, grouped
from tapefix.repair.retyped import NoRepair
from tapefix.repair.retyping import Retyping
from tapefix.repair.sharing import Sharing
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.cuts import NOT_MEANT
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, spelled
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step

_EDITORS: dict[Remedy, Callable[[Diagnosis], tape_edits.Edits]] = {
    Remedy.WATCH: tape_edits.watch,
    Remedy.MOVE: moves.move,
    Remedy.REATTACH: tape_edits.reattach,
    Remedy.UNWRAP: tape_edits.unwrap,
    Remedy.UNWATCH: lambda diagnosis: tape_edits.unwatch(diagnosis.judgement.query),
}
_ADJUSTMENTS = (
    conversions.held_constant,
    tracing.adjustments,
    graph_loops.adjustments,
    shapes.adjustments,
    batches.adjustments,
    handlers.adjustments,
    unseen_readers.of_objects,
    unseen_readers.of_attributes,
    unseen_readers.of_managers,
    unseen_readers.of_namespaces,
    lookalikes.adjustments,
    sparse_gradients.adjustments,
    wrappers.adjustments,
)
_GUESSES: dict[Remedy, Callable[[Diagnosis], str]] = {
    Remedy.MOVE: moves.guess,
    Remedy.REATTACH: lambda _: "which tensor was meant as the source",
}
_SUMMARIES = {
    Remedy.RESTORE: "Compute it with TensorFlow ops",
    Remedy.WATCH: "Watch the source",
    Remedy.MOVE: "Move the computation into the tape's block",
    Remedy.REATTACH: "Differentiate by the tensor that the target comes from",
    Remedy.UNWRAP: "Remove the conversion",
    Remedy.UNWATCH: "Remove the watch",
}


@dataclass(eq=False)
class Plan:
    """The changes that repair some diagnoses, or with `refusal` the reason why there are none.

    `guesses` make it unsafe. `detaching` are further changes that keep the cut values constant.
    """

    diagnoses: list[Diagnosis]
    changes: list[tuple[Module, Change]] = field(default_factory=list)
    detaching: list[tuple[Module, Change]] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    refusal: str = ""

    @property
    def summary(self) -> str:
        """What the plan does, and what it guesses."""
        text = _SUMMARIES[min((each.remedy for each in self.diagnoses), key=lambda remedy: remedy.value)]
        return f"{text}, which guesses {' and '.join(dict.fromkeys(self.guesses))}" if self.guesses else text


def plan(diagnoses: list[Diagnosis], project: Project, table: Table) -> list[Plan]:
    """A plan for each group of diagnoses that must be repaired together."""
    by_query: dict[Judgement, list[Diagnosis]] = {}
    tidying: dict[ast.AST, list[Diagnosis]] = {}
    for diagnosis in diagnoses:
        left_alone = diagnosis.broken and diagnosis.broken.kept and diagnosis.remedy is Remedy.NONE
        if diagnosis.harm >= Harm.PARTIAL and not left_alone:
            by_query.setdefault(diagnosis.judgement, []).append(diagnosis)
        elif diagnosis.remedy is not Remedy.NONE:
            tidying.setdefault(diagnosis.node, []).append(diagnosis)
    graphs = list({diagnosis.judgement.graph: None for diagnosis in diagnoses})
    graph_index = GraphIndex(graphs)
    plans, repairable = [], []
    for queries in grouped(by_query.values(), _unit_of).values():
        group = [diagnosis for each in queries for diagnosis in each]
        blocker = next((each for each in group if each.remedy is Remedy.NONE), None)
        others = [each for each in group if each.remedy is not Remedy.NONE]
        if blocker is None:
            repairable.append(group)
        elif others:
            plans.append(Plan(others, refusal=f"repairing this alone would not help while {blocker.message}"))
    for group in (*_connected(repairable), *tidying.values()):
        plans.append(_attempt(Plan(group), graph_index, project, table))
    return plans


def _unit_of(query: list[Diagnosis]) -> object:
    """What is repaired whole or not at all: a query, or all that raises in one traced function."""
    raising = (each.broken.value for each in query if each.broken and each.harm is Harm.RAISES)
    return next((step.context.trace.node for step in raising if step.context.trace), query[0].judgement)


def _connected(groups: list[list[Diagnosis]]) -> Iterable[list[Diagnosis]]:
    """Merge the groups whose repairs would edit the same code, keeping errors apart from mere warnings."""
    leaders = list(range(len(groups)))

    def leader(n: int) -> int:
        while leaders[n] != n:
            leaders[n] = leaders[leaders[n]]
            n = leaders[n]
        return n

    first_to_edit: dict[tuple[bool, ast.AST], int] = {}
    for n, group in enumerate(groups):
        severe = any(each.harm > Harm.PARTIAL for each in group)
        for node in {node for each in group for node in _code_of(each)}:
            leaders[leader(n)] = leader(first_to_edit.setdefault((severe, node), n))
    for members in grouped(range(len(groups)), leader).values():
        yield [diagnosis for n in members for diagnosis in groups[n]]


def _code_of(diagnosis: Diagnosis) -> Iterator[ast.AST]:
    yield diagnosis.node
    if diagnosis.broken is not None and diagnosis.remedy is Remedy.RESTORE:
        yield from (value.node for value in diagnosis.broken.region if value.kind in HOST)


def _attempt(result: Plan, graph_index: GraphIndex, project: Project, table: Table) -> Plan:
    casts: keras_dialect.Casts = {}
    try:
        if restoring := _with_cuts(result):
            casts = _restore(result, Subgraph(graph_index, restoring), project, table)
        for diagnosis in result.diagnoses:
            if diagnosis.remedy in _EDITORS:
                result.changes += _EDITORS[diagnosis.remedy](diagnosis)
            if diagnosis.remedy in _GUESSES and (guess := _GUESSES[diagnosis.remedy](diagnosis)):
                result.guesses.append(guess)
            if diagnosis.harm >= Harm.PARTIAL:
                result.changes += tape_edits.unwatch(diagnosis.judgement.query)
    except NoRepair as refusal:
        result.refusal = _explained(refusal, result)
    if all(each.harm is Harm.PARTIAL for each in result.diagnoses):
        result.guesses.insert(0, NOT_MEANT)
        cuts = {each.node: each.frame.module for each in result.diagnoses}
        result.detaching = [
            (m, Wrap(node, "tf.stop_gradient({it})"))
            for node, m in cuts.items()
            if isinstance(node, ast.expr)
        ]
    result.changes, ties = keras_dialect.in_dialect(result.changes, casts)
    result.guesses += ties
    if not ties:
        result.detaching, _ = keras_dialect.in_dialect(result.detaching, casts)
    return result


def _with_cuts(result: Plan) -> list[Judgement]:
    """The queries that have cuts to restore, each as it is once its unrecorded steps are in the block."""
    found = {each.judgement: each.judgement for each in result.diagnoses if each.remedy is Remedy.RESTORE}
    for judgement, steps in {
        d.judgement: d.values for d in result.diagnoses if d.remedy is Remedy.MOVE
    }.items():
        moved = judgement.supposing_recorded(steps)
        cuts = [
            broken.value
            for broken in moved.harmful(Step.CUT)
            if broken.harm > Harm.PARTIAL and not broken.kept
        ]
        if cuts:
            found[judgement] = moved
        # Only from a cut under a tape onwards does the graph show who else gets an array.
        if cuts and not any(escape.id <= cuts[0].id for escape in judgement.graph.escapes):
            result.guesses.append("that no other code needs the arrays that are computed after the block")
    return list(found.values())


def _explained(refusal: NoRepair, result: Plan) -> str:
    step: Value | None = refusal.value
    if step is None or all(step.node is each.node for each in result.diagnoses):
        return refusal.reason
    span = step.frame.module.source.span(step.node)
    place = (
        f"{span.path.name}:{span.start.row}"
        if span.cell is None
        else f"cell {span.cell}, line {span.start.row}"
    )
    rest = "rewriting the other steps would only move the cut"
    return f"for {spelled(step)} ({place}) {refusal.reason}, and {rest}"


def _restore(result: Plan, subgraph: Subgraph, project: Project, table: Table) -> keras_dialect.Casts:
    subgraph.add_seeds(batches.arrays(subgraph))
    subgraph.add_seeds(singularities.steps(subgraph))
    precision.decide(subgraph)
    sharing = Sharing(subgraph, project)
    trial = Retyping(subgraph, table, sharing.is_ours)
    trial.solve()
    try:
        final = _retyped(subgraph, table, sharing, trial, shares=True)
    except NoRepair:  # perhaps only a helper's other callers stand in the way
        final = _retyped(subgraph, table, sharing, trial, shares=False)
    result.changes += sharing.changes
    result.guesses += subgraph.guesses + sharing.guesses
    further = (each for adjustments in _ADJUSTMENTS for each in adjustments(subgraph, final.after))
    for value, rewrite in (*final.rewrites.values(), *further):
        changes = conversions.without_idle_loop(value, rewrite.changes)
        result.changes += [(value.frame.module, change) for change in changes]
        result.guesses += [rewrite.guess] if rewrite.guess else []
        result.guesses += [frame.guess for frame in value.frame.chain() if frame.guess and changes]
    result.changes = exponentials.as_stable_ops(result.changes)
    result.changes += unseen_readers.conversions(subgraph, final.after)
    return keras_dialect.array_casts(final.after)


def _retyped(subgraph: Subgraph, table: Table, sharing: Sharing, trial: Retyping, shares: bool) -> Retyping:
    sharing.decide(trial, shares)
    final = Retyping(subgraph, table, sharing.takes_part)
    final.solve()
    aliases.require_copies_unchanged(subgraph, final.after)
    return final
