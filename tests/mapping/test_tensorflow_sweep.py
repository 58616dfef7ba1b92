"""Every public function of TensorFlow and Keras that takes float tensors, against the table."""

import inspect
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from mapping_examples import Example, Given, as_dtype
from mapping_runs import NUMPY_1

from tapefix.mapping import Effect

MODULES = {
    "tensorflow": tf,
    **{f"tensorflow.{name}": getattr(tf, name) for name in ("math", "nn", "linalg", "image", "signal")},
    "tensorflow.math.special": tf.math.special,
    "tensorflow.experimental.numpy": tf.experimental.numpy,
    "keras.activations": tf.keras.activations,
    **({"keras.ops": keras.ops, "keras.ops.image": keras.ops.image} if hasattr(keras, "ops") else {}),
}

#: The first call that runs and gives numbers is the one that is judged, by its first operand.
CALLS = ["f(S)", "f(image)", "f(v)", "f(S, B)", "f(v, w)", "f(image, 0.3)", "f(S, 1)", "f(S, 0.3, 0.6)"]
CALLS += [
    "f(image, [3, 3])",
    "f(image, 0.3, [1, 2])",
    "f(image, 0.3, 0.6, [1, 2])",
    "f(image, 2, 2)",
    "f(S, B, A)",
]

#: Functions that take no data, or no real numbers, or that change the process's state.
NOT_CALLED = r"^_|[Aa]ssert|enable|load_|register|print|_function|^get_|^init_|timestamp|^ctc_|^imag$|^angle$"

#: Calls whose effect depends on an argument, or that no pattern above fits.
PARTICULAR = [
    ("tensorflow.constant", "f(v, shape=[4])"),
    ("tensorflow.constant", "f(v, shape=[2, 2])"),
    ("tensorflow.math.confusion_matrix", "f([0, 1, 1, 0], [0, 1, 0, 0], weights=v, dtype=tf.float32)"),
    ("tensorflow.saturate_cast", "f(v, 'int32')"),
    ("tensorflow.saturate_cast", "f(v, 'float64')"),
    ("tensorflow.one_hot", "f([0, 1], 3, on_value=s)"),
    ("tensorflow.one_hot", "f([0, 1], 3, off_value=s)"),
    ("tensorflow.image.extract_glimpse", "f(image, [2, 2], [[0.0, 0.0]])"),
    *(
        ("tensorflow.image.resize", f"f(image, [3, 3], method='{method}')")
        for method in ("bilinear", "nearest", "bicubic", "area")
    ),
    ("tensorflow.math.angle", "f(Z)"),
    ("tensorflow.math.imag", "f(Z)"),
    ("tensorflow.math.betainc", "f(0.3, 0.6, s)"),
    ("tensorflow.linalg.logm", "f(Z)"),
]


def sample(name):
    rng = np.random.default_rng(ord(name[0]))
    shape = {"s": (), "v": (4,), "w": (4,), "image": (1, 4, 4, 3)}.get(name, (4, 4))
    value = rng.uniform(0.15, 0.85, shape)
    value = value @ value.T / 8 + 0.3 * np.eye(4) if name in "SZ" else value
    return value.astype("complex64" if name == "Z" else "float32")


SAMPLES = {name: np.asarray(sample(name)) for name in ("s", "v", "w", "S", "A", "B", "Z", "image")}


def flows(function, call):
    """A call's first sample, and whether a gradient reaches it, if that is clear. None if it does not run."""
    name = next(word for word in re.findall(r"\w+", call) if word in SAMPLES)
    tensors = {each: tf.constant(value) for each, value in SAMPLES.items()}
    with tf.GradientTape() as tape:
        tape.watch(tensors[name])
        try:
            outputs = list(
                filter(tf.is_tensor, tf.nest.flatten(eval(call, {"f": function, "tf": tf, **tensors})))
            )
        except Exception:
            return None
        floats = [each for each in outputs if each.dtype.is_floating or each.dtype.is_complex]
    if not outputs or not all(np.isfinite(each).all() for each in floats):
        return None
    seeds = [tf.cast(np.random.default_rng(0).normal(size=each.shape), each.dtype) for each in floats]
    try:
        gradient = tape.gradient(floats, tensors[name], seeds) if floats else None
    except (LookupError, NotImplementedError):
        gradient = None
    except tf.errors.AbortedError:  # on some processors oneDNN has no kernel for a sample's shape
        return None
    # A gradient of zeros may be that of a step, or of this sample only.
    return name, gradient is not None and (bool(np.any(tf.convert_to_tensor(gradient))) or None)


def claimed(name, call, sample_name):
    """Whether the table says that a gradient reaches a sample."""
    example = Example(call.replace("image", "T").replace("Z", "c").replace("tf.", "np."), 2, name)
    givens = {
        each: Given("tensor", as_dtype(example.value(each), "float32"), True) for each in example.samples
    }
    effects = example.effects(example.operands(givens))
    return effects[{"image": "T", "Z": "c"}.get(sample_name, sample_name)] is Effect.LIVE


def functions_of(module):
    for name in dir(module):
        function = getattr(module, name, None)
        if inspect.isfunction(function) and not re.search(NOT_CALLED, name):
            yield name, function


@pytest.mark.skipif(NUMPY_1, reason="the table follows the newest TensorFlow, which differentiates more")
@pytest.mark.parametrize("module", MODULES)
def test_the_table_knows_which_functions_pass_a_gradient(module):
    wrong, judged = [], 0
    for last, function in functions_of(MODULES[module]):
        name = f"{module}.{last}"
        call, found = next(((call, found) for call in CALLS if (found := flows(function, call))), ("", None))
        judged += found is not None
        if found and found[1] not in (None, claimed(name, call, found[0])):
            wrong.append(f"{name}: {call} {'passes' if found[1] else 'loses'} it")
    print(module, judged, "of", len(list(functions_of(MODULES[module]))))
    assert judged >= 2
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(("name", "call"), PARTICULAR)
def test_the_table_knows_calls_whose_arguments_decide(name, call):
    sample_name, passes = flows(eval(name.replace("tensorflow", "tf", 1)), call)
    assert claimed(name, call, sample_name) == passes
