"""Findings with their diffs, as HTML for a notebook and as plain text for a terminal."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tapefix.findings import Finding
from tapefix.report.diff import render_diff
from tapefix.report.display import paint, printable
from tapefix.report.text import concise, full
from tapefix.rules import NOT_CHECKED
from tapefix.sources import Workspace

# By the terminal's code. Each reads on a light theme and on a dark one.
_CSS = {
    "1": "font-weight:bold",
    "31": "color:#e5484d",
    "32": "color:#2b9a66",
    "33": "color:#c77d00",
    "34": "color:#4d8fe0",
    "36": "color:#0a9db5",
}
_PAINTED = re.compile(r"((?:\x1b\[[1-9]\d*m)+)(.*?)\x1b\[0m", re.DOTALL)
_BLOCK = "margin:0 0 .8em;padding:0;background:none;white-space:pre;overflow-x:auto;line-height:1.35"
_FINDING = "padding:.3em .8em;border-left:3px solid rgba(128,128,128,.5)"


def bundle(findings: Sequence[Finding], workspace: Workspace, lines: Iterable[str]) -> dict[str, str]:
    """The findings and some closing lines, by MIME type."""
    closing = "\n".join(map(printable, lines))
    plain, coloured = ([_finding(each, workspace, color) for each in findings] for color in (False, True))
    blocks = [f'<pre style="{_BLOCK};{_FINDING}">{_as_html(each)}</pre>' for each in coloured]
    if closing:
        blocks.append(f'<pre style="{_BLOCK};white-space:pre-wrap">{html.escape(closing)}</pre>')
    return {
        "text/plain": "\n\n".join(filter(None, [*plain, closing])),
        # Without these classes, MathJax would typeset what stands between two dollar signs.
        "text/html": f'<div class="tapefix-findings tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>',
    }


def _finding(finding: Finding, workspace: Workspace, color: bool) -> str:
    if finding.code in NOT_CHECKED:
        return concise(finding, color)
    parts = [full(replace(finding, fix=None, alternative=None), workspace, color)]
    unsafe = finding.fix and finding.fix.applicability == "unsafe"
    for title, fix in (("Unsafe repair" if unsafe else "Repair", finding.fix), ("Or", finding.alternative)):
        if fix:
            diff = render_diff(workspace.edited(fix.edits), color=color).rstrip("\n")
            parts.append(f"{paint(f'{title}: {printable(fix.message)}', 'bold', color)}\n{diff}")
    return "\n\n".join(parts)


def _as_html(text: str) -> str:
    """Painted text as spans. The user's own control characters have been spelled out before."""

    def span(found: re.Match[str]) -> str:
        style = ";".join(_CSS[code] for code in re.findall(r"\d+", found[1]))
        return f'<span style="{style}">{found[2]}</span>'

    return _PAINTED.sub(span, html.escape(text))
