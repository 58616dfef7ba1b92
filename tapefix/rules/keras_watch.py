"""`tape.watch` is given a Keras model's trainable variables.

The tape follows them anyway, and on Keras 3, whose weights are not tensors, the call raises.

```python
with tf.GradientTape() as tape:
    tape.watch(model.trainable_variables)
    loss = loss_fn(y, model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    loss = loss_fn(y, model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

The line is removed with any repair of its tape, and mentioned beside any finding on it. It is reported
on its own only under `--strict`. With `watch_accessed_variables=False` it is needed, and stays.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis, Remedy
from tapefix.verdicts.judgement import Judgement

MESSAGE = "watching a Keras model's weights raises on Keras 3"


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Such calls, under `--strict`."""
    needless = judgement.query.tape.watches_variables
    for watch in sources.keras_watches(judgement.query) if judgement.strict else ():
        yield Diagnosis(
            code="keras-watch",
            message=MESSAGE,
            help="Remove the call." if needless else "On Keras 3, watch each weight's `.value`.",
            node=watch.node,
            frame=watch.frame,
            judgement=judgement,
            remedy=Remedy.UNWATCH if needless else Remedy.NONE,
        )
