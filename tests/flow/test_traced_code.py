"""NumPy in code that Keras traces is found and repaired, even where no gradient passes.

The programs take no gradient through NumPy, so run eagerly they show what the repair must keep.
"""

import re
from textwrap import dedent, indent

import oracle
import pytest
from expectations import finds, script, silent

from tapefix import driver
from tapefix.config import Config

IMPORTS = "import numpy as np\nimport tensorflow as tf\nfrom tensorflow import keras\n"
DATA = """
keras.utils.set_random_seed(0)
x, y = np.random.rand(6, 3).astype("float32"), np.random.rand(6, 1).astype("float32")

def dense(**options):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, **options)])
"""
FIT = """
history = model.fit(x, y, batch_size=4, shuffle=False, verbose=0, validation_data=(x, y)).history
loss, grads = list(history.values()), model.get_weights()
"""
SPREAD = """
def spread(y_true, y_pred):
    return np.max(np.abs(y_true - y_pred))  # raises
"""
SCALED = """
class Scaled(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.square(y_true - y_pred) / np.max(y_true)  # raises
"""
WORST = """
class Worst(keras.metrics.Metric):
    def __init__(self):
        super().__init__(name="worst")
        self.total = self.add_weight(shape=(), initializer="zeros", name="total")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.total.assign_add(np.sum(np.square(y_true - y_pred)))  # raises

    def result(self):
        return np.sqrt(self.total)  # raises
"""
UNSEEN = "import parts\npart = getattr(parts, ''.join(reversed({!r})))()\n"


def compiled(arguments, model="dense()"):
    return f"model = {model}\nmodel.compile({arguments})\n"


PROGRAMS = {
    "metric function": SPREAD + compiled("'sgd', 'mse', metrics=['mae', spread]"),
    "wrapped metric": SPREAD
    + compiled("'sgd', 'mse', metrics=[keras.metrics.MeanMetricWrapper(spread, name='spread')]"),
    "metric class": WORST + compiled("'sgd', 'mse', metrics=[Worst()]"),
    "metric as a float": """
def share(y_true, y_pred):
    hits = (y_pred.numpy() > 0.5) == (y_true.numpy() > 0.5)  # raises
    return float(np.mean(hits))
"""
    + compiled("'sgd', 'mse', metrics=[share]"),
    "float of a tensor": """
def ratio(y_true, y_pred):
    return np.sum(y_pred) / float(tf.reduce_sum(y_true))  # raises
"""
    + compiled("'sgd', 'mse', metrics=[ratio]"),
    "subclass of a mean": """
class Gap(keras.metrics.Mean):
    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(np.abs(y_true - y_pred))  # raises
"""
    + compiled("'sgd', 'mse', metrics=[Gap(name='gap')]"),
    "constraint": """
class Small(keras.constraints.Constraint):
    def __call__(self, w):
        return np.clip(w, -0.1, 0.1)  # raises
"""
    + compiled("'sgd', 'mse'", "dense(kernel_constraint=Small())"),
    "schedule": """
class Wave(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.1 * np.cos(tf.cast(step, tf.float32))  # raises
"""
    + compiled("keras.optimizers.SGD(Wave()), 'mse'"),
    "own steps": SPREAD
    + """
class Net(keras.Sequential):
    def train_step(self, data):
        inputs, labels = data
        with tf.GradientTape() as tape:
            output = self(inputs)
            error = tf.reduce_mean(tf.square(labels - output))
        self.optimizer.apply_gradients(zip(tape.gradient(error, self.weights), self.weights))
        self.compute_metrics(inputs, labels, output, None)
        return {"root": np.sqrt(error)}  # raises

    def test_step(self, data):
        inputs, labels = data
        return {"gap": np.mean(labels - self(inputs))}  # raises
"""
    + compiled("'sgd', 'mse', metrics=[spread]", "Net([keras.Input((3,)), keras.layers.Dense(1)])"),
    "loss class by an unknown name": (UNSEEN.format("delacS") + compiled("'sgd', part"), SCALED),
    "metric class by an unknown name": (
        UNSEEN.format("tsroW") + compiled("'sgd', 'mse', metrics=[part]"),
        WORST,
    ),
    "function by an option's default": (
        "import argparse\nimport parts\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--score-name', default='spread')\n"
        + compiled("'sgd', 'mse', metrics=[getattr(parts, parser.parse_args([]).score_name)]"),
        SPREAD + "\ndef on_arrays(a, b):\n    return np.sum(a - b)\n",
    ),
}


def files_of(program):
    main, parts = (program, None) if isinstance(program, str) else program
    return {
        "main.py": IMPORTS + DATA + dedent(main) + FIT,
        **({"parts.py": IMPORTS + parts} if parts else {}),
    }


def places(report):
    return {(each.span.path.name, each.span.start.row) for each in report.findings}


