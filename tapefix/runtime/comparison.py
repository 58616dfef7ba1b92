"""Judges one tape from its measurements without and with the repairs."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tapefix.report.display import place
from tapefix.runtime.observed import to_span

if TYPE_CHECKING:
    from tapefix.runtime.probe.measurer import Measurement

# A repair may compute in float32 what NumPy did in float64.
_LOSS_TOLERANCE = 5e-4
_SLOPE_TOLERANCE = 0.02


@dataclass
class Comparison:
    """`rows` are headings with their text. The repair stands if there are no `faults`.

    `doubts` are what could not be checked.
    """

    rows: list[tuple[str, str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def compare(before: Measurement | None, after: Measurement, *, restores: bool) -> Comparison:
    """Compare a tape. `restores` says that its repairs claim to bring a lost gradient back."""
    result = Comparison()
    _compare_losses(before, after, result)
    _compare_gradients(before, after, result)
    # Under `tf.function` a repair may only be there to let the function be traced.
    idle = restores and not after["traced"] and before is not None and _same_gradient(before, after)
    _compare_slopes(after, idle, result)
    return result


def _loss(measurement: Measurement | None) -> str:
    if measurement is None:
        return "not reached"
    size = sum(math.prod(shape) for shape in measurement["shapes"])
    return f"{measurement['total']:.7g}" + (f" (sum of {size:,})" if size != 1 else "")


def _compare_losses(before: Measurement | None, after: Measurement, result: Comparison) -> None:
    if before is None:
        remark = "nothing to compare"
        result.doubts.append("the program does not get this far without the repairs")
    elif before["shapes"] != after["shapes"]:
        remark = f"its shape changed from {_shapes(before)} to {_shapes(after)}"
        result.faults.append("the loss changed")
    elif not math.isfinite(before["total"]) and not math.isfinite(after["total"]):
        remark = "nothing to compare"
        result.doubts.append("the loss is not finite")
    elif _same_loss(before, after):
        remark = "unchanged"
    elif after["influenced"]:
        remark = "not comparable"
        result.doubts.append("the program had already used a repaired gradient, which may change this loss")
    else:
        remark = "changed"
        result.faults.append("the loss changed")
    result.rows.append(("loss", f"{_loss(before)} -> {_loss(after)}, {remark}"))


def _shapes(measurement: Measurement) -> str:
    return ", ".join(str(tuple(shape)) for shape in measurement["shapes"])


def _same_loss(before: Measurement, after: Measurement) -> bool:
    floor = 1e-7 + 1e-5 * max(map(abs, before["values"]), default=0.0)
    size = sum(math.prod(shape) for shape in before["shapes"])
    pairs = [(old, new, floor) for old, new in zip(before["values"], after["values"], strict=True)]
    if len(pairs) < size:
        pairs.append((before["total"], after["total"], floor * size))
    return all(math.isclose(old, new, rel_tol=_LOSS_TOLERANCE, abs_tol=slack) for old, new, slack in pairs)


def _nones(measurement: Measurement | None) -> str:
    if measurement is None:
        return "not reached"
    return (
        "the call raises" if measurement["raised"] else f"{measurement['none']} of {measurement['sources']}"
    )


def _compare_gradients(before: Measurement | None, after: Measurement, result: Comparison) -> None:
    errors = [seen for seen in after["findings"] if seen["severity"] == "error"]
    lost = after["raised"] or errors or after["none"] == after["sources"]
    remark = ", which the loss does not use or stops on purpose" if after["none"] and not lost else ""
    result.rows.append(("None gradients", f"{_nones(before)} -> {_nones(after)}{remark}"))
    if lost:
        causes = [f": {seen['message']} ({place(to_span(seen['place']))} as repaired)" for seen in errors]
        result.faults.append("a gradient is still lost" + "".join(causes[:1]))
    elif after["slope"] is not None and not math.isfinite(after["slope"]) and math.isfinite(after["total"]):
        result.faults.append("the repaired gradient is not finite")


def _same_gradient(before: Measurement, after: Measurement) -> bool:
    old, new = before["slope"], after["slope"]
    return old is not None and new is not None and math.isclose(old, new, rel_tol=1e-6)


def _compare_slopes(after: Measurement, idle: bool, result: Comparison) -> None:
    slope, estimates = after["slope"], list(zip(after["differences"], after["noise"], strict=False))
    # Large steps suffer from curvature and small ones from rounding, so trust only where two steps agree.
    steady = [
        (fine, _SLOPE_TOLERANCE * abs(fine) + noise)
        for (coarse, _), (fine, noise) in zip(estimates, estimates[1:], strict=False)
        if abs(coarse - fine) <= _SLOPE_TOLERANCE * abs(fine) + noise
    ]
    matching = [
        value for value, _ in estimates if slope and abs(value - slope) <= _SLOPE_TOLERANCE * abs(slope)
    ]
    if slope is None or not estimates:
        text = f"not made: {after['no_differences']}"
    elif matching:
        closest = min(matching, key=lambda value: abs(value - slope))
        text = f"{closest:.4g} against the gradient's {slope:.4g}, agrees"
        idle = False
    elif not steady or any(abs(value - slope) <= slack for value, slack in steady):
        text = "not made: the loss is too rough or too coarsely rounded here"
    else:
        text = f"{steady[0][0]:.4g} against the gradient's {slope:.4g}, differs"
        if after["detached"] is None:
            result.faults.append("the gradient disagrees with finite differences")
        else:
            where = place(to_span(after["detached"]))
            result.doubts.append(
                f"part of the loss stays detached at {where} as repaired; check that you mean it"
            )
    if idle and not result.faults:
        result.faults.append("the repair leaves the gradient as it was")
    result.rows.append(("finite difference", text))
