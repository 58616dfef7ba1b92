"""A file that is checked alone gets the findings that it has in its project, for little work."""

import pytest

from tapefix import driver
from tapefix.config import Config

NUMPY = "import numpy as np\nimport tensorflow as tf\n"
TAPE = """{}
import tensorflow as tf
def step(w, given):
    with tf.GradientTape() as tape:
        loss = {}
    return tape.gradient(loss, w)
step(tf.Variable([1.0]), unseen())
"""
METHOD = "class Energy:\n    def potential(self, w):\n        return {}\n"
REGISTRY = "LOSSES = {}\ndef add(f):\n    LOSSES[f.__name__] = f\n    return f\n"
CUT = "def error(w):\n    return np.sum(w)\n"
PROJECTS = {
    "a method of an unknown object": {
        "cut.py": NUMPY + METHOD.format("np.sum(w)"),
        "train.py": TAPE.format("", "given.potential(w)"),
    },
    "a helper of such a method": {
        "cut.py": NUMPY + CUT,
        "energy.py": "import cut\n" + METHOD.format("cut.error(w)"),
        "train.py": TAPE.format("", "given.potential(w)"),
    },
    "a registry": {
        "table.py": REGISTRY,
        "cut.py": f"{NUMPY}from table import add\n@add\n{CUT}",
        "train.py": TAPE.format("from table import LOSSES", "LOSSES['error'](w)"),
    },
    "an import by a string": {
        "cut.py": NUMPY + CUT,
        "loading.py": "import importlib\ndef load(name):\n    return importlib.import_module(name)\n",
        "train.py": TAPE.format("from loading import load", "load('cut').error(w)"),
    },
}


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_a_tape_that_does_not_import_it_is_examined_and_no_other(write_files, files):
    stranger = "# cut\n" + TAPE.format("", "tf.reduce_sum(w)")
    root = write_files({**files, "pyproject.toml": "", "elsewhere/other.py": stranger})
    memo = driver.Memo()
    alone = driver.check([root / "cut.py"], Config(), repairs=False, memo=memo)
    assert [each.span.path.name for each in alone.findings] == ["cut.py"]
    assert alone.findings == driver.check([root], Config(), repairs=False).findings
    assert [path.name for each in memo.examinations.values() for path in each] == ["train.py"]


def test_a_module_whose_name_is_put_together_from_pieces(write_files):
    loading = (
        "import importlib\ndef load(kind, name):\n    return importlib.import_module(f'zoo.{kind}.{name}')\n"
    )
    train = TAPE.format("from loading import load", "load('vision', 'cut').error(w)")
    files = {"zoo/vision/cut.py": NUMPY + CUT, "loading.py": loading, "train.py": train, "pyproject.toml": ""}
    files |= {"zoo/__init__.py": "", "zoo/vision/__init__.py": ""}
    (finding,) = driver.check([write_files(files) / "zoo/vision/cut.py"], Config(), repairs=False).findings
    assert finding.code == "numpy-call"
