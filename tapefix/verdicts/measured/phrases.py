"""The parts that the findings on measured gradients share."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapefix import limits
from tapefix.findings import Related, Span
from tapefix.graph.answers import Answer, Answered
from tapefix.graph.tapes import GradientSource
from tapefix.verdicts.measured.run import Run, Series, Value


def sources(series: Series, positions: Sequence[int]) -> str:
    """Some of a call's sources, by name."""
    names = [series.names[position] for position in positions]
    return f"all {len(names)} sources" if len(names) == len(series.names) > limits.LISTED else _listed(names)


def symptom(query: Answered, lost: Sequence[GradientSource]) -> str:
    """What a call does for some of its sources, as in "gives None for `w`"."""
    if query.raised:
        return "raises, as it is handed something that is no tensor"
    names, whole = _listed([ast.unparse(each.expr) for each in lost if each.expr]), query.sources_code
    if whole and len(lost) == len(query.answers) and not whole.startswith(("[", "(")):
        names = f"all of `{whole}` ({names})" if len(lost) > 1 else f"`{whole}`"
    return f"gives {'None' if query.answers[lost[0]] is Answer.NONE else 'zeros'} for {names}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - limits.LISTED
    listed = [f"`{name}`" for name in names[: limits.LISTED]] + [f"{more} more"] * (more > 0)
    return f"{', '.join(listed[:-1])} and {listed[-1]}" if len(listed) > 1 else "".join(listed)


def during(series: Series) -> str:
    """As in "in each of 400 steps"."""
    return "in the only step" if series.steps == 1 else f"in each of {series.steps:,} steps"


def way_there(series: Series, value: Value) -> list[Related]:
    """The calls from the gradient's function down to a value, if it lies in a callee."""
    calls = [call for call in value.site.calls if call.span not in series.calls[1:]]
    if value.site.layer_made and calls:
        runs = Related(calls[0].span, f"layer `{value.site.layer}` runs here")
        return [runs, *_chain(calls)] if runs.span != series.span else []
    return _chain(calls)


def _chain(calls: list[Related]) -> list[Related]:
    # AutoGraph runs the body of an `if` or a loop as a function of its own.
    kept = [call for at, call in enumerate(calls) if not at or calls[at - 1].message != call.message]
    return kept[::-1] if len(kept) > 1 else []


def beside(run: Run, value: Value, message: str, here: Span) -> list[Related]:
    """A note on a value, unless it lies on the finding's own line or on none."""
    span = run.span(value, here)
    return [] if (span.path, span.start.row) == (here.path, here.start.row) else [Related(span, message)]
