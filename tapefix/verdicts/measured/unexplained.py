"""The sources that TensorFlow gave nothing, though no verdict on the graph says why."""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.findings import Remark
from tapefix.graph.answers import Answer, Answered
from tapefix.graph.tapes import GradientSource
from tapefix.graph.values import Value
from tapefix.mapping.operands import Effect
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.diagnosis import Diagnosis, at_break, at_source, remark_on, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.measured.phrases import symptom
from tapefix.verdicts.sources import history, named, watches_of
from tapefix.verdicts.steps import Step

_FLAT = "not-differentiable"
_SMOOTH = "Differentiate a smooth value from before this step, or use a smooth stand-in."
_CLOSED = {  # by operation: the rule, the reason and the advice
    "gradient": (_FLAT, "the derivative taken here is constant in the source", _SMOOTH),
    "custom_gradient": (
        _FLAT,
        "this custom gradient gives None",
        "Return a gradient for each of its inputs.",
    ),
    "EagerPyFunc": (
        "foreign-call",
        "no gradient comes back through `tf.py_function`",
        "Compute with TensorFlow ops inside it, or give it a gradient with `tf.custom_gradient`.",
    ),
}


def refused(judgement: Judgement, query: Answered) -> Iterator[Diagnosis]:
    """A source that is no tensor, or a step that has no gradient written: the call raises for either."""
    for source, kind in query.strangers.items():
        message = f"{named(judgement, source)} is of type {kind}, not a tensor that the tape has seen"
        advice = "Ask for the gradient of the very tensor that the target was computed from."
        yield at_source(judgement, source, "detached-source", message, help=advice)
    if step := query.refused:
        advice = (step.entry and step.entry.advice) or _SMOOTH
        yield _at(judgement, step, [], _FLAT, f"TensorFlow has no gradient for {spelled(step)}", advice)


def stops(judgement: Judgement, sources: list[GradientSource]) -> dict[Value, list[GradientSource]]:
    """The steps at which the author has stopped the gradient of some sources."""
    query, found = judgement.query, dict[Value, list[GradientSource]]()
    reached = {source.value: {source} for source in sources}
    for value in sorted(history(query.target, effects=tuple(Effect)), key=lambda value: value.id):
        for edge in (each for each in value.edges if each.value in reached):
            if edge.effect is Effect.STOPPED or query.tape in value.context.paused:
                found.setdefault(value, []).extend(each for each in sources if each in reached[edge.value])
            else:
                reached[value] = reached.get(value, set()) | reached[edge.value]
    return found


def stopped(
    judgement: Judgement, query: Answered, step: Value, sources: list[GradientSource]
) -> Diagnosis | Remark:
    """Stopping a gradient is a decision, unless it leaves none at all."""
    what = "`stop_recording`" if query.tape in step.context.paused else "`tf.stop_gradient`"
    if query.is_partly_answered or query.by_library:
        asker = f"`{query.asker}`" if query.asker else "the tape"
        message = f"{asker} {symptom(query, list(dict.fromkeys(sources)))}, as {what} asks"
        return remark_on(step, message)
    message = f"{what} stops the whole gradient of {target_of(judgement)}"
    return _at(judgement, step, sources, _FLAT, message, "Leave a way from the source to the target open.")


def swallowed(judgement: Judgement, query: Answered, sources: list[GradientSource]) -> Iterator[Diagnosis]:
    """Every recorded step passes these sources' gradient on, so one of them has answered None itself."""
    paths = judgement.paths
    bits = sum({paths.sources[source.value] for source in sources})
    way = [value for value in paths.nodes if paths.live[value] & bits and value in paths.working]
    step = next((value for value in reversed(way) if value in query.closed), None)
    op, culprit = query.closed[step] if step else ("", way[-1])
    if (
        step is None
        and (watches := watches_of(query, sources[0].value))
        and watches[0].moment > way[:2][-1].id
    ):
        message, advice = f"{named(judgement, sources[0])} is used before it is watched", "Watch it sooner."
        yield at_source(judgement, sources[0], "unwatched-source", message, help=advice)
        return
    if op != "EagerPyFunc" and all(query.answers[source] is Answer.ZERO for source in sources):
        return  # zeros are an answer like any other
    # A last layer's bias drops out of any derivative, and a custom None is on purpose.
    is_meant = op in ("gradient", "custom_gradient") or any(e.effect is Effect.STOPPED for e in culprit.edges)
    if not (is_meant and (query.is_partly_answered or query.by_library)):
        where = spelled(culprit) if step else f"one of the operations behind {target_of(judgement)}"
        code, message, advice = _CLOSED.get(op, (_FLAT, f"no gradient comes back through {where}", _SMOOTH))
        yield _at(judgement, culprit, sources, code, message, advice)


def _at(
    judgement: Judgement, step: Value, sources: list[GradientSource], code: str, message: str, advice: str
) -> Diagnosis:
    lost = sum({judgement.paths.sources[source.value] for source in sources})
    broken = Break(step, Step.FLAT, lost, [], harm=Harm.LOST)
    return at_break(judgement, broken, code, message, label="no gradient passes here", help=advice)
