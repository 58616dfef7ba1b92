"""Getting through the files to examine quickly: on several cores, or from memory."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tapefix import limits
from tapefix.config import Config
from tapefix.driver import workers
from tapefix.project import Project
from tapefix.project.words import answers_changed
from tapefix.sources import Workspace

if TYPE_CHECKING:
    from tapefix.driver.examination import Examination
    from tapefix.driver.runs import Run, Runs

_Key = TypeVar("_Key")
_Result = TypeVar("_Result", "Examination", "Run")
Progress = Callable[[int, int], None]


@dataclass
class Memo:
    """What a long-lived caller keeps between checks, so that only what has changed is examined again."""

    projects: dict[tuple[Path, Path | None], Project] = field(default_factory=dict)
    examinations: dict[Project, dict[Path, Examination]] = field(default_factory=dict)
    runs: dict[Project, Runs] = field(default_factory=dict)

    def project(self, root: Path, workspace: Workspace, config: Config, lone: Path | None) -> Project:
        """The project at a root as it is now, with whatever is still true of it."""
        project = self.projects.get((root, lone))
        before = project.workspace if project is not None else workspace
        changed = project.refresh(workspace) if project is not None and project.config == config else None
        if project is None or changed is None:
            self.examinations = {old: known for old, known in self.examinations.items() if old is not project}
            self.runs = {old: known for old, known in self.runs.items() if old is not project}
            project = self.projects[root, lone] = Project(root, workspace, config, lone)
        examinations, runs = self.examinations.get(project, {}), self.runs.get(project, {})
        for other in changed or ():
            results: list[Examination | Run] = [*examinations.values(), *runs.values()]
            asked = set[str]().union(*(each.asked for each in results))
            news = answers_changed(other, before.data(other), workspace.data(other), asked)
            _forget(examinations, other, news)
            _forget(runs, other, news)
        return project


def _forget(results: dict[_Key, _Result], edited: Path, news: set[str]) -> None:
    """Drop what depended on a file, or on the search for some words."""
    for key, each in list(results.items()):
        if edited in each.touched or not news.isdisjoint(each.asked):
            del results[key]


def examine_all(
    project: Project, paths: Sequence[Path], progress: Progress | None, memo: Memo
) -> list[Examination]:
    """An examination of each file."""
    if not paths:
        return []
    from tapefix.driver.examination import examine, screen
    from tapefix.graph.values import now
    from tapefix.mapping import load_table

    table = load_table(project.config.mappings)
    done, runs = memo.examinations.setdefault(project, {}), memo.runs.setdefault(project, {})
    pending = [path for path in paths if path not in done]
    count, start = itertools.count(), now()

    def advance() -> None:
        if progress is not None:
            progress(next(count), len(pending))

    def look_at(path: Path) -> tuple[Examination, bool]:
        """An examination without its graph, which cannot be sent back, and whether it had a finding."""
        result = screen(project, table, path, runs)
        return replace(result, diagnoses=[]), bool(result.diagnoses)

    rest = deque(pending)
    while len(rest) == 1 or (rest and (now() - start < limits.UNSHARED_VALUES or workers.available() == 1)):
        advance()
        path = rest.popleft()
        done[path] = examine(project, table, path, runs)
    packages: dict[Path, list[Path]] = {}
    for path in rest:
        packages.setdefault(project.area(path), []).append(path)
    expected = set()
    for result, has_findings in workers.results(list(packages.values()), look_at) if rest else ():
        if not has_findings:
            advance()
            done[result.path] = result
        elif not result.is_too_large:
            expected.add(result.path)
    for path in (path for path in rest if path not in done):
        advance()
        done[path] = examine(project, table, path, runs, expects_findings=path in expected)
    return [done[path] for path in paths]
