"""What makes silence informative: calls that may hide a cut, and why each NumPy call was left alone."""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.findings import Remark
from tapefix.flow.graph import Graph
from tapefix.flow.values import Op, Value
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE, RESTORABLE


def _remark(value: Value, message: str) -> Remark:
    return Remark(value.frame.module.source.span(value.node), message)


def hidden_cuts(judgement: Judgement) -> Iterator[Remark]:
    """Unresolved calls that every path crosses, and whose result has to be made a tensor again."""
    paths = judgement.paths
    for wrap in paths.nodes:
        if wrap.op is not Op.WRAP or wrap.name != "convert_to_tensor" or paths.reach[wrap] <= MAYBE:
            continue
        arithmetic = (Op.WRAP, Op.OPERATOR, Op.HOLD, Op.INDEX, Op.ELEMENT)
        for call in paths.ancestors([wrap], lambda link: link.user.op in arithmetic):  # noqa: B023
            if call.op is not Op.OPAQUE or "forward" not in call.tags or paths.reach[call] <= MAYBE:
                continue
            around = paths.spread(lambda link: link.step in RESTORABLE and link.operand is not call)
            if around[paths.target] <= MAYBE:
                yield _remark(
                    call,
                    f"{spelled(call)} could not be followed, and its result is converted to a tensor: "
                    f"if it leaves TensorFlow, {target_of(judgement)} has no gradient",
                )


def left_alone(graph: Graph, judgements: list[Judgement]) -> Iterator[Remark]:
    """The reason why each step outside TensorFlow under a tape is no finding."""
    reasons: dict[Value, str | None] = {}
    for judgement in judgements:
        for broken in sorted(judgement.breaks, key=lambda broken: broken.harm):
            for value in (broken.value, *broken.region):
                if broken.harm >= Harm.PARTIAL:
                    reasons[value] = None
                elif broken.reason:
                    reasons.setdefault(value, broken.reason)
    reported = {value.node for value, reason in reasons.items() if reason is None}
    for value in graph.escapes:
        if value.node in reported:
            continue
        near = [judgement.paths for judgement in judgements if value in judgement.paths.inputs]
        if not near:
            fallback = "its result does not reach a target"
        elif any(paths.depends[value] for paths in near):
            fallback = "its result serves only as a mask, an index, a sample or a label"
        else:
            fallback = "its inputs do not depend on a source"
        yield _remark(value, f"{spelled(value)} is left alone: {reasons.get(value) or fallback}")
