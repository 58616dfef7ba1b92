"""What a branch knows of its own condition, and what a value that it picks depends on."""

import pytest
from expectations import silent, step

from tapefix import driver
from tapefix.config import Config

START = "import numpy as np\nimport tensorflow as tf\nw = tf.Variable([1.0])\n"
TAPE = "with tf.GradientTape() as tape:\n    loss = error(tf.reduce_sum(w))\ngrads = tape.gradient(loss, w)\n"


def codes(write_files, code):
    report = driver.check([write_files({"main.py": START + code})], Config(), repairs=False)
    assert report.tapes
    return [each.code for each in report.findings]


@pytest.mark.parametrize(
    "body",
    [
        "if s > 0:\n        e = tf.constant(1.0)\n    else:\n        e = tf.zeros(())\n    return e",
        "if s > 0:\n        return tf.constant(1.0)\n    return tf.constant(0.0)",
        "return tf.ones_like(s) if s > 0 else tf.zeros_like(s)",
        "return tf.cond(s > 0, lambda: tf.constant(1.0), lambda: tf.constant(0.0))",
    ],
)
def test_a_loss_of_constants_that_a_test_picks_has_no_gradient(write_files, body):
    assert codes(write_files, f"def error(s):\n    {body}\n{TAPE}") == ["not-differentiable"]


def test_an_arm_knows_its_condition_in_the_functions_that_it_calls(write_files):
    code = """
native = bool(input())

def prepare(s):
    if not native:
        return np.square(s)
    return tf.square(s)

def error(s):
    if native:
        return prepare(s)
    return s * s
"""
    assert codes(write_files, code + TAPE) == []
    assert codes(write_files, code.replace("    if native:", "    if input():") + TAPE) == ["numpy-call"]


def test_a_type_test_leaves_the_values_that_pass_it(write_files):
    code = """
def tune(fixed):
    scale = tf.constant(0.5) if fixed else tf.Variable(0.5)
    if isinstance(scale, tf.Variable):
        with tf.GradientTape() as tape:
            loss = scale * scale
        return tape.gradient(loss, scale)

tune(True)
"""
    assert codes(write_files, code) == []


def test_a_source_that_one_arm_makes_from_the_other_starts_afresh(write_files):
    code = """
def saliency(model, x, native):
    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        if native:
            source = x
            tape.watch(source)
            scaled = source * 2
        else:
            source = scaled = tf.convert_to_tensor(np.asarray(x) * 2)
            tape.watch(source)
        score = model(scaled)
    return tape.gradient(score, source)
"""
    assert codes(write_files, code) == []


def test_a_result_that_is_called_under_the_tape_was_no_forward_pass(write_files):
    code = """
def train(model, x):
    loss = model(x)
    with tf.GradientTape() as tape:
        value = loss()
    return tape.gradient(value, model.trainable_variables)
"""
    assert codes(write_files, code) == []
    assert codes(write_files, code.replace("loss()", "loss * 2")) == ["outside-tape"]


@pytest.mark.parametrize(
    "made", ["tf_decorator.make_decorator(f, later)", "functools.update_wrapper(later, f)"]
)
def test_a_decorator_that_puts_the_work_off_is_followed(write_files, made):
    code = f"""
import functools
from tensorflow.python.util import tf_decorator

def deferred(f):
    later = lambda x: lambda: f(x)
    return {made}

@deferred
def error(x):
    return tf.reduce_sum(x * x)

future = error(w)
with tf.GradientTape() as tape:
    loss = future()
grads = tape.gradient(loss, w)
"""
    assert codes(write_files, code) == []


def test_a_functional_model_whose_outputs_are_one_or_several():
    silent(
        step(
            """
            loss = tf.reduce_sum(net(x))
            """,
            "net.trainable_variables",
            """
            inputs = keras.Input((3,))
            hidden = keras.layers.Dense(4)(inputs)
            logits = keras.layers.Dense(1)(hidden)
            net = keras.Model(inputs, (logits, hidden) if input() else logits)
            """,
        )
    )
