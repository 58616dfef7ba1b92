"""Imports are resolved as Python would, in the layouts that projects have."""

import pytest

from tapefix import driver, limits
from tapefix.config import Config
from tapefix.sources import Source, Workspace

CUT = "import numpy as np\n\ndef error(v):\n    return np.sum(v)\n"
FINE = "import tensorflow as tf\n\ndef error(v):\n    return tf.reduce_sum(v)\n"


def train(imports, call="error"):
    return (
        f"import tensorflow as tf\n{imports}\n\nw = tf.Variable([1.0])\nwith tf.GradientTape() as tape:\n"
        f"    loss = {call}(w * 2) + tf.reduce_sum(w)\ngrads = tape.gradient(loss, w)\n"
    )


def places(root, paths=None, **settings):
    report = driver.check(paths or [root], Config(**settings), root=root, repairs=False)
    return [(each.span.path.relative_to(root).as_posix(), each.code) for each in report.findings]


LAYOUTS = {
    "sibling": ("losses.py", {"train.py": train("from losses import error")}),
    "alias": ("losses.py", {"train.py": train("from losses import error as e", "e")}),
    "module alias": ("losses.py", {"train.py": train("import losses as L", "L.error")}),
    "star": ("losses.py", {"train.py": train("from losses import *")}),
    "namespace package": ("lib/losses.py", {"train.py": train("import lib.losses", "lib.losses.error")}),
    "from package": ("lib/losses.py", {"train.py": train("from lib import losses", "losses.error")}),
    "re-export": (
        "lib/losses.py",
        {"lib/__init__.py": "from .losses import error\n", "train.py": train("from lib import error")},
    ),
    "star re-export": (
        "lib/losses.py",
        {"lib/__init__.py": "from .losses import *\n", "train.py": train("import lib", "lib.error")},
    ),
    "function named as its module": (
        "lib/error.py",
        {"lib/__init__.py": "from .error import error\n", "train.py": train("from lib import error")},
    ),
    "relative": ("lib/losses.py", {"lib/run/train.py": train("from ..losses import error")}),
    "src": ("src/lib/losses.py", {"scripts/train.py": train("from lib.losses import error")}),
    "folder above": ("losses.py", {"runs/a/train.py": train("from losses import error")}),
    "sys.path": ("common/losses.py", {"runs/train.py": train("from losses import error")}),
    "guarded": (
        "losses.py",
        {"train.py": train("try:\n    from losses import error\nexcept ImportError:\n    error = None")},
    ),
    "cycle": (
        "losses.py",
        {
            "a.py": "from b import *\nfrom losses import error\n",
            "b.py": "from a import *\n",
            "train.py": train("from b import error"),
        },
    ),
}


