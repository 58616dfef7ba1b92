"""`tapefix verify`: run a program without and with its repairs, and say whether they stand."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.config import Config
from tapefix.findings import Finding, Position, Span, TapefixError
from tapefix.project import Project
from tapefix.report.display import count, paint, place, printable
from tapefix.report.terminal import emit, wants_color
from tapefix.rules import CUTS, TIDYING
from tapefix.runtime.comparison import Comparison, Proof, compare
from tapefix.runtime.launch import Ending, Program
from tapefix.runtime.pending import Pending, find_repairs
from tapefix.runtime.recorded.judging import judge_records
from tapefix.runtime.trials import Trials, interruptible
from tapefix.sources import Workspace

if TYPE_CHECKING:
    from tapefix.runtime.probe.measurement import Measurement
    from tapefix.runtime.probe.schedule import Appointment


@dataclass(frozen=True)
class _Tape:
    """A gradient call, as placed without the repairs, and how it compares."""

    appointment: Appointment
    comparison: Comparison


def verify(
    program: Program,
    config: Config,
    paths: Sequence[Path],
    *,
    seed: int,
    show_output: bool,
    sandbox: bool,
    color: str,
) -> int:
    """Print the comparison of the program's pending repairs, and return the exit status."""
    program.interpreter()
    with interruptible():
        pending = find_repairs(program, config, paths)
        lines, stands = ["There is no repair to verify, so nothing was run."], not pending.left
        if pending.repaired:
            trials = Trials(program, seed, show_output, sandbox)
            lines, stands = prove(trials, pending, wants_color(sys.stdout, color))
    emit("".join(f"{line}\n" for line in [*lines, *_left(pending.left)]), sys.stdout)
    return int(not stands)


def prove(trials: Trials, pending: Pending, color: bool = False) -> tuple[list[str], bool]:
    """Run the program twice. Returns the lines of the report, and whether every repair is confirmed."""
    texts = {str(source.path): source.text for source, _ in pending.changes}
    discovery = {"texts": texts, "marks": pending.marks, "demands": pending.demands}
    before = trials.run("Run 1 of 2, without the repairs", discovery)
    tapes, faults = _compare_with_repairs(trials, pending, before)
    proofs = [_proof(index, finding, tapes) for index, finding in enumerate(pending.repaired)]

    lines = [line for tape in tapes for line in _described(tape, pending, color)]
    measured = {index for tape in tapes for index in tape.appointment["repairs"]}
    for index, finding in enumerate(pending.repaired):
        if index not in measured:
            ran = index in before.results.get("reached", ())
            lead = "not reached under its tape" if ran else "never reached"
            lines.append(f"{lead}: the repair at {place(finding.span)} ({finding.code})")
    for detach in pending.detaches:
        lines.append(f"undoes a detach: {place(detach.span)}  `{printable(detach.code)}`")
    if pending.detaches:
        lines.append("No run can tell whether a detach was meant. If it was, write `tf.stop_gradient` there.")
    if before.failure and not all(proofs):
        lines.append(printable(f"Without the repairs the program {before.failure}"))
    lines += map(printable, faults)

    rejected = {tuple(tape.appointment["site"]) for tape in tapes if tape.comparison.faults}
    if rejected or faults:
        whose = f" of {count(len(rejected), 'tape')}" if rejected else ""
        return [*lines, f"Rejected the repairs{whose}."], False
    return [*lines, *_closing(proofs, tapes)], all(proofs)


def _compare_with_repairs(trials: Trials, pending: Pending, before: Ending) -> tuple[list[_Tape], list[str]]:
    """Make the second run, if there is anything to measure. Returns the tapes and the program's faults."""
    calls: list[tuple[Appointment, Measurement | None]] = [
        (measurement["appointment"], measurement) for measurement in before.results.get("measurements", ())
    ]
    if before.failure:
        calls += [
            (appointment, None) for appointment in _beyond_failure(pending, [call for call, _ in calls])
        ]
    if not calls:
        return [], []
    plan = [_moved(appointment, pending) for appointment, _ in calls]
    texts = {str(source.path): source.text for _, source in pending.changes}
    after = trials.run("Run 2 of 2, with the repairs", {"texts": texts, "plan": plan})
    found = {_key(each["appointment"]): each for each in after.results.get("measurements", ())}
    tapes = [
        _Tape(appointment, compare(old, new := found.get(_key(planned)), _still_found(new, pending)))
        for (appointment, old), planned in zip(calls, plan, strict=True)
        if old or _key(planned) in found
    ]
    # A program that fails in the same way without the repairs says nothing against them.
    faults = [f"With the repairs the program {after.failure}"] * (after.failure not in ("", before.failure))
    if error := after.results.get("untraceable"):
        faults.append(f"With the repairs a `tf.function` cannot be traced: {error}")
    return tapes, faults


