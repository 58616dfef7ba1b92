"""A tensor that carries no gradient goes to NumPy and straight back, under a tape.

It costs a copy, fails under `tf.function`, and will cut the gradient on the day that it has one.

```python
labels = tf.convert_to_tensor(y.numpy())
```

Use instead:

```python
labels = y
```

The repair is safe.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.flow.values import Kind, Op, Value
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Conversions of `.numpy()` that are needless wherever they were seen to run."""
    for node, wraps in sources.conversions(judgement).items():
        if all(_is_needless(judgement, wrap) for wrap in wraps):
            message = "this tensor goes to NumPy and straight back"
            yield Diagnosis(
                "redundant-round-trip",
                "warning",
                message,
                node,
                wraps[0].frame,
                judgement,
                Harm.NONE,
                "Use the tensor itself.",
                "",
                Remedy.UNWRAP,
                wraps,
            )


def _is_needless(judgement: Judgement, wrap: Value) -> bool:
    array, _, _, code, _ = wrap.edges[0]
    if wrap.kind is not Kind.TENSOR or array.name != "numpy" or array.node is not code or wrap.context.traced:
        return False
    if not isinstance(wrap.node, ast.Call) or len(wrap.node.args) + len(wrap.node.keywords) != len(
        wrap.edges
    ):
        return False
    tensor = array.edges[0].value
    followed = {watch.value.origin for tape in judgement.graph.tapes for watch in tape.watched}
    return tensor.kind is Kind.TENSOR and not any(
        value.kind in (Kind.VARIABLE, Kind.UNKNOWN)
        or value.op in (Op.MODEL, Op.GRADIENT)
        or value.origin in followed
        for value in sources.history(tensor)
    )
