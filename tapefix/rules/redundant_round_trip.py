"""A tensor that carries no gradient goes to NumPy and straight back, under a tape.

It costs a copy, fails under `tf.function`, and will cut the gradient on the day that it has one.

```python
y = tf.one_hot([2, 0, 1], 3)
with tf.GradientTape() as tape:
    loss = loss_fn(tf.convert_to_tensor(y.numpy()), model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
y = tf.one_hot([2, 0, 1], 3)
with tf.GradientTape() as tape:
    loss = loss_fn(y, model(x))
grads = tape.gradient(loss, model.trainable_variables)
```

The repair is safe.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import Kind, Op, Value
from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis, Remedy
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Conversions of `.numpy()` that are needless wherever they were seen to run."""
    for node, wraps in sources.conversions(judgement).items():
        if all(_is_needless(judgement, wrap) for wrap in wraps):
            tensor = wraps[0].subject.value.subject.expr
            name = f"`{wraps[0].frame.module.code(tensor)}`" if tensor else "this tensor"
            yield Diagnosis(
                code="redundant-round-trip",
                message=f"{name} goes to NumPy and straight back",
                help="Use the tensor itself.",
                node=node,
                frame=wraps[0].frame,
                judgement=judgement,
                remedy=Remedy.UNWRAP,
                values=wraps,
            )


def _is_needless(judgement: Judgement, wrap: Value) -> bool:
    array, call = wrap.subject.value, wrap.node
    in_one_expression = converter_of(array) is Converter.NUMPY and array.node is wrap.subject.expr
    plain = isinstance(call, ast.Call) and len(call.args) + len(call.keywords) == len(wrap.edges)
    if not (in_one_expression and plain) or wrap.kind is not Kind.TENSOR or wrap.context.traced:
        return False
    tensor = array.subject.value
    # A fresh tensor is made on purpose where it is to be watched apart from the old one.
    if tensor.kind is not Kind.TENSOR or wrap in judgement.overview.watched:
        return False
    return not any(_may_carry_gradient(judgement, value) for value in sources.history(tensor))


def _may_carry_gradient(judgement: Judgement, value: Value) -> bool:
    if value.kind in (Kind.VARIABLE, Kind.UNKNOWN) or value.op in (Op.MODEL, Op.GRADIENT):
        return True
    return value.origin in judgement.overview.watched
