"""NaN, zero and untrained gradients, observed in this process on real TensorFlow."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tapefix
from tapefix.sources import Workspace

HEAD = "import numpy as np\nimport tensorflow as tf\n\nkeras = tf.keras\nkeras.utils.set_random_seed(0)\n\n"
_, *TEXTS = (Path(__file__).with_name("programs") / "measured.txt").read_text().split("\n=== ")
CASES = {text.partition(": ")[0]: text.partition(": ")[2] for text in TEXTS}
KERAS_3 = hasattr(tf.keras, "ops")


def execute(path):
    names = runpy.run_path(str(path))
    return [
        np.asarray(getattr(each, "values", each)) for each in tf.nest.flatten([names["loss"], names["grads"]])
    ]


@pytest.fixture
def observe(tmp_path):
    def explain(code):
        path = tmp_path / "main.py"
        path.write_text(HEAD + code)
        with tapefix.explain(quiet=True) as seen:
            runpy.run_path(str(path))
        assert "Watched" in seen.text and "note:" not in seen.text
        return seen

    yield explain
    tf.keras.mixed_precision.set_global_policy("float32")


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named_on_its_line_and_its_repair_gives_the_right_numbers(name, observe, tmp_path):
    expectation, _, body = CASES[name].partition("\n")
    rule, _, words = expectation.partition(" ")
    code, _, replacement = body.partition("---\n")
    seen = observe(code)
    if rule == "clean":
        assert not seen.findings
        return
    finding = seen.findings[0]
    assert {each.code for each in seen.findings} == {rule}
    assert all(
        (HEAD + code).splitlines()[each.span.start.row - 1].endswith("# cut") for each in seen.findings
    )
    assert words in seen.text
    if sys.version_info < (3, 11) and name == "random_mask_empties_a_row_behind_an_lstm":
        replacement = ""  # with no columns, its two powers cannot be told apart
    assert bool(finding.fix) == bool(replacement)
    if replacement:
        [(_, repaired)] = Workspace().edited(finding.fix.edits)
        (tmp_path / "got.py").write_text(repaired.text)
        (tmp_path / "want.py").write_text(HEAD + code.replace(*replacement.strip().split(" => ")))
        for got, want in zip(execute(tmp_path / "got.py"), execute(tmp_path / "want.py"), strict=True):
            assert np.isfinite(want).all()
            np.testing.assert_allclose(got, want, rtol=2e-3, atol=1e-5)


# An expression of `x`, the values of `x`, and the form that its repair must use.
FORMS = [
    ("tf.math.log(1.0 + tf.exp(x))", [-3, 0.5, 200], "tf.nn.softplus(x)"),
    ("tf.math.log1p(tf.exp(x))", [-3, 0.5, 200], "tf.nn.softplus(x)"),
    ("1 / (1 + tf.exp(-x))", [-200, 0.5, 3], "tf.sigmoid(x)"),
    ("1 / (tf.exp(x) + 1)", [200, 0.5, 3], "tf.sigmoid(-x)"),
    ("x / (1 + tf.exp(-x))", [-200, 0.5, 3], "x * tf.sigmoid(x)"),
    ("tf.exp(x) / (1 + tf.exp(x))", [200, 0.5, 3], "tf.sigmoid(x)"),
    ("(tf.exp(x) - tf.exp(-x)) / (tf.exp(x) + tf.exp(-x))", [200, 0.5, -1], "tf.tanh(x)"),
    ("tf.math.log(tf.sigmoid(x))", [-200, 0.5, 3], "tf.math.log_sigmoid(x)"),
    ("tf.math.log(tf.cosh(x))", [-200, 0.5, 3], "log_cosh(x)"),
    ("x * tf.math.log(x)", [0, 0.5, 3], "safe_xlogy(x, x)"),
    ("tf.acos(x)", [1, 0.5, -1], "safe_acos(x)"),
    ("tf.asin(x)", [1.0000002, 0.5, 0], "safe_asin(tf.clip_by_value(x, -1, 1))"),
    ("tf.sqrt(x)", [-1e-7, 0.5, 0.1], "safe_sqrt(tf.maximum(x, 0))"),
    ("tf.atan2(x, x * x)", [0, 0.5, 2], "safe_atan2(x, x * x)"),
    ("tf.where(x <= 0, x, tf.math.log(x))", [0, 0.5, 2], "log(tf.where(x <= 0, 1.0, x))"),
    ("tf.sqrt(tf.abs(tf.acos(x)))", [1, 0.5, 0], "safe_sqrt(tf.abs(safe_acos(x)))"),
    ("tf.sqrt(x)", [-2, 0.5, 0.1], None),
    ("tf.math.log(x)", [0, 0.5, 2], None),
    ("1 / x", [0, 0.5, 2], None),
    ("tf.sqrt(x) + tf.math.log(x)", [0, 0.5, 2], None),
]


@pytest.mark.parametrize(("expression", "values", "form"), FORMS)
def test_a_repair_keeps_every_finite_value_and_gradient(expression, values, form, observe, tmp_path):
    seen = observe(
        f"x = tf.Variable({values}, dtype='float32')\nwith tf.GradientTape() as tape:\n"
        f"    loss = {expression}\n"
        "grads = tape.gradient(loss, x)\n"
    )
    assert {finding.code for finding in seen.findings} == {"non-finite-gradient"}
    [fix] = {finding.fix for finding in seen.findings}
    assert (fix is None) == (form is None)
    if form:
        [(_, repaired)] = Workspace().edited(fix.edits)
        assert form in repaired.text
        (tmp_path / "got.py").write_text(repaired.text)
        for got, before in zip(execute(tmp_path / "got.py"), execute(tmp_path / "main.py"), strict=True):
            assert np.isfinite(got).all()
            np.testing.assert_allclose(got[np.isfinite(before)], before[np.isfinite(before)], 1e-5, 1e-6)


def test_a_formula_is_repaired_under_other_names(observe):
    seen = observe(
        "from tensorflow.math import log as ln\ngrow = tf.exp\nx = tf.Variable([0.5, 200.0])\n"
        "with tf.GradientTape() as tape:\n    more: tf.Tensor = 1 + grow(x)\n    loss = ln(more)\n"
        "grads = tape.gradient(loss, x)\n"
    )
    [fix] = {finding.fix for finding in seen.findings}
    [(_, repaired)] = Workspace().edited(fix.edits)
    assert "loss = tf.nn.softplus(x)" in repaired.text


LATE = """
frames = np.random.rand(60, 4, 3).astype("float32")
frames[41, 2] = 0
rate = 0.01 * hasattr(keras, "ops")  # under XLA, Keras 2 draws without regard to the seed
layers = [keras.layers.Dropout(rate), keras.layers.Dense(2, use_bias=False)]
model = keras.Sequential([keras.Input((3,)), *layers])
optimizer = keras.optimizers.SGD(0.01)