def marked(files):
    lines = (
        (name, row, line) for name, text in files.items() for row, line in enumerate(text.split("\n"), 1)
    )
    return {(name, row) for name, row, line in lines if line.endswith("# raises")}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_the_repaired_program_gives_traced_what_it_gave_eagerly(write_files, program):
    import tensorflow as tf

    root = write_files(files := files_of(program))
    outcome = driver.fix([root], Config())
    assert places(outcome.before) == marked(files)
    assert not outcome.report.findings
    tf.config.run_functions_eagerly(True)
    try:
        before = oracle.run(root)
    finally:
        tf.config.run_functions_eagerly(False)
    for _, source in outcome.changes:
        source.path.write_text(source.text)
    after = oracle.run(root)
    assert not before.error
    assert not after.error
    assert oracle.agree(after.loss, before.loss)
    assert oracle.agree(after.grads, before.grads)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("switch", ["run_eagerly", "run_functions_eagerly"])
def test_numpy_is_left_alone_where_the_program_runs_eagerly(write_files, name, switch):
    files = files_of(PROGRAMS[name])
    if switch == "run_eagerly":
        files["main.py"] = re.sub(r"(model\.compile\(.*)\)", r"\1, run_eagerly=True)", files["main.py"])
    else:
        files["debugging.py"] = "from tensorflow.config import run_functions_eagerly as run\nrun(True)\n"
        files["main.py"] = "import debugging\n" + files["main.py"]
    assert not driver.check([write_files(files)], Config(), repairs=False).findings


@pytest.mark.parametrize(
    "test",
    [
        "if np.any(y_true > 0.5):\n        y_pred = y_pred * 2",
        "large = np.any(y_true > 0.5)\n    y_pred = y_pred if not large else y_pred * 2",
        "assert np.all(y_true >= 0)",
    ],
)
def test_a_branch_that_fit_could_not_take_is_not_half_repaired(write_files, test):
    loss = f"def error(y_true, y_pred):\n    {test}\n    return tf.square(y_true - y_pred)\n"
    outcome = driver.fix([write_files(files_of(loss + compiled("'sgd', error")))], Config())
    assert not outcome.changes
    assert "cannot branch" in outcome.report.findings[0].help


def test_a_loss_class_is_not_taken_for_traced_in_a_project_of_eager_loops(write_files):
    loop = "with tf.GradientTape() as tape:\n    loss = part(y, dense()(x))\n"
    root = write_files(
        {"main.py": IMPORTS + DATA + UNSEEN.format("delacS") + loop, "parts.py": IMPORTS + SCALED}
    )
    assert not driver.check([root], Config()).findings


def test_a_metric_class_that_an_eager_loop_feeds_is_left_alone(write_files):
    score = "def score(model):\n    Worst().update_state(y, model(x))\n"
    root = write_files({"main.py": IMPORTS + DATA + WORST + score + compiled("'sgd', 'mse'")})
    assert not driver.check([root], Config()).findings


@pytest.mark.parametrize(
    "code",
    [
        SPREAD + "keras.models.load_model('a.keras', custom_objects={'spread': spread}).evaluate(x, y)\n",
        SPREAD + "keras.utils.get_custom_objects()['gap'] = spread\n" + compiled("metrics=['gap']"),
        """
@keras.utils.register_keras_serializable()
def relative(y_true, y_pred):
    return tf.square(y_true - y_pred) / np.mean(y_true)  # raises
""" + compiled("'sgd', 'Custom>relative'"),
        """
judge = dense()

def error(y_true, y_pred):
    return tf.square(judge(y_pred) - judge.predict(y_true))  # raises
""" + compiled("'sgd', error"),
        """
@keras.utils.register_keras_serializable()
class Wave(keras.layers.Layer):
    def call(self, inputs):
        return np.sin(inputs)  # raises
""",
        """
def rough(w):
    return np.sum(np.abs(w))  # raises

class Gain(keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape=(3,), regularizer=rough)

    def call(self, inputs):
        return inputs * self.gain
""" + compiled("'sgd', 'mse'", "keras.Sequential([Gain()])"),
        """
@tf.function
def step(w):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(w * w)
    return np.linalg.norm(tape.gradient(loss, w))  # raises

step(tf.Variable([1.0]))
""",
    ],
    ids=[
        "saved model",
        "custom object",
        "registered loss",
        "predict",
        "registered layer",
        "regulariser of a weight",
        "after the block",
    ],
)
def test_other_traced_code_is_found_and_repaired(write_files, code):
    outcome = driver.fix([write_files(files := {"main.py": IMPORTS + DATA + code})], Config())
    assert places(outcome.before) == marked(files)
    assert not outcome.report.findings


SWITCH = "import tensorflow as tf\ndef debug():\n    tf.config.run_functions_eagerly(True)\n"
REPORTING = script("""
    @tf.function
    def train(report):
        with tf.GradientTape() as tape:
            loss = mse(y, model(x))
            report(loss)
        return tape.gradient(loss, model.trainable_variables)
    """)


