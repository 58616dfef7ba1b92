"""A small project with findings made by hand, so that these tests do not depend on the analysis."""

import pytest

from tapefix.findings import Edit, Finding, Fix, Related
from tapefix.sources import Source, Workspace

LOSSES = """\
import numpy as np
import tensorflow as tf


# The distance between a batch and its reconstruction.
def loss(model, x, y):
    y_ = model(x)
    return tf.convert_to_tensor(np.linalg.norm(y - y_), dtype=tf.float32)
"""
TRAIN = "\n" * 12 + "loss_value = loss(model, x, y)\ntape.gradient(loss_value, model.trainable_variables)\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def span_of():
    def find(source, text):
        start = source.text.index(text)
        return source.span_between(start, start + len(text))

    return find


@pytest.fixture
def example(here, span_of):
    """A cut with a path from the tape and a safe fix, and the workspace that holds its files."""
    losses, train = Source.from_text(here / "losses.py", LOSSES), Source.from_text(here / "train.py", TRAIN)
    wrapped = span_of(losses, "tf.convert_to_tensor(np.linalg.norm(y - y_), dtype=tf.float32)")
    edits = Edit(span_of(losses, "import numpy as np\n"), ""), Edit(wrapped, "tf.norm(y - y_)")
    lost = "`tape.gradient` gives None for all of `model.trainable_variables`"
    finding = Finding(
        "numpy-call",
        "error",
        "`np.linalg.norm` cuts the gradient of `loss_value`",
        span_of(losses, "np.linalg.norm(y - y_)"),
        label="leaves TensorFlow here",
        related=(
            Related(span_of(train, "tape.gradient"), lost, "tape"),
            Related(span_of(train, "loss(model, x, y)"), "grad", "step"),
            Related(span_of(losses, "def loss"), "loss", "step"),
        ),
        fix=Fix("safe", "Use `tf.norm`", edits),
    )
    return finding, Workspace().with_sources([losses, train])
