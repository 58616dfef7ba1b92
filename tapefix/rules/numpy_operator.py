"""NumPy carries out an operator, or a tensor is stored into an array.

A tensor and an array can be mixed freely, because the tensor takes charge. A *list* of tensors cannot
take charge, nor can a weight of Keras 3 on the right of an array, nor a tensor in `@` with a vector.
Storing into an array copies the number alone, and under `tf.function` a tensor cannot index one.

```python
with tf.GradientTape() as tape:
    losses = [loss_fn(y, model(x)) for x, y in batches]
    loss = tf.reduce_mean(losses - np.random.rand(len(losses)))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    losses = [loss_fn(y, model(x)) for x, y in batches]
    loss = tf.reduce_mean(tf.stack(losses) - np.random.rand(len(losses)))
grads = tape.gradient(loss, model.trainable_variables)
```

The repair is safe. A buffer that a loop fills becomes a list that is stacked, or a scatter.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.values import Op
from tapefix.verdicts.diagnosis import Diagnosis, cut, errors
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Cuts at an operator, an index or an item assignment."""
    for broken in errors(judgement):
        if broken.value.op is Op.OPERATOR:
            advice = "Make the operand a tensor first, with `tf.stack` or `tf.convert_to_tensor`."
            yield cut(judgement, broken, "numpy-operator", label="NumPy computes this", help=advice)
        elif broken.value.op is Op.INDEX:
            advice = "Pick the elements with `tf.gather`."
            yield cut(judgement, broken, "numpy-operator", label="NumPy reads the index", help=advice)
        elif broken.value.op is Op.STORE:
            advice = "Collect the tensors in a list and `tf.stack` it, or use `tf.tensor_scatter_nd_update`."
            yield cut(
                judgement, broken, "numpy-operator", label="the array keeps only the number", help=advice
            )
