"""A cut value is mixed into live ones, so the gradient exists but is not the target's.

Nothing is None and nothing raises: the model just trains on another gradient than the loss has.

```python
with tf.GradientTape() as tape:
    z = model(x)
    loss = loss_fn(y, z / np.linalg.norm(z))
grads = tape.gradient(loss, model.trainable_variables)
```

Use instead `tf.norm(z)`, or `tf.stop_gradient(tf.norm(z))` if a constant is meant:

```python
with tf.GradientTape() as tape:
    z = model(x)
    loss = loss_fn(y, z / tf.norm(z))
grads = tape.gradient(loss, model.trainable_variables)
```

The repair restores the gradient. It is unsafe, because it guesses which of the two was meant; an
editor offers both.

There is no finding, except under `--strict`, where the value shows signs of being detached on purpose:

| The value | Example |
|---|---|
| is a label or a sample weight | `loss_fn(np.square(p), p)` |
| comes from a separate forward pass that is wholly detached | `reward + 0.9 * np.max(q(following))` |
| is the explicitly detached side of a difference | `q.numpy() - q` |
| is explicitly detached as a baseline or an advantage | `log_p * (returns - values.numpy())` |
| is explicitly detached as state for the next step | `state = tf.constant(state.numpy())` |
| is set against its own live twin | `p / p.numpy()`, `z + (code - z).numpy()` |
| is a detached distribution that weighs logarithms | `sinkhorn(scores.numpy()) * log_p` |
| is detached or not as a setting says | `h.numpy() if args.freeze else h` |
| is a sampled action | `policy.log_prob(policy.sample().numpy())` |

`get_weights()` never shows intent, and no sign excuses a cut that loses a source or a whole term. A
maximum that is taken off before a softmax, or added back later, cannot change the gradient and is
never reported.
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
