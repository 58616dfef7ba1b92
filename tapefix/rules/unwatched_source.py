"""A source is a plain tensor that the tape was not told to watch, or was told too late.

A tape follows trainable variables by itself. Anything else must be watched before it is used; if it
is used both before and after `watch`, the gradient is silently incomplete.

```python
with tf.GradientTape() as tape:
    score = model(image)
saliency = tape.gradient(score, image)
```

Use instead:

```python
with tf.GradientTape() as tape:
    tape.watch(image)
    score = model(image)
saliency = tape.gradient(score, image)
```

The repair is safe: it adds the `watch`, or moves it up.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.flow.graph import Source
from tapefix.flow.values import HOST, Kind, Op
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, note, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import Step


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that the target is computed from while the tape does not follow them."""
    query = judgement.query
    for source in sources.distinct(judgement):
        value, name = source.value.origin, sources.named(judgement, source)
        if not sources.feeds_target(judgement, value) or value.dtype in ("int", "bool"):
            continue
        watches = sources.watches_of(query, value)
        if value.kind in HOST and value.op is not Op.DETACH:
            advice = f"Convert {name} with `tf.convert_to_tensor` before the block, and watch it."
            yield _diagnose(
                judgement, source, f"{name} is not a tensor, so the tape cannot follow it", advice, False
            )
        elif not _needs_watching(judgement, source) or sources.was_variable(judgement, source):
            continue
        elif not watches and not _may_be_watched(judgement):
            advice = f"Call `watch` on {name} inside the block, before it is used."
            message = f"{name} is not watched, so {target_of(judgement)} has no gradient by it"
            diagnosis = _diagnose(
                judgement, source, message, advice, value.kind is Kind.TENSOR or not value.tags
            )
            diagnosis.notes.append(note(value.frame, value.node, f"{name} is made here"))
            yield diagnosis
        elif watches and _is_used_before(judgement, source, watches[0].moment):
            advice = f"Move the `watch` above the first use of {name}."
            diagnosis = _diagnose(judgement, source, f"{name} is used before it is watched", advice, True)
            diagnosis.notes.append(note(watches[0].frame, watches[0].node, "it is watched only here"))
            yield diagnosis


def _needs_watching(judgement: Judgement, source: Source) -> bool:
    value = source.value.origin
    if value.kind is Kind.VARIABLE:
        return value.op is not Op.JOIN and not (value.trainable and judgement.query.tape.watches_variables)
    late = value.kind is Kind.UNKNOWN and value.op is Op.GIVEN and sources.watches_of(judgement.query, value)
    return bool(late) or (value.kind is Kind.TENSOR and not sources.is_recorded(judgement, value))


def _may_be_watched(judgement: Judgement) -> bool:
    """Whether the tape watches something unknown, which may be this source under another name."""
    known = set(judgement.paths.sources) | set(judgement.paths.inputs)
    watched = (watch.value.origin for watch in judgement.query.tape.watched)
    return any(
        value not in known and (value.kind is Kind.UNKNOWN or value.op in (Op.WEIGHTS, Op.JOIN))
        for value in watched
    )


def _is_used_before(judgement: Judgement, source: Source, moment: int) -> bool:
    paths = judgement.paths
    aliases = [value for value in paths.nodes if value.origin is source.value.origin]
    users = (link.user for value in aliases for link in paths.users[value] if link.step is Step.LIVE)
    return any(
        user.id < moment and paths.recorded(user) and user.same is None and user.op not in (Op.JOIN, Op.PACK)
        for user in users
    )


def _diagnose(judgement: Judgement, source: Source, message: str, advice: str, repairable: bool) -> Diagnosis:
    query = judgement.query
    remedy = Remedy.WATCH if repairable else Remedy.NONE
    return Diagnosis(
        "unwatched-source",
        "error",
        message,
        query.node,
        query.frame,
        judgement,
        Harm.LOST,
        advice,
        "",
        remedy,
        source=source,
    )
