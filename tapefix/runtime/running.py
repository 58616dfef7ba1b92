"""`tapefix run`: observe a program, and report each finding as soon as it is certain."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

from tapefix.config import Config
from tapefix.findings import Finding, Report, TapefixError
from tapefix.report import render_report
from tapefix.report.display import printable
from tapefix.report.terminal import emit, wants_color
from tapefix.runtime.launch import Program, launch
from tapefix.runtime.observed import summary, to_report
from tapefix.sources import Workspace

_DOCUMENTS = ("json", "sarif")  # formats that must be written in one piece, and have no place for a summary


def run(
    program: Program,
    config: Config,
    *,
    calls: int,
    stop: bool,
    output_format: str,
    output_file: str | None,
    color: str,
) -> int:
    """Run the program and report on stderr or to a file. Returns the exit status."""
    workspace = Workspace()
    colored = wants_color(None if output_file else sys.stderr, color)
    shown: set[Finding] = set()

    def render(report: Report) -> str:
        fresh = tuple(finding for finding in report.findings if finding not in shown)
        shown.update(fresh)
        text = render_report(
            replace(report, findings=fresh), output_format, workspace, color=colored, summary=False
        )
        return text + "\n" * (bool(text) and output_format == "text")

    def show_early(results: dict[str, Any]) -> None:
        emit(render(to_report(results, config, workspace, final=False)), sys.stderr)

    if output_file:
        _write(output_file, "", "a")  # fail now, not after the training
    streams = not output_file and output_format not in _DOCUMENTS
    ending = launch(program, {"calls": calls, "stop": stop}, on_results=show_early if streams else None)
    report = to_report(ending.results, config, workspace)

    closing = [summary(report)]
    if problem := ending.results.get("problem"):
        closing = [f"warning: tapefix {problem}; the program ran on unobserved"]
    if ending.results.get("stopped"):
        closing.append("Stopped the program, as --stop asks.")
    if ending.failure:
        closing.append(f"The program {ending.failure}")
    last = "".join(f"{printable(line)}\n" for line in closing)
    if output_file:
        _write(output_file, render(report) + last * (output_format not in _DOCUMENTS), "w")
        emit(last, sys.stderr)
    else:
        emit(render(report) + last * (streams or bool(problem)), sys.stderr)
    return int(bool(report.findings or ending.status))


def _write(path: str, text: str, mode: str) -> None:
    try:
        with open(path, mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except OSError as error:
        raise TapefixError(f"cannot write {path}: {str(error.strerror).lower()}") from None
