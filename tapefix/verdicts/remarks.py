"""What makes silence informative: calls that may hide a cut, and why each NumPy call was left alone."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tapefix import limits
from tapefix.findings import Remark, Span
from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.tapes import Graph
from tapefix.graph.values import TENSORS, Kind, Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import remark_on, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.obstacles import MERELY_CHOOSES
from tapefix.verdicts.paths import MAYBE, Basis, Paths, is_vague_weights
from tapefix.verdicts.steps import RESTORABLE, Step

_ARITHMETIC = (Op.WRAP, Op.OPERATOR, Op.HOLD, Op.INDEX, Op.ELEMENT)


def hidden_cuts(judgement: Judgement) -> Iterator[Remark]:
    """Unresolved calls that every path crosses, and whose result has to be made a tensor again.

    Also a target that does not depend on its sources, which only a run can make a finding.
    """
    paths = judgement.paths
    if _is_disconnected(judgement):
        query = judgement.query
        message = f"{target_of(judgement)} does not seem to depend on {query.sources_phrase} at all"
        message += "; `tapefix run` can tell for sure"
        if any(source.op is Op.MODEL for source in paths.sources):
            message += (
                ". If both come from one network, get them from one pass, "
                "with `keras.Model(model.inputs, [layer.output, model.output])`"
            )
        yield Remark(query.frame.module.source.span(query.node), message)
    wraps = [value for value in paths.nodes if converter_of(value) is Converter.CONVERT_TO_TENSOR]
    wrapped = paths.ancestors(wraps, lambda link: link.user.op in _ARITHMETIC)
    calls = (value for value in reversed(paths.nodes) if value in wrapped and value.op is Op.OPAQUE)
    suspects = (call for call in calls if Tag.FORWARD in call.tags and paths.reach[call] > MAYBE)
    for call in islice(suspects, limits.SUSPECT_CALLS):
        if _is_on_every_path(paths, call):
            yield remark_on(
                call,
                f"{spelled(call)} could not be followed, and its result is converted to a tensor: "
                f"if it leaves TensorFlow, {target_of(judgement)} has no gradient",
            )


def _is_disconnected(judgement: Judgement) -> bool:
    """Whether all the code behind a target was followed, and none of it uses a source."""
    paths, query = judgement.paths, judgement.query
    if paths.basis is Basis.NAMED or query.tape.implicit or query.tape.escaped or not paths.sources:
        return False
    seen = all(value.kind in TENSORS and not is_vague_weights(value) for value in paths.sources)
    unseen = (Op.OPAQUE, Op.REPEAT)
    return seen and paths.target.kind is Kind.TENSOR and not any(value.op in unseen for value in paths.nodes)


def _is_on_every_path(paths: Paths, value: Value) -> bool:
    around = paths.spread(lambda link: link.step in RESTORABLE and link.operand is not value)
    return around[paths.target] <= MAYBE


def excused(judgement: Judgement) -> Iterator[Span]:
    """The breaks that were seen to lie between a source and the target, and to do no harm."""
    for broken in judgement.breaks:
        surest = Basis.CALLED if broken.step is Step.CUT else Basis.NAMED
        if broken.harm < Harm.PARTIAL and judgement.paths.basis <= surest:
            yield broken.value.frame.module.source.span(broken.value.node)


def left_alone(graph: Graph, judgements: list[Judgement]) -> Iterator[Remark]:
    """The reason why each step outside TensorFlow under a tape is no finding."""
    reasons: dict[Value, str] = {}
    reported = set()
    for broken in (broken for judgement in judgements for broken in judgement.breaks):
        for value in (broken.value, *broken.region):
            if broken.harm >= Harm.PARTIAL:
                reported.add(value.node)
            elif broken.reason:
                reasons.setdefault(value, broken.reason)
    feeding = {value for judgement in judgements for value in judgement.paths.nodes}
    dependent = {value for each in judgements for value, mask in each.paths.depends.items() if mask}
    for value in graph.escapes:
        if value.node in reported:
            continue
        if value not in feeding:
            fallback = "its result does not reach a target"
        else:
            fallback = MERELY_CHOOSES if value in dependent else "its inputs do not depend on a source"
        yield remark_on(value, f"{spelled(value)} is left alone: {reasons.get(value, fallback)}")
