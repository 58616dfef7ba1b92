"""The static check of the lines that ran, so that a run never knows less than it does."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tapefix.config import Config
from tapefix.driver.executed import check_executed
from tapefix.findings import Finding, Span
from tapefix.rules import CUTS, MEASURED
from tapefix.sources import Unreadable, Workspace

Row = tuple[Path, int]
_OF_SOURCES = ("unwatched-source", "detached-source", "integer-source")


def rows_of(span: Span) -> set[Row]:
    """The lines that a span lies on."""
    return {(span.path, row) for row in range(span.start.row, span.end.row + 1)}


class Executed(NamedTuple):
    """The code that `ran`, and the lines on which a tensor's value `escaped` from under a tape.

    `sound` are the lines of the calls whose sources were all variables, and always got a gradient.
    """

    ran: Sequence[Span]
    escaped: set[Row]
    sound: set[Row]


def with_static(
    seen: list[Finding], presumed: set[Finding], code: Executed, config: Config, workspace: Workspace
) -> list[Finding]:
    """What a run has seen and what the static check finds in the code that ran, with each cause once.

    On a finding that is only `presumed` the source has the last word, as it shows the branches not taken too.
    """
    paths = sorted(path for path in {span.path for span in code.ran} if workspace.is_file(path))

    def is_borne_out(finding: Finding) -> bool:
        rows = rows_of(finding.span)
        if finding.code in _OF_SOURCES and not code.sound.isdisjoint(rows):
            return False
        spans = [span for span in code.ran if _shows_it_ran(span, finding)]
        if spans and all(map(_is_statement, spans)) and _is_an_alternative(finding.span, workspace):
            return not code.escaped.isdisjoint(rows) or any(_twins(each, [finding]) for each in seen)
        return bool(spans)

    static, harmless = check_executed(paths, config, workspace, is_borne_out)
    excused = {row for span in harmless for row in rows_of(span)}
    seen = [each for each in seen if each not in presumed or excused.isdisjoint(rows_of(each.span))]
    unexplained = [each for each in seen if each.code in CUTS and not _twins(each, static)]
    # The static check did not reach these, as in a loss that is picked by name, so it is told where to start.
    if losses := tuple(dict.fromkeys(filter(None, (_loss_of(each, workspace) for each in unexplained)))):
        told = replace(config, losses=config.losses + losses)
        repairs, _ = check_executed(
            paths, told, workspace, lambda found: any(_twins(each, [found]) for each in unexplained)
        )
        # Only the run knows the target, and the way from the tape.
        twins = {each: _twins(each, repairs) for each in unexplained}
        seen = [_with_repair(each, twins[each][0]) if twins.get(each) else each for each in seen]
    merged: dict[Finding, Finding] = {}
    for finding in seen:
        twin = next(iter(_twins(finding, static)), None)
        merged.setdefault(twin or finding, _joined(finding, twin) if twin else finding)
    lines = {(each.code, each.span.path, each.span.start.row): each for each in reversed([*merged, *static])}
    return [*merged.values(), *(each for each in reversed(lines.values()) if each not in merged)]


def _shows_it_ran(seen: Span, finding: Finding) -> bool:
    """A cut is an operation that the run sees for itself. Other findings may mark only an operand."""
    span = finding.span
    if seen.path != span.path or seen.end <= span.start or span.end <= seen.start:
        return False
    is_inside = span.start <= seen.start and seen.end <= span.end
    is_cut = finding.code in CUTS
    return _is_statement(seen) or is_inside or (not is_cut and seen.start.row == span.start.row)


def _is_statement(seen: Span) -> bool:
    """Whether no more is known than the lines, as before Python 3.11."""
    return seen.start.column == seen.end.column == 1


def _is_an_alternative(span: Span, workspace: Workspace) -> bool:
    source = workspace.source(span.path)
    choices = (source.span(each) for each in ast.walk(source.tree) if isinstance(each, ast.IfExp))
    return any(each.start <= span.start and span.end <= each.end for each in choices)


def _twins(seen: Finding, static: Sequence[Finding]) -> list[Finding]:
    """The static findings on the same cause, the likeliest first."""
    own = rows_of(seen.span)
    noted = {row for each in seen.related if each.role == "note" for row in rows_of(each.span)}

    def distance(other: Finding) -> int:
        theirs = {row for each in other.related if each.role == "note" for row in rows_of(each.span)}
        if own & rows_of(other.span):
            return int(other.code != seen.code)
        if other.code == seen.code and any(
            each.role == "step" and each.span == other.span for each in seen.related
        ):
            return 1  # the call that the run saw into
        return 2 if other.severity == "error" and (noted & rows_of(other.span) or own & theirs) else 3

    is_measured = seen.code in MEASURED and seen.code != "zero-gradient"
    return [each for each in sorted(static, key=distance) if distance(each) < (1 if is_measured else 3)]


def _joined(seen: Finding, static: Finding) -> Finding:
    """The static finding, which has the repair, with what the run saw. The run says how grave it is."""
    is_graver = seen.severity == "error" != static.severity
    is_refined = seen.code == static.code and seen.code in _OF_SOURCES and seen.severity != static.severity
    if is_graver or is_refined or seen.code in MEASURED:
        is_same = seen.code == static.code or seen.code in CUTS
        return _with_repair(seen, static) if is_same else seen
    observed = [each for each in seen.related if each.role != "step"]
    has_tape = any(each.role == "tape" for each in observed)
    lines = {row for each in observed for row in rows_of(each.span)}
    kept = [
        each
        for each in static.related
        if each.role == "step" or not (lines & rows_of(each.span) or (each.role == "tape" and has_tape))
    ]
    if not any(each.role == "step" for each in kept) and rows_of(seen.span) & rows_of(static.span):
        kept += [each for each in seen.related if each.role == "step"]
    related = sorted([*observed, *kept], key=lambda each: ("tape", "step", "note").index(each.role))
    return replace(static, related=tuple(related))


def _with_repair(seen: Finding, static: Finding) -> Finding:
    advice = static.help if seen.code in CUTS else seen.help  # it may say why there is no repair
    return replace(seen, help=advice, fix=static.fix, alternative=static.alternative)


def _loss_of(finding: Finding, workspace: Workspace) -> tuple[Path, str] | None:
    """The outermost function of a module that lies between the tape and a cut."""
    steps = [each.span for each in finding.related if each.role == "step"]
    tapes = {row for each in finding.related if each.role == "tape" for row in rows_of(each.span)}
    for span in [*steps, finding.span]:
        try:
            source = workspace.source(span.path)
            functions = [each for each in source.tree.body if isinstance(each, ast.FunctionDef)]
        except Unreadable:
            continue
        for function in functions:
            rows = rows_of(source.span(function))
            if rows_of(span) <= rows and tapes.isdisjoint(rows):
                return span.path, function.name
    return None
