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
