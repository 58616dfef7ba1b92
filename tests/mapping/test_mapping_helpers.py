"""The functions that repairs add to a module: their text, and their work in a graph and under two tapes."""

import ast
import importlib.util
import re

import black
import numpy as np
import pytest
import tensorflow as tf
from mapping_examples import NUMPY_FILE, TABLE, Variation, entries_of, examples_of
from mapping_runs import evaluate, in_numpy, rewritten

from tapefix import driver
from tapefix.config import Config
from tapefix.mapping import helpers_for, translate
from tapefix.mapping.definitions import shipped_helpers

HELPERS = shipped_helpers()
MODULE = "import numpy as np\nimport tensorflow as tf\n\n\n" + "\n\n".join(HELPERS.values())
#: Guards that no form calls: the repair puts them around a step whose result is discarded.
GUARDS = {
    "stop_gradient_outside": ("tf.math.log(stop_gradient_outside(x, 0))", "tf.math.log(x)"),
    "stop_gradient_at_gaps": ("stop_gradient_at_gaps(x + [np.nan, 0, 0]) ** 2", "(x + [np.nan, 0, 0]) ** 2"),
    "safe_divide": ("safe_divide(x + 1, x)", "(x + 1) / x"),
    "safe_multiply": ("safe_multiply(x, safe_divide(1, x * x))", "x * (1 / (x * x))"),
    "safe_exp": ("safe_exp(800 - 400 * x)", "tf.exp(800 - 400 * x)"),
    "safe_expm1": ("safe_expm1(800 - 400 * x)", "tf.math.expm1(800 - 400 * x)"),
    "safe_sinh": ("safe_sinh(800 - 400 * x)", "tf.sinh(800 - 400 * x)"),
    "safe_cosh": ("safe_cosh(800 - 400 * x)", "tf.cosh(800 - 400 * x)"),
}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """The helpers in a file, where AutoGraph can read them."""
    path = tmp_path_factory.mktemp("helpers") / "added.py"
    path.write_text(MODULE)
    spec = importlib.util.spec_from_file_location("added", path)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


@pytest.mark.parametrize("name", HELPERS)
def test_a_helper_is_one_short_function_as_black_writes_it(name):
    code = HELPERS[name]
    (function,) = ast.parse(code).body
    assert function.name == name and "\n" not in ast.get_docstring(function)
    assert black.format_str(code, mode=black.Mode()) == code
    assert len(code.splitlines()) <= 16 and max(map(len, code.splitlines())) <= 88
    assert "float32" not in code and "lambda" not in code


def test_helpers_come_after_those_that_they_call():
    assert [each.name for each in helpers_for("tf_lstsq({a}, x.safe_sqrt(), tf_pinv({b}))")] == [
        "tf_pinv",
        "tf_lstsq",
    ]


def test_no_form_calls_a_lambda_and_no_helper_is_left_over():
    texts = [form.text for file in TABLE.files for entry in entries_of(file) for form in entry.forms]
    assert [text for text in texts if "lambda" in text] == []
    assert HELPERS.keys() - {each.name for text in texts for each in helpers_for(text)} == GUARDS.keys()


def test_the_helpers_are_clean_to_tapefix_itself(tmp_path):
    calls = []
    for name, code in HELPERS.items():
        parameters = ast.parse(code).body[0].args
        required = parameters.args[: len(parameters.args) - len(parameters.defaults)]
        settings = {
            "widths": "1",
            "weights": "None",
            "mode": "'edge'",
            "cuts": "[1]",
            "reps": "2",
            "index": "0",
            "indices": "[0]",
        }
        arguments = ", ".join(settings.get(each.arg, "2 * w") for each in required)
        calls.append(f"with tf.GradientTape() as tape:\n    loss = tf.reduce_sum({name}({arguments}))\n")
        calls.append("tape.gradient(loss, w)\n")
    (tmp_path / "main.py").write_text(f"{MODULE}\n\nw = tf.Variable([[1.0, 2.0]])\n{''.join(calls)}")
    report = driver.fix([tmp_path], Config(strict=True)).before
    assert report.tapes == len(HELPERS)
    assert [each.message for each in report.findings] == []


def calls_of_helpers():
    """For each helper that a form calls itself, an example and its translation."""
    found = {}
    for example in (
        ranks[-1] for entry in entries_of(NUMPY_FILE) if entry.forms for ranks in examples_of(entry)
    ):
        givens = example.given(Variation("float64"))
        form = translate(example.entry, example.operands(givens))
        for name in set(re.findall(r"\w+", getattr(form, "template", ""))) & HELPERS.keys():
            found.setdefault(name, (example, givens, form))
    return found


CALLS = calls_of_helpers()


@pytest.mark.parametrize("name", CALLS)
def test_autograph_converts_a_helper(name, module):
    example, givens, form = CALLS[name]
    call = rewritten(example.text, example.parameters, form.template, (), False)
    converted = {each.name: tf.autograph.to_graph(getattr(module, each.name)) for each in form.helpers}
    values = {sample: given.value for sample, given in givens.items()}

    @tf.function(autograph=False)
    def traced(tensors):
        return evaluate(call, {**converted, **values, **tensors})

    got = tf.nest.flatten(traced({sample: tf.constant(values[sample]) for sample in example.candidates}))
    for each, wanted in zip(got, in_numpy(example, values), strict=True):
        np.testing.assert_allclose(each, wanted, atol=1e-10)


def derivatives(text, module, at):
    x = tf.constant(at, tf.float64)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = evaluate(text, {**vars(module), "x": x})
            kept = tf.where(tf.math.is_finite(y), y, 0)
        slope = inner.gradient(kept, x)
    return np.array([y, slope, outer.gradient(slope, x)])


@pytest.mark.parametrize(
    ("guarded", "plain"),
    [
        *GUARDS.values(),
        ("safe_sqrt(x)", "tf.sqrt(x)"),
        ("safe_pow(x, 0.3)", "x**0.3"),
        ("safe_acos(1 - x / 2)", "tf.acos(1 - x / 2)"),
        ("safe_norm(x[:, None] * [1, 2], axis=1)", "tf.sqrt(5 * x * x)"),
    ],
)
def test_a_guard_keeps_the_value_and_both_derivatives_and_gives_zero_at_its_point(guarded, plain, module):
    got, wanted = (derivatives(text, module, [0.0, 1.99, 2.0]) for text in (guarded, plain))
    np.testing.assert_allclose(got[0], wanted[0])
    np.testing.assert_allclose(got[:, 1:], wanted[:, 1:], atol=1e-12)
    assert got[1:, 0].tolist() == [0, 0] and not np.isfinite(wanted[1, 0])


def test_interpolation_at_nan_and_infinity_is_numpys(module):
    x, xp, fp = [np.nan, -np.inf, 0.0, 0.5, 1.0, np.inf], [0.0, 1.0], [2.0, 4.0]
    found = module.tf_interp(*map(tf.constant, (x, xp, fp)), right=7.0)
    np.testing.assert_array_equal(found, np.interp(x, xp, fp, right=7.0))