@pytest.mark.parametrize(("helper", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_helper_is_found(write_files, helper, files):
    assert places(write_files({helper: CUT, **files})) == [(helper, "numpy-call")]


@pytest.mark.parametrize(("helper", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_checking_only_the_helper_finds_the_tape(write_files, helper, files):
    root = write_files({helper: CUT, **files})
    assert places(root, [root / helper]) == [(helper, "numpy-call")]


def test_each_folder_has_its_own_module_of_a_name(write_files):
    script = train("from model import error")
    root = write_files({"a/model.py": FINE, "a/train.py": script, "b/model.py": CUT, "b/train.py": script})
    assert places(root) == [("b/model.py", "numpy-call")]
    assert places(root, [root / "a"]) == []


def test_a_source_root_settles_which_namesake_is_meant(write_files):
    root = write_files({"a/model.py": FINE, "b/model.py": CUT, "train.py": train("from model import error")})
    assert places(root) == []
    assert places(root, source_roots=(root / "b",)) == [("b/model.py", "numpy-call")]


def test_a_file_outside_the_given_paths_is_read_but_not_written(write_files):
    root = write_files(
        {"pyproject.toml": "", "losses.py": CUT, "train.py": train("from losses import error")}
    )
    outcome = driver.fix([root / "train.py"], Config())
    assert outcome.changes == ()
    assert [each.span.path.name for each in outcome.report.findings] == ["losses.py"]


def test_a_broken_file_matters_only_if_something_reaches_it(write_files):
    files = {"losses.py": "print 'old'\n", "other.py": "print 'old'\n"}
    root = write_files({**files, "train.py": train("from losses import error")})
    assert places(root) == [("losses.py", "unreadable-file")]


def test_a_cut_three_calls_into_a_large_package_is_found(write_files):
    chain = {
        f"lib/m{i}.py": f"from lib import m{i + 1}\n\ndef error(v):\n    return m{i + 1}.error(v)\n"
        for i in (1, 2)
    }
    bulk = {"lib/__init__.py": "", "lib/bulk.py": "#" * 500_000}
    root = write_files({**bulk, **chain, "lib/m3.py": CUT, "lib/train.py": train("from lib.m1 import error")})
    assert places(root) == [("lib/m3.py", "numpy-call")]


def test_a_tape_that_outruns_the_budget_is_reported(write_files, monkeypatch):
    monkeypatch.setattr(limits, "STATEMENTS", 1000)
    body = "    v = v\n" * (limits.STATEMENTS // 10)
    calls = " + ".join(["slow(v)"] * 11)
    root = write_files({"train.py": train(f"def slow(v):\n{body}    return v\nerror = lambda v: {calls}")})
    assert places(root) == [("train.py", "analysis-limit")]


def test_calls_of_many_objects_count_against_the_budget(write_files, monkeypatch):
    monkeypatch.setattr(limits, "STATEMENTS", 1000)
    table = f"STEPS = [{'lambda v: v, ' * 200}]\n"
    body = "    v = STEPS[int(input())](v)\n" * 10
    root = write_files({"train.py": train(f"{table}def error(v):\n{body}    return v")})
    assert places(root) == [("train.py", "analysis-limit")]


def test_a_memo_sees_an_edit_of_the_helper(write_files):
    root = write_files({"losses.py": CUT, "train.py": train("from losses import error")})
    memo, workspace = driver.Memo(), Workspace()

    def codes(text):
        edited = workspace.with_sources([Source.from_text(root / "losses.py", text)])
        report = driver.check([root / "train.py"], Config(), edited, root=root, repairs=False, memo=memo)
        return [each.code for each in report.findings]

    assert [codes(text) for text in (CUT, FINE, CUT)] == [["numpy-call"], [], ["numpy-call"]]


STEP = """import tensorflow as tf

def step(w, error):
    with tf.GradientTape() as tape:
        loss = error(w * 2) + tf.reduce_sum(w)
    return tape.gradient(loss, w)
"""


def test_each_script_that_uses_a_tape_is_checked(write_files):
    use = "\nimport tensorflow as tf\nfrom trainer import step\nstep(tf.Variable([1.0]), error)\n"
    root = write_files({"trainer.py": STEP, "a.py": FINE + use, "b.py": CUT + use})
    assert places(root) == [("b.py", "numpy-call")]


def test_a_call_behind_a_switch_that_is_off_is_checked(write_files):
    root = write_files(
        {"m.py": f"{CUT}{STEP}TRAIN = False\nif TRAIN:\n    step(tf.Variable([1.0]), error)\n"}
    )
    assert places(root) == [("m.py", "numpy-call")]


def test_a_tape_in_a_base_class_is_checked_with_each_subclass(write_files):
    base = """import tensorflow as tf
class Trainer:
    def step(self, w):
        with tf.GradientTape() as tape:
            loss = self.error(w * 2) + tf.reduce_sum(w)
        return tape.gradient(loss, w)
    def error(self, v):
        return tf.reduce_sum(v)
    def fit(self, w):
        self.step(w)
"""
    child = "import base\nclass Mine(base.Trainer):\n    def error(s, v):\n        return np.sum(v)"
    assert places(write_files({"base.py": base, "mine.py": child})) == [("mine.py", "numpy-call")]


def test_a_registry_that_a_module_fills_is_read(write_files):
    files = {
        "losses.py": CUT + "ALL = {}\nALL['a'] = error\n",
        "train.py": train("import losses", "losses.ALL['a']"),
    }
    assert places(write_files(files)) == [("losses.py", "numpy-call")]


def test_a_loss_that_is_handed_down_through_two_files_is_checked(write_files):
    task = "from trainer import *\ndef run(error):\n    step(tf.Variable([1.0]), error)\n"
    root = write_files(
        {"trainer.py": STEP, "task.py": task, "main.py": CUT + "from task import run\nrun(error)\n"}
    )
    assert places(root) == [("main.py", "numpy-call")]
