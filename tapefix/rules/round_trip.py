"""A tensor is turned into an array, a number or a new variable on its way to the target.

`.numpy()`, `float()`, `np.array`, `K.eval` and `get_weights()` copy the numbers and drop their
history. `tf.convert_to_tensor`, `tf.constant` and `tf.Variable` cannot bring it back.

```python
with tf.GradientTape() as tape:
    loss = tf.constant((model(x).numpy() - y) ** 2)
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    loss = (model(x) - y) ** 2
grads = tape.gradient(loss, model.trainable_variables)
```

The repair is safe. Code that logs or stores the former array gets an array still.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import Op
from tapefix.mapping.tags import Tag
from tapefix.verdicts.diagnosis import Diagnosis, cut, errors
from tapefix.verdicts.judgement import Judgement

_ADVICE: dict[Converter | None, str] = {
    Converter.VARIABLE: "A new variable has no history. Keep the tensor, and build a changed copy with "
    "`tf.concat`, `tf.where` or `tf.tensor_scatter_nd_update` instead of assigning into it.",
    Converter.GET_WEIGHTS: "Compute with the model's `weights` themselves, which the tape follows.",
}


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Cuts at a conversion."""
    for broken in errors(judgement):
        value = broken.value
        if value.op in (Op.DETACH, Op.WRAP) or (value.op is Op.CALL and Tag.CONVERT in value.tags):
            advice = _ADVICE.get(
                converter_of(value), "Keep the tensor, and compute what follows with TensorFlow ops."
            )
            yield cut(judgement, broken, "round-trip", label="the copy has no history", help=advice)
