"""The value passes through a library that TensorFlow cannot differentiate.

scikit-learn, OpenCV, SciPy's solvers and anything inside `tf.numpy_function` compute out of the
tape's sight, and no mechanical rewrite exists.

```python
from sklearn.decomposition import PCA

pca = PCA(2).fit(samples)
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(pca.transform(model(x)) ** 2)
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead TensorFlow ops, with the fitted parameters as constants:

```python
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(((model(x) - pca.mean_) @ pca.components_.T) ** 2)
grads = tape.gradient(loss, model.trainable_variables)
```

Or wrap the step in `tf.custom_gradient` and supply its derivative. The finding is a warning when the
result is mixed into live values, and there is none when it only picks indices or serves as a label.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts.diagnosis import Diagnosis, obstacle, obstacles, spelled, victim
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step

_ADVICE = "Write this step in TensorFlow ops, or wrap it in `tf.custom_gradient` and supply its derivative."


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Foreign steps on the way to the target."""
    for broken in obstacles(judgement, Step.FOREIGN):
        entry = broken.value.entry
        library, advice = (entry.library, entry.advice or _ADVICE) if entry else ("NumPy", _ADVICE)
        message = f"{spelled(broken.value)} computes in {library}, which cuts {victim(judgement, broken)}"
        yield obstacle(
            judgement, broken, "foreign-call", message, label="the tape cannot see inside", help=advice
        )
