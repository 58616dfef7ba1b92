"""The stages in order, over sources held in memory. The command line, the server and `verify` call this."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.config import Config
from tapefix.findings import Finding, Fix, Remark, Report, TapefixError
from tapefix.project import Project
from tapefix.sources import Source, Unreadable, Workspace, project_root
from tapefix.suppressions import apply_suppressions
from tapefix.survey import Memo, Progress, candidates, examine_all

if TYPE_CHECKING:
    from tapefix.repair.planner import Plan
    from tapefix.verdicts.diagnosis import Diagnosis

__all__ = ["Memo", "Outcome", "check", "fix"]
_MOST_ROUNDS = 6
_RECURSION = 20_000


@dataclass(frozen=True)
class Outcome:
    """Repairs made in memory. `before` and `repaired` are placed in the old text, and `report` in the new."""

    changes: tuple[tuple[Source, Source], ...]
    repaired: tuple[Finding, ...]
    before: Report
    report: Report
    workspace: Workspace


def check(
    paths: Sequence[Path],
    config: Config,
    workspace: Workspace | None = None,
    *,
    root: Path | None = None,
    repairs: bool = True,
    progress: Progress | None = None,
    memo: Memo | None = None,
) -> Report:
    """The findings whose place or tape is in some paths. `root` serves where no project file marks one."""
    with _room_to_work():
        return _Check(paths, config, workspace or Workspace(), root, memo).run(repairs, progress)


def fix(
    paths: Sequence[Path],
    config: Config,
    workspace: Workspace | None = None,
    *,
    root: Path | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Make every repair that is allowed and that edits only the given paths. Nothing is written."""
    workspace = workspace or Workspace()
    changed: dict[Path, tuple[Source, Source]] = {}
    with _room_to_work():
        current = _Check(paths, config, workspace, root, None)
        before = report = current.run(True, progress)
        # A repair can bring out another that had to wait for it, such as an unsafe one on the same line.
        for _ in range(_MOST_ROUNDS):
            pairs = current.repair()
            if not pairs:
                break
            changed.update({old.path: (changed.get(old.path, (old,))[0], new) for old, new in pairs})
            workspace = workspace.with_sources(new for _, new in pairs)
            current = current.again(workspace)
            report = current.run(True, None)
    allowed = (finding for finding in before.findings if finding.fix and current.allows(finding.fix))
    return Outcome(tuple(changed.values()), tuple(allowed) if changed else (), before, report, workspace)


