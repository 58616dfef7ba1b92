"""`tapefix verify` on the examples, and on repairs that are written here, some of them wrong on purpose."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tapefix.config import Config
from tapefix.findings import Finding, Position, Related, Span
from tapefix.runtime.detaches import undone_detaches
from tapefix.runtime.launch import Program
from tapefix.runtime.pending import imported_files, with_tapes
from tapefix.runtime.trials import Trials
from tapefix.runtime.verifying import prove
from tapefix.sources import Source, Workspace

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "import numpy as np\nimport tensorflow as tf\n"
TAPE = """
w = tf.Variable([0.4, -1.3, 2.0])
with tf.GradientTape() as tape:
    loss = «{} | {}»
tape.gradient(loss, w)
"""


def verify(folder, *arguments):
    command = [sys.executable, "-m", "tapefix", "verify", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def prove_by_hand(folder, text):
    """Verify the repairs written as «before | after», each for the next gradient call.

    Returns the paragraphs of the report, and whether the repairs stand.
    """
    path, repair = folder / "main.py", re.compile(r"«(.*) \| (.*)»")
    path.write_text(repair.sub(r"\1", text))
    lines = list(enumerate(text.splitlines(), 1))
    spans = {row: Span(path, Position(row, 1), Position(row, 2)) for row, _ in lines}
    findings = []
    for row in (row for row, line in lines if repair.search(line)):
        tape = next(later for later, line in lines[row:] if re.search(r"\.(gradient|jacobian)\(", line))
        findings.append(
            Finding("numpy-call", "error", "cut", spans[row], related=(Related(spans[tape], "", "tape"),))
        )
    workspace = Workspace()
    after = Source.from_text(path, "import math\n" + repair.sub(r"\2", text))  # so that every line moves
    pending = with_tapes([(workspace.source(path), after)], findings, [], workspace)
    report, stands = prove(Trials(Program(str(path))), pending)
    assert path.read_text() == repair.sub(r"\1", text)
    return "\n".join(report).split("\n\n"), stands


@pytest.mark.parametrize(
    ("name", "nones"), [("autoencoder", "4 of 4 -> 0 of 4"), ("weight_decay", "0 of 1 -> 0 of 1")]
)
def test_the_repairs_of_the_examples_are_confirmed(tmp_path, name, nones):
    folder = shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path: path.read_bytes() for path in folder.iterdir()}
    done = verify(folder, "train.py")
    assert done.returncode == 0, done.stdout + done.stderr
    assert ", unchanged" in done.stdout and nones in done.stdout and ", agrees" in done.stdout
    assert done.stdout.endswith("Confirmed the loss and the gradient of 1 repair on 1 tape.\n")
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


def test_a_cut_with_no_repair_fails_without_a_run(tmp_path):
    done = verify(shutil.copytree(EXAMPLES / "star_ratings", tmp_path / "it"), "train.py")
    assert done.returncode == 1
    assert "nothing was run" in done.stdout and "1 finding would remain" in done.stdout


def test_a_script_that_does_not_parse_gets_one_line(write_files):
    done = verify(write_files({"main.py": "def (\n"}), "main.py")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "main.py" in done.stderr and "invalid syntax" in done.stderr


def test_the_help_says_that_the_program_is_executed_twice(tmp_path):
    assert "executes the program twice" in " ".join(verify(tmp_path, "--help").stdout.lower().split())


def test_wrong_repairs_are_rejected(tmp_path):
    mixed = "tf.reduce_sum(w * w) + "
    wrong = {
        ("tf.constant(np.linalg.norm(w))", "tf.norm(w, ord=1)"): "the loss changed",
        ("tf.constant(np.sum(w))", "tf.reduce_sum(w, keepdims=True)"): "its shape changed from () to (1,)",
        ("tf.constant(np.sum(w))", "tf.constant(tf.reduce_sum(w).numpy())"): "a gradient is still lost: ",
        (mixed + "np.sum(np.exp(w))", mixed + "tf.reduce_sum(np.exp(w))"): "still lost: `np.exp` cuts",
        (mixed + "np.sum(w)", mixed + "tf.stop_gradient(tf.reduce_sum(w))"): "leaves the gradient as it was",
        ("tf.constant(np.sqrt(w[0] - w[0]))", "tf.sqrt(w[0] - w[0])"): "gradient is not finite",
    }
    text = HEAD + "".join(TAPE.format(*repair) for repair in wrong)
    (*tapes, closing), stands = prove_by_hand(tmp_path, text)
    assert not stands and closing == "Rejected the repairs of 6 tapes."
    for report, reason in zip(tapes, wrong.values(), strict=True):
        assert reason in report


RIGHT = """
rng = np.random.default_rng()
x = rng.normal(size=(8, 3)).astype("float32") + np.random.rand()
layers = [tf.keras.layers.Dense(4, "tanh"), tf.keras.layers.Dropout(0.3), tf.keras.layers.Dense(1)]
model, optimizer = tf.keras.Sequential([tf.keras.Input((3,)), *layers]), tf.keras.optimizers.SGD(0.5)

