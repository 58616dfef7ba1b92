"""A NumPy, SciPy or `math` function, or an ndarray method, is applied to a value that the tape follows.

NumPy reads the tensor's numbers and returns an array that the tape knows nothing of. The gradient is
then None, or silently lacks a term. Under `tf.function` the same call raises, even on labels.
Debugging code there that no target needs is left alone if it is behind a setting that may be off.

```python
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(np.linalg.norm(y - model(x)))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
with tf.GradientTape() as tape:
    loss = tf.norm(y - model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

The repair is safe, and covers every step from the source to the target. It is withheld if one step
has no faithful form in the [mapping](mapping.md). In eager code, NumPy on labels, masks, indices,
shapes and logged values is left alone, and `--verbose` says why.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.values import Op
from tapefix.mapping.tags import Tag
from tapefix.verdicts.diagnosis import Diagnosis, cut, errors
from tapefix.verdicts.judgement import Judgement

_ADVICE = "Compute this step with TensorFlow ops."


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Cuts at a library call that computes something."""
    for broken in errors(judgement):
        value = broken.value
        if value.op is Op.CALL and Tag.CONVERT not in value.tags:
            # The advice of a call that has a TensorFlow form is about the arguments that make it flat.
            formless = value.entry is not None and "forms" not in value.entry.fields
            advice = (value.entry.advice if value.entry and formless else "") or _ADVICE
            yield cut(judgement, broken, "numpy-call", label="leaves TensorFlow here", help=advice)
