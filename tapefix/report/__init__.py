"""Reports as text, JSON, SARIF and GitHub annotations."""

from __future__ import annotations

from pathlib import Path

from tapefix.findings import Report, TapefixError
from tapefix.report.summary import Repaired, remarks, summary_lines
from tapefix.rules import NOT_CHECKED
from tapefix.sources import Workspace

__all__ = ["FORMATS", "Repaired", "render_report", "render_summary", "rule_url"]

FORMATS = ("text", "concise", "json", "sarif", "github")


def render_report(
    report: Report,
    output_format: str,
    workspace: Workspace,
    *,
    color: bool,
    summary: bool = True,
    repaired: Repaired | None = None,
) -> str:
    """The report in one of `FORMATS`, quoting code from `workspace`. JSON and SARIF have no summary."""
    if output_format == "json":
        from tapefix.report.json_list import render_json

        return render_json(report)
    if output_format == "sarif":
        from tapefix.report.sarif import render_sarif

        return render_sarif(report, workspace)
    if output_format == "github":
        from tapefix.report.github import workflow_commands

        return _joined(
            [*workflow_commands(report, workspace), *(summary_lines(report, repaired) if summary else ())]
        )
    if output_format not in FORMATS:
        raise TapefixError(f"unknown output format `{output_format}`; the formats are {', '.join(FORMATS)}")

    from tapefix.report.text import concise, full

    if output_format == "concise":
        blocks = [_joined([concise(finding, color) for finding in report.findings])]
    else:
        blocks = [f"{full(f, workspace, color)}\n" for f in report.findings if f.code not in NOT_CHECKED]
        blocks.append(_joined([concise(f, color) for f in report.findings if f.code in NOT_CHECKED]))
    blocks.append(_joined(list(remarks(report, color))))
    if summary:
        blocks.append(_joined(list(summary_lines(report, repaired))))
    return ("\n" if output_format == "text" else "").join(filter(None, blocks))


def render_summary(report: Report, *, color: bool, repaired: Repaired | None = None) -> str:
    """The remarks and the summary alone, to show beside a format that has no place for them."""
    return _joined([*remarks(report, color), *summary_lines(report, repaired)])


def rule_url(code: str) -> str:
    """A `file:` link to a rule's page in the manual that is installed with tapefix."""
    package = Path(__file__).absolute().parent.parent
    # A wheel has the page inside the package; a checkout has it in docs/.
    manual = package / "rules.md" if (package / "rules.md").exists() else package.parent / "docs" / "rules.md"
    return f"{manual.as_uri()}#{code}"


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
