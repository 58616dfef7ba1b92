"""Names, aliases, comments, the size of a package and the number of neighbours change no finding."""

from pathlib import Path

import pytest
from disguises import DISGUISES, crowd, findings, spaces, tabs
from expectations import finds, report, step

import tapefix
from tapefix import driver
from tapefix.config import Config
from tapefix.sources import Source, Workspace

IMPORTS = "import numpy as np\nimport tensorflow as tf\nfrom tensorflow import keras\n"
TAPE_ALIAS = "import tensorflow\nTape = tensorflow.GradientTape\n"
STEP_BY_ALIAS = """
import numpy as np
from backend import Recorder

def slope(w):
    with Recorder() as tape:
        tape.watch(w)
        total = np.sum(w)  # numpy-call
    return tape.gradient(total, w)
"""
GUESSED = """
class Scorer:
    def score_batch(self, v):
        return tf.constant(np.sum(v))

def train(scorer, w):
    with tf.GradientTape() as tape:
        tape.watch(w)
        total = scorer.score_batch(w * 2)
    return tape.gradient(total, w)
"""
PROGRAMS = {
    "labels under fit": {
        "main.py": IMPORTS
        + """
def criterion(wanted, got):
    return tf.square(wanted - got) / np.max(wanted)

def train(network, x, y):
    network.compile(optimizer="sgd", loss=criterion)
    network.fit(x, y)
"""
    },
    "dtype of a model's output": {
        "main.py": IMPORTS
        + """
network = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
with tf.GradientTape() as tape:
    criterion = tf.convert_to_tensor(np.sum(np.ones((4, 1)) * network(np.ones((4, 3))).numpy()))
grads = tape.gradient(criterion, network.trainable_variables)
"""
    },
    "unknown loss after the block": {
        "main.py": IMPORTS
        + """
def train(network, criterion, x, y):
    with tf.GradientTape() as tape:
        got = network(x)
    return tape.gradient(criterion(y, got), network.trainable_variables)
"""
    },
    "detached labels of an unknown loss": {
        "main.py": IMPORTS
        + """
def train(network, criterion, x):
    with tf.GradientTape() as tape:
        got = network(x)
        total = criterion(got.numpy() ** 2, got) + np.sum(got)
    return tape.gradient(total, network.trainable_variables)
"""
    },
    "minimize with a function that is handed in": {
        "main.py": IMPORTS
        + """
def train(optimizer, w):
    objective = make_objective(w)
    optimizer.minimize(var_list=[w], loss=objective)

def make_objective(w):
    return lambda: tf.constant(np.sum(w.numpy() ** 2))

train(keras.optimizers.SGD(), tf.Variable([1.0]))
"""
    },
    "registry of classes": {
        "main.py": IMPORTS
        + """
KINDS = {}

def register(kind):
    KINDS["only"] = kind
    return kind

@register
class Distance:
    def __call__(self, v):
        return tf.constant(np.sum(v))

w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    total = KINDS["only"]()(w * 2)
grads = tape.gradient(total, w)
"""
    },
    "float64 in the body of a loop": {
        "main.py": IMPORTS
        + """
w = tf.Variable([1.0, 2.0])

@tf.function
def slope():
    with tf.GradientTape() as tape:
        body = lambda i, u: (i + 1, tf.cast(np.exp(np.multiply(u * w, np.array([0.1, 0.2]))), tf.float32))
        total = tf.reduce_sum(tf.while_loop(lambda i, u: i < 3, body, (0, w * 1.0))[1])
    return tape.gradient(total, w)

slope()
"""
    },
    "diagonal filled in place": {
        "main.py": IMPORTS
        + """
w = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
with tf.GradientTape() as tape:
    square = (w * w).numpy()
    np.fill_diagonal(square, 0)
    total = tf.constant(np.mean(square))
grads = tape.gradient(total, w)
"""
    },
    "target computed in the call": {
        "main.py": IMPORTS
        + """
w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    score = tf.reduce_sum(w * w)
grads = tape.gradient(-score, w)
"""
    },
    "source sliced in the call": {
        "main.py": IMPORTS
        + """
w = tf.Variable([1.0, 2.0])
with tf.GradientTape() as tape:
    score = tf.reduce_sum(w * w)
grads = tape.gradient(score, w[:1])
"""
    },
    "six calls deep": {
        "main.py": IMPORTS
        + """import level_1

w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    total = level_1.criterion(w * 2) + tf.reduce_sum(w)
grads = tape.gradient(total, w)
""",
        **{
            f"level_{n}.py": f"import level_{n + 1} as below\ncriterion = lambda v: below.criterion(v)\n"
            for n in range(1, 6)
        },
        "level_6.py": IMPORTS + "def criterion(v):\n    return np.sum(v)\n",
    },
}
GOLDEN = sorted(Path(__file__).parents[1].glob("golden/*/input/main.py"))


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_the_findings_are_the_same(files, disguise):
    plain = findings(files)
    assert plain
    assert findings(files, disguise) == plain


