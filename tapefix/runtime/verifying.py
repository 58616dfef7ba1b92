"""`tapefix verify`: run a program without and with its repairs, and say whether they stand."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tapefix.config import Config
from tapefix.findings import Finding, TapefixError
from tapefix.report.display import count, paint, place, printable
from tapefix.report.terminal import emit, wants_color
from tapefix.runtime.comparison import Comparison, compare
from tapefix.runtime.launch import Ending, Program, launch
from tapefix.runtime.pending import Pending, find_repairs

_TIDYING = ("redundant-round-trip", "redundant-conversion", "keras-watch")


def verify(
    program: Program, config: Config, paths: Sequence[Path], *, seed: int, show_output: bool, color: str
) -> int:
    """Print the comparison of the program's pending repairs, and return the exit status."""
    program.interpreter()
    pending = find_repairs(program, config, paths)
    if pending.tapes:
        lines, stands = prove(program, pending, seed, show_output, wants_color(sys.stdout, color))
    else:
        lines = [*map(_never_reached, pending.repaired), "There is no repair to verify, so nothing was run."]
        stands = not pending.left and not pending.repaired
    emit("".join(f"{line}\n" for line in [*lines, *_left(pending.left)]), sys.stdout)
    return int(not stands)


def prove(
    program: Program, pending: Pending, seed: int = 0, show_output: bool = False, color: bool = False
) -> tuple[list[str], bool]:
    """Run the program twice. Returns the lines of the report, and whether the repairs stand."""
    before, after = (_measure(program, pending, repaired, seed, show_output) for repaired in (False, True))
    lines: list[str] = []
    compared: list[Comparison] = []
    measured: set[Finding] = set()
    for index, tape in enumerate(pending.tapes):
        old, new = (run.results.get("measurements", {}).get(str(index)) for run in (before, after))
        if new is not None:
            measured.update(tape.findings)
            result = compare(old, new, restores=any(f.code not in _TIDYING for f in tape.findings))
        elif old is not None:
            result = Comparison(faults=["only the program without the repairs gets this far"])
        else:
            continue
        compared.append(result)
        lines.append(paint(f"tape at {place(tape.span)}", "bold", color))
        lines += [f"  {'repair':<19}{place(f.span)}  {printable(f.message)}" for f in tape.findings]
        lines += [*_described(result, color), ""]

    # The marks are in the text before, so they say nothing of what lies beyond a crash of that run.
    ran = {pending.repaired[index] for index in before.results.get("reached", ())}
    unreached = [f for f in pending.repaired if f not in measured or (f not in ran and not before.failure)]
    lines += map(_never_reached, unreached)
    faults = [f"With the repairs the program {after.failure}"] if after.failure else []
    if error := after.results.get("untraceable"):
        faults.append(f"With the repairs a `tf.function` cannot be traced: {error}")
    failed = sum(bool(result.faults) for result in compared)
    if failed or faults:
        closing = "Rejected the repairs" + (f" of {count(failed, 'tape')}." if failed else ".")
    elif len(unreached) == len(pending.repaired):
        closing = "The run reached no repair, so nothing is confirmed."
    else:
        closing = f"Confirmed {count(len(pending.repaired) - len(unreached), 'repair')}"
        doubted = sum(bool(result.doubts) for result in compared)
        closing += f" on {count(len(compared), 'tape')}" + (f", {doubted} only in part." if doubted else ".")
    lines += [*map(printable, faults), closing]
    return lines, not (failed or faults) and len(unreached) < len(pending.repaired)


def _measure(program: Program, pending: Pending, repaired: bool, seed: int, show_output: bool) -> Ending:
    settings = {
        "repaired": repaired,
        "seed": seed,
        "texts": {str(after.path): after.text for _, after in pending.changes if repaired},
        "marks": [] if repaired else [(str(f.span.path), f.span.start.row) for f in pending.repaired],
        "tapes": [
            (str(tape.span.path), *(tape.after if repaired else tape.before)) for tape in pending.tapes
        ],
    }
    environment = {"PYTHONHASHSEED": str(seed), "PYTHONDONTWRITEBYTECODE": "1"}
    ending = launch(program, settings, quiet=not show_output, environment=environment)
    if problem := ending.results.get("problem"):
        raise TapefixError(problem)
    return ending


def _described(result: Comparison, color: bool) -> Iterator[str]:
    for heading, text in result.rows:
        yield f"  {heading:<19}{printable(text)}"
    for word, style, reasons in (("rejected", "error", result.faults), ("note", "note", result.doubts)):
        for reason in reasons:
            yield f"  {paint(f'{word:<19}', style, color)}{printable(reason)}"


def _never_reached(finding: Finding) -> str:
    return f"never reached: the repair at {place(finding.span)} ({finding.code})"


def _left(findings: Sequence[Finding]) -> Iterator[str]:
    if unsafe := sum(
        finding.fix is not None and finding.fix.applicability == "unsafe" for finding in findings
    ):
        yield f"Left out {count(unsafe, 'unsafe repair')}; --unsafe-fixes includes such repairs."
    if rest := len(findings) - unsafe:
        yield f"{count(rest, 'finding')} would remain; `tapefix` on the same files says why."
