"""Each kind of cause, observed in this process on real TensorFlow."""

import ast
import math
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tapefix
from tapefix.runtime import observed

PROGRAMS = Path(__file__).with_name("programs")


def programs_in(name):
    """Each program's text apart from the others, which the static check would else follow for every test."""
    text = (PROGRAMS / name).read_text()
    lines = text.splitlines(keepends=True)
    shared, *own = (each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef))
    head = lines[: shared.end_lineno]
    return {each.name: "".join(head + lines[each.lineno - 1 : each.end_lineno]) for each in own}


BROKEN, WORKING = programs_in("broken.py"), programs_in("working.py")
KERAS_3 = pytest.mark.skipif(not hasattr(tf.keras, "ops"), reason="Keras 2 behaves otherwise")


@pytest.fixture
def load(write_files):
    def function(name):
        folder = write_files({f"{name}.py": {**BROKEN, **WORKING}[name]})
        return runpy.run_path(str(folder / f"{name}.py"))[name]

    return function


@pytest.fixture
def observe(load):
    def explain(name):
        program = load(name)
        with tapefix.explain() as seen:
            program()
        assert "cannot observe" not in seen.text and "not searched" not in seen.text
        return seen

    return explain


def marked(text):
    marks = [(re.search(r"  # ([a-z-]+)$", line), row) for row, line in enumerate(text.splitlines(), 1)]
    return [(mark[1], row) for mark, row in marks if mark]


def text_of(span):
    return span.path.read_text().splitlines()[span.start.row - 1][span.start.column - 1 : span.end.column - 1]


@pytest.mark.parametrize("name", BROKEN)
def test_the_cause_is_named_once_on_its_line_with_or_without_the_static_check(name, observe):
    with mock.patch.object(observed, "with_static", wraps=observed.with_static) as joining:
        seen = observe(name)
    for findings in (joining.call_args.args[0], seen.findings):
        assert [(finding.code, finding.span.start.row) for finding in findings] == marked(BROKEN[name])


@pytest.mark.parametrize("name", WORKING)
def test_a_working_program_gets_no_finding_and_the_same_results(name, load):
    program = load(name)
    tf.keras.utils.set_random_seed(0)
    with tapefix.explain() as seen:
        watched = program()
    tf.keras.utils.set_random_seed(0)
    alone = program()
    assert seen.tapes and not seen.findings
    assert "cannot observe" not in seen.text and "not searched" not in seen.text
    for ours, theirs in zip(tf.nest.flatten(watched), tf.nest.flatten(alone), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_finding_marks_the_call_and_names_the_sources_and_the_way_there(observe):
    [finding] = observe("norm_in_helper").findings
    assert finding.message == "`np.linalg.norm` cuts the gradient of `loss`"
    assert text_of(finding.span) == "np.linalg.norm(y - y_)"
    tape, *steps = finding.related
    assert re.fullmatch(
        r".*None for all of `model.trainable_variables` \(`.*kernel` and `.*bias`\)", tape.message
    )
    assert [step.message for step in steps] == ["norm_in_helper", "distance"]


def test_disconnected_says_where_the_branches_part_and_which_output_would_do(observe):
    text = observe("heatmap_from_the_other_branch").text
    assert "part after layer `stem`: `mood_features` leads to the source's side" in text
    assert "`age_features` -> `age` to `score`" in text
    assert "what does depend on the source: `outputs[1]` (layer `mood`)" in text


def test_disconnected_tells_a_second_forward_pass(observe):
    assert "another call of layer `features`" in observe("features_from_a_second_forward_pass").text


def test_a_step_function_gets_no_recipe_that_computes_another(observe):
    assert "tf.round" not in observe("floored_in_a_branch_of_a_traced_condition").text


def test_an_unused_weight_is_a_warning_that_names_it(observe):
    [finding] = observe("unused_weight_is_not_blamed_on_its_logging").findings
    assert finding.severity == "warning"
    assert "None for `unused`:" in finding.message


def test_a_frozen_weight_beside_trained_ones_is_a_warning():
    trained, frozen = tf.Variable(1.0), tf.Variable(2.0, trainable=False)
    with tapefix.explain() as seen:
        with tf.GradientTape() as tape:
            loss = trained * frozen
        tape.gradient(loss, [trained, frozen])
    assert [(finding.code, finding.severity) for finding in seen.findings] == [
        ("unwatched-source", "warning")
    ]


def test_a_frozen_backbone_is_told_from_a_forgotten_watch(observe):
    assert "frozen variables" in observe("frozen_backbone").text
    assert "used before it is watched" in observe("watched_too_late").text
    assert "from frozen" not in observe("never_watched").text


def test_a_variable_that_was_replaced_by_its_update_is_told_to_assign(observe):
    assert "assign_sub" in observe("variable_replaced_by_its_update").text


def test_a_source_with_no_name_is_spelled_as_in_the_call():
    held = [[[tf.Variable(1.0)]], tf.Variable(2.0)]
    with tapefix.explain() as seen:
        with tf.GradientTape() as tape:
            loss = held[1] ** 2
        tape.gradient(loss, [held[0][0][0], held[1]])
    assert "None for `held[0][0][0]`:" in seen.text


def test_an_operation_whose_gradient_is_missing_is_placed():
    image = tf.Variable(tf.ones((2, 2, 3)))
    with pytest.raises(LookupError), tapefix.explain() as seen:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.image.adjust_hue(image, 0.1))
        tape.gradient(loss, image)
    assert [(finding.code, text_of(finding.span)) for finding in seen.findings] == [
        ("not-differentiable", "tf.image.adjust_hue(image, 0.1)")
    ]