calls = []
brightness = lambda: tf.reduce_sum(image)
def penalty(out):
    if len(calls) == 3:
        return «np.max(out) | tf.reduce_max(out)»
    return «np.mean(np.square(out)) | tf.reduce_mean(tf.square(out))»

@tf.function
def step(x):
    with tf.GradientTape() as tape:
        noise = tf.random.normal(x.shape) + rng.normal()
        loss = tf.convert_to_tensor(penalty(model(x + noise, training=True)))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))

for _ in range(4):
    calls.append(0)
    step(x)

image = tf.constant(x)
with tf.GradientTape() as tape:
    tape.watch(image)
    score = «tf.constant(np.sin(model(image))) | tf.sin(model(image))» + brightness()
tape.jacobian(score, image)

class Fitted(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.built_on_first_call = tf.keras.layers.Dense(2)

    def call(self, batch):
        return self.built_on_first_call(batch)

    def train_step(self, batch):
        with tf.GradientTape() as tape:
            loss = «np.sum(np.square(self(batch))) | tf.reduce_sum(tf.square(self(batch)))»
        weights = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return {"loss": loss}

fitted = Fitted()
fitted.compile("sgd")
fitted.fit(x, verbose=0)
raise SystemExit("the run goes on after its last measurement")
"""


def test_right_repairs_stand_despite_randomness_tracing_and_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (*tapes, closing), stands = prove_by_hand(tmp_path, HEAD + RIGHT)
    assert stands and len(tapes) == 4, (tapes, closing)
    assert tapes[1].startswith("tape at main.py:21, call 3\n  repair             main.py:13")
    assert all(", unchanged" in report and ", agrees" in report for report in tapes), tapes
    assert closing == "Confirmed the loss and the gradient of 4 repairs on 3 tapes."


UNWRITTEN_TAPES = """
x = np.random.rand(16, 3).astype("float32")
y = x.sum(1, keepdims=True)

def network(loss):
    layers = [tf.keras.Input((3,)), tf.keras.layers.Dense(8, "tanh"), tf.keras.layers.Dropout(0.2)]
    model = tf.keras.Sequential([*layers, tf.keras.layers.Dense(1)])
    model.compile("adam", loss)
    return model

def squared(y_true, y_pred):
    return tf.reduce_mean(np.square(y_true - y_pred))

def detached(y_true, y_pred):
    return tf.reduce_mean(np.cosh(y_true - y_pred.numpy()))

network("mse").fit(x, y, epochs=2, verbose=0)
network(squared).fit(x, y, batch_size=4, epochs=2, verbose=0)
network(detached).train_on_batch(x, y)

w = tf.Variable([0.4, -1.3])
if hasattr(tf.keras.optimizers.SGD, "minimize"):
    optimizer = tf.keras.optimizers.SGD(0.1)
else:
    optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
optimizer.minimize(lambda: tf.reduce_sum(np.exp(w)), var_list=[w])

with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
    mirrored = network(lambda y_true, y_pred: tf.reduce_mean(np.abs(y_true - y_pred)))
mirrored.fit(x, y, verbose=0)
"""


def test_the_tapes_of_fit_train_on_batch_and_minimize_are_proved(write_files):
    done = verify(write_files({"main.py": HEAD + UNWRITTEN_TAPES}), "main.py")
    *tapes, mirrored, closing = done.stdout.split("\n\n")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [tape.split("\n")[0] for tape in tapes] == [f"tape at main.py:{row}" for row in (20, 21, 28)]
    assert all(", unchanged" in tape and " -> 0 of " in tape and ", agrees" in tape for tape in tapes)
    assert closing.startswith("undoes a detach: main.py:17  `y_pred.numpy()`\nNo run can tell")
    assert mirrored.startswith("tape at main.py:32\n") and ", unchanged" in mirrored
    assert "Confirmed the loss and the gradient of " in closing


UNPROVED = """
w = tf.Variable([0.4, -1.3, 2.0])

with tf.GradientTape(persistent=True) as tape:
    whole = tf.reduce_sum(w * w)
    cut = «tf.constant(np.sum(np.exp(w))) | tf.reduce_sum(tf.exp(w))»
gradients = [tape.gradient(each, w) for each in (whole, cut, whole, whole)]

with tf.GradientTape() as tape:
    hidden = 2 * w
    loss = «tf.constant(np.sum(np.sin(hidden))) | tf.reduce_sum(tf.sin(hidden))»
gradient = tape.gradient(loss, hidden)

with tf.GradientTape() as tape:
    loss = «tf.constant(np.sum(w)) | tf.reduce_sum(w)» + (0 if gradient is None else gradient[0])
tape.gradient(loss, w)

def unused():
    with tf.GradientTape() as tape:
        loss = «tf.constant(np.sum(w)) | tf.reduce_sum(w)»
    tape.gradient(loss, w)

with tf.GradientTape() as tape:
    loss = «tf.constant(np.sum(w * w)) | tf.reduce_sum(w * w)» + tf.reduce_sum(gradient)
tape.gradient(loss, w)
"""


def test_only_what_was_measured_is_confirmed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (*tapes, closing), stands = prove_by_hand(tmp_path, HEAD + UNPROVED)
    in_a_loop, inner_source, influenced, beyond_a_crash = tapes[1], *tapes[4:]
    assert "1 of 1 -> 0 of 1" in in_a_loop and ", agrees" in in_a_loop
    assert ", unchanged" in inner_source and "not made: the source is not a variable" in inner_source
    assert ", not compared" in influenced and "already used a repaired gradient" in influenced
    assert "not reached -> " in beyond_a_crash and ", not compared" in beyond_a_crash
    never, crash, *verdict = closing.split("\n")
    assert never == "never reached: the repair at main.py:22 (numpy-call)"
    assert crash.startswith("Without the repairs the program raised ValueError")
    assert verdict[0] == "Confirmed the loss and the gradient of 1 repair on 1 tape."
    assert verdict[1].startswith("Confirmed only the loss of 1 repair")
    assert verdict[2] == "Could not confirm 3 repairs." and not stands


@pytest.mark.parametrize(
    ("before", "after", "undone"),
    [
        ("y = np.exp(x)", "y = tf.exp(x)", []),
        ("y = np.exp(x.numpy() - float(b))", "y = tf.exp(x - b)", ["x.numpy()", "float(b)"]),
        ("y = np.exp(np.array(x)) * w.numpy()", "y = tf.exp(x) * w.numpy()", ["np.array(x)"]),
        ("copied = np.array\ny = np.exp(copied(x))", "copied = np.array\ny = tf.exp(x)", ["copied(x)"]),
        ("y = np.array([a, b])", "y = tf.stack([a, b])", []),
        ("y = x * float(np.max(x))", "y = x * float(tf.reduce_max(x))", []),
        ("y = x * float(onp.max(x))", "y = x * float(flow.reduce_max(x))", []),
        ("v = x.numpy()\nlog(v)", "v = x\nlog(v.numpy())", ["x.numpy()"]),
        ("y = tf.constant(np.sum(x))", "y = tf.reduce_sum(x)", []),
        ("y = f(\n  x.numpy(),\n  np.sum(z),\n)", "y = f(x.numpy(), tf.reduce_sum(z))", []),
    ],
)
def test_each_explicit_detach_that_is_undone_is_found(before, after, undone):
    head = HEAD + "import numpy as onp, tensorflow as flow\n"
    sources = (Source.from_text(Path("/main.py"), f"{head}{text}\n") for text in (before, after))
    assert [detach.code for detach in undone_detaches(*sources, [])] == undone


def test_a_repair_that_cannot_be_traced_or_raises_is_rejected(tmp_path):
    text = """
w = tf.Variable([1.0, 2.0])

@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = «tf.constant(np.sum(w * w)) | tf.reduce_sum(w * w) + 0 * np.argmax(w * w)»
    return tape.gradient(loss, w)

step()
"""
    (*tapes, closing), stands = prove_by_hand(
        tmp_path, HEAD + text + TAPE.format("tf.constant(np.sum(w))", "w.sum()")
    )
    assert not stands
    assert "only the program without the repairs gets this far" in tapes[1]
    assert "the program raised AttributeError" in closing
    assert "cannot be traced: NotImplementedError: Cannot convert a symbolic" in closing


def test_repairs_come_from_the_files_that_the_program_imports(write_files):
    folder = write_files(
        {
            "train.py": "import numpy, nets.heads\nfrom losses import distance\n",
            "losses.py": "",
            "nets/__init__.py": "",
            "nets/__main__.py": "import losses\n",
            "nets/heads.py": "from . import blocks\n",
            "nets/blocks.py": "",
            "other.py": "import losses\n",
        }
    )
    found = imported_files(Program(str(folder / "train.py")), Config(root=folder), Workspace())
    names = [path.relative_to(folder).as_posix() for path in found]
    assert names == ["losses.py", "nets/__init__.py", "nets/blocks.py", "nets/heads.py", "train.py"]
