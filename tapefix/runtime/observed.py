"""Judges what the probe observed, and gives the report that the static check gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tapefix import limits
from tapefix.config import Config
from tapefix.driver.running_notebook import RunningNotebook
from tapefix.findings import Finding, Remark, Report
from tapefix.project import Project
from tapefix.report.display import count
from tapefix.report.layers import Gradient, Health, Weight
from tapefix.rules import broadcast_loss, non_finite_gradient, untrained_variable, zero_gradient
from tapefix.runtime.alongside import Executed, Row, rows_of, with_static
from tapefix.runtime.cells import with_cell_repairs
from tapefix.runtime.recorded.judging import judge_records, records_in
from tapefix.sources import Workspace
from tapefix.suppressions import apply_suppressions
from tapefix.verdicts.measured.crashes import explain_crash
from tapefix.verdicts.measured.run import Run, Series, to_span


@dataclass(frozen=True)
class Observed:
    """The report of a run, and the gradients that it measured. `gaps` are the notes on what it could not."""

    report: Report
    gradients: tuple[Gradient, ...]
    gaps: tuple[Remark, ...]
    examined: int

    @property
    def summary(self) -> str:
        """What was checked, and how many findings came of it."""
        report = self.report
        if report.failure:
            return f"tapefix {report.failure}"
        found = f"Found {count(len(report.findings), 'problem')}."
        if not report.tapes:
            return f"Saw no tape. {found}" if report.findings else _NO_TAPE
        if not self.examined and not report.findings:
            return "No gradient was taken from a tape that was opened here, so none was checked."
        return f"Watched {count(report.tapes, 'tape')}{self._checked()}. {found}"

    def _checked(self) -> str:
        measured = [gradient for gradient in self.gradients if gradient.steps]
        best: dict[object, Weight] = {}
        for weight in sorted((w for each in measured for w in each.weights), key=lambda w: w.health.rank):
            best[weight.identity] = weight
        if not best:
            return ""
        states = [weight.health for weight in best.values()]
        noun = "weight" if all(isinstance(key, int) for key in best) else "source"
        steps = count(max(gradient.steps for gradient in measured), "step")
        fine = f"{states.count(Health.FINE):,} of {count(len(states), noun)}"
        text = f": the gradient was finite and non-zero in {fine}"
        others = [
            f"{each.value} in {states.count(each):,}"
            for each in Health
            if each in states and each is not Health.FINE
        ]
        text += f" over {steps}" + f" ({', '.join(others)})" * bool(others)
        skipped = max((weight.spoiled for weight in best.values() if weight.health is Health.FINE), default=0)
        return text + (f", apart from {count(skipped, 'step')} of overflow" if skipped else "")


_NO_TAPE = "Saw no tape, so no gradient was checked."


def judge(
    results: Mapping[str, Any], config: Config, workspace: Workspace, *, final: bool = True
) -> Observed:
    """The findings that settings and ignore comments let through; unless `final`, only the settled ones."""
    project = Project.of_a_run(workspace, config)
    run = Run(results, project)
    trained = set(results.get("trained", ())) if final else None
    judged = judge_records(records_in(results).values(), trained, project)
    crash = results.get("exception") and explain_crash(results["exception"])
    seen = [*judged.findings, *([crash] if crash else [])]
    measured = [*non_finite_gradient.observe(run, final=final), *broadcast_loss.observe(run)]
    if final:
        cut = {row for each in seen for row in rows_of(each.span)}
        measured += [each for each in zero_gradient.observe(run) if cut.isdisjoint(rows_of(each.span))]
        measured += untrained_variable.observe(run)
    first = {(each.code, each.span): each for each in reversed([*seen, *measured])}
    findings = list(reversed(first.values()))
    if findings or final:
        ran = [to_span(place) for place in results.get("ran", ())]
        escaped = {row for place in results.get("escapes", ()) for row in rows_of(to_span(place))}
        findings = with_static(
            findings, judged.presumed, Executed(ran, escaped, _sound_rows(run)), config, workspace
        )
    if notebook := RunningNotebook.current():
        findings = list(with_cell_repairs(findings, notebook, config))
    findings = apply_suppressions(
        [each for each in findings if config.enables(each.code)], workspace, config, ()
    )
    if any(each.code == non_finite_gradient.CODE for each in findings):
        from tapefix.runtime.mending import with_repairs

        findings = with_repairs(findings, run, config)

    gaps = tuple(dict.fromkeys([*judged.gaps, *filter(None, map(_gap, run.series))]))
    notes = (*judged.notes, *gaps) if final else ()
    report = Report(tuple(findings), 0, results.get("tapes", 0), notes, failure=results.get("problem", ""))
    gradients = tuple(_gradient(series, findings) for series in run.series if series.steps)
    return Observed(report, gradients, gaps, results.get("gradients", 0))


def _sound_rows(run: Run) -> set[Row]:
    sound = {
        each for each in run.series if each.steps and all(each.variables) and min(map(min, each.history)) >= 0
    }
    doubtful = {row for each in run.series if each not in sound for row in rows_of(each.span)}
    return {row for each in sound for row in rows_of(each.span)} - doubtful


def _gap(series: Series) -> Remark | None:
    if series.unmeasured and not series.steps:
        return Remark(series.span, f"the values of this gradient were not measured: {series.unmeasured}")
    if series.snapshots and series.snapshots[0].failure and series.first is None:
        reason = series.snapshots[0].failure
        return Remark(
            series.span, f"only the norms of this gradient were measured, not its operations: {reason}"
        )
    return None


def _gradient(series: Series, findings: list[Finding]) -> Gradient:
    own = [
        each
        for each in findings
        if any(rows_of(series.span) & rows_of(span) for span in (each.span, *(r.span for r in each.related)))
    ]
    is_spoiled = series.last_finite < series.steps or any(
        each.code == non_finite_gradient.CODE for each in own
    )
    weights = []
    for at, name in enumerate(series.names):
        peak, spoiled = series.peaks[at], series.spoiled[at]
        health = Health.NONE if peak < 0 else Health.ZERO if peak <= limits.NOISE else Health.FINE
        health = Health.NOT_FINITE if spoiled and (is_spoiled or peak < 0) else health
        identity = series.variables[at] or (series.span, at)
        weights.append(Weight(name, identity, health, tuple(series.history[at]), spoiled))
    return Gradient(
        series.span, series.asker, series.target, series.steps, series.stride, tuple(weights), tuple(own)
    )