def _beyond_failure(pending: Pending, measured: list[Appointment]) -> Iterator[Appointment]:
    """The first calls of the tapes that the program died before, to see if the repairs get further."""
    done = {index for appointment in measured for index in appointment["repairs"]}
    taken = {_key(appointment)[:2] for appointment in measured}
    waiting: dict[tuple[str, int], list[int]] = {}
    for demand in pending.demands:
        if demand["site"] and demand["repair"] not in done:
            waiting.setdefault(demand["site"], []).append(demand["repair"])
    for (path, row), repairs in waiting.items():
        if (Path(path).resolve(), row) not in taken:
            yield {"site": (path, row), "turn": 0, "first_turn": 0, "repairs": sorted(set(repairs))}


def _still_found(measurement: Measurement | None, pending: Pending) -> list[Finding]:
    if measurement is None or measurement["record"] is None:
        return []
    workspace = Workspace().with_sources(source for _, source in pending.changes)
    judged = judge_records([measurement["record"]], (), Project.of_a_run(workspace, Config()))
    # A term behind an obstacle was not the repair's to restore.
    return [each for each in judged.findings if each.code in CUTS or each not in judged.presumed]


def _key(appointment: Appointment) -> tuple[Path, int, int]:
    return Path(appointment["site"][0]).resolve(), appointment["site"][1], appointment["turn"]


def _moved(appointment: Appointment, pending: Pending) -> Appointment:
    site = pending.site_after(appointment["site"])
    if site is None:
        raise TapefixError(f"cannot find the call at {_place(appointment)} in the repaired program")
    return {**appointment, "site": site}


def _proof(index: int, finding: Finding, tapes: list[_Tape]) -> Proof:
    """The most that any tape shows of a repair. One that is to restore a gradient must change one."""
    own = [tape.comparison for tape in tapes if index in tape.appointment["repairs"]]
    if finding.code not in TIDYING and own and all(comparison.idle for comparison in own):
        comparison = own[0]
        if comparison.proof is Proof.GRADIENT:
            comparison.doubts.append(f"the repair at {place(finding.span)} makes no difference to this step")
        elif not comparison.faults:
            comparison.reject("the repair leaves the gradient as it was")
        return Proof.NOTHING
    exercised = [comparison for comparison in own if finding.code in TIDYING or not comparison.idle]
    return max((comparison.proof for comparison in exercised), default=Proof.NOTHING)


def _place(appointment: Appointment) -> str:
    path, row = appointment["site"]
    return place(Span(Path(path), Position(row, 1), Position(row, 1)))


def _described(tape: _Tape, pending: Pending, color: bool) -> Iterator[str]:
    turn, result = tape.appointment["turn"], tape.comparison
    yield paint(f"tape at {_place(tape.appointment)}" + f", call {turn + 1:,}" * bool(turn), "bold", color)
    for finding in (pending.repaired[index] for index in tape.appointment["repairs"]):
        yield f"  {'repair':<19}{place(finding.span)}  {printable(finding.message)}"
    for heading, text in result.rows:
        yield f"  {heading:<19}{printable(text)}"
    for word, style, reasons in (("rejected", "error", result.faults), ("note", "note", result.doubts)):
        for reason in reasons:
            yield f"  {paint(f'{word:<19}', style, color)}{printable(reason)}"
    yield ""


def _closing(proofs: list[Proof], tapes: list[_Tape]) -> Iterator[str]:
    """What was measured, and no more."""
    if whole := proofs.count(Proof.GRADIENT):
        sites = {tuple(t.appointment["site"]) for t in tapes if t.comparison.proof is Proof.GRADIENT}
        where = count(len(sites), "tape")
        yield f"Confirmed the loss and the gradient of {count(whole, 'repair')} on {where}."
    if partly := proofs.count(Proof.LOSS):
        yield (
            f"Confirmed only the loss of {count(partly, 'repair')}: "
            "a gradient flows, but finite differences could not check its value."
        )
    if rest := proofs.count(Proof.NOTHING):
        yield f"Could not confirm {count(rest, 'repair')}."


def _left(findings: Sequence[Finding]) -> Iterator[str]:
    if unsafe := sum(
        finding.fix is not None and finding.fix.applicability == "unsafe" for finding in findings
    ):
        yield f"Left out {count(unsafe, 'unsafe repair')}; --unsafe-fixes includes such repairs."
    if rest := len(findings) - unsafe:
        yield f"{count(rest, 'finding')} would remain; `tapefix` on the same files says why."
