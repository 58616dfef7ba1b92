"""A run as one self-contained HTML page: its findings, and each layer's gradient from the loss back.

It has no script. Whatever comes from the user's program goes through `_text`.
"""

from __future__ import annotations

import html
import importlib.util
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from tapefix.findings import Finding, Fix, Report, TapefixError
from tapefix.report.diff import render_diff
from tapefix.report.display import count, place, printable
from tapefix.report.layers import Gradient, Health, Layer, shown
from tapefix.sources import Unreadable, Workspace

_CONTEXT, _MOST_ROWS = 2, 12
# The state of the layers that lie behind a break of each rule. Any other rule's are None.
_BEHIND = {"non-finite-gradient": Health.NOT_FINITE, "zero-gradient": Health.ZERO}


def can_plot() -> bool:
    """Whether the library for the plots is installed."""
    return importlib.util.find_spec("matplotlib") is not None


def render_page(title: str, fragment: str) -> str:
    """A whole page around a fragment."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(title)}</title>\n"
        "<style>:root { color-scheme: light dark } body { margin: 0 }"
        " @media (prefers-color-scheme: dark) { body { background: #0d1117 } }</style>\n"
        f"</head><body>\n{fragment}</body></html>\n"
    )


def render_fragment(
    title: str, summary: str, report: Report, gradients: Sequence[Gradient], workspace: Workspace
) -> str:
    """One element, whose styles apply to it alone. Without matplotlib it has no plots."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    parts = [
        f'<div class="tapefix tex2jax_ignore mathjax_ignore"><style>{style}</style>',
        f"<h1>{_text(title)}</h1>" * bool(title),
    ]
    parts.append(f"<p>{_prose(summary)}</p>")
    parts += [
        f'<p class="muted">{_text(place(note.span))}: {_prose(note.message)}</p>' for note in report.notes
    ]
    marked: set[Finding] = set()
    tables = [part for gradient in gradients for part in _gradient(gradient, report.findings, marked)]
    parts += [_finding(each, n, each in marked, workspace) for n, each in enumerate(report.findings, 1)]
    return "\n".join([*parts, *tables, "</div>\n"])


def _text(text: str) -> str:
    return html.escape(printable(text))


def _prose(text: str) -> str:
    """A message, with what it has in backticks as code."""
    return "".join(
        f"<code>{_text(part)}</code>" if at % 2 else _text(part) for at, part in enumerate(text.split("`"))
    )


def _finding(finding: Finding, number: int, is_marked: bool, workspace: Workspace) -> str:
    rows = [
        (_text(place(each.span)), _prose(each.message)) for each in finding.related if each.role != "step"
    ]
    if steps := [f"{each.message} ({place(each.span)})" for each in finding.related if each.role == "step"]:
        rows.append(("reached by", " &rarr; ".join(map(_text, steps))))
    rows += [("help", _prose(line)) for line in finding.help.splitlines()]
    if fix := finding.fix:
        rows.append(
            (
                "fix" if fix.applicability == "safe" else "unsafe fix",
                _prose(fix.message),
            )
        )
    link = f' &middot; <a href="#tapefix-break-{number}">among the layers</a>' * is_marked
    return (
        f'<article class="{finding.severity}" id="tapefix-{number}">'
        f'<p class="muted">{finding.severity} &middot; {finding.code} &middot; '
        f"{_text(place(finding.span))}{link}</p>"
        f"<h3>{_prose(finding.message)}</h3>{_code(finding, workspace)}"
        f"<dl>{''.join(f'<dt>{key}</dt><dd>{value}</dd>' for key, value in rows)}</dl>"
        f"{_patch(finding.fix, workspace) if finding.fix else ''}</article>"
    )


def _code(finding: Finding, workspace: Workspace) -> str:
    span = finding.span
    try:
        source = workspace.source(span.path)
    except Unreadable:
        return ""
    lines = []
    for row in range(max(1, span.start.row - _CONTEXT), min(span.end.row, span.start.row + _MOST_ROWS) + 1):
        line = source.line(row, span.cell)
        start = 0 if row > span.start.row else span.start.column - 1 if row == span.start.row else len(line)
        end = span.end.column - 1 if row == span.end.row else len(line)
        marked = f"<mark>{_text(line[start:end])}</mark>" * (start < end)
        lines.append(f'<span class="row">{row:>4}  </span>{_text(line[:start])}{marked}{_text(line[end:])}')
    label = f'  <span class="removed">&larr; {_text(finding.label)}</span>' * bool(finding.label)
    return "<pre>" + "\n".join(lines) + f"{label}</pre>"


