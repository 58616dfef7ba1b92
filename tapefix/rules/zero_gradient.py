"""A source's gradient is zero, or rounding noise, at every step.

Nothing raises, and the weight never learns. `tapefix run` and `explain` name the operation that absorbs the
gradient: a clip that every element exceeds, a ReLU that is never on, a saturated sigmoid or softmax, `sign`,
weights that all start at zero, a long chain of sigmoids. There is no repair, as a cure changes the model.

```python
model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dense(1, activation="softmax")])
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x) - y))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead:

```python
model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dense(1, activation="sigmoid")])
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x) - y))
grads = tape.gradient(loss, model.trainable_variables)
```

A norm of at most 1e-5 counts as zero, and only if every path to the target crosses such an operation. So a
bias before a normalisation, an adapter that starts at zero, a hinge that is met and a term with weight 0 are
no finding. It is a warning while other sources of the call get a gradient.

Without a run, only a softmax over a `Dense` layer of one unit is reported, as a warning.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix import limits
from tapefix.findings import Finding, Related, Severity, Span
from tapefix.verdicts.certainties import softmaxes_over_one_unit
from tapefix.verdicts.diagnosis import Diagnosis
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.measured import phrases
from tapefix.verdicts.measured.absorbers import SATURATING, Absorber, Way, absorbed
from tapefix.verdicts.measured.run import COPIES, Run, Series

CODE = "zero-gradient"
_WORDS = {  # what the operation does, the label, and the advice
    Way.FLAT: (
        "is flat",
        "has a slope of 0 everywhere",
        "Pass the gradient straight through, as in `x + tf.stop_gradient(tf.sign(x) - x)`, or use `tanh`.",
    ),
    Way.CLIPPED: (
        "clips {elements}",
        "a clipped element has no slope",
        "Scale the inputs so that the values fall inside the bounds, or bound them smoothly.",
    ),
    Way.DEAD: (
        "is off for {elements}",
        "dead",
        "Use no ReLU on an output, or a leaky one; else centre the inputs or lower the learning rate.",
    ),
    Way.SATURATED: (
        "is saturated for {elements}",
        "flat this far out",
        "Use the logits, from before this activation, or scale the inputs down.",
    ),
    Way.ONE_UNIT: (
        "is over one unit and always gives 1",
        "constant",
        "For two classes use a sigmoid on one unit, or a softmax on two. Else check the axis.",
    ),
    Way.ZERO_WEIGHTS: (
        "has weights that start at zero and stay there",
        "multiplies the gradient by 0",
        "Each set of weights waits for the other. Start them at random values.",
    ),
    Way.UNDERFLOW: (
        "hands back a gradient too small for float16",
        "underflows",
        "Scale the loss, as a `LossScaleOptimizer` does.",
    ),
    Way.NORMALISED: (
        "normalises its input away",
        "gives the same for any input",
        "It normalises over a single element, or over equal ones. Check its axis and the batch size.",
    ),
    Way.VANISHING: (
        "is the flattest of {depth} activations that together pass on {share:.0e} of the gradient",
        "the gradient vanishes",
        "Use ReLU or the like, or add normalisation or skip connections.",
    ),
}


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """What needs no run: a softmax over one unit."""
    _, label, advice = _WORDS[Way.ONE_UNIT]
    for softmax in softmaxes_over_one_unit(judgement.paths):
        yield Diagnosis(
            code=CODE,
            message="this softmax is over one unit and always gives 1, so its gradient is zero",
            help=advice,
            node=softmax.node,
            frame=softmax.frame,
            judgement=judgement,
            label=label,
            outcome="gets nothing back through that output",
        )


def observe(run: Run) -> Iterator[Finding]:
    """One finding for each line that absorbs a gradient."""
    for series in run.series:
        starved: dict[Span, tuple[Absorber, list[int]]] = {}
        for position, absorber in absorbed(run, series):
            starved.setdefault(run.span(absorber.value, series.span), (absorber, []))[1].append(position)
        for span, (absorber, positions) in starved.items():
            yield _finding(run, series, span, absorber, positions)


def _finding(run: Run, series: Series, span: Span, absorber: Absorber, positions: list[int]) -> Finding:
    value, operand, names = absorber.value, absorber.operand, phrases.sources(series, positions)
    does, label, advice = _WORDS[absorber.way]
    elements = f"all {operand.size:,} elements" if operand.size > 1 else "its one element"
    does = does.format(elements=f"{elements} ({operand.range})", depth=absorber.depth, share=absorber.share)
    name = f"layer `{value.site.layer}`" if absorber.way is Way.NORMALISED else run.spelled(value)
    peak = max(series.peaks[position] for position in positions)
    symptom = f"{series.asker} gives {f'a norm of at most {peak:.0e}' if peak else 'zeros'} for {names}"
    related = [Related(series.span, f"{symptom} {phrases.during(series)}", "tape")]
    related += phrases.way_there(series, value)
    if absorber.way is Way.ZERO_WEIGHTS:
        weights = value.inputs[1 - absorber.index].original
        related += phrases.beside(run, weights, "the weights that are zero are made here", span)
    while operand.inputs and operand.op in COPIES | {"Minimum", "Maximum", "RealDiv"}:
        operand = operand.inputs[0]
    if absorber.way is Way.CLIPPED and operand.op in SATURATING:
        related += phrases.beside(run, operand, f"{run.spelled(operand)} gives {operand.range}", span)
    severity: Severity = "warning" if max(series.peaks) > limits.NOISE else "error"
    message = f"{name} {does}, so the gradient of {series.target} is zero for {names}"
    return Finding(CODE, severity, message, span, advice, label, tuple(related))
