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

Where the statements stand right beside the block, an unsafe repair moves them in.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.flow.values import Op, Value
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, first_obstacles, note, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import Step


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Unrecorded steps that leave a source or a term without a live path."""
    paths, tape = judgement.paths, judgement.query.tape
    every = [value for broken in judgement.harmful(Step.OUTSIDE) for value in _unrecorded(judgement, broken)]
    for broken in first_obstacles(judgement, Step.OUTSIDE):
        steps = _unrecorded(judgement, broken)
        last = _outermost(steps)
        after = any(paths.recorded(link.operand) for link in broken.links) or last.id > tape.opened
        when = "after the tape has closed" if after else "before the tape opens"
        victim = f"{'one term of ' if broken.harm is Harm.TERM else ''}{target_of(judgement)}"
        code = last.frame.module.code(last.node)
        advice = f"Compute `{code}` inside the `with` block" + ("." if after else ", on every step.")
        if tape.implicit:
            advice = (
                f"Compute `{code}` inside the function that is differentiated, so that it runs on every step."
            )
        diagnosis = Diagnosis(
            "outside-tape",
            "error",
            f"`{code}` is computed {when}, which cuts the gradient of {victim}",
            last.node,
            last.frame,
            judgement,
            broken.harm,
            advice,
            "not recorded",
            Remedy.MOVE,
            every,
            broken=broken,
        )
        if (
            steps[0].node is not last.node
            and steps[0].frame.module.source.span(steps[0].node).start.row
            != last.frame.module.source.span(last.node).start.row
        ):
            diagnosis.notes.append(note(steps[0].frame, steps[0].node, "the unrecorded steps start here"))
        yield diagnosis


def _unrecorded(judgement: Judgement, broken: Break) -> list[Value]:
    steps = (value for value in broken.region if not judgement.paths.recorded(value))
    return [value for value in steps if value.op not in (Op.HOLD, Op.JOIN, Op.PACK)] or [broken.value]


def _outermost(steps: list[Value]) -> Value:
    """The whole expression around the first unrecorded step, as seen from the code nearest the tape."""
    shallowest = min(step.frame.depth for step in steps)
    first = next(step for step in steps if step.frame.depth == shallowest)
    statement = first.frame.module.statement_of(first.node)
    same = [step for step in steps if step.frame is first.frame and step.context.laps == first.context.laps]
    return [step for step in same if first.frame.module.statement_of(step.node) is statement][-1]
