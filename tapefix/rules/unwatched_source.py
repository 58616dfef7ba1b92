"""A source is a plain tensor that the tape was not told to watch, or was told too late.

A tape follows trainable variables by itself. Anything else must be watched before it is used; if it
is used both before and after `watch`, the gradient is silently incomplete. A late
`watch` is no finding where the earlier ops were recorded anyway, for the sake of a variable in them,
and a warning where that hangs on a model that is frozen, or whose inside cannot be seen.

```python
image = tf.convert_to_tensor(pixels)
with tf.GradientTape() as tape:
    score = model(image)
saliency = tape.gradient(score, image)
```

Use instead:

```python
image = tf.convert_to_tensor(pixels)
with tf.GradientTape() as tape:
    tape.watch(image)
    score = model(image)
saliency = tape.gradient(score, image)
```

The repair is safe: it adds the `watch`, or moves it up.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from tapefix.graph.objects import Instance
from tapefix.graph.tapes import GradientSource
from tapefix.graph.values import HOST, Kind, Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, at_source, note, note_on, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import STRUCTURE, Step, is_loss, only_converts, operation

_CODE = "unwatched-source"


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that the target is computed from while the tape does not follow them."""
    found = list(_check_each(judgement))
    forgotten = {
        each.source: each
        for each in found
        if each.source and each.remedy is Remedy.WATCH
        if not sources.watches_of(judgement.query, each.source.value.origin)
    }
    if len(forgotten) > 1:
        found = [_together(judgement, forgotten), *(each for each in found if each.source not in forgotten)]
    yield from found


def _together(judgement: Judgement, forgotten: dict[GradientSource, Diagnosis]) -> Diagnosis:
    """One finding for all the sources that one `watch` would have covered."""
    first, *rest = forgotten
    *names, last = dict.fromkeys(sources.named(judgement, source) for source in forgotten)
    if not names:
        return forgotten[first]
    listed = f"{', '.join(names)} and {last}"
    return replace(
        forgotten[first],
        message=f"{listed} are not watched, so {target_of(judgement)} has no gradient by them",
        help=f"Call `watch` on {listed} inside the block, before they are used.",
        outcome=f"gives {'zeros' if judgement.query.gives_zeros else 'None'} for {listed}",
        further_sources=rest,
        notes=[each for diagnosis in forgotten.values() for each in diagnosis.notes],
    )


def _check_each(judgement: Judgement) -> Iterator[Diagnosis]:
    for source in sources.distinct(judgement):
        value, name = source.value.origin, sources.named(judgement, source)
        if not (sources.feeds_target(judgement, value) or isinstance(value.const, float)):
            continue
        if value.kind in HOST and value.op is not Op.DETACH:
            message = f"{name} is not a tensor, so the tape cannot follow it"
            advice = f"Convert {name} with `tf.convert_to_tensor` before the block, and watch it."
            diagnosis = at_source(judgement, source, _CODE, message, help=advice)
            diagnosis.outcome = "raises an `AttributeError`"
            yield diagnosis
        elif value.dtype not in ("int", "bool") and _needs_watching(judgement, source):
            yield from _check_watches(judgement, source)


def _check_watches(judgement: Judgement, source: GradientSource) -> Iterator[Diagnosis]:
    value, name = source.value.origin, sources.named(judgement, source)
    watches = sources.watches_of(judgement.query, value)
    if not watches and not _may_be_watched(judgement):
        message = f"{name} is not watched, so {target_of(judgement)} has no gradient by it"
        advice = f"Call `watch` on {name} inside the block, before it is used."
        remedy = Remedy.WATCH
        if Tag.KERAS in value.tags:
            advice = (
                "Drop `watch_accessed_variables=False`, or watch each weight's `.value` inside the block."
            )
            remedy = Remedy.NONE
        diagnosis = at_source(judgement, source, _CODE, message, help=advice, remedy=remedy)
        diagnosis.notes.append(note_on(value, f"{name} is made here"))
        steps = sources.history(value, through=judgement.paths.recorded) if value.kind is Kind.TENSOR else ()
        if frozen := next(
            (each for each in steps if each.kind is Kind.VARIABLE and not each.trainable), None
        ):
            remark = f"the tape does not record {name}, as it comes only from frozen variables like this one"
            diagnosis.notes.append(note_on(frozen, remark))
        yield diagnosis
    elif watches:
        uses = list(_uses(judgement, value))
        early = [use for use in uses if use.id < watches[0].moment]
        answers = {_is_recorded_anyway(judgement, use, value) for use in early}
        if answers <= {True}:
            return
        message = f"{name} is used before it is watched"
        advice = f"Move the `watch` above the first use of {name}."
        diagnosis = at_source(judgement, source, _CODE, message, help=advice, remedy=Remedy.WATCH)
        if False not in answers:
            diagnosis.harm = Harm.NONE
            diagnosis.outcome = (
                f"gives None for {name}, unless the first op that takes it has a trainable weight"
            )
        elif len(early) < len(uses):
            diagnosis.outcome = f"leaves the earlier uses out of the gradient by {name}"
        diagnosis.notes.append(note(watches[0].frame, watches[0].node, "it is watched only here"))
        yield diagnosis


