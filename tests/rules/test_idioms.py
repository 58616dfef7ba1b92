"""Each idiom of deliberate detaching is recognised in its own example, by name, and is in the manual."""

import pytest
from expectations import finds, report, silent, step

from tapefix.rules import page
from tapefix.verdicts.idioms import IDIOMS


@pytest.mark.parametrize("idiom", IDIOMS, ids=lambda idiom: idiom.matches.__name__)
def test_the_example_is_left_alone_as_that_idiom(idiom):
    by = "[w]" if "w *" in idiom.example else "model.trainable_variables"
    result = report(step(f"\n{idiom.example}\n", by=by), verbose=True)

    assert any(f"(idiom `{idiom.name}`)" in remark.message for remark in result.left_alone)
    assert "partial-gradient" not in {finding.code for finding in result.findings}
    assert f"| `{idiom.name}` |" in page("partial-gradient")


ROOT = """
from scipy.optimize import brentq
t = tf.Variable(2.0)
f = lambda u, t: u**3 + t * u - 1.0
"""


@pytest.mark.parametrize(
    "solving",
    [
        "t0 = float(t)\nroot = brentq(lambda u: f(u, t0), 0, 1)\nslope = 3 * root**2 + t0",
        "root = tf.constant(brentq(f, 0, 1, args=(t.numpy(),)), tf.float32)\nslope = 3 * root**2 + t",
    ],
)
def test_a_newton_step_gives_a_solvers_root_its_gradient(solving):
    silent(step(f"\n{solving}\nloss = (root - f(root, t) / slope - 0.3) ** 2\n", "t", ROOT))


@pytest.mark.parametrize("loss", ["root * t", "(root - t / 3) ** 2", "(root - f(root, t) / 3) * root * t"])
def test_a_root_that_no_newton_step_corrects_is_reported(loss):
    block = f"\nroot = brentq(f, 0, 1, args=(t.numpy(),))  # foreign-call warning\nloss = {loss}\n"
    finds(step(block, "t", ROOT))
