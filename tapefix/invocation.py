"""One run of `tapefix [PATH ...]`: what goes to which stream, and the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TextIO

from tapefix.batch import Batch, Repairs, by_project, check_batch, fix_batch, require
from tapefix.findings import Report, TapefixError
from tapefix.report import Repaired, render_report, render_summary
from tapefix.report.statistics import render_statistics
from tapefix.report.terminal import emit, progress_line, say, wants_color
from tapefix.sources import Source, Workspace, absolute, is_excluded
from tapefix.sources.encoding import is_notebook

CLEAN, FINDINGS, FAILURE = 0, 1, 2


class Action(Enum):
    """What to do with the repairs: mention them, print them, make them, or make those that the user picks."""

    REPORT = auto()
    DIFF = auto()
    WRITE = auto()
    ASK = auto()


@dataclass(frozen=True)
class Invocation:
    """The command line, parsed. `flags` are settings under their names in `[tool.tapefix]`."""

    paths: Sequence[str]
    action: Action
    flags: Mapping[str, object]
    output_format: str
    output_file: str | None
    color: str
    statistics: bool
    stdin_filename: str | None
    force_exclude: bool
    exit_zero: bool


def execute(invocation: Invocation) -> int:
    """Do what was asked and return the exit status. Raises `TapefixError` for wrong use."""
    try:
        os.getcwd()
    except OSError:
        raise TapefixError("the current folder no longer exists") from None
    piped = _read_stdin(invocation.stdin_filename) if "-" in invocation.paths else None
    paths = [piped.path] if piped else _existing(invocation)
    if not paths:
        return FAILURE
    batch = by_project(paths, None, invocation.flags)
    if invocation.force_exclude:
        batch = [
            (kept, config)
            for given, config in batch
            if (kept := [p for p in given if not is_excluded(p, config)])
        ]
    workspace = Workspace({piped.path: piped}) if piped else _after_interrupted_writes(batch, invocation)

    if invocation.action is Action.REPORT:
        with progress_line() as progress:
            report = check_batch(batch, workspace, progress)
        _show(invocation, report, workspace, sys.stdout)
        remaining = bool(report.findings)
    elif invocation.action is Action.ASK:
        from tapefix.interactive import choose_repairs

        repairs = choose_repairs(batch, workspace, wants_color(sys.stderr, invocation.color))
        remaining = _write(invocation, repairs, workspace, None)
    else:
        with progress_line() as progress:
            repairs = fix_batch(batch, workspace, progress)
        if invocation.action is Action.DIFF:
            remaining = _diff(invocation, repairs, workspace)
        else:
            remaining = _write(invocation, repairs, workspace, piped)
    if len(paths) < len(invocation.paths):
        return FAILURE
    return FINDINGS if remaining and not invocation.exit_zero else CLEAN


def _read_stdin(name: str | None) -> Source:
    if sys.stdin is None:
        raise TapefixError("standard input is closed")
    data = sys.stdin.buffer.read()
    unnamed = "<stdin>.ipynb" if is_notebook(Path(), data) else "<stdin>.py"
    return Source.from_bytes(absolute(name or unnamed), data)


def _existing(invocation: Invocation) -> list[Path]:
    paths = []
    for spelled in invocation.paths:
        try:
            require(absolute(spelled), spelled)
            paths.append(absolute(spelled))
        except TapefixError as error:
            say("error", str(error), invocation.color)
    return paths


def _after_interrupted_writes(batch: Batch, invocation: Invocation) -> Workspace:
    """A workspace, once any write that was killed half-way has been undone, or at least mentioned."""
    workspace = Workspace()
    left = {backup for paths, config in batch for path in paths for backup in workspace.backups(path, config)}
    for backup in sorted(left):
        if invocation.action not in (Action.WRITE, Action.ASK):
            message = f"a --write was interrupted and may be half applied; run it again (see {backup})"
            say("warning", message, invocation.color)
            continue
        from tapefix.sources.writing import recover

        restored, outside = recover(backup, [path for paths, _ in batch for path in paths])
        for path in restored:
            say("note", f"put back {path}, which an interrupted --write had changed", invocation.color)
        if outside:
            message = (
                f"an interrupted --write changed {', '.join(map(str, outside))}, outside the given paths."
                f" Nothing was undone. Run `tapefix --write` in {backup.parent} to make it again,"
                f" or delete {backup} to keep the files as they are"
            )
            say("warning", message, invocation.color)
    return Workspace() if left else workspace


def _diff(invocation: Invocation, repairs: Repairs, workspace: Workspace) -> bool:
    from tapefix.report.diff import print_changes

    print_changes(repairs.changes, invocation.color)
    done = Repaired(len(repairs.repaired), len(repairs.changes), written=False)
    _show(invocation, repairs.unrepaired, workspace, sys.stderr, done)
    return bool(repairs.changes or repairs.unrepaired.findings)


def _write(invocation: Invocation, repairs: Repairs, workspace: Workspace, piped: Source | None) -> bool:
    workspace = workspace.with_sources(after for _, after in repairs.changes)
    if piped:
        emit(workspace.source(piped.path).to_bytes(), sys.stdout)
    else:
        repairs.write()
    done = Repaired(len(repairs.repaired), len(repairs.changes), True, invocation.action is Action.ASK)
    _show(invocation, repairs.report, workspace, sys.stderr if piped else sys.stdout, done)
    return bool(repairs.report.findings)


def _show(
    invocation: Invocation, report: Report, workspace: Workspace, stream: TextIO, done: Repaired | None = None
) -> None:
    color = not invocation.output_file and wants_color(stream, invocation.color)
    if invocation.statistics:
        text = render_statistics(report, invocation.output_format, color=color, repaired=done)
    else:
        text = render_report(report, invocation.output_format, workspace, color=color, repaired=done)
    if invocation.output_file:
        _save(Path(invocation.output_file), text)
    else:
        emit(text, stream)
    if invocation.output_file or (invocation.output_format in ("json", "sarif") and stream is not sys.stderr):
        emit(
            render_summary(report, color=wants_color(sys.stderr, invocation.color), repaired=done), sys.stderr
        )


def _save(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    except OSError as error:
        raise TapefixError(f"cannot write the report to {file}: {str(error.strerror).lower()}") from None
