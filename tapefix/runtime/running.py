"""`tapefix run`: observe a program, report each finding once it is certain, and repair what it showed."""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from tapefix.config import Config
from tapefix.findings import Finding, Report, TapefixError
from tapefix.mapping import load_table
from tapefix.report import render_report
from tapefix.report.display import count, printable
from tapefix.report.layers import render_layers
from tapefix.report.terminal import emit, wants_color
from tapefix.runtime.launch import Program, launch
from tapefix.runtime.observed import judge
from tapefix.runtime.recorded.judging import records_in
from tapefix.sources import Workspace, write_sources
from tapefix.sources.replacing import naming

Action = Literal["report", "diff", "write"]
_DOCUMENTS = ("json", "sarif", "html")  # formats that are written in one piece, with no summary after them


def run(
    program: Program,
    config: Config,
    *,
    action: Action,
    calls: int,
    stop: bool,
    verbose: bool,
    output_format: str,
    output_file: str | None,
    color: str,
) -> int:
    """Run the program and report on stderr or to a file. Returns the exit status."""
    workspace, started = Workspace(), time.time()
    colored = wants_color(None if output_file else sys.stderr, color)
    shown: set[object] = set()
    judged: set[str] = set()

    def render(report: Report) -> str:
        fresh = tuple(finding for finding in report.findings if _cause(finding) not in shown)
        shown.update(map(_cause, fresh))
        text = render_report(
            replace(report, findings=fresh), output_format, workspace, color=colored, summary=False
        )
        return text + "\n" * (bool(text) and output_format == "text")

    def show_early(results: dict[str, Any]) -> None:
        news = {key: each for key, each in results.items() if key not in judged}
        judged.update(records_in(results))
        emit(render(judge(news, config, workspace, final=False).report), sys.stderr)

    _fail_now(config, output_format, output_file)
    streams = not output_file and output_format not in _DOCUMENTS
    ending = launch(program, {"calls": calls, "stop": stop}, on_results=show_early if streams else None)
    observed = judge(ending.results, config, workspace)
    findings = tuple(_unless_stale(finding, started) for finding in observed.report.findings)
    report = replace(observed.report, findings=findings)

    closing = [
        f"error: {observed.summary}; the program ran unobserved" if report.failure else observed.summary
    ]
    if ending.results.get("stopped"):
        closing.append("Stopped the program, as --stop asks.")
    if ending.failure:
        closing.append(f"The program {ending.failure}")
    if output_format == "html":
        from tapefix.report.page import render_fragment, render_page

        title = f"Gradients of {program.name}"
        gradients = tuple(
            replace(g, findings=tuple(f for f in g.findings if f in findings)) for g in observed.gradients
        )
        body = render_page(title, render_fragment(title, " ".join(closing), report, gradients, workspace))
    else:
        body = render(report)
    if output_file:
        _write(output_file, body + _joined(closing) * (output_format not in _DOCUMENTS), "w")
    else:
        emit(body, sys.stderr)
    left, outcome = _repair(action, report, config, workspace, color)
    if streams or output_file or report.failure:
        for gradient in observed.gradients if verbose else ():
            emit("\n".join(render_layers(gradient, wants_color(sys.stderr, color))) + "\n\n", sys.stderr)
        emit(_joined(closing + outcome), sys.stderr)
    if report.failure:
        return 2
    return (128 - ending.status if ending.status < 0 else ending.status) or int(left)


def _cause(finding: Finding) -> object:
    return finding.code, finding.span


def _joined(lines: list[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _fail_now(config: Config, output_format: str, output_file: str | None) -> None:
    """Raise before the training for whatever would be raised after it."""
    if config.mappings:
        load_table(config.mappings)
    if output_format == "html":
        from tapefix.report.page import can_plot

        if not output_file:
            raise TapefixError("--output-format html needs a file to write to; add -o report.html")
        if not can_plot():
            raise TapefixError("--output-format html needs matplotlib, which the extra `html` installs")
    if output_file:
        _write(output_file, "", "a")


def _unless_stale(finding: Finding, started: float) -> Finding:
    """A file that was saved during the run may no longer hold the code that ran."""
    paths = {edit.span.path for edit in finding.fix.edits} if finding.fix else ()
    if all(path.exists() and not started < path.stat().st_mtime <= time.time() for path in paths):
        return finding
    return replace(
        finding, fix=None, alternative=None, help="No repair: the file changed while the program ran."
    )


def _repair(
    action: Action, report: Report, config: Config, workspace: Workspace, color: str
) -> tuple[bool, list[str]]:
    """Show or write the repairs. Gives whether any finding is left, and the lines that say what was done."""
    left, lines = list(report.findings), []
    if action != "report" and any(finding.fix for finding in left):
        from tapefix.report.diff import print_changes
        from tapefix.runtime.mending import make_repairs

        changes, repaired = make_repairs(left, config, workspace)
        left = [finding for finding in left if finding not in repaired]
        done = f"{count(len(repaired), 'finding')} in {count(len(changes), 'file')}"
        if changes and action == "write":
            write_sources(changes)
            lines.append(f"Repaired {done}. Run it again to see that no other cause lay behind.")
        elif changes:
            print_changes(changes, color)
            lines.append(f"The patch repairs {done}; `tapefix run --write` applies it.")
    kinds = [finding.fix.applicability for finding in left if finding.fix]
    unsafe = 0 if config.unsafe_fixes and action != "report" else kinds.count("unsafe")
    if others := len(kinds) - unsafe:
        withheld = f"Withheld {count(others, 'repair')} of the same code, or outside the project."
        lines.append(
            f"{others:,} can be repaired with `tapefix run --write`." if action == "report" else withheld
        )
    if unsafe:
        lines.append(f"{unsafe:,} can be repaired with `tapefix run --write --unsafe-fixes`.")
    return bool(left if action == "write" else report.findings), lines


def _write(path: str, text: str, mode: str) -> None:
    with naming(Path(path)), open(path, mode, encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
