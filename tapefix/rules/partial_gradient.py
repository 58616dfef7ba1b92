"""A cut value is mixed into live ones, so the gradient exists but is not the target's.

```python
unit = z / np.linalg.norm(z)
```

Use instead whichever is meant:

```python
unit = z / tf.norm(z)
unit = z / tf.stop_gradient(tf.norm(z))
```

The repair restores the gradient. It is unsafe, because it guesses which of the two was meant; an
editor offers both.

There is no finding, except under `--strict`, where the value shows signs of being detached on purpose:

- It is a label or a sample weight, or the explicitly detached side of a difference.
- It comes from a separate forward pass that is wholly detached, such as a bootstrapped target.
- It is explicitly detached and serves as a baseline, an advantage or carried state.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, at_break, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step

_ADVICE = "Compute it with TensorFlow ops; if it is meant as a constant, say so with `tf.stop_gradient`."


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Cuts that leave a live path beside them."""
    for broken in judgement.first_cuts:
        if broken.harm is Harm.PARTIAL:
            diagnosis = _diagnose(judgement, broken, _ADVICE)
            diagnosis.remedy = Remedy.NONE if broken.kept else Remedy.RESTORE
            yield diagnosis
    for broken in judgement.breaks if judgement.strict else ():
        if broken.harm is Harm.MEANT and broken.step is Step.CUT:
            advice = f"This looks deliberate, since {broken.reason}. `tf.stop_gradient` would say so."
            yield _diagnose(judgement, broken, advice)


def _diagnose(judgement: Judgement, broken: Break, advice: str) -> Diagnosis:
    message = f"{spelled(broken.value)} hides part of the gradient of {target_of(judgement)}"
    return at_break(
        judgement, broken, "partial-gradient", message, label="treated as a constant", help=advice
    )