def _patch(fix: Fix, workspace: Workspace) -> str:
    try:
        changes = workspace.edited(fix.edits)
    except TapefixError:
        return ""
    kinds = {"+": "added", "-": "removed"}
    lines = render_diff(changes, color=False).splitlines()
    lines = [line for line in lines if line[1:].strip() and not line.startswith(("+++ ", "--- "))]
    # Stretches that lie apart must not read as one.
    stretches = (
        "\n".join(f'<span class="{kinds[line[0]]}">{_text(line)}</span>' for line in stretch)
        for is_changed, stretch in itertools.groupby(lines, lambda line: line[0] in kinds)
        if is_changed
    )
    return "<pre>" + '\n<span class="row">&hellip;</span>\n'.join(stretches) + "</pre>"


def _gradient(gradient: Gradient, findings: Sequence[Finding], marked: set[Finding]) -> Iterator[str]:
    """A call's plot and table. The findings whose break it shows are added to `marked`."""
    layers = gradient.layers
    yield f"<h2>The gradient of {_prose(gradient.target)}</h2>"
    merged = f" Each point is the greatest of {gradient.stride} steps." * (gradient.stride > 1)
    yield (
        f'<p class="muted">{_prose(gradient.asker)} at {_text(place(gradient.span))}, over '
        f"{count(gradient.steps, 'step')}. One line for each of {count(len(layers), 'layer')},"
        f" on a log scale.{merged}</p>"
        '<p><span class="not_finite state">&times; NaN or infinite</span> &nbsp;'
        '<span class="zero state">&#9679; zero</span> &nbsp;<span class="none state">&#9632; None</span></p>'
    )
    strips = [""] * len(layers)
    if can_plot():
        from tapefix.report import plots

        yield f'<div role="img" aria-label="All layers\' norms">{plots.overview(gradient)}</div>'
        strips = plots.strips(gradient)
    yield (
        '<table><colgroup><col style="width: 24px"><col><col style="width: 32%"><col style="width: 11%">'
        '<col style="width: 17%"></colgroup><thead><tr><th></th><th>From the loss back</th>'
        '<th>Norm over the steps</th><th class="number">Last finite</th><th>Gradient</th></tr></thead><tbody>'
        f'<tr class="fine"><td class="rail"></td><td colspan="4"><b>{_prose(gradient.target)}</b></td></tr>'
    )
    breaks: dict[int, list[Finding]] = {}
    for finding in gradient.findings:
        behind = _BEHIND.get(finding.code, Health.NONE)
        harmed = [at for at, layer in enumerate(layers) if layer.health is behind]
        # NaN soon spoils every layer, but those behind the break had it first.
        at = max(harmed, key=lambda at: max(weight.spoiled for weight in layers[at].weights), default=0)
        breaks.setdefault(at, []).extend([finding] * (finding.code != "untrained-variable"))
    for at, (layer, strip) in enumerate(zip(layers, strips, strict=True)):
        for finding in breaks.get(at, ()):
            number = findings.index(finding) + 1
            anchor = f' id="tapefix-break-{number}"' * (finding not in marked)
            marked.add(finding)
            link = f'<a href="#tapefix-{number}">{_text(place(finding.span))}</a>'
            cell = f'<td colspan="4">{link} {_prose(finding.message)}</td>'
            yield f'<tr class="break"{anchor}><td class="rail"></td>{cell}</tr>'
        yield _row(layer, strip)
    yield "</tbody></table>"


def _row(layer: Layer, strip: str) -> str:
    last = next((shown(norm) for norm in reversed(layer.norms) if 0 <= norm < math.inf), "")
    state = "fine" if layer.health is Health.FINE else layer.health.value
    return (
        f'<tr class="layer {layer.health.name.lower()}"><td class="rail"></td>'
        f'<th scope="row"><code>{_text(layer.name)}</code></th><td aria-hidden="true">{strip}</td>'
        f'<td class="number">{last}</td><td class="state">{state}</td></tr>'
    )
