"""What the tables say that calls give and do to a gradient, against real runs."""

import ast
import functools
import importlib
import inspect
import random

import numpy as np
import pytest
import tensorflow as tf
from mapping_examples import (
    NUMPY_FILE,
    TABLE,
    TENSORFLOW_FILE,
    THOROUGH,
    WHOLE,
    Example,
    Given,
    Variation,
    as_dtype,
    entries_of,
    examples_of,
)
from mapping_runs import (
    NUMPY_1,
    build,
    evaluate,
    flatten,
    in_numpy,
    mismatch,
    slope,
    weights_for,
)

from tapefix.mapping import Declined, Effect, translate
from tapefix.mapping.inference import constant_operand
from tapefix.mapping.tags import Tag
from tapefix.repair.bystanders import reads_any_array

KINDS = [("tensor", "float32"), ("tensor", "float64"), ("array", "float32"), ("array", "float64")]
KINDS += [("list", "float64"), ("variable", "float32"), ("array", "int"), ("tensor", "int")]


def ways_to_give(example):
    """Each sample of one kind, and then the first of one kind and the rest of another."""
    pairs = [(kind, kind) for kind in KINDS]
    if len(example.samples) > 1:
        mixed = [(KINDS[first], rest) for first in (0, 3, 4, 6) for rest in KINDS if rest != KINDS[first]]
        pairs += mixed if THOROUGH else random.Random(repr(example)).sample(mixed, 5)
    for first, rest in pairs if example.samples else pairs[:1]:
        yield {
            name: _give(example.value(name), *(rest if n else first))
            for n, name in enumerate(example.samples)
        }


def _give(value, container, dtype):
    if dtype == "int":
        return Given(
            container, np.asarray(np.round(value * 10), "int64") if value.dtype.kind == "f" else value
        )
    value = as_dtype(value, dtype)
    return Given(container, value.astype("int32") if value.dtype.kind == "i" else value)


def result_faults(example, scope):
    """Where `entry.result` is wrong, and how many ways of giving the operands ran at all."""
    faults, ran = [], 0
    for givens in ways_to_give(example):
        if example.name.startswith("numpy.ndarray.") and givens[example.samples[0]].container != "array":
            continue
        try:
            actual = evaluate(example.text, scope | {name: build(given)[0] for name, given in givens.items()})
        except Exception:
            continue
        ran += 1
        # NumPy 1 promotes by the value of a scalar. The table follows NumPy 2.
        scalars = NUMPY_1 and any(given.value.ndim == 0 for given in givens.values())
        for withheld in ((), ("rank",), ("dtype",), ("const",)):
            claim = example.entry.result(example.operands(givens, frozenset(withheld)))
            if fault := mismatch(claim, actual, dtypes=not scalars):
                kinds = [f"{given.container} {given.value.dtype}" for given in givens.values()]
                faults.append(f"{example.entry.name}: {example} on {kinds} without {withheld}: {fault}")
    return faults, ran


@pytest.mark.parametrize("entry", [e for e in entries_of(NUMPY_FILE) if e.examples], ids=lambda e: e.name)
def test_a_host_call_gives_what_its_entry_says(entry):
    for ranks in examples_of(entry):
        faults, ran = zip(*(result_faults(example, {}) for example in ranks[:3]), strict=True)
        assert sum(ran) or "newshape" in ranks[0].text, f"{ranks[0].text} never ran"
        assert not any(faults), next(each for each in faults if each)[:3]


@pytest.mark.parametrize("entry", [e for e in entries_of(NUMPY_FILE) if e.examples], ids=lambda e: e.name)
def test_a_host_call_does_to_the_gradient_what_its_entry_says(entry):
    for example in (ranks[min(2, len(ranks) - 1)] for ranks in examples_of(entry)):
        values = {name: example.value(name) for name in example.samples}
        outputs = in_numpy(example, values)
        if outputs is None or Tag.SAMPLES in entry.tags:
            continue
        givens = {name: Given("tensor", value, True) for name, value in values.items()}
        for name, effect in example.effects(example.operands(givens)).items():
            if name in WHOLE or entry.name == "numpy.empty_like":
                continue
            if effect in (Effect.FLAT, Effect.SHAPE):
                # A histogram's second result is its edges, which do move with the extremes.
                weights = [each * (n == 0) for n, each in enumerate(weights_for(outputs))]
                assert slope(example, values, name, weights, 1e-7) == 0, (example, name)
            elif not example.name.startswith("numpy.ndarray."):
                try:
                    result = evaluate(example.text, {name: build(given)[0] for name, given in givens.items()})
                except (AttributeError, TypeError, IndexError):
                    result = None  # The function refuses tensors, so no gradient gets through.
                assert tf.is_tensor(flatten(result)[0]) == (effect is Effect.LIVE), (example, name)


def resolve(name):
    """The function behind a canonical name, or None if this version of its library has none."""
    root, *path = name.split(".")
    if root == "tensorflow":
        homes = [tf, tf.math, tf.compat.v1]
    elif root == "keras":
        homes = [tf.keras, importlib.import_module("keras")]
    else:
        homes = [importlib.import_module(root)]
    for home in homes:
        try:
            return functools.reduce(getattr, path, home)
        except AttributeError:
            continue
    return None


