"""A trainable variable shapes the loss, yet nothing takes its gradient or assigns it.

The rest of the model learns, so nothing looks wrong. `tapefix run` and `explain` report:

- A plain `tf.Variable` in a Keras 3 layer, which is not among its `trainable_variables`.
- A loose variable, such as a policy's `log_std`, that is left out of the sources for two steps or more.
- A variable or a layer that is made anew in each step.
- A regularizer or `add_loss` that trains nothing, because a custom loop never reads `model.losses`.

```python
class Temperature(keras.layers.Layer):
    def build(self, shape):
        self.log_scale = tf.Variable(0.0)

    def call(self, logits):
        return logits * keras.ops.exp(self.log_scale)

model = keras.Sequential([keras.layers.Dense(3), Temperature()])
model.compile("adam", "mse")
model.fit(x, y)
```

Use instead:

```python
class Temperature(keras.layers.Layer):
    def build(self, shape):
        self.log_scale = self.add_weight(shape=(), initializer="zeros")

    def call(self, logits):
        return logits * keras.ops.exp(self.log_scale)

model = keras.Sequential([keras.layers.Dense(3), Temperature()])
model.compile("adam", "mse")
model.fit(x, y)
```

Whole layers that are left out, such as a backbone, are no finding. Neither is a kernel with its bias, the
weight of a term of the loss, data that is kept in a variable, or a variable with `trainable=False`.

Without a run only the first kind is reported, as a warning, in a file that uses what Keras 2 lacks, such as
`keras.ops`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix import limits
from tapefix.findings import Finding, Related, Severity
from tapefix.verdicts.certainties import unlisted_variables
from tapefix.verdicts.diagnosis import Diagnosis, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.measured import phrases
from tapefix.verdicts.measured.leftovers import Leftover, Neglect, leftovers, trains
from tapefix.verdicts.measured.run import Run, Series

CODE = "untrained-variable"
_WORDS = {  # the reason, the label, and the advice
    Neglect.UNLISTED: (
        "Keras 3 does not count a plain `tf.Variable` among a layer's weights",
        "not in `trainable_variables`",
        "Make it with `self.add_weight` or `keras.Variable`. If it is to stay fixed, pass `trainable=False`.",
    ),
    Neglect.LEFT_OUT: (
        "nothing takes its gradient or assigns it",
        "keeps its first value",
        "Add it to the sources, and update it. If it is to stay fixed, pass `trainable=False`.",
    ),
    Neglect.REMADE: (
        "it is made anew in each step",
        "starts afresh each time",
        "Make it once, as in `__init__` or `build`, and add it to the sources.",
    ),
}


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """What needs no run: a plain variable in a layer of Keras 3."""
    reason, label, advice = _WORDS[Neglect.UNLISTED]
    for variable, name in unlisted_variables(judgement.paths):
        yield Diagnosis(
            code=CODE,
            message=f"`self.{name}` shapes {target_of(judgement)} but is never trained: {reason}",
            help=advice,
            node=variable.node,
            frame=variable.frame,
            judgement=judgement,
            label=label,
            outcome="does not have it among its sources",
        )


def observe(run: Run) -> Iterator[Finding]:
    """Forgotten variables, and forgotten penalties."""
    for series in run.series:
        for leftover in leftovers(run, series):
            yield _finding(run, series, leftover)
        if series.penalties and not run.losses_read and trains(run, series):
            first, *others = series.penalties
            related = [Related(series.span, f"{series.target} is differentiated without it", "tape")]
            related += [Related(span, "this penalty is left out too") for span in others[: limits.LISTED]]
            message = "this penalty trains nothing: the program never reads the `losses` that collect it"
            advice = "`fit` adds them by itself. In a custom loop, add `sum(model.losses)` inside the block."
            yield Finding(CODE, "warning", message, first, advice, "never added to the loss", tuple(related))


def _finding(run: Run, series: Series, leftover: Leftover) -> Finding:
    reason, label, advice = _WORDS[leftover.neglect]
    used = run.span(leftover.use, series.span)
    span = leftover.variable.site.span or used
    name = f"self.{leftover.attribute}" if leftover.attribute else leftover.variable.name
    subject = f"`{name}`" if name else "this variable"
    related = [Related(series.span, f"it is not among the sources of {series.asker}", "tape")]
    related += phrases.beside(run, leftover.use, f"{series.target} depends on it here", span)
    severity: Severity = "warning" if leftover.neglect is Neglect.LEFT_OUT else "error"
    message = f"{subject} shapes {series.target} but is never trained: {reason}"
    return Finding(CODE, severity, message, span, advice, label, tuple(related))
