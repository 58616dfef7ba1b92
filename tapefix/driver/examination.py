"""The first stages, for one file that may hold a tape: interpret it, judge its queries, run the rules."""

from __future__ import annotations

import bisect
import gc
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tapefix import limits, rules
from tapefix.config import Config
from tapefix.driver import placing
from tapefix.driver.coverage import Coverage, place_of
from tapefix.driver.entries import Explorer
from tapefix.driver.runner import Runner
from tapefix.driver.runs import Run, Runs
from tapefix.findings import Finding, Remark
from tapefix.graph.tapes import Graph, Tape
from tapefix.graph.values import Value, now
from tapefix.interpreter.machine import Machine
from tapefix.mapping import Table
from tapefix.project import Project
from tapefix.sources import Unreadable
from tapefix.suppressions import is_suppressed
from tapefix.verdicts import remarks
from tapefix.verdicts.diagnosis import Diagnosis
from tapefix.verdicts.judgement import judge

_EXHAUSTED = "this code takes more steps to follow than the limit allows, so it was not checked to its end"


@dataclass
class Examination:
    """What one file's tapes came to. Only `diagnoses` hold on to the graph.

    `problems` are the files that could not be read and the budgets that ran out, and `touched` and
    `asked` the files and the words that the result depends on.
    """

    path: Path
    diagnoses: list[Diagnosis] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    left_alone: list[Remark] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    touched: set[Path] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    is_too_large: bool = False  # for a whole graph

    @property
    def is_abridged(self) -> bool:
        """Whether a finding comes from a graph that no repair may rest on."""
        return any(each.judgement.graph.is_abridged for each in self.diagnoses)


@dataclass
class _Outcome:
    """Of one run. `causes` has the key of each diagnosis."""

    coverage: Coverage = field(default_factory=Coverage)
    causes: dict[object, None] = field(default_factory=dict)


def is_ignored(value: Value) -> bool:
    """Whether an ignore comment covers the code of a value."""
    source = value.frame.module.source
    return "tapefix" in source.text and is_suppressed(source, source.span(value.node), None)


def examine(
    project: Project, table: Table, path: Path, runs: Runs, expects_findings: bool = False
) -> Examination:
    """Check every tape that a file opens or has opened. A graph with a finding is whole, if it fits."""
    if not expects_findings:
        result = screen(project, table, path, runs)
        if result.is_too_large or not result.is_abridged:
            return result
    return _examine(project, table, path, runs, abridges=False)


def screen(project: Project, table: Table, path: Path, runs: Runs) -> Examination:
    """An examination that tells whether there is a finding, but that no repair may rest on."""
    return _examine(project, table, path, runs, abridges=True)


def _examine(project: Project, table: Table, path: Path, runs: Runs, abridges: bool) -> Examination:
    result = Examination(path)
    project.touched, project.asked = {}, set()
    start = now()
    if (module := project.module(path)) is not None:
        _explore(Machine(project, table, module, abridges), runs, result)
    if now() - start > limits.UNABRIDGED_VALUES:
        gc.collect(1)  # what is left is mostly syntax trees, which no later collection has to scan
    for source in project.touched.values():
        result.problems += map(
            Unreadable.finding, [source] if isinstance(source, Unreadable) else source.problems
        )
    result.touched, result.asked = set(project.touched), project.asked
    return result


def _explore(m: Machine, runs: Runs, result: Examination) -> None:
    config = m.project.config
    outcomes: dict[Run, _Outcome] = defaultdict(_Outcome)
    runner: Runner = Runner(m, runs, lambda graph: _judge(graph, runner.made, outcomes, config, result))
    Explorer(runner).explore([name for file, name in config.losses if file == result.path])
    every = (*runner.made, *runner.borrowed)
    result.is_too_large = sum(run.size for run in every) > limits.WHOLE_VALUES
    # With no repair to come of them, findings can serve other files as silence does.
    lent = _distinct(result.diagnoses) if result.is_too_large and result.is_abridged else {}
    for run in runner.made:
        if outcomes[run].causes.keys() <= lent.keys():
            run.coverage, run.diagnoses = outcomes[run].coverage, [lent[key] for key in outcomes[run].causes]
    for run in runner.borrowed:
        result.coverage.update(run.coverage or Coverage())
        result.diagnoses += run.diagnoses
    for span in (span for run in every for span in run.exhausted):
        result.coverage.gaps.add(span)
        result.problems.append(Finding("analysis-limit", "warning", _EXHAUSTED, span))


def _judge(
    graph: Graph, runs: list[Run], outcomes: dict[Run, _Outcome], config: Config, result: Examination
) -> None:
    """Put a graph's diagnoses into an examination, and note what came of each run."""

    def cover(tape: Tape, seen: Coverage, found: list[Diagnosis]) -> None:
        outcome = outcomes[runs[bisect.bisect(runs, tape.opened, key=lambda run: run.started) - 1]]
        outcome.coverage.update(seen)
        outcome.causes.update(dict.fromkeys(map(_key, found)))
        result.coverage.update(seen)
        result.diagnoses += found

    for judgement in (judgements := judge(graph, config.strict, is_ignored)):
        found = [diagnosis for check in rules.checks() for diagnosis in check(judgement)]
        cover(judgement.query.tape, Coverage.of(judgement, bool(found)), found)
    if graph.is_abridged:
        result.diagnoses = list(_distinct(result.diagnoses).values())
    for tape in graph.tapes:
        cover(tape, Coverage({place_of(tape)}), [])
    result.left_alone += remarks.left_alone(graph, judgements) if config.verbose else ()


def _distinct(diagnoses: list[Diagnosis]) -> dict[object, Diagnosis]:
    """Those that a check of some files may show. Each of the others would only keep a graph alive."""
    kept: dict[object, Diagnosis] = {}
    for each in placing.by_gravity(diagnoses):
        kept.setdefault(_key(each), each)
    return kept


def _key(diagnosis: Diagnosis) -> object:
    return placing.cause_of(diagnosis), diagnosis.judgement.query.node, diagnosis.files
