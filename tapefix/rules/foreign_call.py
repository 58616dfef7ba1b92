"""The value passes through a library that TensorFlow cannot differentiate.

scikit-learn, OpenCV, SciPy's solvers and anything inside `tf.numpy_function` compute out of the
tape's sight, and no mechanical rewrite exists.

```python
margins = tf.convert_to_tensor(svm.decision_function(features))
```

Write the step in TensorFlow ops, using the fitted parameters as constants; or wrap it in
`tf.custom_gradient` and supply its derivative. The finding is a warning when the result is mixed
into live values, and there is none when it only picks indices.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, first_obstacles, obstacle, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import Step

_ADVICE = "Write this step in TensorFlow ops, or wrap it in `tf.custom_gradient` and supply its derivative."


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Foreign steps on the way to the target."""
    for broken in first_obstacles(judgement, Step.FOREIGN):
        entry = broken.value.entry
        part = "" if broken.harm is Harm.LOST else "part of "
        message = (
            f"{spelled(broken.value)} computes in {entry.library if entry else 'NumPy'}, "
            f"which cuts {part}the gradient of {target_of(judgement)}"
        )
        advice = (entry.advice if entry else "") or _ADVICE
        yield obstacle(judgement, broken, "foreign-call", message, "the tape cannot see inside", advice)