@contextmanager
def _room_to_work() -> Iterator[None]:
    """Let the interpreter recurse, and keep the collector from scanning syntax trees again and again."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION))
    gc.set_threshold(400_000, 10, 1000)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


class _Check:
    """One check of some paths of one project."""

    def __init__(
        self,
        paths: Sequence[Path],
        config: Config,
        workspace: Workspace,
        root: Path | None,
        memo: Memo | None,
    ) -> None:
        self.paths, self.config, self.workspace, self.memo = paths, config, workspace, memo
        folders = [path for path in paths if workspace.is_dir(path)]
        self.named = [path for path in paths if path not in folders]
        listed = (file for folder in folders for file in workspace.files(folder, config))
        self.files = list(dict.fromkeys([*self.named, *listed]))
        self.given = set(self.files)
        marked = (project_root(paths[0]) if paths else None) or root
        self.root = marked or Path(
            os.path.commonpath([*folders, *(path.parent for path in self.named)] or [Path.cwd()])
        )
        self.lone = self.named[0] if marked is None and len(paths) == 1 and self.named else None
        self.project = self._project(workspace, memo)
        self.plans: list[tuple[Plan, Fix]] = []
        self._root = root

    def _project(self, workspace: Workspace, memo: Memo | None = None) -> Project:
        if memo is not None:
            return memo.project(self.root, workspace, self.config, self.lone)
        return Project(self.root, workspace, self.config, self.lone)

    def again(self, workspace: Workspace) -> _Check:
        """The same check of edited sources."""
        return _Check(self.paths, self.config, workspace, self._root, None)

    def run(self, repairs: bool, progress: Progress | None) -> Report:
        """Examine, report, and with `repairs` plan."""
        _require_losses(self.project)
        chosen = candidates(self.project, self.files, everything=self.root in self.paths)
        examinations = examine_all(self.project, chosen, progress, self.memo)
        diagnoses = [diagnosis for each in examinations for diagnosis in each.diagnoses]
        findings = self._findings(diagnoses, [each.path for each in examinations if each.diagnoses], repairs)
        findings += (
            problem
            for each in examinations
            for problem in each.problems
            if each.path in self.given or problem.span.path in self.given
        )
        findings += self._unreadable()
        findings = apply_suppressions(dict.fromkeys(findings), self.workspace, self.config, self.files)

        def given(remarks: Iterator[Remark]) -> tuple[Remark, ...]:
            places = {remark.span: remark for remark in remarks}
            return tuple(places[span] for span in sorted(places, key=lambda span: span.order))

        ours = [each for each in examinations if not each.touched.isdisjoint(self.given)]
        return Report(
            tuple(
                sorted(
                    (each for each in findings if self.config.enables(each.code)),
                    key=lambda f: (f.span.order, f.code),
                )
            ),
            len(self.files),
            len({span for each in ours for span in each.tapes}),
            given(note for each in ours for note in each.notes),
            given(remark for each in ours for remark in each.left_alone),
        )

    def _unreadable(self) -> Iterator[Finding]:
        problems: list[Unreadable] = []
        for path in self.named:
            try:
                source = self.workspace.source(path)
                problems += source.problems if source.tree else ()
            except Unreadable as problem:
                problems.append(problem)
        for path, failure in self.workspace.failures.items():
            problems += [failure] if any(path.is_relative_to(given) for given in self.paths) else []
        return (Finding("unreadable-file", "warning", each.reason, each.span) for each in problems)

    def _concerns(self, diagnosis: Diagnosis) -> bool:
        query = diagnosis.judgement.query
        return any(
            frame.module.path in self.given for frame in (diagnosis.frame, query.frame, query.tape.frame)
        )

    def _findings(self, diagnoses: list[Diagnosis], origins: list[Path], repairs: bool) -> list[Finding]:
        if not diagnoses:
            return []
        from tapefix import placing

        shown = {
            placing.cause_of(each): placing.finding_of(each)
            for each in placing.gravest(filter(self._concerns, diagnoses))
        }
        lenient = replace(self.config, strict=False)
        active = set(apply_suppressions(shown.values(), self.workspace, lenient, ()))
        wanted = {cause for cause, each in shown.items() if each in active and self.config.enables(each.code)}
        if not repairs or not wanted:
            return list(shown.values())
        from tapefix import proving
        from tapefix.mapping import load_table
        from tapefix.repair.planner import plan

        def analyse(sources: list[Source]) -> list[Diagnosis]:
            project = self._project(self.workspace.with_sources(sources))
            return [
                diagnosis
                for each in examine_all(project, origins, None, Memo())
                for diagnosis in each.diagnoses
            ]

        plans = plan(diagnoses, self.project, load_table(self.config.mappings))
        plans = [
            each
            for each in plans
            if any(placing.cause_of(diagnosis) in wanted for diagnosis in each.diagnoses)
        ]
        for unsafe in (False, True):
            feasible = [each for each in plans if not each.refusal and bool(each.guesses) is unsafe]
            proving.prove(self.project, feasible, diagnoses, analyse)
        for each in sorted(plans, key=lambda each: (bool(each.refusal), bool(each.guesses))):
            fix, alternative = self._fixes(each)
            for cause in {placing.cause_of(diagnosis) for diagnosis in each.diagnoses} & wanted:
                wanted.remove(cause)
                old = shown[cause]
                advice = f"No repair: {each.refusal}. {old.help}" if each.refusal else ""
                shown[cause] = replace(
                    old, fix=fix, alternative=alternative, help=advice or (old.help if each.guesses else "")
                )
        return list(shown.values())

    def _fixes(self, plan: Plan) -> tuple[Fix | None, Fix | None]:
        from tapefix.proving import edits_of

        if plan.refusal:
            return None, None
        fix = Fix(
            "unsafe" if plan.guesses else "safe", plan.summary, tuple(edits_of(self.project, plan.changes))
        )
        self.plans.append((plan, fix))
        if not plan.detaching:
            return fix, None
        kept = edits_of(self.project, [*plan.changes, *plan.detaching])
        return fix, Fix("unsafe", "Keep it detached with tf.stop_gradient", tuple(kept))

    def allows(self, fix: Fix) -> bool:
        """Whether `fix` may make a repair."""
        permitted = fix.applicability == "safe" or self.config.unsafe_fixes
        return permitted and all(edit.span.path in self.given for edit in fix.edits)

    def repair(self) -> list[tuple[Source, Source]]:
        """The sources with the allowed repairs of the last run: the safe ones, or else the unsafe ones."""
        allowed = [(plan, fix) for plan, fix in self.plans if self.allows(fix)]
        batch = [(plan, fix) for plan, fix in allowed if fix.applicability == "safe"] or allowed
        if not batch:
            return []
        from tapefix.proving import edited, edits_of

        try:
            changes = (change for plan, _ in batch for change in plan.changes)
            return edited(
                self.project, edits_of(self.project, changes) if len(batch) > 1 else batch[0][1].edits
            )
        except TapefixError:
            # Two repairs want the same code, so the second is planned again after the first.
            return edited(self.project, batch[0][1].edits)


def _require_losses(project: Project) -> None:
    for path, name in project.config.losses:
        module = project.module(path)
        first = name.partition(".")[0]
        if module is not None and first not in module.bindings:
            from tapefix.config import unknown

            raise TapefixError(f"{path.name}: {unknown('function', first, module.bindings)}")
