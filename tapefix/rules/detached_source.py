"""A source is a slice, a conversion or a new binding of the tensor that the target was computed from.

The tape looks for the very object that it is given. A slice or a copy is another tensor, on which the
target does not depend. After `w = w - rate * g`, `w` is no longer a variable.

```python
with tf.GradientTape() as tape:
    tape.watch(x)
    y = tf.sin(x)
slope = tape.gradient(y, x[:, 0])
```

Use instead:

```python
with tf.GradientTape() as tape:
    tape.watch(x)
    y = tf.sin(x)
slope = tape.gradient(y, x)[:, 0]
```

The repair is unsafe. It takes the gradient by the whole tensor, or updates the variable with `assign`.
A watched name that is bound again in the block, as by `x = x * x`, gets a warning and no repair.
A layer's symbolic `input` or `output` as the source is an error with no repair.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from tapefix.graph.nodes import Conversion, name_of
from tapefix.graph.objects import Instance
from tapefix.graph.tapes import GradientSource
from tapefix.graph.values import HOST, Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.mapping.tags import Tag
from tapefix.project.scopes import last_name
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, at_source, note_on, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step, is_sliced, only_moves, operation

_RENAME = "Give the new value another name."
_EXPOSE = (
    "Take the gradient by the tensor that a call takes or gives. For a layer's output, call "
    "`keras.Model(model.inputs, [layer.output, model.output])` in the block."
)


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that only stand next to the path to the target."""
    for source in sources.distinct(judgement):
        if (diagnosis := _diagnose(judgement, source)) is not None:
            value = source.value.origin
            if value.node is not source.expr:
                diagnosis.notes.append(note_on(value, f"{sources.named(judgement, source)} is made here"))
            yield diagnosis


def _diagnose(judgement: Judgement, source: GradientSource) -> Diagnosis | None:
    value, name, target = source.value.origin, sources.named(judgement, source), target_of(judgement)
    diagnose = partial(at_source, judgement, source, "detached-source")
    if sources.was_variable(judgement, source) and not sources.watches_of(judgement.query, value):
        message = f"{name} is no longer a variable after its first update, so later steps get no gradient"
        advice = f"Update {name} in place, with `assign` or `assign_sub`."
        diagnosis = diagnose(message, help=advice, remedy=Remedy.REATTACH)
        diagnosis.outcome = f"gives None for {name} from the second step on"
        return diagnosis
    feeds = sources.feeds_target(judgement, value)
    if not feeds and _is_placeholder(judgement, value):
        message = f"{name} is a placeholder in the model's definition, which no call computes {target} from"
        return diagnose(message, help=_EXPOSE)
    if not feeds and _is_copy_of_input(judgement, value):
        message = f"{name} is a slice or a copy of what {target} was computed from"
        return diagnose(
            message, help=_advice(judgement, value), remedy=Remedy.REATTACH if value.edges else Remedy.NONE
        )
    if not _is_rebound(judgement, source):
        return None
    if not feeds and value.id > judgement.paths.target.id:
        return diagnose(f"{name} is bound again after {target} is computed from it", help=_RENAME)
    # An input that some call prepares may well be the one that is meant.
    if value.op is not Op.OPERATOR and (value not in judgement.paths.spine or only_moves(value)):
        return None
    message = f"{name} is bound again after it is watched, so this is the gradient by its new value"
    diagnosis = diagnose(message, help=_RENAME)
    diagnosis.harm, diagnosis.outcome = Harm.PARTIAL, "leaves out the steps before the new binding"
    return diagnosis


def _advice(judgement: Judgement, copy: Value) -> str:
    whole = copy.subject if copy.edges else None
    if whole is None or whole.expr is None or whole.value.origin not in judgement.paths.inputs:
        return "Take the gradient by the tensor that the block used, and slice or convert the result."
    code = copy.frame.module.code(whole.expr)
    if whole.value.kind in HOST:
        return f"Convert `{code}` once, and use that one tensor in `watch`, in the block and in this call."
    return f"Take the gradient by `{code}` itself, and slice or convert the result."


def _is_placeholder(judgement: Judgement, source: Value) -> bool:
    """Whether a source is a layer's symbolic `input` or `output`, while the target comes of a real call."""
    paths, layer = judgement.paths, source.owner
    if paths.target.symbolic or not any(
        Tag.FORWARD in each.tags and paths.recorded(each) for each in paths.nodes
    ):
        return False
    if source.symbolic or name_of(source) not in ("input", "output") or layer is None:
        return source.symbolic
    if isinstance(layer, Instance):
        return layer.cls is None and layer.library.startswith("keras.")
    found_by_name = isinstance(layer.node, ast.Call) and last_name(layer.node.func) == "get_layer"
    return found_by_name or (layer.owner is not None and name_of(layer.owner) == "layers")


def _is_copy_of_input(judgement: Judgement, source: Value) -> bool:
    """Whether the target depends on what a source was merely sliced, reshaped or converted from."""
    paths = judgement.paths
    # Code that was not followed may use a source that exists before the target does.
    if paths.runs_unseen_code and source.id < paths.target.id and source.op is not Op.DETACH:
        return False
    original = next((each for each in reachable(_copied(source), _copied) if each in paths.inputs), None)
    # Where the source and the target both come of one cut, that is the cause.
    return original is not None and all(
        broken.value is not original for broken in judgement.harmful(Step.CUT)
    )


def _copied(value: Value) -> list[Value]:
    """The values that one was made from with no arithmetic, if it surely is another object than they."""
    if value.op is Op.PACK:
        return [edge.value.origin for edge in value.edges]
    first = value.original if isinstance(value, Conversion) else value.subject.value if value.edges else None
    if first is None or value.op is Op.JOIN or not only_moves(value):
        return []
    operand = first.origin
    if operation(value) == "cast" and (value.dtype == operand.dtype or None in (value.dtype, operand.dtype)):
        return []
    surely_new = value.op is Op.DETACH or value.kind is Kind.VARIABLE or is_sliced(value)
    return [operand] if operand.kind is not Kind.UNKNOWN or surely_new else []


def _is_rebound(judgement: Judgement, source: GradientSource) -> bool:
    """Whether a source's name was watched, and then bound to something computed from its old value."""
    value, query = source.value.origin, judgement.query
    if not isinstance(source.expr, ast.Name) or sources.watches_of(query, value):
        return False
    namesakes = {
        watch.value.origin
        for watch in query.tape.watched
        if isinstance(watch.expr, ast.Name) and watch.expr.id == source.expr.id
        if watch.frame.scope is query.frame.scope and watch.value.origin not in judgement.overview.asked
    }
    return bool(namesakes) and not namesakes.isdisjoint(sources.history(value))
