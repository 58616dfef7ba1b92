"""Every path from a source to the target, or to one of its terms, crosses a step with no gradient.

`argmax`, rounding, comparisons, sorting indices, histograms, sampling and accuracy are flat: a small
change of the input changes nothing. TensorFlow's own versions are just as flat, so there is no repair.

```python
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.cast(tf.argmax(model(x), 1) != labels, tf.float32))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead a smooth stand-in, which is another loss and so the author's choice:

```python
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x)))
grads = tape.gradient(loss, model.trainable_variables)
```

A mask, an index or a sampled action is no finding while a live path is left.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.nodes import Operator, operator_of
from tapefix.graph.objects import Instance
from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, obstacle, obstacles, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import CHOOSING, is_embedding

_METRIC = "A metric keeps its total in variables. Train on the loss itself, and feed the metric afterwards."
_THRESHOLD = "A threshold is flat. Use the values themselves, or a steep `tf.sigmoid` for the comparison."
_EMBEDDING = "An embedding looks its input up. Take the gradient by the embedded vectors instead."
_INDEX = "An index has no gradient. Blend the neighbouring elements, with weights that depend on it."
_ANY = (
    "Rewriting it in TensorFlow would not help. Use a smooth stand-in, such as a softmax for a hard choice."
)


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Flat steps that leave no live path."""
    for broken in obstacles(judgement, *CHOOSING):
        value, target = broken.value, target_of(judgement)
        outcome = f"{'one term of ' if broken.harm is Harm.TERM else ''}{target} has none"
        if broken.harm is Harm.LOST and judgement.paths.live[judgement.paths.target]:
            outcome = f"some sources of {target} get none"
        message = f"{_step(value)} has no useful gradient, so {outcome}"
        yield obstacle(
            judgement,
            broken,
            "not-differentiable",
            message,
            label="no gradient passes here",
            help=_advice(value),
        )


def _step(value: Value) -> str:
    if is_embedding(value):
        return "the `Embedding` layer's look-up"  # the place may be the call of a whole model
    if Tag.FORWARD in value.tags and isinstance(value.callee, Instance):
        return f"the `{value.callee.library.rpartition('.')[2]}` layer"
    return "the choice between these branches" if value.op is Op.JOIN else spelled(value)


def _advice(value: Value) -> str:
    if value.entry is not None and value.entry.advice:
        return value.entry.advice
    if Tag.METRIC in value.tags:
        return _METRIC
    if operator_of(value) is Operator.COMPARE or value.op is Op.JOIN:
        return _THRESHOLD
    return {Op.MODEL: _EMBEDDING, Op.INDEX: _INDEX}.get(value.op, _ANY)
