"""The check of a program that has run: only its own files are examined, and only what ran is reported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from tapefix.config import Config
from tapefix.driver import placing, recursion
from tapefix.driver.checking import Check
from tapefix.driver.markers import may_hold_tape
from tapefix.driver.scheduling import Memo, examine_all
from tapefix.findings import Finding, Span
from tapefix.sources import Workspace, project_root
from tapefix.suppressions import apply_suppressions

_memo = Memo()  # a run asks at each piece of news, and a test suite in each test


def check_executed(
    paths: Sequence[Path], config: Config, workspace: Workspace, accepts: Callable[[Finding], bool]
) -> tuple[list[Finding], set[Span]]:
    """The findings that `accepts` lets through in some files, with their repairs, and the harmless breaks."""
    # Outside a project each file is checked alone, with what it imports: its folder may be anyone's home.
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        groups.setdefault(project_root(path) or path, []).append(path)
    found: dict[tuple[str, Span, str], Finding] = {}
    harmless: set[Span] = set()
    with recursion.allowed():
        for group in groups.values():
            for each in recursion.on_wide_stack(_check, group, config, workspace, accepts, harmless):
                found.setdefault((each.code, each.span, each.message), each)
    return list(found.values()), harmless


def _check(
    paths: Sequence[Path],
    config: Config,
    workspace: Workspace,
    accepts: Callable[[Finding], bool],
    harmless: set[Span],
) -> list[Finding]:
    project = Check(paths, config, workspace, None, _memo).project
    chosen = {path for path in paths if project.lone or project.satisfies(path, may_hold_tape)}
    chosen.update(path for path, _ in config.losses if path in paths)
    examinations = examine_all(project, sorted(chosen), None, _memo)
    harmless.update(span for each in examinations for span in each.coverage.excused)
    troubled = [each for each in examinations if each.diagnoses]
    diagnoses = placing.gravest(diagnosis for each in troubled for diagnosis in each.diagnoses)
    found = {placing.cause_of(each): placing.finding_of(each) for each in diagnoses}
    active = apply_suppressions(filter(accepts, found.values()), workspace, config, ())
    wanted = {cause: each for cause, each in found.items() if each in active and config.enables(each.code)}
    if not wanted:
        return []
    from tapefix.driver.fixes import Fixes

    fixes = Fixes(project, troubled, wanted)
    return [fixes.attach(cause, finding) for cause, finding in wanted.items()]