@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_golden_cases_keep_their_findings(disguise):
    """Each disguise takes a share of them."""
    alone = [main for main in GOLDEN if list(main.parent.rglob("*.py")) == [main]]
    programs = [{"main.py": main.read_text("utf-8-sig")} for main in alone]
    share = programs[DISGUISES.index(disguise) :: len(DISGUISES)]
    assert share
    assert [findings(files, disguise) for files in share] == [findings(files) for files in share]


@pytest.mark.parametrize("disguise", [spaces, tabs, crowd])
def test_the_class_of_an_unknown_object_is_still_guessed(disguise):
    files = {"main.py": IMPORTS + GUESSED}
    assert findings(files, disguise) == {("main.py", 7, "numpy-call", "error", "unsafe")}


@pytest.mark.parametrize(
    "names",
    [
        {"backend/__init__.py": "from .names import Tape as Recorder", "backend/names.py": TAPE_ALIAS},
        {"backend.py": "from names import *\nRecorder: type = Tape  # a comment", "names.py": TAPE_ALIAS},
    ],
)
def test_a_tape_is_found_under_an_alias_of_an_alias(names):
    finds({**names, "main.py": STEP_BY_ALIAS})


def test_an_editor_sees_a_tape_once_a_neighbour_gives_it_an_alias(write_files):
    root = write_files({"backend.py": "", "main.py": STEP_BY_ALIAS})
    memo, workspace = driver.Memo(), Workspace()

    def codes(text):
        edited = workspace.with_sources([Source.from_text(root / "backend.py", text)])
        result = driver.check([root / "main.py"], Config(), edited, root=root, repairs=False, memo=memo)
        return [each.code for each in result.findings]

    texts = (TAPE_ALIAS, TAPE_ALIAS + "Recorder = Tape\n", TAPE_ALIAS)
    assert [codes(text) for text in texts] == [[], ["numpy-call"], []]


@pytest.mark.parametrize(
    ("more", "is_felt"),
    [("", False), ("import main", True), ("import importlib\nimportlib.import_module(input())", True)],
)
def test_a_neighbours_float_type_counts_only_if_it_can_run_the_file(more, is_felt):
    main = step("\nloss = tf.constant(np.sum(np.eye(3)[actions] * model(x).numpy()))")
    script = f"import keras\nkeras.backend.set_floatx('float64')\n{more}\n"

    def edits(files):
        [finding] = report(files, repairs=True).findings
        return finding.fix and [edit.content for edit in finding.fix.edits]

    assert (edits({"main.py": main, "other.py": script}) != edits({"main.py": main})) == is_felt


def test_aliases_that_lead_to_each_other_mean_nothing():
    circle = {"a.py": "from b import Base", "b.py": "from a import Base"}
    finds(
        {**circle, "main.py": step("\nloss = np.sum(w)  # numpy-call", "w", "import a\nclass C(a.Base): ...")}
    )


def test_a_loss_class_is_found_behind_a_mixin():
    finds("""
        import numpy as np
        from keras.losses import (
            Huber,
        )

        class Named: ...

        class Robust(Named, Huber):
            def call(self, a, b):
                return np.abs(a - b)  # numpy-call
        """)


def test_a_registry_is_filled_under_an_alias_of_its_decorator():
    registry = "LOSSES = {}\ndef register(f):\n    LOSSES[f.__name__] = f\n    return f\n"
    losses = """
        import numpy as np
        from registry import register as add

        @add
        def total(v):
            return np.sum(v)  # numpy-call
        """
    main = step("\nloss = LOSSES[input()](w)", "w", "import losses\nfrom registry import LOSSES")
    finds({"registry.py": registry, "losses.py": losses, "main.py": main})


@pytest.mark.parametrize(("method", "alias"), [("gradient", "ask"), ("jacobian", "full_gradient")])
def test_an_alias_of_a_tapes_method_gets_the_same_repair(method, alias):
    def repaired(name, binding=""):
        return tapefix.fix_text(
            "import tensorflow as tf\n\nx = tf.ones((4, 2))\nwith tf.GradientTape() as tape:\n"
            f"    tape.watch(x)\n    u = x * x\n{binding}slope = {name}(u, x[:, 0])\n",
            unsafe=True,
        ).splitlines()[-1]

    plain = repaired(f"tape.{method}")
    assert ("(u, x)" in plain) == (method == "gradient")
    assert repaired(alias, f"{alias} = tape.{method}\n") == plain.replace(f"tape.{method}", alias)
