"""The repairs that `verify` is to prove, and where their tapes are before and after them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tapefix.config import Config
from tapefix.driver import fix
from tapefix.findings import Finding, Span, TapefixError
from tapefix.project import Project
from tapefix.runtime.launch import Program
from tapefix.sources import Source, Workspace

_DIFFERENTIATES = ("gradient", "jacobian", "batch_jacobian")

Rows = tuple[int, int]


@dataclass(frozen=True)
class Tape:
    """A gradient call, or the head of a `with` if none was found, with the findings repaired for it."""

    span: Span
    before: Rows
    after: Rows
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Pending:
    """`changes` pairs each file before and after. `left` are the findings that get no repair."""

    changes: tuple[tuple[Source, Source], ...]
    repaired: tuple[Finding, ...]
    tapes: tuple[Tape, ...]
    left: tuple[Finding, ...] = ()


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
    """Repairs, with each of their tapes located in both versions of its file."""
    edited = {before.path: after for before, after in changes}
    grouped: dict[tuple[Path, Rows, Rows], tuple[Span, list[Finding]]] = {}
    for finding in repaired:
        for span in [related.span for related in finding.related if related.role == "tape"] or [finding.span]:
            source = workspace.source(span.path)
            if not source.is_notebook and (rows := _locate(span, source, edited.get(span.path, source))):
                grouped.setdefault((span.path, *rows), (span, []))[1].append(finding)
    tapes = [Tape(span, key[1], key[2], tuple(found)) for key, (span, found) in sorted(grouped.items())]
    scripts = tuple(change for change in changes if not change[0].is_notebook)
    return Pending(scripts, tuple(repaired), tuple(tapes), tuple(left))


def _locate(span: Span, before: Source, after: Source) -> tuple[Rows, Rows] | None:
    """A repair moves lines, but neither adds nor removes a gradient call or a `with`."""
    for listed in (_gradient_calls, _with_heads):
        old, new = sorted(listed(before.tree)), sorted(listed(after.tree))
        for index, (first, last) in enumerate(old):
            if first <= span.start.row <= last and len(old) == len(new):
                return old[index], new[index]
    return None


def _gradient_calls(tree: ast.Module) -> Iterator[Rows]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _DIFFERENTIATES:
            yield node.lineno, node.end_lineno or node.lineno


def _with_heads(tree: ast.Module) -> Iterator[Rows]:
    for node in ast.walk(tree):
        if isinstance(node, ast.With):
            yield node.lineno, node.items[-1].context_expr.end_lineno or node.lineno


def imported_files(program: Program, config: Config, workspace: Workspace) -> list[Path]:
    """The program's own file, and every file of the project that its imports lead to."""
    project = Project(config.root or program.anchor.parent, workspace, config)
    if program.is_module:
        pending = _files_of(project, program.anchor / "__main__.py", f"{program.name}.__main__", 0)
    else:
        pending = [program.anchor]
    found: dict[Path, None] = {}
    while pending:
        path = pending.pop()
        if path in found:
            continue
        found[path] = None
        module = project.module(path)
        for node in ast.walk(module.source.tree) if module else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                for alias in node.names:
                    pending += _files_of(project, path, base + alias.name, getattr(node, "level", 0))
    return sorted(found)


def _files_of(project: Project, importer: Path, dotted: str, level: int) -> list[Path]:
    """The files that importing a dotted name runs, as far as the name is one of modules."""
    first, *rest = dotted.split(".")
    along = [project.locate(importer, first, level)]
    for name in rest:
        along.append(along[-1] and project.submodule(along[-1], name))
    files = [path if path.suffix == ".py" else path / "__init__.py" for path in along if path]
    return [path for path in files if project.workspace.is_file(path)]
