"""Part of the target is computed before the tape opens or after it closes.

A tape records only what runs inside its block. Even a minus sign or a slice outside it is a cut.

```python
with tf.GradientTape() as tape:
    score = model(x)
grads = tape.gradient(-score, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    score = model(x)
    target = -score
grads = tape.gradient(target, model.trainable_variables)
```

A value from before the block, such as a target or an old probability, is no finding unless a source
or a whole term is left with no other path. One under `stop_recording` is a finding only if it is
added to the target as a term, or nothing else is live. A gradient that is differentiated again must be
taken inside the block too.

Where the statements stand right beside the block, the repair moves them in. That is safe for those
after the block, and unsafe for those before it, which may be meant as constants.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.frames import Frame, Scope
from tapefix.graph.nodes import ContainerType
from tapefix.graph.objects import Sequence
from tapefix.graph.values import Op, Value
from tapefix.interpreter.containers import leaves
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, at_break, note_on, obstacles, victim
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.obstacles import is_paused
from tapefix.verdicts.steps import STRUCTURE, Step


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Unrecorded steps that leave a source or a term without a live path."""
    every = [value for broken in judgement.harmful(Step.OUTSIDE) for value in _unrecorded(judgement, broken)]
    for broken in obstacles(judgement, Step.OUTSIDE):
        first = broken.value
        frame, node = _outermost(judgement, broken)
        message, advice = _wording(judgement, broken, frame, node)
        diagnosis = at_break(judgement, broken, "outside-tape", message, label="not recorded", help=advice)
        diagnosis.frame, diagnosis.node = frame, node
        diagnosis.remedy = Remedy.NONE if is_paused(judgement.paths, broken) else Remedy.MOVE
        diagnosis.values = every
        if first.frame is not frame:
            diagnosis.notes.append(note_on(first, "the unrecorded steps start here"))
        yield diagnosis


def _wording(judgement: Judgement, broken: Break, frame: Frame, node: ast.AST) -> tuple[str, str]:
    """What happened, and what to do."""
    query, first = judgement.query, broken.value
    code, after = f"`{frame.module.code(node)}`", first.id > query.tape.opened
    if first.op is Op.ELEMENT and first.frame is frame and isinstance(node, (ast.Name, ast.Attribute)):
        code = f"each row of {code}"
    when = "after the tape has closed" if after else "before the tape opens"
    outcome = (
        "so it has no gradient" if node is query.target_expr else f"which cuts {victim(judgement, broken)}"
    )
    if any(
        caller.name == "build" and caller.function and caller.function.cls for caller in first.frame.chain()
    ):
        when, advice = (
            "only once, when the layer is built",
            f"Compute {code} in `call`, so that it runs on every step.",
        )
    elif is_paused(judgement.paths, broken):
        when, advice = (
            "while the tape is paused",
            f"Compute {code} where the tape records, outside `stop_recording`.",
        )
    elif first.op is Op.GRADIENT and after:
        advice = (
            f"A gradient can be differentiated only if a tape records its computation. Move {code} into the "
            "`with` block of the tape that is asked next, with `persistent=True` if that is the same tape."
        )
    elif query.tape.implicit:
        advice = f"Compute {code} inside the function that is differentiated, so that it runs on every step."
    elif first.context.recording:
        advice = f"Only another tape records {code}. Open this one around it too, or ask that one."
    else:
        advice = f"Compute {code} inside the `with` block{'' if after else ', on every step'}."
    return f"{code} is computed {when}, {outcome}", advice


def _unrecorded(judgement: Judgement, broken: Break) -> list[Value]:
    steps = (value for value in broken.region if not judgement.paths.recorded(value))
    return [value for value in steps if value.op not in STRUCTURE] or [broken.value]


def _outermost(judgement: Judgement, broken: Break) -> tuple[Frame, ast.AST]:
    """The whole expression around the first unrecorded step, as seen from the code nearest the tape."""
    query = judgement.query
    own = {frame.scope for frame in (query.frame, query.tape.block_frame or query.tape.frame)}
    frame, node = broken.value.frame, broken.value.node
    while frame.scope not in own and frame.caller and frame.site and _hands_back(frame, broken, own):
        node = frame.site
        frame = frame.caller
    sites = {_seen_from(frame, step) for step in _unrecorded(judgement, broken)}
    for outer in frame.module.ancestors(node):
        if isinstance(outer, (ast.stmt, ast.Lambda)):
            break
        if outer in sites:
            node = outer
    # A row is taken by unpacking or by a loop, but it is the whole that the user would move.
    match frame.module.parent(node):
        case ast.Assign(value=whole) | ast.For(iter=whole) if isinstance(node, (ast.Tuple, ast.List)):
            return frame, whole
    return frame, node


def _hands_back(frame: Frame, broken: Break, own: set[Scope]) -> bool:
    """Whether a call is just an expression for the lost value, and not a constructor or a rollout."""
    if frame.function is not None and isinstance(frame.function.definition, ast.Lambda):
        return True
    returned = [part for value in frame.returned for part in _parts(value)]
    if any(caller.function and caller.scope in own for caller in frame.chain()):
        returned = [leaf for value in returned for leaf in leaves(value)]
    return any(value in broken.region or value.origin in broken.region for value in returned)


def _parts(value: Value) -> tuple[Value, ...]:
    return (
        value.items.values
        if isinstance(value, Sequence) and value.container is ContainerType.TUPLE
        else (value,)
    )


def _seen_from(frame: Frame, step: Value) -> ast.AST | None:
    """The code in a frame in the course of which a step ran."""
    node = step.node
    for inner in step.frame.chain():
        if inner is frame:
            return node
        node = inner.site or node
    return None
