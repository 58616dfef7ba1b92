"""A project with a cut in a helper's file, and the command line run on it."""

import io
import sys
from typing import NamedTuple

import pytest

from tapefix.cli import main

LOSSES = """\
import numpy as np
import tensorflow as tf

SCALE = np.float32(2)


def distance(truth, restored):
    return tf.convert_to_tensor(np.linalg.norm(truth - restored), dtype=tf.float32)
"""
TRAIN = """\
import tensorflow as tf
from losses import distance

model = tf.keras.Sequential([tf.keras.layers.Dense(3)])
x = tf.ones((2, 3))
with tf.GradientTape() as tape:
    loss = distance(x, model(x))
grads = tape.gradient(loss, model.trainable_variables)
"""


class Done(NamedTuple):
    status: int
    stdout: bytes
    err: str

    @property
    def out(self):
        return self.stdout.decode()


@pytest.fixture
def project(write_files, monkeypatch):
    """The current folder."""
    root = write_files({"pyproject.toml": "", "losses.py": LOSSES, "train.py": TRAIN})
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def repaired():
    """What losses.py must become."""
    return LOSSES.split("return")[0] + "return tf.norm(truth - restored)\n"


@pytest.fixture
def script():
    """The same program in one file."""
    return LOSSES + "\n\n" + TRAIN.split("\n\n", 1)[1]


@pytest.fixture
def tapefix(capsysbinary, monkeypatch):
    """Run the command line in this process."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        out, err = capsysbinary.readouterr()
        return Done(ended.value.code, out, err.decode())

    return run
