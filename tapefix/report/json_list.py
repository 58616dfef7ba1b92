"""Findings as a JSON list. Keys may be added, and are never removed."""

from __future__ import annotations

import json
from typing import Any

from tapefix.findings import Finding, Fix, Report, Span
from tapefix.report.display import filename


def render_json(report: Report) -> str:
    return json.dumps([_finding(finding) for finding in report.findings], indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        **_place(finding.span),
        "related": [
            {**_place(related.span), "message": related.message, "role": related.role}
            for related in finding.related
        ],
        "fix": _fix(finding.fix),
        "alternative": _fix(finding.alternative),
    }


def _place(span: Span) -> dict[str, Any]:
    return {
        "filename": filename(span.path),
        "cell": span.cell,
        "location": span.start._asdict(),
        "end_location": span.end._asdict(),
    }


def _fix(fix: Fix | None) -> dict[str, Any] | None:
    if fix is None:
        return None
    edits = [{**_place(edit.span), "content": edit.content} for edit in fix.edits]
    return {"applicability": fix.applicability, "message": fix.message, "edits": edits}
