"""`tf.convert_to_tensor` is given what is a tensor already.

It does nothing, and suggests that it could restore a gradient, which it cannot.

```python
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(tf.reduce_mean(model(x)))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

It is removed within any repair, and reported on its own only under `--strict`. Converting a function's
parameter is left alone, since other callers may pass an array.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis, Remedy
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Such conversions, under `--strict`."""
    for node, wraps in sources.conversions(judgement).items() if judgement.strict else ():
        if all(map(sources.converts_nothing, wraps)):
            operand = wraps[0].subject.expr
            name = f"`{wraps[0].frame.module.code(operand)}`" if operand else "this"
            yield Diagnosis(
                code="redundant-conversion",
                message=f"{name} is a tensor already, so converting it does nothing",
                help="Remove the conversion.",
                node=node,
                frame=wraps[0].frame,
                judgement=judgement,
                remedy=Remedy.UNWRAP,
                values=wraps,
            )
