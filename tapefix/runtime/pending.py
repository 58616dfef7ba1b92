"""The repairs that `verify` is to prove, and the tapes at which to measure them."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.config import Config
from tapefix.driver import fix
from tapefix.findings import Finding, Span, TapefixError
from tapefix.graph.walks import reachable
from tapefix.project import Project
from tapefix.runtime.detaches import Detach, undone_detaches
from tapefix.runtime.launch import Program
from tapefix.runtime.sites import gradient_site, moved
from tapefix.sources import Source, Workspace

if TYPE_CHECKING:
    from tapefix.runtime.probe.overlay import Mark
    from tapefix.runtime.probe.schedule import Demand


@dataclass(frozen=True)
class Pending:
    """`changes` pairs each file before and after. `left` are the findings that get no repair.

    `marks` and `demands` tell the probe where each of `repaired` is, and at which tapes to measure it.
    """

    changes: tuple[tuple[Source, Source], ...]
    repaired: tuple[Finding, ...]
    marks: tuple[Mark, ...]
    demands: tuple[Demand, ...]
    detaches: tuple[Detach, ...]
    left: tuple[Finding, ...] = ()

    def site_after(self, site: tuple[str, int]) -> tuple[str, int] | None:
        """Where a statement is once the repairs are made."""
        path, row = site
        for before, after in self.changes:
            if os.path.realpath(before.path) == os.path.realpath(path):
                new = moved(row, before.tree, after.tree)
                return None if new is None else (path, new)
        return site


def find_repairs(program: Program, config: Config, extra: Sequence[Path]) -> Pending:
    """The repairs in the program, in the project's files that it imports, and under `extra`."""
    workspace = Workspace()
    paths = [*imported_files(program, config, workspace), *extra]
    if not paths:
        raise TapefixError(f"cannot find the source of {program.name} here; name it with --path")
    if not program.is_module:
        _ = workspace.source(program.anchor).tree  # raises if it cannot be read
    outcome = fix(paths, config, workspace, root=config.root)
    return with_tapes(outcome.changes, outcome.repaired, outcome.report.findings, workspace)


def with_tapes(
    changes: Sequence[tuple[Source, Source]],
    repaired: Sequence[Finding],
    left: Sequence[Finding],
    workspace: Workspace,
) -> Pending:
    """Repairs, with the tapes that they bear on. Those in notebooks are left, since no script runs them."""
    scripts = tuple(change for change in changes if not change[0].is_notebook)
    runnable = tuple(f for f in repaired if not workspace.source(f.span.path).is_notebook)
    marks = tuple(_mark(finding.span, workspace.source(finding.span.path)) for finding in runnable)
    demands = tuple(d for index, f in enumerate(runnable) for d in _demands(index, f, workspace))
    detaches = tuple(detach for change in scripts for detach in undone_detaches(*change, runnable))
    left = [*left, *(replace(finding, fix=None) for finding in repaired if finding not in runnable)]
    return Pending(scripts, runnable, marks, demands, detaches, tuple(left))


def _mark(span: Span, source: Source) -> Mark:
    start, end = (
        (row, len(source.line(row)[: column - 1].encode())) for row, column in (span.start, span.end)
    )
    return {"path": str(span.path), "start": start, "end": end}


def _demands(index: int, finding: Finding, workspace: Workspace) -> Iterator[Demand]:
    """One for each gradient call. A tape that the user did not write is known only when it records."""
    for span in [related.span for related in finding.related if related.role == "tape"] or [finding.span]:
        source = workspace.source(span.path)
        if not source.is_notebook and (site := gradient_site(source.tree, span.start.row)):
            yield {"repair": index, "site": (str(span.path), site[0]), "calls": site[1]}
        else:
            yield {"repair": index, "site": None, "calls": 1}


def imported_files(program: Program, config: Config, workspace: Workspace) -> list[Path]:
    """The program's own file, and every file of the project that its imports lead to."""
    project = Project(config.root or program.anchor.parent, workspace, config)
    if program.is_module:
        own = _files_of(project, program.anchor / "__main__.py", f"{program.name}.__main__", 0)
    else:
        own = [program.anchor]

    def imported(path: Path) -> Iterator[Path]:
        module = project.module(path)
        for node in ast.walk(module.source.tree) if module else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                for alias in node.names:
                    yield from _files_of(project, path, base + alias.name, getattr(node, "level", 0))

    return sorted(reachable(own, imported))


def _files_of(project: Project, importer: Path, dotted: str, level: int) -> list[Path]:
    """The files that importing a dotted name runs, as far as the name is one of modules."""
    first, *rest = dotted.split(".")
    along = [project.locate(importer, first, level)]
    for name in rest:
        along.append(along[-1] and project.submodule(along[-1], name))
    files = [path if path.suffix == ".py" else path / "__init__.py" for path in along if path]
    return [path for path in files if project.workspace.is_file(path)]