def length(_, codes):
    return tf.sqrt(tf.reduce_sum(codes * codes, axis=1))

def step(x):
    with tf.GradientTape() as tape:
        cost = tf.reduce_mean(length(None, model(x, training=True)))
    optimizer.apply_gradients(zip(tape.gradient(cost, model.trainable_variables), model.trainable_variables))

def epoch(batches):
    for x in batches:
        step(x)

def fit(**options):
    model.compile(optimizer, length, **options)
    model.fit(frames[:steps].reshape(-1, 3), np.ones(4 * steps), batch_size=4, shuffle=False, verbose=0)

steps = {steps}
batches = tf.constant(frames[:steps])
{mode}
loss, grads = 0, model.get_weights()
"""
MODES = [
    "epoch(batches)",
    "step = tf.function(step); epoch(batches)",
    "step = tf.function(step, jit_compile=True); epoch(batches)",
    "tf.function(epoch)(batches)",
    "fit(steps_per_execution=4)",
    "fit(jit_compile=True)",
]


@pytest.mark.parametrize("mode", MODES)
def test_a_late_nan_is_caught_at_its_step_with_its_values(mode, observe):
    [finding] = observe(LATE.format(mode=mode, steps=60)).findings
    assert finding.message.startswith("`tf.sqrt` of 0 in 1 of 4 elements makes the gradient of")
    assert finding.message.endswith("NaN, at step 42")


@pytest.mark.parametrize("mode", MODES)
def test_a_watched_program_computes_the_same_numbers(mode, tmp_path):
    path = tmp_path / "main.py"
    path.write_text(HEAD + LATE.format(mode=mode, steps=12))
    with tapefix.explain(raises=True) as seen:
        watched = execute(path)
    assert "finite and non-zero in 1 of 1 weight over 12 steps. Found no problems." in seen.text
    np.testing.assert_array_equal(watched[1], execute(path)[1])


@pytest.mark.parametrize("call", ["for x in xs: step(x)", "tf.function(epoch)(tf.constant(xs))"])
def test_every_step_of_a_graph_is_counted_in_order_whichever_trace_takes_it(call, observe):
    seen = observe(
        "w = tf.Variable([1.0])\n"
        "@tf.function\n"
        "def step(x):\n"
        "    with tf.GradientTape() as tape:\n"
        "        loss = tf.reduce_sum(tf.sqrt(w * x))\n"
        "    tape.gradient(loss, w)\n"
        "def epoch(xs):\n"
        "    for x in xs:\n"
        "        step(x)\n"
        "xs = np.ones((70, 1), 'float32')\n"
        f"{call}\n"
        "step(np.ones(2, 'float32'))\n"
        "xs[65] = 0\n"
        f"{call}\n"
    )
    [finding] = seen.findings
    assert finding.message.endswith("at step 137") and "over 141 steps" in seen.text


def test_a_loss_scale_that_backs_off_is_no_finding(observe):
    seen = observe(
        "keras.mixed_precision.set_global_policy('mixed_float16')\n"
        "model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])\n"
        "model.compile(keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD()), 'mse')\n"
        "model.fit(np.ones((12, 2)), np.full((12, 1), 5.0), batch_size=1, verbose=0)\n"
    )
    assert not seen.findings
    assert "steps of overflow" in seen.text


def test_a_plain_variable_in_a_layer_is_untrained_only_on_keras_3(observe):
    seen = observe(
        "class Scale(keras.layers.Layer):\n"
        "    def build(self, shape):\n"
        "        self.size = tf.Variable(1.0)\n"
        "    def call(self, h):\n"
        "        return h * self.size\n"
        "model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2), Scale()])\n"
        "model.compile('sgd', 'mse')\n"
        "model.fit(np.eye(2), np.eye(2), verbose=0)\n"
    )
    assert [finding.message.partition(" but")[0] for finding in seen.findings] == [
        "`self.size` shapes the loss"
    ] * KERAS_3


def test_nothing_of_the_watch_is_in_a_model_that_is_exported_under_it(tmp_path):
    class Trainer(tf.Module):
        def __init__(self):
            self.w = tf.Variable(3.0)

        @tf.function
        def train(self, x):
            with tf.GradientTape() as tape:
                loss = (self.w - x) ** 2
            return self.w.assign_sub(0.25 * tape.gradient(loss, self.w))

    trainer = Trainer()
    with tapefix.explain(raises=True):
        trainer.train(tf.constant(1.0))
        signature = trainer.train.get_concrete_function(tf.constant(1.0))
        tf.saved_model.save(trainer, str(tmp_path), signatures={"train": signature})
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    assert tf.saved_model.load(str(tmp_path)).train(tf.constant(0.0)) == 1.0


def test_a_gradient_that_could_not_be_measured_is_no_pass():
    w = tf.Variable(0.0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w)
        return tape.gradient(loss, w)

    with pytest.raises(AssertionError, match="were not measured"), tapefix.explain(raises=True):
        step.get_concrete_function()()


def test_the_history_keeps_its_size_and_its_worst_step():
    from tapefix.runtime.probe.series import Series

    series = Series({}, 2)
    for step in range(1, 10_001):
        series.add([np.nan if step == 7000 else 2.0, 0.0], [1])
    results = series.results()
    assert (results["steps"], results["first_bad"], results["peaks"]) == (10_000, 7000, [-1, 2])
    none, norms = results["history"]
    assert len(norms) <= 128 and set(none) == {-1}
    assert np.flatnonzero(np.isnan(norms)).tolist() == [6999 // results["stride"]]


def test_a_penalty_computed_before_the_tape_and_a_partial_gradient_are_known_to_a_run(observe):
    seen = observe(
        "w = tf.Variable([1.0, 2.0])\n"
        "penalty = tf.reduce_sum(w * w)\n"
        "with tf.GradientTape() as tape:\n"
        "    z = w * 3\n"
        "    loss = tf.reduce_sum((z / np.linalg.norm(z) - 1) ** 2) + penalty\n"
        "tape.gradient(loss, w)\n"
    )
    assert sorted(finding.code for finding in seen.findings) == ["outside-tape", "partial-gradient"]


@pytest.mark.parametrize(("steps", "codes"), [(6, []), (9, ["numpy-call"])])
def test_a_static_finding_counts_once_its_branch_has_run_however_late(steps, codes, observe):
    seen = observe(
        "w = tf.Variable([1.0, 2.0])\n"
        f"for step in range(int(tf.constant({steps}))):\n"
        "    with tf.GradientTape() as tape:\n"
        "        loss = tf.reduce_sum(w * w) + (np.sum(tf.abs(w)) if step > 6 else 0)\n"
        "    tape.gradient(loss, w)\n"
    )
    assert [finding.code for finding in seen.findings] == codes


def test_outside_a_project_no_neighbour_of_the_files_that_ran_is_read(observe, tmp_path, monkeypatch):
    (tmp_path / "neighbour.py").write_text("from main import step\n")
    read, data = [], Workspace.data
    monkeypatch.setattr(Workspace, "data", lambda self, path: read.append(path.name) or data(self, path))
    seen = observe(
        "def step(w):\n"
        "    with tf.GradientTape() as tape:\n"
        "        loss = tf.reduce_sum(w / np.linalg.norm(w))\n"
        "    return tape.gradient(loss, w)\n"
        "step(tf.Variable([1.0, 2.0]))\n"
    )
    assert [finding.code for finding in seen.findings] == ["partial-gradient"]
    assert "main.py" in read and "neighbour.py" not in read
