"""From diagnoses to findings: one for each cause, with its place and the way there from the tape."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from tapefix.findings import Finding, Related
from tapefix.graph.frames import Frame
from tapefix.graph.tapes import Request, Trace
from tapefix.graph.values import Op
from tapefix.rules.keras_watch import MESSAGE as KERAS_WATCH
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, note, target_of
from tapefix.verdicts.paths import MAYBE


def cause_of(diagnosis: Diagnosis) -> tuple[ast.AST, object]:
    """What is equal for diagnoses of one cause, by whichever call or tape they were reached."""
    return diagnosis.node, (diagnosis.code, diagnosis.source.expr) if diagnosis.source else None


def by_gravity(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """The most harmful first, and of those the ones whose gradient is seen to be asked."""
    return sorted(diagnoses, key=lambda each: (-each.harm, not each.judgement.query.asker))


def gravest(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """One diagnosis for each cause: the most harmful, with those of other `gradient` calls in `alike`."""
    causes: dict[object, dict[ast.AST, Diagnosis]] = {}
    for diagnosis in by_gravity(diagnoses):
        causes.setdefault(cause_of(diagnosis), {}).setdefault(diagnosis.judgement.query.node, diagnosis)
    return [replace(first, alike=rest) for first, *rest in (each.values() for each in causes.values())]


def finding_of(diagnosis: Diagnosis) -> Finding:
    """A diagnosis as users see it, without its repair."""
    # A step that raises, or that does nothing, is the same to every gradient.
    others = [each for each in diagnosis.alike if Harm.NONE < each.harm < Harm.RAISES]
    tapes = [_tape(diagnosis), *sorted(map(_tape, others), key=lambda place: place.span.order)]
    watches = sources.keras_watches(diagnosis.judgement.query) if diagnosis.code != "keras-watch" else []
    beside = [note(watch.frame, watch.node, KERAS_WATCH) for watch in watches]
    return Finding(
        diagnosis.code,
        diagnosis.severity,
        diagnosis.message,
        diagnosis.frame.module.source.span(diagnosis.node),
        help=diagnosis.help,
        label=diagnosis.label,
        related=(*tapes, *_steps(diagnosis), *diagnosis.notes, *beside),
    )


def _tape(diagnosis: Diagnosis) -> Related:
    query = diagnosis.judgement.query
    return Related(query.frame.module.source.span(query.node), _consequence(diagnosis), "tape")


def _steps(diagnosis: Diagnosis) -> list[Related]:
    """The calls from the tape's block down to a diagnosis, if it lies in a callee."""
    tape, node = diagnosis.judgement.query.tape, diagnosis.node
    steps = []
    for frame in diagnosis.frame.chain():
        steps.append(Related(frame.module.source.span(node), _name(frame), "step"))
        if frame is (tape.block_frame or tape.frame):
            return steps[::-1] if len(steps) > 1 else []
        node = frame.site or node
    return []


def _name(frame: Frame) -> str:
    cls = frame.function.cls if frame.function else None
    return f"{cls.name}.{frame.name}" if cls else frame.name


def _consequence(diagnosis: Diagnosis) -> str:
    """What the user sees at the `gradient` call."""
    query, harm = diagnosis.judgement.query, diagnosis.harm
    asker = f"`{query.asker}`" if query.asker else "a gradient taken from here"
    if diagnosis.outcome:
        return f"{asker} {diagnosis.outcome}"
    if isinstance(query.tape, Trace):
        return (
            f"{'Keras' if query.tape.by_keras else '`tf.function`'} traces this code, so the program raises"
        )
    if harm is Harm.RAISES:
        return "this tape runs under `tf.function`, so the program raises before it has a gradient"
    if harm is Harm.LOST:
        return _loss_of_sources(diagnosis, asker)
    if harm is Harm.TERM:
        return f"{asker} leaves this term out of the gradient of {target_of(diagnosis.judgement)}"
    if harm is Harm.NONE:
        return f"it runs under the tape that records {target_of(diagnosis.judgement)}"
    return f"{asker} treats this value as a constant"


def _loss_of_sources(diagnosis: Diagnosis, asker: str) -> str:
    query, paths, source = diagnosis.judgement.query, diagnosis.judgement.paths, diagnosis.source
    names = query.sources_phrase
    nothing = "zeros" if query.gives_zeros else "None"
    if source is not None and source.expr is not None:
        return f"{asker} gives {nothing} for {sources.named(diagnosis.judgement, source)}"
    live = paths.live[paths.target]
    if live <= MAYBE and query.request is Request.FIT:
        return f'{asker} raises "No gradients provided for any variable"'
    if live > MAYBE and diagnosis.broken is not None and not diagnosis.broken.lost & ~live:
        return f"{asker} gives {nothing} for {names} when this branch is taken"
    several = len(paths.sources) > 1 or any(each.op is Op.WEIGHTS for each in paths.sources)
    share = "" if not several else "all of " if live <= MAYBE else "some of "
    nothing = (
        "zeros" if diagnosis.broken and diagnosis.broken.value.function == "tensorflow.sign" else nothing
    )
    return f"{asker} gives {nothing} for {share}{names}"