@pytest.mark.parametrize(("debugging", "plain"), [("a.py", "b.py"), ("b.py", "a.py")])
def test_one_caller_that_stops_tracing_does_not_stop_it_for_another(debugging, plain):
    finds(
        {
            "trainer.py": REPORTING,
            "switch.py": SWITCH,
            debugging: "import switch, trainer\ndef go():\n    switch.debug()\n    trainer.train(print)\n",
            plain: "import trainer\ndef go():\n    trainer.train(lambda loss: loss.numpy())  # round-trip\n",
        }
    )


@pytest.mark.parametrize("other", ["a.py", "z.py"])
def test_a_script_stops_tracing_for_its_functions_whichever_file_it_was_first_run_for(other):
    main = f"""
        import switch, trainer, {other[0]}

        def go():
            trainer.train(lambda loss: loss.numpy())

        if __name__ == "__main__":
            switch.debug()
        """
    silent({"trainer.py": REPORTING, other: REPORTING, "switch.py": SWITCH, "main.py": main})


ATTENTION = """
    class Scaled(keras.layers.MultiHeadAttention):
        def call(self, x):
            return x / math.sqrt(float({})){}

    @tf.function
    def train(layer):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(model(x)))
        return tape.gradient(loss, model.trainable_variables)

    train(Scaled(2, 4))
"""


@pytest.mark.parametrize("size", ["self._key_dim", "int(self._key_dim / 2)"])
def test_a_setting_stays_a_number_when_traced_code_converts_it(size):
    silent(script(ATTENTION.format(size, "")))


def test_a_tensor_stays_one_when_traced_code_converts_it():
    finds(script(ATTENTION.format("tf.shape(x)[-1]", "  # numpy-call")))


def debugged(code):
    """A traced step with some more code in its block, and settings that are not known."""
    return script("""
        import argparse, settings

        parser = argparse.ArgumentParser()
        parser.add_argument("--plot", action="store_true")
        parser.add_argument("--log", default=True)
        args, options = parser.parse_args(), settings.load()

        @tf.function
        def train(turn, loud):
            with tf.GradientTape() as tape:
                loss = mse(y, model(x))
        {}
            return tape.gradient(loss, model.trainable_variables)

        for turn in range(options.turns):
            train(turn, True)
        """).format(indent(dedent(code), " " * 8))


@pytest.mark.parametrize(
    "test",
    [
        "options.debug",
        "not options.quiet",
        "options.debug and options.show",
        "options['level'] > 1",
        "options.get('mode') == 'debug'",
        "args.plot",
    ],
)
def test_debugging_code_behind_a_setting_is_left_alone(test):
    silent(debugged(f"if {test}:\n    print(np.round(loss.numpy()))"))


def test_debugging_code_after_an_early_return_is_left_alone():
    silent(debugged("""
        def show(value):
            if not options.debug:
                return
            print(value.numpy())

        show(loss)
        """))


@pytest.mark.parametrize(
    "test",
    [
        "loud",
        "args.log",
        "loss > 1",
        "options.debug or loss > 1",
        "turn % 100 == 0",
        "turn == 100",
        "not isinstance(options.sink, str)",
    ],
)
def test_debugging_code_that_will_be_traced_is_found(test):
    finds(debugged(f"if {test}:\n    print(loss.numpy())  # round-trip"))


@pytest.mark.parametrize(
    "code",
    [
        "if options.short:\n    print(loss.numpy())  # round-trip\n"
        "else:\n    print(np.sqrt(loss))  # numpy-call",
        "if options.scaled:\n    loss = loss / np.max(y * y)  # numpy-call",
        "print(np.sqrt(loss))  # numpy-call\nif options.debug:\n    print(loss.numpy())  # round-trip",
    ],
    ids=["both arms", "the target needs it", "beside a step that always raises"],
)
def test_a_setting_does_not_excuse_what_the_program_needs(code):
    finds(debugged(code))


def test_a_setting_that_the_whole_tape_is_behind_excuses_nothing():
    finds(script("""
        @tf.function
        def train(options):
            if options.learn:
                with tf.GradientTape() as tape:
                    loss = mse(y, model(x))
                    print(loss.numpy())  # round-trip
                return tape.gradient(loss, model.trainable_variables)
        """))


def test_debugging_code_is_left_alone_beside_another_function_that_raises():
    other = "@tf.function\ndef show(t):\n    return np.tanh(t)  # numpy-call\nshow(x)\n"
    finds(debugged("if options.debug:\n    print(np.round(loss.numpy()))") + other)


def test_a_setting_that_switches_the_training_on_excuses_nothing():
    finds(script("""
        import settings

        @tf.function
        def train(options):
            if options.learns:
                with tf.GradientTape() as tape:
                    loss = mse(y, model(x))
                grads = tape.gradient(loss, model.trainable_variables)
                print(np.round(loss))  # numpy-call

        train(settings.load())
    """))
