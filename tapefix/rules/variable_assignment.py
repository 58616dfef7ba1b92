"""The value reaches the target only by being assigned to a variable.

`assign` and `set_weights` copy numbers. The variable does not remember where they came from.

```python
for fast, slow, g in zip(copy.trainable_variables, model.trainable_variables, grads):
    fast.assign(slow - rate * g)
```

Compute with the new tensors themselves: pass them to the forward pass as arguments, or use Keras's
`model.stateless_call`. There is no repair, since that changes how the model is called.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.verdicts.diagnosis import Diagnosis, obstacle, obstacles, spelled, victim
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Assignments that every path crosses."""
    for broken in obstacles(judgement, Step.ASSIGNED):
        assigned = broken.links[0].edge.expr
        what = f"`{broken.value.frame.module.code(assigned)}`" if assigned else "the new value"
        message = f"{spelled(broken.value)} cuts {victim(judgement, broken)}"
        advice = (
            f"Compute with {what} itself instead of reading it back from the variable: pass it on as an "
            "argument, or for a model's weights use `stateless_call`."
        )
        yield obstacle(
            judgement,
            broken,
            "variable-assignment",
            message,
            label="only the numbers are copied",
            help=advice,
        )
