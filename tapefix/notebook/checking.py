"""`%tapefix`: its flags, the check of the running notebook, and the repairs that `--write` hands over."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from tapefix import driver
from tapefix.batch import require
from tapefix.cli import check_command
from tapefix.config import Config
from tapefix.driver.running_notebook import RunningNotebook
from tapefix.findings import Finding, Fix, Report, TapefixError
from tapefix.notebook.output import bundle
from tapefix.report.display import count, filename
from tapefix.report.statistics import statistics_rows
from tapefix.report.summary import remarks, skipped
from tapefix.rules import NOT_CHECKED
from tapefix.settings import load_config, settings_in, with_settings
from tapefix.sources import absolute, write_sources

_SHARED = {"unsafe_fixes", "strict", "verbose", "select", "ignore", "source_roots", "mappings", "statistics"}
COMMAND = click.Command(
    "%tapefix",
    help="Check the cells that have run, and the modules that they import. Nothing is run.",
    epilog="`%%tapefix [--calls N]` runs its cell, and explains each gradient that fails in it.",
    context_settings={"help_option_names": ["-h", "--help"]},
    params=[
        click.Argument(["paths"], nargs=-1, metavar="[PATH ...]"),
        click.Option(
            ["--write"], is_flag=True, help="Offer the repaired cells, and repair each PATH in place."
        ),
        click.Option(
            ["--loss", "losses"], multiple=True, metavar="[FILE:]NAME", help="Treat it as differentiated."
        ),
        *(option for option in check_command.params if option.name in _SHARED),
    ],
)


class Checked(NamedTuple):
    """What to show, and the repaired text of each input by its number."""

    shown: dict[str, str]
    cells: dict[int, str]


def settings(notebook: RunningNotebook, flags: Mapping[str, object]) -> Config:
    """The project's settings under some flags. Raises `TapefixError`."""
    config = load_config(notebook.root) if notebook.root else Config()
    return notebook.configured(with_settings(config, flags, notebook.folder))


def check(notebook: RunningNotebook, options: dict[str, Any]) -> Checked:
    """Do what the flags ask. Raises `TapefixError`."""
    paths, write, statistics, losses = map(options.pop, ("paths", "write", "statistics", "losses"))
    if paths and not write:
        raise TapefixError("a path says which files --write may change; imported modules are always checked")
    for path in paths:
        require(absolute(path), path)
    config = settings(notebook, settings_in({**options, "losses": tuple(n for n in losses if ":" in n)}))
    own = tuple((notebook.source.path, name) for name in losses if ":" not in name)
    config = replace(config, losses=config.losses + own)

    report = notebook.check(config)
    lines = [*remarks(report, False), *_counts(notebook, report)]
    cells: dict[int, str] = {}
    if write:
        cells, files = _repair(notebook, config, list(map(absolute, paths)))
        lines += _done(cells, files)
    lines += _advice(notebook, report, config, write and bool(paths), write)
    if statistics:
        return Checked(bundle((), notebook.workspace, [*statistics_rows(report, False), *lines]), cells)
    return Checked(bundle(report.findings, notebook.workspace, lines), cells)


def _repair(
    notebook: RunningNotebook, config: Config, paths: list[Path]
) -> tuple[dict[int, str], list[Path]]:
    """Write the files, and give the cells."""
    changes = driver.fix([notebook.source.path, *paths], config, notebook.workspace).changes
    files = [(before, after) for before, after in changes if before.path != notebook.source.path]
    write_sources(files)
    cells = {
        number: new
        for before, after in changes
        if before.path == notebook.source.path
        for number, (old, new) in enumerate(
            zip(before.whole.cells or (), after.whole.cells or (), strict=True), 1
        )
        if new and new != old
    }
    return cells, [before.path for before, _ in files]


def _counts(notebook: RunningNotebook, report: Report) -> Iterator[str]:
    whole = notebook.source.whole
    cells = sum(cell is not None for cell in whole.cells or ())
    modules = f" and {count(report.files - 1, 'module')}" * (report.files > 1)
    older = len(notebook.inputs) - cells
    left_out = f" Left out {count(older, 'input')} that a later one replaces." * bool(older)
    yield f"Checked {count(cells - len(whole.skipped), 'cell')}{modules}.{skipped(whole.skipped)}{left_out}"
    found = sum(finding.code not in NOT_CHECKED for finding in report.findings)
    if found or report.tapes > report.unchecked_tapes:
        yield f"Found {count(found, 'finding')}." if found else "Found no cuts."
    elif not report.tapes:
        yield "Found no tapes, so no gradient was checked. To check a loss alone, use --loss NAME."
    if report.unchecked_tapes:
        yield f"Could not follow the code of {count(report.unchecked_tapes, 'tape')}."
    if not found:
        yield "If a gradient is still None, `%%tapefix` at the top of the cell that trains says why."


def _done(cells: Mapping[int, str], files: Sequence[Path]) -> Iterator[str]:
    if files:
        names = ", ".join(map(filename, files))
        yield f"Repaired {names}. The kernel has the old code until you reload it or restart."
    if cells:
        first, *others = (f"In[{number}]" for number in cells)
        yield f"The repaired {first} is the new input below. Run it, and move it to the old cell's place."
        if others:
            yield f"Once it has run, {', then '.join(others)} will follow."


def _advice(
    notebook: RunningNotebook, report: Report, config: Config, named: bool, wrote: bool
) -> Iterator[str]:
    """The command for the repairs that have not been made."""
    for unsafe in (False, True):
        fixes = [f.fix for f in report.findings if f.fix and (f.fix.applicability == "unsafe") == unsafe]
        if wrote and (not unsafe or config.unsafe_fixes):
            fixes = [fix for fix in fixes if not named and _files(notebook, [fix])]
        if fixes:
            command = ["%tapefix --write", *["--unsafe-fixes"] * unsafe, *_files(notebook, fixes)]
            yield f"{len(fixes):,} can be repaired with `{' '.join(command)}`."


def _files(notebook: RunningNotebook, fixes: Sequence[Fix]) -> list[str]:
    paths = {edit.span.path for fix in fixes for edit in fix.edits} - {notebook.source.path}
    return sorted(shlex.quote(filename(path)) for path in paths)


def after_error(notebook: RunningNotebook, filenames: set[str]) -> dict[str, str]:
    """What to show under a traceback through these files: the findings on its way, or else every error."""
    config = settings(notebook, {})
    report = notebook.check(config)
    cells = {origin.number for name in filenames if (origin := notebook.origin(name))}

    def on_the_way(finding: Finding) -> bool:
        spans = [finding.span, *(related.span for related in finding.related)]
        return any(span.cell in cells or str(span.path) in filenames for span in spans)

    errors = [finding for finding in report.findings if finding.severity == "error"]
    report = replace(report, findings=tuple(list(filter(on_the_way, errors)) or errors))
    unseen = "tapefix sees no cause in the source. `%%tapefix` at the top of this cell watches it run."
    lines = _advice(notebook, report, config, False, False) if errors else [unseen]
    return bundle(report.findings, notebook.workspace, lines)
