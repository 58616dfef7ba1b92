"""One check: which files it covers, and what of their examinations is reported."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.config import Config, unknown
from tapefix.driver.candidates import candidates
from tapefix.driver.scheduling import Memo, Progress, examine_all
from tapefix.findings import Finding, Fix, Remark, Report, TapefixError
from tapefix.project import Module
from tapefix.sources import Selection, Unreadable, Workspace, project_root
from tapefix.suppressions import apply_suppressions

if TYPE_CHECKING:
    from tapefix.driver.examination import Examination
    from tapefix.driver.fixes import Fixes

_TOO_LARGE = "No repair: the code that leads to this tape is too large to see every use of its values."


class Check:
    """A check of some paths of one project. After a run that planned repairs, `fixes` has them."""

    def __init__(
        self, paths: Sequence[Path], config: Config, workspace: Workspace, root: Path | None, memo: Memo
    ) -> None:
        self.paths, self.config, self.workspace, self.memo = paths, config, workspace, memo
        self.selection = Selection(paths, config, workspace)
        folders, self.named, self.files = self.selection.folders, self.selection.named, self.selection.files
        marked = (project_root(paths[0]) if paths else None) or root
        shared = os.path.commonpath([*folders, *(path.parent for path in self.named)] or [Path.cwd()])
        lone = self.named[0] if marked is None and len(paths) == 1 and self.named else None
        self.project = memo.project(marked or Path(shared), workspace, config, lone)
        self.fixes: Fixes | None = None

    def run(self, repairs: bool, progress: Progress | None) -> Report:
        """Examine and report; with `repairs`, findings have their fixes."""
        self._require_losses()
        chosen = candidates(self.project, list(self.files), everything=self.project.root in self.paths)
        examinations = examine_all(self.project, chosen, progress, self.memo)
        every = dict.fromkeys([*self._findings(examinations, repairs), *self._problems(examinations)])
        findings = apply_suppressions(every, self.workspace, self.config, list(self.files))
        enabled = [finding for finding in findings if self.config.enables(finding.code)]
        ours = [each for each in examinations if any(path in self.files for path in each.touched)]
        tapes, unchecked = _count_tapes(ours)
        return Report(
            tuple(sorted(enabled, key=lambda finding: (finding.span.order, finding.code))),
            len(self.files),
            tapes,
            _in_order(note for each in ours for note in each.coverage.notes),
            _in_order(remark for each in ours for remark in each.left_alone),
            unchecked_tapes=unchecked,
        )

    def allows(self, fix: Fix) -> bool:
        """Whether a repair may be made: it is safe or asked for, and edits only the given files."""
        permitted = fix.applicability == "safe" or self.config.unsafe_fixes
        return permitted and all(self.selection.may_write(edit.span.path) for edit in fix.edits)

    def _require_losses(self) -> None:
        for path, name in self.config.losses:
            module, first = self.project.module(path), name.partition(".")[0]
            if module is not None and first not in module.bindings:
                raise TapefixError(f"{path.name}: {unknown('function', first, module.bindings)}")

    def _problems(self, examinations: list[Examination]) -> Iterator[Finding]:
        """The files that could not be read, and the tapes that could not be followed."""
        for each in examinations:
            concerned = each.path in self.files
            yield from (problem for problem in each.problems if concerned or problem.span.path in self.files)
        for path in self.named:
            try:
                parsed = Module(self.workspace.source(path))  # even if it has no tape
                yield from map(Unreadable.finding, parsed.source.problems)
            except Unreadable as problem:
                yield problem.finding()
        for path, failure in self.workspace.failures.items():
            if any(path.is_relative_to(given) for given in self.paths):
                yield failure.finding()

    def _findings(self, examinations: list[Examination], repairs: bool) -> Iterable[Finding]:
        troubled = [each for each in examinations if each.diagnoses]
        if not troubled:
            return ()
        from tapefix.driver import placing

        every = (diagnosis for each in troubled for diagnosis in each.diagnoses)
        diagnoses = (each for each in every if any(path in self.files for path in each.files))
        shown = {placing.cause_of(each): placing.finding_of(each) for each in placing.gravest(diagnoses)}
        active = set(
            apply_suppressions(shown.values(), self.workspace, replace(self.config, strict=False), ())
        )
        wanted = {cause for cause, each in shown.items() if each in active and self.config.enables(each.code)}
        unseen = {placing.cause_of(one) for each in troubled if each.is_abridged for one in each.diagnoses}
        for cause in unseen & wanted:
            shown[cause] = replace(shown[cause], help=f"{_TOO_LARGE} {shown[cause].help}")
        if not repairs or wanted <= unseen:
            return shown.values()
        from tapefix.driver.fixes import Fixes

        self.fixes = Fixes(self.project, [each for each in troubled if not each.is_abridged], wanted - unseen)
        return [self.fixes.attach(cause, finding) for cause, finding in shown.items()]


def _count_tapes(examinations: list[Examination]) -> tuple[int, int]:
    if not examinations:
        return 0, 0
    from tapefix.driver import coverage

    return coverage.count(each.coverage for each in examinations)


def _in_order(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    """One remark for each place."""
    places = {remark.span: remark for remark in remarks}
    return tuple(places[span] for span in sorted(places, key=lambda span: span.order))
