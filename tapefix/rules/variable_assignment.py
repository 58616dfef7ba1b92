"""The value reaches the target only by being assigned to a variable.

`assign`, `set_weights`, and `copy.deepcopy` of a variable or a model copy numbers. The variable does
not remember where they came from.

```python
total = tf.Variable(0.0)
with tf.GradientTape() as tape:
    for x, y in batches:
        total.assign_add(loss_fn(y, model(x)))
    loss = total / len(batches)
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead the tensors themselves:

```python
with tf.GradientTape() as tape:
    loss = sum(loss_fn(y, model(x)) for x, y in batches) / len(batches)
grads = tape.gradient(loss, model.trainable_variables)
```

New weights for a model, as in meta-learning, go to its forward pass as arguments, or to Keras's
`model.stateless_call`. There is no repair, since that changes how the model is called.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.diagnosis import Diagnosis, obstacle, obstacles, spelled, victim
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.steps import Step


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Assignments that every path crosses."""
    for broken in obstacles(judgement, Step.ASSIGNED):
        message = f"{spelled(broken.value)} cuts {victim(judgement, broken)}"
        label, advice = "only the numbers are copied", _advice(judgement, broken)
        yield obstacle(judgement, broken, "variable-assignment", message, label=label, help=advice)


def _advice(judgement: Judgement, broken: Break) -> str:
    call = broken.value.node
    called = broken.value.frame.module.imported(call.func) if isinstance(call, ast.Call) else ""
    if called.endswith(".set_weights"):
        return (
            "Compute the new weights as tensors, from the sources themselves, and run the model on them "
            "with `stateless_call`."
        )
    if called == "copy.deepcopy":
        return "The copy is a new source. Compute with the original, or differentiate by the copy."
    assigned = broken.links[0].edge.expr
    what = f"`{broken.value.frame.module.code(assigned)}`" if assigned else "the new value"
    advice = f"Compute with {what} itself instead of reading it back from the variable."
    readers = (link.user for link in judgement.paths.users[broken.value])
    if any(Tag.KERAS in edge.value.tags for reader in readers for edge in reader.edges):
        return f"{advice} Pass it to the forward pass as an argument, or use `stateless_call`."
    return advice
