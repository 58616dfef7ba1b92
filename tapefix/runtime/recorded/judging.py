"""Takes records through the verdicts and the rules, and holds what those say against what TensorFlow did."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from tapefix import rules
from tapefix.config import Config
from tapefix.driver import placing, recursion
from tapefix.driver.examination import is_ignored
from tapefix.findings import Finding, Remark
from tapefix.graph.answers import Answer, Answered
from tapefix.graph.tapes import GradientSource, Graph
from tapefix.graph.values import Kind
from tapefix.mapping import load_table
from tapefix.mapping.operands import Effect
from tapefix.project import Project
from tapefix.rules import disconnected
from tapefix.runtime.recorded.building import Unplaced, build
from tapefix.runtime.recorded.frames import Frames
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, remark_on, spelled, target_of
from tapefix.verdicts.judgement import Judgement, judge
from tapefix.verdicts.measured import unexplained
from tapefix.verdicts.measured.phrases import symptom
from tapefix.verdicts.measured.run import Facts, to_span
from tapefix.verdicts.paths import Basis
from tapefix.verdicts.sources import history
from tapefix.verdicts.steps import Step

_NOTHING = (Answer.NONE, Answer.ZERO)


@dataclass
class Judged:
    """What some records came to. `gaps` are the places at which a cut may have gone unseen.

    `presumed` are the findings that leave every source a gradient, and so rest on what the author means.
    """

    findings: list[Finding] = field(default_factory=list)
    presumed: set[Finding] = field(default_factory=set)
    notes: list[Remark] = field(default_factory=list)
    gaps: list[Remark] = field(default_factory=list)


def judge_records(records: Iterable[Facts], trained: Collection[int] | None, project: Project) -> Judged:
    """One finding for each rule and line.

    `trained` are the variables that got a gradient from any tape. While the program runs that is not known,
    and there are only the findings that nothing can withdraw.
    """
    judged, records = Judged(), list(records)
    config = project.config
    frames, table = Frames(project), load_table(config.mappings)
    # What ran just before a late tape is not known, and may be why a source seems unrelated.
    timely = [_place(record) for record in records if not record["late"]]
    with recursion.allowed():
        for record in records:
            is_premature = record["late"] and (trained is None or _place(record) in timely)
            try:
                graph, query = build(record, project, table, frames)
                _judge(graph, query, trained, is_premature, config, judged)
            except Exception as error:  # one record must not cost the report of a long training
                reason = error if isinstance(error, Unplaced) else f"tapefix failed on it: {error!r}"
                message = f"this gradient was not searched for cuts, as {reason}"
                judged.gaps.append(Remark(to_span(_place(record)), message))
    first = {(each.code, each.span.path, each.span.start.row): each for each in reversed(judged.findings)}
    notes, gaps = ({each.span: each for each in remarks} for remarks in (judged.notes, judged.gaps))
    return Judged([*reversed(first.values())], judged.presumed, [*notes.values()], [*gaps.values()])


def _judge(
    graph: Graph,
    query: Answered,
    trained: Collection[int] | None,
    is_premature: bool,
    config: Config,
    judged: Judged,
) -> None:
    numbers = {source: n for source, n in query.variables.items() if trained is None or n in trained}
    [judgement] = judge(graph, config.strict, is_ignored, [source.value for source in numbers])
    for source in query.answers:
        if source.expr and (former := query.former.get(ast.unparse(source.expr))):
            judgement.overview.variables.setdefault(source.expr, set()).add(former)
    excused = query.answers if is_premature else numbers if query.is_partly_answered else ()
    said = list(_said(judgement, query, excused))
    for diagnosis in (each for each in said if isinstance(each, Diagnosis)):
        judged.findings.append(finding := _finding(diagnosis, query))
        judged.presumed |= {finding} if diagnosis.broken and diagnosis.harm < Harm.LOST else set()
    judged.notes += (each for each in said if isinstance(each, Remark))
    judged.gaps += () if said else _gaps(judgement, query)


def records_in(results: Facts) -> dict[str, Facts]:
    """The records among the probe's results, by their keys."""
    return {key: each for key, each in results.items() if key.startswith("record ")}


def _place(record: Facts) -> Facts:
    place: Facts = record["sites"][record["site"]]["places"][0]
    return place


