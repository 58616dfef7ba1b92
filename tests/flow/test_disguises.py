"""Names, aliases, comments, the size of a package and the number of neighbours change no finding."""

import re

import pytest

import tapefix
from tapefix import driver
from tapefix.config import Config

IMPORTS = "import numpy as np\nimport tensorflow as tf\nfrom tensorflow import keras\n"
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
REMARKS = '''
# Ported from pytorch: import torch
# tf.config.run_functions_eagerly(True); model.compile(run_eagerly=True)
"""keras.backend.set_floatx("float64")
keras.backend.set_floatx("float64")
network.trainable_variables, def predict(self), with tf.GradientTape() as tape
"""
'''


def other_names(files):
    names = {"criterion": "objective", "network": "v1", "got": "v2", "wanted": "v3", "train": "v4"}
    return {
        name: re.sub(rf"\b({'|'.join(names)})\b", lambda m: names[m[1]], text) for name, text in files.items()
    }


def other_aliases(files):
    return {name: re.sub(r"\b(np|tf)\b", r"lib_\1", text) for name, text in files.items()}


def remarks(files):
    return {name: text + REMARKS for name, text in files.items()}


def large_package(files):
    return {**files, "__init__.py": "", "labels.py": f"LABELS = {['label'] * 60_000}\n"}


def crowd(files):
    return {**files, **{f"attempt_{n}.py": files["main.py"] for n in range(12)}}


def findings(root, own):
    return [
        (
            each.span.path.name,
            each.span.start.row,
            each.code,
            each.severity,
            each.fix and each.fix.applicability,
        )
        for each in driver.check([root], Config()).findings
        if each.span.path.name in own
    ]


@pytest.mark.parametrize("disguise", [other_names, other_aliases, remarks, large_package, crowd])
@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_the_findings_are_the_same(write_files, files, disguise):
    plain = findings(write_files(files), files)
    assert plain
    assert findings(write_files(disguise(files)), files) == plain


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
