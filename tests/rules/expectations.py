"""What a test of the rules may expect of a program: `silent`, or `finds` what its comments name.

A line that must get a finding ends in `# RULE` for an error, or `# RULE warning`. No other line may get one.
"""

import re
from pathlib import Path
from textwrap import dedent, indent

from tapefix import driver
from tapefix.config import Config
from tapefix.rules import NAMES
from tapefix.sources import Source, Workspace

ROOT = Path("/no/such/project").absolute()
MARK = re.compile(rf"  # ({'|'.join(NAMES)})( warning)?$")
IMPORTS = """\
import math
import numpy as np
import tensorflow as tf
from tensorflow import keras
"""
SETTING = f"""{IMPORTS}
def mlp(outputs=3):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, "tanh"), keras.layers.Dense(outputs)])

model, other = mlp(), mlp()
x, x2, y = tf.random.normal((6, 3)), tf.random.normal((6, 3)), tf.random.normal((6, 3))
w = tf.Variable([0.5, -1.0, 2.0])
rewards = np.random.rand(6).astype("float32")
actions = np.array([0, 1, 2, 0, 1, 2])
mse = keras.losses.MeanSquaredError()
xent = tf.nn.sparse_softmax_cross_entropy_with_logits
"""


def script(code):
    """Some code after the usual imports, two models and a little data."""
    return SETTING + dedent(code)


def step(block, by="model.trainable_variables", before=""):
    """A script that computes `loss` in a tape's block, and asks for its gradient."""
    body = indent(dedent(block), "    ")
    return f"{script(before)}\nwith tf.GradientTape() as tape:{body}\ngrads = tape.gradient(loss, {by})\n"


def report(program, repairs=False, **settings):
    """The report on one file's text, or on a mapping of file names to text."""
    files = _files(program)
    workspace = Workspace({path: Source.from_text(path, text) for path, text in files.items()})
    return driver.check([ROOT], Config(**settings), workspace, root=ROOT, repairs=repairs)


def silent(program, **settings):
    """A tape is checked, and there is no finding."""
    result = report(program, **settings)
    assert not result.findings, [(_line(program, each.span), each.message) for each in result.findings]
    assert result.tapes


def finds(program, **settings):
    """The findings are exactly the marked ones. Returns them."""
    marked = {
        (path.name, line.strip(), mark[1], "warning" if mark[2] else "error")
        for path, text in _files(program).items()
        for line in text.splitlines()
        if (mark := MARK.search(line))
    }
    findings = report(program, **settings).findings
    found = {(each.span.path.name, _line(program, each.span), each.code, each.severity) for each in findings}
    assert marked
    assert found == marked, f"missing {marked - found}, unexpected {found - marked}"
    return findings


def _files(program):
    named = program if isinstance(program, dict) else {"main.py": program}
    return {ROOT / name: dedent(text) for name, text in named.items()}


def _line(program, span):
    return _files(program)[span.path].splitlines()[span.start.row - 1].strip()