def _needs_watching(judgement: Judgement, source: GradientSource) -> bool:
    value, tape = source.value.origin, judgement.query.tape
    if value.kind is Kind.VARIABLE:
        return value.op is not Op.JOIN and not (value.trainable and tape.watches_variables)
    if value.kind is Kind.UNKNOWN:
        # It may be a variable, unless the author thought that it needs watching.
        return value.op in (Op.GIVEN, Op.UNDEFINED) and bool(sources.watches_of(judgement.query, value))
    followed = sources.is_recorded(judgement, value) or sources.was_variable(judgement, source)
    return value.kind is Kind.TENSOR and not followed


def _may_be_watched(judgement: Judgement) -> bool:
    """Whether the tape watches something unknown, which may be this source under another name."""
    paths = judgement.paths
    watched = (watch.value.origin for watch in judgement.query.tape.watched)
    others = (value for value in watched if value not in paths.sources and value not in paths.inputs)
    return any(value.kind is Kind.UNKNOWN or value.op in (Op.WEIGHTS, Op.JOIN) for value in others)


def _uses(judgement: Judgement, source: Value) -> Iterator[Value]:
    """The ops in the block that give a source some of its gradient, or will once the cuts are repaired."""
    repaired = {
        each.value for each in judgement.harmful(Step.CUT) if each.harm > Harm.PARTIAL and not each.kept
    }
    paths, aliases = judgement.paths, [source]
    useful = paths.ancestors(
        [paths.target], lambda link: link.step in (Step.LIVE, Step.OUTSIDE) or link.user in repaired
    )
    for alias in aliases:
        links = paths.users.get(alias, ())
        for user in (link.user for link in links if link.step is Step.LIVE or link.user in repaired):
            if user.same is not None or user.op in STRUCTURE or (user.op is Op.ENTER and only_converts(user)):
                aliases += [user] if user not in aliases else []
            elif paths.recorded(user) and user in useful:
                yield user


def _is_recorded_anyway(judgement: Judgement, use: Value, source: Value) -> bool | None:
    """Whether an op is on the tape for another operand's sake, so that a later `watch` is soon enough."""
    tape = judgement.query.tape
    unseen = use.op is Op.OPAQUE or (use.op is Op.MODEL and use.kind is Kind.UNKNOWN)
    if unseen and (source.kind is not Kind.TENSOR or Tag.FORWARD not in use.tags):
        return True  # it may be a variable, or the call may only keep it for later
    if unseen or (use.op is Op.MODEL and not is_loss(use)):
        if not tape.watches_variables and len(tape.watched) == 1:
            return False
        # Other layers first reshape or cast their input, and those ops have no weight among their operands.
        weighted = operation(use).startswith(("dense", "conv")) and source.dtype in (None, use.dtype)
        return None if unseen or (weighted and _may_be_frozen(use)) else weighted
    earlier = {watch.value.origin for watch in tape.watched if watch.moment < use.id}
    return any(
        each.origin in earlier or (each.kind is Kind.VARIABLE and each.trainable and tape.watches_variables)
        for edge in use.edges
        if edge.value.origin is not source
        for each in sources.history(edge.value, through=judgement.paths.recorded)
    )


def _may_be_frozen(layer_call: Value) -> bool:
    """Whether `trainable` is ever switched off for a layer, or for the model that the code calls."""
    called = getattr(layer_call.node, "func", None)
    scope = layer_call.frame.scope
    named = (
        scope.names.get(called.id) or scope.top.names.get(called.id) if isinstance(called, ast.Name) else None
    )
    models = [each for each in (layer_call.callee, named) if isinstance(each, Instance)]
    flags = (each.fields.get("trainable") or each.made.value(None, "trainable") for each in models)
    return any(flag is not None and flag.const is False for flag in flags)
