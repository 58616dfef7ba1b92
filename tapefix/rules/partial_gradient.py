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

A cut is *explicit* where the author wrote `.numpy()`, `float()` or `np.array` of one tensor, and an
*accident* where NumPy is applied straight to a tensor. A safe repair mends the accidents and judges
again: an explicit cut that no source or term then hangs on stays, with this warning at most.

There is no finding, except under `--strict`, where the value fits an idiom. `--verbose` names it.

| Idiom | The value | Example |
|---|---|---|
| `label` | is a label or a sample weight, even by accident | `loss_fn(np.square(p), p)` |
| `bootstrapped-target` | is a reward plus another pass, even by accident | `r + 0.9 * np.max(q(following))` |
| `match-score` | picks the best match, and rates it | `best * (confidence - overlap) ** 2` |
| `snapshot` | is set against its own live twin | `p / p.numpy()`, `z + (code - z).numpy()` |
| `soft-label` | is a distribution that weighs logarithms | `sinkhorn(scores.numpy()) * log_p` |
| `baseline` | is a baseline or an advantage | `log_p * (returns - values.numpy())` |
| `weight` | weighs a term of the loss | `variance.numpy() ** 0.5 * nll` |
| `sensitivity` | is the derivative in a surrogate loss | `tf.reduce_sum(u * adjoint(u.numpy()))` |
| `direction` | is a unit vector that multiplies its own matrix | `w @ unit(w.numpy().T @ u)` |
| `rescaling` | is divided out, and its logarithm added back | `log(sum(p / size)) + np.log(size)` |
| `sampled-action` | was drawn from the policy | `policy.log_prob(policy.sample().numpy())` |
| `resampled` | is a distribution that points are drawn from | `np.interp(u, np.cumsum(p.numpy()), t)` |
| `perturbation` | is a gradient that moves an input | `model(x + 0.1 * slope.numpy())` |
| `newton-step` | is a solver's root, corrected by one live step | `root - f(root, w) / slope` |
| `separate-pass` | comes from a forward pass of its own | `student * teacher(x).numpy()` |
| `carried-state` | is state for the next step | `state = tf.constant(state.numpy())` |
| `refreshed` | is computed every so many steps, and kept | `if step % 10 == 0: scale = np.std(z)` |
| `fixed-side` | is one side of a difference | `q.numpy() - q` |
| `unseen-use` | goes, beside a live value, to unknown code | `criterion(z, z.numpy())` |
| `switch` | is detached or not as a setting says | `h.numpy() if args.freeze else h` |

A constant term that is computed from such a label, weight, baseline or sensitivity only makes the
printed loss right, and is no finding either. `get_weights()` never shows intent. No idiom excuses a cut
that leaves a source with no gradient, but undoing a label or a baseline for it is unsafe. A maximum
that is taken off before a softmax, or added back later, cannot change the gradient and is never reported.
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