def _said(
    judgement: Judgement, query: Answered, excused: Collection[GradientSource]
) -> Iterator[Diagnosis | Remark]:
    """The diagnoses and notes of one query. The target need not use an `excused` source."""
    if refusals := list(unexplained.refused(judgement, query)):
        yield from refusals
        return
    if not query.sources:
        yield from () if query.by_library else disconnected.without_sources(judgement, query)
        return
    found = [each for check in rules.checks() for each in check(judgement) if _is_borne_out(each, query)]
    yield from _by_cause(found, query)
    paths = judgement.paths
    explained = {source for each in found for source in _victims(each, query)}
    wanted = (Answer.NONE,) if query.is_partly_answered else _NOTHING
    left = [
        source for source, answer in query.answers.items() if answer in wanted and source not in explained
    ]
    is_named = paths.basis is Basis.NAMED
    if live := [each for each in left if is_named and paths.live[paths.target] & paths.sources[each.value]]:
        yield from unexplained.swallowed(judgement, query, live)
    lost = [each for each in left if each not in live and query.answers[each] is Answer.NONE]
    for step, sources in list(unexplained.stops(judgement, lost).items())[:1]:
        yield unexplained.stopped(judgement, query, step, sources)
    behind = set(history(query.target, effects=tuple(set(Effect) - {Effect.SHAPE})))
    unrelated = [each for each in lost if each.value not in behind and each not in excused]
    if unrelated and not query.by_library:
        yield disconnected.unrelated(judgement, query, unrelated)


def _victims(diagnosis: Diagnosis, query: Answered) -> list[GradientSource]:
    """The sources that a diagnosis says get no gradient, and that got none."""
    paths, broken = diagnosis.judgement.paths, diagnosis.broken
    if diagnosis.source is not None:
        sources = [diagnosis.source, *diagnosis.further_sources]
    else:
        lost = broken.lost or -1 if broken and diagnosis.harm is Harm.LOST else 0
        sources = [source for source in query.answers if paths.sources[source.value] & lost]
    return [source for source in sources if query.answers.get(source) in _NOTHING]


def _is_borne_out(diagnosis: Diagnosis, query: Answered) -> bool:
    if diagnosis.source is not None:
        return bool(_victims(diagnosis, query))
    if diagnosis.harm is Harm.LOST:
        # A traced gradient may be zeros, as a flat step gives. One that no operation leads to is None.
        is_none = diagnosis.broken is not None and diagnosis.broken.step in (Step.ASSIGNED, Step.OUTSIDE)
        may_be_zeros = Answer.TRACED in query.answers.values() and (query.gives_zeros or not is_none)
        return bool(_victims(diagnosis, query)) or may_be_zeros
    return diagnosis.broken is None or query.guessed.isdisjoint(diagnosis.broken.region)


def _by_cause(found: list[Diagnosis], query: Answered) -> Iterator[Diagnosis]:
    """One diagnosis for all the sources that have the same fault."""
    alike: dict[object, list[Diagnosis]] = {}
    for diagnosis in found:
        alike.setdefault((diagnosis.code, diagnosis.node), []).append(diagnosis)
    for group in alike.values():
        first = max(group, key=lambda each: each.harm)
        victims = list(dict.fromkeys(source for each in group for source in _victims(each, query)))
        first.outcome = symptom(query, victims) if victims else first.outcome
        frozen = (each.value.kind is Kind.VARIABLE and not each.value.trainable for each in victims)
        if first.source and query.is_partly_answered and all(frozen):
            first.harm = Harm.PARTIAL  # frozen on purpose, perhaps, and the None skipped
        yield first


def _finding(diagnosis: Diagnosis, query: Answered) -> Finding:
    if not diagnosis.outcome and diagnosis.harm is Harm.LOST and (query.raised or _victims(diagnosis, query)):
        diagnosis.outcome = symptom(query, _victims(diagnosis, query))
    finding = placing.finding_of(diagnosis)
    if query.is_guess and diagnosis.broken and not query.guessed.isdisjoint(diagnosis.broken.region):
        finding = replace(finding, message=f"{finding.message}, probably: the value could not be followed")
    # What has no place of its own stands on the gradient's call.
    asking, is_told = query.frame.module.source.span(query.node), diagnosis.code == disconnected.CODE
    related = (
        each
        for each in finding.related
        if each.span != asking or each.role == "step" or (each.role == "tape" and not is_told)
    )
    return replace(finding, related=tuple(related))


def _gaps(judgement: Judgement, query: Answered) -> Iterator[Remark]:
    for value in query.unfollowed:
        message = f"could not follow what becomes of the value that {spelled(value)} takes"
        outcome = f"a term of {target_of(judgement)} may be lost unseen"
        yield remark_on(value, f"{message}, so {outcome}")
