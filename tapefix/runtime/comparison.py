"""Judges one gradient call from its measurements without and with the repairs."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tapefix import limits
from tapefix.findings import Finding
from tapefix.report.display import place
from tapefix.verdicts.measured.run import to_span

if TYPE_CHECKING:
    from tapefix.runtime.probe.measurement import Measurement, Slope


class Proof(enum.IntEnum):
    """How much was measured and found right."""

    NOTHING = 0
    LOSS = 1  # it is unchanged and its gradient flows, but the gradient's value was not checked
    GRADIENT = 2


@dataclass
class Comparison:
    """`rows` are headings with their text. `faults` reject the repair, and `doubts` limit its `proof`.

    `idle` says that the gradient is what it was, with no tracing to explain what the repair is for.
    """

    rows: list[tuple[str, str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    proof: Proof = Proof.GRADIENT
    idle: bool = False

    def doubt(self, reason: str, at_most: Proof) -> None:
        self.doubts.append(reason)
        self.proof = min(self.proof, at_most)

    def reject(self, reason: str) -> None:
        self.faults.append(reason)
        self.proof = Proof.NOTHING


def compare(before: Measurement | None, after: Measurement | None, left: list[Finding]) -> Comparison:
    """Compare a call that at least one of the runs has reached. `left` are its findings as repaired."""
    result = Comparison()
    if after is None:
        result.reject("only the program without the repairs gets this far")
        return result
    _compare_losses(before, after, result)
    _compare_gradients(before, after, [each for each in left if each.severity == "error"], result)
    _compare_slopes(after, result)
    result.idle = not after["traced"] and before is not None and _same_gradient(before, after)
    return result


def _loss(measurement: Measurement | None) -> str:
    if measurement is None:
        return "not reached"
    size = sum(math.prod(shape) for shape in measurement["shapes"])
    return f"{measurement['total']:.7g}" + (f" (sum of {size:,})" if size != 1 else "")


def _compare_losses(before: Measurement | None, after: Measurement, result: Comparison) -> None:
    remark = "not compared"
    if before is None:
        result.doubt("the program does not get this far without the repairs", Proof.NOTHING)
    elif before["shapes"] != after["shapes"]:
        remark = f"its shape changed from {_shapes(before)} to {_shapes(after)}"
        result.reject("the loss changed")
    elif not before["values"] or not math.isfinite(before["total"]):
        result.doubt("the loss is no finite number without the repairs", Proof.NOTHING)
    elif _same_loss(before, after):
        remark = "unchanged"
    elif before["influenced"] or after["influenced"]:
        reason = "the program had already used a repaired gradient, which may change this loss"
        result.doubt(reason, Proof.NOTHING)
    else:
        remark = "changed"
        result.reject("the loss changed")
    result.rows.append(("loss", f"{_loss(before)} -> {_loss(after)}, {remark}"))


def _shapes(measurement: Measurement) -> str:
    return ", ".join(str(tuple(shape)) for shape in measurement["shapes"])


def _same_loss(before: Measurement, after: Measurement) -> bool:
    floor = 1e-5 * max(map(abs, before["values"])) or 1e-7
    size = sum(math.prod(shape) for shape in before["shapes"])
    pairs = [(old, new, floor) for old, new in zip(before["values"], after["values"], strict=True)]
    if len(pairs) < size:
        pairs.append((before["total"], after["total"], floor * size))
    return all(
        math.isclose(old, new, rel_tol=limits.LOSS_TOLERANCE, abs_tol=slack) for old, new, slack in pairs
    )


def _nones(measurement: Measurement | None) -> str:
    if measurement is None:
        return "not reached"
    return (
        "the call raises" if measurement["raised"] else f"{measurement['none']} of {measurement['sources']}"
    )


def _compare_gradients(
    before: Measurement | None, after: Measurement, errors: list[Finding], result: Comparison
) -> None:
    lost = after["raised"] or errors or after["none"] == after["sources"]
    remark = ", which the loss does not use or stops on purpose" if after["none"] and not lost else ""
    result.rows.append(("None gradients", f"{_nones(before)} -> {_nones(after)}{remark}"))
    if lost:
        causes = [f": {seen.message} ({place(seen.span)} as repaired)" for seen in errors]
        result.reject("a gradient is still lost" + "".join(causes[:1]))
    elif before is not None and after["none"] > before["none"]:
        result.reject("the repair loses a gradient")
    elif not after["finite"] and math.isfinite(after["total"]):
        result.reject("the repaired gradient is not finite")


def _same_gradient(before: Measurement, after: Measurement) -> bool:
    pairs = zip(before["slopes"], after["slopes"], strict=False)
    same = [math.isclose(old["gradient"], new["gradient"], rel_tol=1e-6) for old, new in pairs]
    return bool(same) and all(same) and before["none"] == after["none"]


def _compare_slopes(after: Measurement, result: Comparison) -> None:
    for slope in after["slopes"]:
        if (estimate := _estimate(slope, after["noise"])) is None:
            continue
        agrees = abs(estimate - slope["gradient"]) <= limits.SLOPE_TOLERANCE * abs(slope["gradient"])
        text = f"{estimate:.4g} against the gradient's {slope['gradient']:.4g}"
        result.rows.append(("finite difference", f"{text}, {'agrees' if agrees else 'differs'}"))
        if not agrees and after["detached"] is None:
            result.reject("the gradient disagrees with finite differences")
        elif not agrees and after["detached"]:
            where = place(to_span(after["detached"]))
            reason = f"part of the loss stays detached at {where} as repaired; check that you mean it"
            result.doubt(reason, Proof.LOSS)
        return
    tried = any(slope["differences"] for slope in after["slopes"])
    reason = (
        "the loss is too flat, too rough or too coarsely rounded here" if tried else after["no_differences"]
    )
    result.rows.append(("finite difference", f"not made: {reason}"))
    result.proof = min(result.proof, Proof.LOSS)


def _estimate(slope: Slope, noise: list[float]) -> float | None:
    """The finite difference that bears the gradient out or refutes it, if one does either."""
    gradient, estimates = slope["gradient"], list(zip(slope["differences"], noise, strict=False))
    closest = min(slope["differences"], key=lambda value: abs(value - gradient), default=math.nan)
    if gradient and abs(closest - gradient) <= limits.SLOPE_TOLERANCE * abs(gradient):
        return closest
    # Large steps suffer from curvature and small ones from rounding, so trust only where two steps agree.
    steady = [
        (fine, limits.SLOPE_TOLERANCE * abs(fine) + rounding)
        for (coarse, _), (fine, rounding) in zip(estimates, estimates[1:], strict=False)
        if abs(coarse - fine) <= limits.SLOPE_TOLERANCE * abs(fine) + rounding
    ]
    return steady[0][0] if steady and all(abs(value - gradient) > slack for value, slack in steady) else None
