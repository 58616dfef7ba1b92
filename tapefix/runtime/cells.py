"""What was observed in a running notebook, placed in its cells and with the repairs that they allow.

A kernel runs each input under a made-up file name. Here it becomes a file that is named `In[n]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from tapefix.config import Config
from tapefix.driver.running_notebook import RunningNotebook
from tapefix.findings import Finding, Fix, Span
from tapefix.rules import CUTS
from tapefix.sources import Source
from tapefix.sources.magics import mask, written_file

_Results = TypeVar("_Results")


def cell_files(notebook: RunningNotebook) -> list[Source]:
    """Each input as a file. Magics are masked, so that it parses."""
    return [
        Source.from_text(_file(notebook, number), text if written_file(text) else mask(text).text)
        for number, text, _, _ in notebook.inputs
    ]


def in_cells(results: _Results, notebook: RunningNotebook) -> _Results:
    """The probe's results, with each place moved to `cell_files`."""
    origin = cache(notebook.origin)

    def moved(value: Any) -> Any:
        match value:
            case {"path": str(name), "start": [first, start], "end": [last, end]} if found := origin(name):
                rows = {"start": (first + found.shift, start), "end": (last + found.shift, end)}
                return {**value, **rows, "path": str(_file(notebook, found.number))}
            case dict():
                return {key: moved(each) for key, each in value.items()}
            case list() | tuple() if type(value) in (list, tuple):
                return type(value)(map(moved, value))
        return value

    result: _Results = moved(results)
    return result


def with_cell_repairs(
    findings: Sequence[Finding], notebook: RunningNotebook, config: Config
) -> tuple[Finding, ...]:
    """The findings, each with the repair that a check of all the cells has for the same cause."""

    def in_file(span: Span) -> Span:
        own = span.path == notebook.source.path and span.cell
        return replace(span, path=_file(notebook, own), cell=None) if own else span

    def moved(fix: Fix | None) -> Fix | None:
        return fix and replace(fix, edits=tuple(replace(edit, span=in_file(edit.span)) for edit in fix.edits))

    static = notebook.check(notebook.configured(config)).findings if findings else ()
    repaired = []
    for seen in findings:
        twins = (
            each
            for each in static
            if each.fix and in_file(each.span).path == seen.span.path
            if each.span.start.row <= seen.span.end.row and seen.span.start.row <= each.span.end.row
            if each.code == seen.code or (each.code in CUTS and seen.code in CUTS)
        )
        if twin := next(twins, None):
            # One cell alone shows neither the loss's name nor the way from the tape.
            steps = [replace(each, span=in_file(each.span)) for each in twin.related if each.role == "step"]
            kept = [each for each in seen.related if each.role != "step"]
            same_tape = steps and any(each.span.path == steps[0].span.path for each in kept)
            seen = replace(
                seen,
                message=twin.message if twin.code == seen.code and seen.code in CUTS else seen.message,
                related=(*kept, *(steps if same_tape else ())),
                fix=moved(twin.fix),
                alternative=moved(twin.alternative),
            )
        repaired.append(seen)
    return tuple(repaired)


def _file(notebook: RunningNotebook, number: int) -> Path:
    return notebook.folder / f"In[{number}]"