def test_a_gradient_that_is_stopped_on_purpose_gets_only_a_note(observe):
    assert "as `tf.stop_gradient` asks" in observe("encoder_stopped_on_purpose").text


@KERAS_3
def test_predict_and_a_foreign_library_have_rules_of_their_own():
    from sklearn.svm import SVC

    model, x = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(2)]), tf.eye(2)
    machine = SVC().fit(np.eye(2), [0, 1])
    with tapefix.explain() as seen:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            predicted = tf.reduce_sum(model.predict(x, verbose=0))
            margin = tf.reduce_sum(machine.decision_function(model(x)))
        tape.gradient(predicted, x)
        tape.gradient(margin, x)
    assert [finding.code for finding in seen.findings] == ["predict-call", "foreign-call"]


def numpy_call(x):
    return (
        np.cos(1.0)
        + np.cos(x)  # fmt: skip
    )


def numpy_method(x):
    return x.numpy()


def math_call(x):
    return 1 + math.sqrt(x)


def array_store(x):
    buffer = np.zeros(1)
    buffer[0] = x


@pytest.mark.parametrize(
    ("helper", "code", "text"),
    [
        (numpy_call, "numpy-call", "np.cos(x)"),
        (numpy_method, "round-trip", "return x.numpy()"),
        (math_call, "numpy-call", "math.sqrt(x)"),
        (array_store, "numpy-operator", "buffer[0] = x"),
    ],
)
def test_death_on_a_traced_tensor_is_placed_in_the_helper(helper, code, text):
    step = tf.function(lambda x: helper(x * 2))
    with (
        pytest.raises((NotImplementedError, AttributeError, TypeError, ValueError)),
        tapefix.explain() as seen,
    ):
        step(tf.constant(1.0))
    assert [finding.code for finding in seen.findings] == [code]
    assert text_of(seen.findings[0].span) == text or sys.version_info < (3, 11)  # which has no columns


@KERAS_3
def test_watching_keras_weights_is_explained():
    weights = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)]).trainable_variables
    with pytest.raises(ValueError), tapefix.explain() as seen, tf.GradientTape() as tape:
        tape.watch(weights)
    assert [finding.code for finding in seen.findings] == ["keras-watch"]


def test_another_exception_is_no_finding():
    with pytest.raises(ZeroDivisionError), tapefix.explain() as seen:
        print(1 / 0)
    assert not seen.findings