@pytest.mark.skipif(NUMPY_1, reason="the signatures are NumPy 2's")
def test_numpys_defaults_may_be_passed_by_position():
    refused, tried = [], 0
    for entry in (each for each in entries_of(NUMPY_FILE) if each.forms and not each.signature.variadic):
        example = next(examples_of(entry))[-1]
        function = resolve(example.name) if example.name.startswith("numpy.") else None
        if not callable(function) or example.node.keywords:
            continue
        operands = example.operands(example.given(Variation()))
        rest = list(inspect.signature(function).parameters.values())[len(operands) :]
        for parameter in (each for each in rest if each.kind <= each.POSITIONAL_OR_KEYWORD):
            if "no value" in repr(parameter.default):
                break
            name = entry.bind(len(operands) + 1, ()).names[-1]
            operands[name] = constant_operand(parameter.default)._replace(literal=True)
            tried += 1
            if isinstance(translate(entry, operands), Declined):
                refused.append(f"{example.text} with {parameter}")
    assert tried > 100
    assert not refused, "\n".join(refused)


def names_of(entry):
    names = [name for name, key in TENSORFLOW_FILE.keys.items() if key == entry.name]
    return [name for name in names if resolve(name)]


def gradient_faults(example, function):
    givens = {name: _give(example.value(name), "tensor", "float32") for name in example.samples}
    tensors = {name: build(given)[0] for name, given in givens.items()}
    floats = {name: tensor for name, tensor in tensors.items() if name not in WHOLE}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = flatten(evaluate(example.text, {"f": function, **tensors}))
        target, rng = tf.zeros([]), np.random.default_rng(0)
        for each in filter(tf.is_tensor, outputs):
            if each.dtype.is_floating or each.dtype.is_complex:
                parts = tf.cast(tf.math.real(each) + tf.math.imag(each), tf.float32)
                target += tf.reduce_sum(parts * rng.normal(size=each.shape))
    effects = example.effects(example.operands(givens))
    bound = zip(example.parameters, example.arguments, strict=True)
    labels = [ast.unparse(node) for parameter, node in bound if example.entry.is_label(parameter)]
    for name, gradient in tape.gradient(target, floats).items():
        flows = gradient is not None and bool(np.any(tf.convert_to_tensor(gradient)))
        if flows != (effects[name] is Effect.LIVE) and not (name in labels and not flows):
            yield f"{example.entry.name}: {example}: {name} is {effects[name].name}, but flows is {flows}"


@pytest.mark.parametrize(
    "entry", [e for e in entries_of(TENSORFLOW_FILE) if e.examples and not e.host], ids=lambda e: e.name
)
def test_a_tensorflow_call_does_and_gives_what_its_entry_says(entry):
    faults = []
    for name in names_of(entry):
        for ranks in examples_of(entry, name):
            example = ranks[min(2, len(ranks) - 1)]
            wrong, ran = result_faults(example, {"f": resolve(name)})
            faults += wrong[:2] if ran else [f"{name}: {example} never ran"]
            faults += gradient_faults(example, resolve(name)) if ran else []
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.mark.parametrize(
    "call",
    ["sum(M, axis=0)", "dot(M, v)", "argmax(M)", "zeros_like(M)", "where(mask, x, y)", "array(M)", "flip(M)"]
    + ["split(v, 2)", "floor(M)", "zeros((2, 3))", "take(v, i)"],
)
def test_tensorflows_numpy_follows_the_numpy_entries(call):
    name, parenthesis, rest = call.partition("(")
    example = Example(f"f({rest}", 2, f"tensorflow.experimental.numpy.{name}")
    function = getattr(tf.experimental.numpy, name)
    faults, ran = result_faults(example, {"f": function})
    assert ran and not example.entry.host
    assert [*faults, *gradient_faults(example, function)] == []


@pytest.mark.skipif(NUMPY_1, reason="the table also lists names that are newer than these libraries")
def test_every_listed_tensorflow_name_exists():
    names = [*TENSORFLOW_FILE.keys, *TENSORFLOW_FILE.aliases]
    listed = [name for name in names if name.startswith(("tensorflow.", "keras.")) and name[-1] != "*"]
    assert [name for name in listed if resolve(name) is None] == []


@pytest.mark.parametrize("module", ["numpy", "numpy.linalg", "math", "scipy.special"])
def test_a_star_import_binds_the_exported_names(module):
    real = importlib.import_module(module)
    bound = set(getattr(real, "__all__", dir(real)))
    gone = {"product", "trapz", "round_", "float_", "Inf", "infty", "NaN", "in1d", "row_stack"}
    missing = TABLE.exports(module) - bound
    assert len(TABLE.exports(module) & bound) > 10
    assert NUMPY_1 or missing <= gone


def test_the_calls_that_a_repair_leaves_a_tensor_to_read_it_as_an_array():
    examples = (ranks[:3][-1] for entry in entries_of(NUMPY_FILE) for ranks in examples_of(entry))
    functions = (each for each in examples if not each.name.startswith("numpy.ndarray."))
    tried = [each for each in functions if reads_any_array(each.entry, each.parameters)]
    for example in tried:
        arrays = {name: example.value(name) for name in example.samples}
        wanted = evaluate(example.text, arrays)
        got = evaluate(example.text, {name: tf.constant(value) for name, value in arrays.items()})
        assert type(got) is type(wanted), example
        np.testing.assert_equal(got, wanted, err_msg=repr(example))
    assert len(tried) > 100
