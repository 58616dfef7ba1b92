"""Each entry's example in a small program, repaired by the whole tool and then run."""

import ast

import numpy as np
import pytest
import tensorflow as tf
from mapping_examples import NUMPY_FILE, THOROUGH, WHOLE, entries_of, examples_of
from mapping_runs import direction_for, in_numpy

from tapefix import driver
from tapefix.config import Config
from tapefix.sources import Source, Workspace

HEADER = """\
import math

import numpy as np
import scipy.fft
import scipy.integrate
import scipy.linalg
import scipy.spatial.distance
import scipy.special
import scipy.stats
import sklearn.metrics
import tensorflow as tf

"""


def program(example, variables, detached, several):
    """A loss of the example's result. `variables` are trained, and read with `.numpy()` if `detached`."""
    lines, inside = [], []
    for name in example.samples:
        value = example.value(name).tolist()
        if name not in variables:
            lines.append(f"{name} = np.array({value})")
            continue
        dtype = "tf.complex64" if name == "c" else "tf.float32"
        lines.append(f"{name}_trained = tf.Variable({value}, dtype={dtype})")
        inside.append(f"{name} = tf.identity({name}_trained){'.numpy()' * detached}")
    inside.append(f"out = {example.text}{'[-1]' * several}")
    inside.append("loss = tf.convert_to_tensor(np.sum(np.abs(out + 0.3) ** 2))")
    lines += ["with tf.GradientTape() as tape:", *(f"    {line}" for line in inside)]
    lines.append(f"gradients = tape.gradient(loss, [{', '.join(f'{name}_trained' for name in variables)}])")
    return HEADER + "\n".join(lines) + "\n"


def loss_of(example, values):
    return float(np.sum(np.abs(in_numpy(example, values)[-1].astype(complex) + 0.3) ** 2))


def check_repair(example, variables, detached, path):
    values = {name: example.value(name) for name in example.samples}
    text = program(example, variables, detached, several=len(in_numpy(example, values)) > 1)
    outcome = driver.fix([path], Config(), Workspace({path: Source.from_text(path, text)}))
    left = [f"{finding.code}: {finding.message} {finding.help}" for finding in outcome.report.findings]
    assert not left, example
    repaired = outcome.changes[0][1].text if outcome.changes else text
    shown = f"{example}: {[ast.unparse(each) for each in ast.parse(repaired).body[-2].body[-2:]]}"
    scope = {}
    try:
        exec(repaired, scope)
    except Exception as error:
        pytest.fail(f"{shown} raises {str(error)[-200:]}", pytrace=False)
    rough = "float16" in example.text or "float32" in example.text
    assert float(scope["loss"]) == pytest.approx(loss_of(example, values), rel=1e-2 if rough else 1e-4), shown
    for name, gradient in zip(variables, scope["gradients"], strict=True):
        direction, step = direction_for(name, values[name]), 0.05 if rough else 1e-6
        ahead, behind = (
            loss_of(example, values | {name: np.asarray(values[name] + sign * step * direction)})
            for sign in (1, -1)
        )
        dense = tf.convert_to_tensor(0.0 if gradient is None else gradient).numpy()
        slope = np.sum(dense.conj() * direction).real
        assert slope == pytest.approx(
            (ahead - behind) / (2 * step), rel=5e-2 if rough else 5e-3, abs=1e-2
        ), shown


def repairable(entry):
    """The examples through which a gradient is cut, at rank 2 where they take every rank."""
    for ranks in examples_of(entry):
        example = ranks[min(2, len(ranks) - 1)]
        if (
            example.candidates
            and in_numpy(example, {n: example.value(n) for n in example.samples}) is not None
        ):
            yield example


ENTRIES = [entry for entry in entries_of(NUMPY_FILE) if entry.forms and entry.fields["effect"] == "cut"]
if not THOROUGH:
    # Entries that share a list of forms take the same way through the tool.
    ENTRIES = list({id(entry.fields["forms"]): entry for entry in ENTRIES}.values())


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_the_whole_tool_repairs_an_example(entry, tmp_path):
    examples = list(repairable(entry))
    assert examples
    for example in examples if THOROUGH else examples[:1]:
        variables = [name for name in example.candidates if name not in WHOLE]
        if example.name.endswith("tolist"):
            example = type(example)("s.tolist()", 0)
            variables = ["s"]
        check_repair(example, variables, True, tmp_path / "main.py")
        if THOROUGH and not example.name.startswith("numpy.ndarray."):
            check_repair(example, variables[-1:], False, tmp_path / "main.py")
