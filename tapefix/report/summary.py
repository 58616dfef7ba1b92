"""The last lines of a report: what was checked, found, repaired and withheld, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tapefix.findings import Remark, Report
from tapefix.report.display import count, paint, place, printable
from tapefix.rules import MEASURED, NOT_CHECKED, TIDYING

_NO_CUT = (*NOT_CHECKED, *TIDYING, *MEASURED, "unused-ignore")


class Repaired(NamedTuple):
    """What `--write` did or `--diff` would do. If `chosen`, the user has decided on each finding."""

    findings: int
    files: int
    written: bool
    chosen: bool = False


def remarks(report: Report, color: bool) -> Iterator[str]:
    """A line for each NumPy call left alone and each call that may hide a cut."""
    for kind, listed in (("info", report.left_alone), ("note", report.notes)):
        for remark in listed:
            where = paint(place(remark.span, column=True), "bold", color)
            yield f"{where}: {paint(kind, 'note', color)}: {printable(remark.message)}"


def summary_lines(report: Report, repaired: Repaired | None = None) -> Iterator[str]:
    """The counts of a report, which is what remains after `repaired`."""
    codes = [finding.code for finding in report.findings]
    unchecked = sum(code in NOT_CHECKED for code in codes)
    cuts = sum(code not in _NO_CUT for code in codes)
    others = len(codes) - cuts - unchecked
    if not report.files and not codes:
        yield "Found no Python file or notebook to check." + skipped(report.skipped)
        return
    gaps = f", with {count(unchecked, 'gap')} listed above" if unchecked else ""
    yield f"Checked {count(report.files, 'file')}{gaps}.{skipped(report.skipped)}"

    found = count(cuts, "cut") + (f" and {count(others, 'other finding')}" if others else "")
    followed = report.tapes - report.unchecked_tapes
    tapes = f" in {count(followed, 'tape')}" if followed else ""
    if repaired and repaired.findings:
        done = f"{count(repaired.findings, 'finding')} in {count(repaired.files, 'file')}"
        verb = "Settled" if repaired.chosen else "Repaired"
        yield f"{verb} {done}." if repaired.written else f"The patch repairs {done}; --write applies it."
        remain = ("remain" + "s" * (cuts == 1 and not others)) if repaired.written else "would remain"
        left = f"{found[0].upper()}{found[1:]} {remain}{tapes}."
    elif followed or cuts + others:
        left = f"Found {found}{tapes}."
    elif report.unchecked_tapes:
        left = ""
    else:
        left = "Found no tapes, so no gradient was checked. If the tape is elsewhere, use --loss FILE:NAME."
    if left:
        yield " ".join([left, *_repairable(report, repaired, cuts)])
    if missed := report.unchecked_tapes:
        was = "was" if missed == 1 else "were"
        yield f"{count(missed, 'tape')} {was} not checked, because the analysis could not follow the code."
    if not cuts and not (repaired and repaired.findings and not repaired.written):
        yield "If a gradient is still None, `tapefix run SCRIPT` watches the program and says why."


def skipped(code: Sequence[Remark]) -> str:
    """A sentence, after a space, on the notebooks and cells that are not Python. Empty if there are none."""
    cells = sum(remark.span.cell is not None for remark in code)
    numbers = ((len(code) - cells, "notebook"), (cells, "cell"))
    listed = " and ".join(count(number, noun) for number, noun in numbers if number)
    return listed and f" Skipped {listed} that {'is' if len(code) == 1 else 'are'} not Python."


def _repairable(report: Report, repaired: Repaired | None, cuts: int) -> Iterator[str]:
    kinds = [finding.fix.applicability for finding in report.findings if finding.fix]
    safe, unsafe = kinds.count("safe"), kinds.count("unsafe")
    if repaired is None:
        if safe:
            yield f"{safe:,} can be repaired with --write."
        if unsafe:
            yield f"{unsafe:,}{' more' * bool(safe)} can be repaired with --write --unsafe-fixes."
    elif not repaired.chosen:
        if unsafe:
            yield f"Withheld {count(unsafe, 'unsafe repair')}; add --unsafe-fixes to include {_them(unsafe)}."
        if safe:
            yield f"Withheld {count(safe, 'repair')} that would edit files outside the given paths."
    if cuts and not kinds:
        yield f"{'It has no' if cuts == 1 else 'None has an'} automatic repair."


def _them(number: int) -> str:
    return "it" if number == 1 else "them"
