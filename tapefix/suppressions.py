"""`# tapefix: ignore[rule]` on a line, and `# tapefix: ignore-file[rule]` anywhere in a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from tapefix.config import Config, unknown
from tapefix.findings import Edit, Finding, Span
from tapefix.rules import MEASURED, NAMES
from tapefix.sources import Source, Unreadable, Workspace
from tapefix.sources.parsing import Mark, scan

UNUSED = "unused-ignore"
# A check cannot tell that ignoring one of these is needless.
_FOUND_BY_RUNNING = ("disconnected", *MEASURED)
_DIRECTIVE = re.compile(r"#\s*tapefix:\s*ignore(-file)?(?:\s*\[([^\]#]*)\]|(?![\w-]|\s*\[))")


@dataclass(frozen=True)
class _Ignore:
    """A comment at `start:end` that covers the offsets `low:high`. `codes` is None for every rule."""

    start: int
    end: int
    low: int
    high: int
    codes: tuple[str, ...] | None
    whole_file: bool

    def covers(self, start: int, end: int, code: str | None) -> bool:
        named = code is None or (code != UNUSED if self.codes is None else code in self.codes)
        return named and (self.whole_file or start < self.high and max(end - 1, start) >= self.low)


_parsed: WeakKeyDictionary[Source, tuple[_Ignore, ...]] = WeakKeyDictionary()


def apply_suppressions(
    findings: Iterable[Finding], workspace: Workspace, config: Config, checked: Sequence[Path]
) -> list[Finding]:
    """The findings that no comment ignores and, under `strict`, the comments in `checked` that do nothing."""
    kept = []
    used: set[tuple[Path, _Ignore, str]] = set()
    for finding in findings:
        source = _source(workspace, finding.span.path)
        ignores = _covering(source, finding.span, finding.code) if source else []
        used.update((holder.path, ignore, finding.code) for holder, ignore in ignores)
        if not ignores:
            kept.append(finding)
    if config.strict and config.enables(UNUSED):
        # Where the analysis fell short, a comment may be needed for what it did not see.
        incomplete = {finding.span.path for finding in kept if finding.code == "analysis-limit"}
        for path in checked:
            source = _source(workspace, path)
            if source and path not in incomplete and _parses(source):
                kept += _unused(source.whole if source.is_notebook else source, config, used)
    return kept


def is_suppressed(source: Source, span: Span, code: str | None) -> bool:
    """Whether a comment ignores a rule, or with None any rule, on a line of the span.

    A whole-file comment that names rules speaks only for those, so it does not count for None.
    """
    return any(
        code is not None or not ignore.whole_file or ignore.codes is None
        for _, ignore in _covering(source, span, code)
    )


def ignore_edit(source: Source, finding: Finding) -> Edit:
    """The edit that makes a comment ignore a finding."""
    for holder, ignore in _covering(source, finding.span, None):
        if ignore.codes is not None and not ignore.whole_file:
            at = ignore.end - 1
            return holder.edit(at, at, ", " * bool(ignore.codes) + finding.code)
    source = _holders(source, finding.span)[-1]
    start, end = source.offsets_of(finding.span)
    breaks = [mark for mark in scan(source.text) if mark.kind != "comment" and mark.start >= start]
    # A line that ends inside a string or in a backslash cannot take a comment, but the statement's last can.
    row = source.span_between(end, end).start.row
    own = next((mark.start for mark in breaks), len(source.text))
    if source.span_between(own, own).start.row > row:
        own = next((mark.start for mark in breaks if mark.kind == "end"), len(source.text))
    at = len(source.text[:own].rstrip(" \t"))
    return source.edit(at, at, f"  # tapefix: ignore[{finding.code}]")


def _source(workspace: Workspace, path: Path) -> Source | None:
    """The file, if it may have an ignore comment."""
    try:
        return workspace.source(path) if b"tapefix:" in workspace.data(path) else None
    except Unreadable:
        return None


def _parses(source: Source) -> bool:
    try:
        return source.tree is not None and not source.problems
    except Unreadable:
        return False


def _holders(source: Source, span: Span) -> list[Source]:
    """The texts whose comments speak for a span: its file, and the module that its cell writes, if any."""
    modules = source.whole.modules.values()
    written = [each for each in modules if each.span_between(*each.offsets_of(span)).cell == span.cell]
    return [source.whole, *written]


def _covering(source: Source, span: Span, code: str | None) -> list[tuple[Source, _Ignore]]:
    return [
        (holder, ignore)
        for holder in _holders(source, span)
        for ignore in _ignores(holder)
        if ignore.covers(*holder.offsets_of(span), code)
    ]


def _ignores(source: Source) -> tuple[_Ignore, ...]:
    if source not in _parsed:
        _parsed[source] = tuple(_read(source.text)) if "tapefix:" in source.text else ()
    return _parsed[source]


@dataclass
class _Line:
    """Text up to a line end that is outside strings and follows no backslash."""

    start: int
    end: int
    comment: Mark | None
    has_code: bool
    ends_statement: bool


def _lines(text: str) -> Iterator[_Line]:
    start, comment = 0, None
    for mark in [*scan(text), Mark("end", len(text), len(text) + 1)]:
        if mark.kind == "comment":
            comment = mark
            continue
        has_code = bool(text[start : (comment or mark).start].strip())
        yield _Line(start, mark.end, comment, has_code, mark.kind == "end")
        start, comment = mark.end, None


def _read(text: str) -> Iterator[_Ignore]:
    lines = list(_lines(text))
    for index, line in enumerate(lines):
        for found in _DIRECTIVE.finditer(text, line.comment.start, line.comment.end) if line.comment else ():
            codes = None if found[2] is None else tuple(found[2].replace(",", " ").split())
            yield _Ignore(*found.span(), *_reach(lines, index), codes, bool(found[1]))


def _reach(lines: list[_Line], index: int) -> tuple[int, int]:
    """The offsets that a comment on a line covers.

    Alone on its line it speaks for the next one. On the first or last line of a statement it covers
    the whole statement, since a formatter may move it to either.
    """
    while not lines[index].has_code and lines[index].comment and index + 1 < len(lines):
        index += 1
    first = last = index
    while first > 0 and not lines[first - 1].ends_statement:
        first -= 1
    while not lines[last].ends_statement:
        last += 1
    if index not in (first, last):
        first = last = index
    return lines[first].start, lines[last].end


def _unused(source: Source, config: Config, used: set[tuple[Path, _Ignore, str]]) -> Iterator[Finding]:
    decidable = {code for code in NAMES if config.enables(code) and code not in _FOUND_BY_RUNNING}
    for ignore in _ignores(source):
        span = source.span_between(ignore.start, ignore.end)
        if is_suppressed(source, span, UNUSED):
            continue
        where = "in this file" if ignore.whole_file else "on this line"
        if not ignore.codes:
            needed = any((source.path, ignore, code) in used for code in NAMES)
            if not needed and (ignore.codes == () or all(map(config.enables, NAMES))):
                yield Finding(UNUSED, "warning", f"the comment ignores nothing {where}", span, "Remove it.")
        for code in ignore.codes or ():
            if code not in NAMES:
                yield Finding(UNUSED, "warning", unknown("rule", code, NAMES), span, "Correct or remove it.")
            elif code in decidable and (source.path, ignore, code) not in used:
                advice = "Remove the comment." if ignore.codes == (code,) else f"Remove `{code}` from it."
                yield Finding(UNUSED, "warning", f"there is no `{code}` to ignore {where}", span, advice)
