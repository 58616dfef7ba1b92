"""The repairs that a check offers: planned, proved, and attached to their findings."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from tapefix.driver import proving
from tapefix.driver.examination import Examination, examine
from tapefix.driver.placing import cause_of
from tapefix.driver.runs import Runs
from tapefix.findings import Finding, Fix, TapefixError
from tapefix.mapping import load_table
from tapefix.project import Project
from tapefix.repair.planner import Plan, plan
from tapefix.sources import Source
from tapefix.verdicts.diagnosis import Diagnosis


class Fixes:
    """The plans for the causes that are `wanted`, among those that some examinations found."""

    def __init__(self, project: Project, examinations: list[Examination], wanted: Collection[object]) -> None:
        self._project, self._examinations = project, examinations
        self._renderer = proving.Renderer(project)
        self._table = load_table(project.config.mappings)
        diagnoses = [diagnosis for each in examinations for diagnosis in each.diagnoses]
        every = plan(diagnoses, project, self._table)
        plans = [each for each in every if any(cause_of(diagnosis) in wanted for diagnosis in each.diagnoses)]
        for unsafe in (False, True):
            feasible = [each for each in plans if not each.refusal and bool(each.guesses) is unsafe]
            proving.prove(self._renderer, feasible, diagnoses, self._analyse)
        self._fixes = {each: self._fix(each) for each in plans if not each.refusal}
        self._best: dict[object, Plan] = {}
        for each in sorted(plans, key=lambda each: (bool(each.refusal), bool(each.guesses))):
            for cause in filter(wanted.__contains__, map(cause_of, each.diagnoses)):
                self._best.setdefault(cause, each)

    def _analyse(self, edited: list[Source]) -> list[Diagnosis]:
        old = self._project
        project = Project(old.root, old.workspace.with_sources(edited), old.config, old.lone)
        runs: Runs = {}
        again = (examine(project, self._table, each.path, runs) for each in self._examinations)
        return [diagnosis for each in again for diagnosis in each.diagnoses]

    def _fix(self, chosen: Plan) -> Fix:
        edits = self._renderer.edits_of(chosen.changes)
        return Fix("unsafe" if chosen.guesses else "safe", chosen.summary, tuple(edits))

    def attach(self, cause: object, finding: Finding) -> Finding:
        """A finding with its repair, or with the reason why it has none."""
        best = self._best.get(cause)
        if best is None:
            return finding
        if best.refusal:
            return replace(finding, help=f"No repair: {best.refusal}. {finding.help}")
        alternative = None
        if best.detaching:
            edits = self._renderer.edits_of([*best.changes, *best.detaching])
            alternative = Fix("unsafe", "Keep it detached with tf.stop_gradient", tuple(edits))
        advice = finding.help if best.guesses else ""
        return replace(finding, fix=self._fixes[best], alternative=alternative, help=advice)

    def make(self, allows: Callable[[Fix], bool]) -> list[tuple[Source, Source]]:
        """The files before and after the allowed repairs: the safe ones, or if there are none the unsafe."""
        allowed = [each for each, fix in self._fixes.items() if allows(fix)]
        batch = [each for each in allowed if not each.guesses] or allowed
        while len(batch) > 1:
            try:
                changes = [change for each in batch for change in each.changes]
                return proving.edited(self._project, self._renderer.edits_of(changes))
            except TapefixError:
                # Two want the same code, so the rest are planned again later.
                batch = batch[: len(batch) // 2]
        return proving.edited(self._project, self._fixes[batch[0]].edits) if batch else []
