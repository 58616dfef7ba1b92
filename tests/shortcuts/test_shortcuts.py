"""Each shortcut gives the report that a check without any gives.

With TAPEFIX_CORPUS set to a folder of packages, those are compared too, as they are and with planted cuts.
"""

import itertools
import math
import os
import shutil
import sys
import weakref
from pathlib import Path

import pytest

from tapefix import driver, limits
from tapefix.config import Config
from tapefix.driver import examination
from tapefix.driver.runner import Runner
from tapefix.sources import Workspace

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "generated"), str(TESTS.parent / "benchmarks")]
CORPUS = os.environ.get("TAPEFIX_CORPUS")


def report(folder, *, abridged=False, shared_runs=False, workspace=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "UNABRIDGED_VALUES", -1 if abridged else math.inf)
        patch.setattr(limits, "UNSHARED_VALUES", math.inf)
        if not shared_runs:
            patch.setattr(examination, "Runner", lambda m, known, judge: Runner(m, {}, judge))
        return driver.check([folder], Config(verbose=True), workspace, root=folder, repairs=False)


def agrees(folder):
    """How many findings a folder has, which are the same with each shortcut and with both."""
    plain = report(folder)
    for abridged, shared_runs in ((True, False), (False, True), (True, True)):
        assert report(folder, abridged=abridged, shared_runs=shared_runs) == plain, (folder, abridged)
    return len(plain.findings)


def test_the_golden_cases(tmp_path):
    cases = [shutil.copytree(each, tmp_path / each.parent.name) for each in TESTS.glob("golden/*/input")]
    assert sum(map(agrees, cases)) > 100


def test_the_golden_cases_need_little_of_a_tapes_past(tmp_path, monkeypatch):
    cases = [shutil.copytree(each, tmp_path / each.parent.name) for each in TESTS.glob("golden/*/input")]
    whole = [report(case).findings for case in cases]
    monkeypatch.setattr(limits, "EARLY_VALUES", 1)
    assert [report(case).findings for case in cases] == whole


def test_random_programs(tmp_path):
    from long_run import distinct_recipes
    from program_text import program

    found = 0
    for number, recipe in enumerate(itertools.islice(distinct_recipes(0), 100)):
        (folder := tmp_path / str(number)).mkdir()
        for name, text in program(recipe).items():
            (folder / name).write_text(text)
        found += agrees(folder)
    assert found > 50


TRAINER = """import tensorflow as tf
def checked(x):
    seen = []
    seen.append(x.shape)
def step(w, loss):
    with tf.GradientTape() as tape:
        checked(w)
        value = loss(w)
    return tape.gradient(value, w)
"""
SCRIPT = """import numpy as np
import tensorflow as tf
import first, second
w = tf.Variable([1.0])
first.step(w, lambda w: {}(w))
second.step(w, lambda w: {}(w))
"""


def test_scripts_that_share_several_trainers(write_files):
    sums = list(itertools.product(("tf.reduce_sum", "np.sum"), repeat=2)) * 2
    scripts = {f"run{number}.py": SCRIPT.format(*pair) for number, pair in enumerate(sums)}
    assert agrees(write_files({"first.py": TRAINER, "second.py": TRAINER, **scripts})) == 8


def test_a_function_has_the_globals_of_a_script_that_was_first_run_for_another_file(write_files):
    script = """import numpy as np
import tensorflow as tf
import first, second
def later():
    second.step(w, total)
if __name__ == "__main__":
    w, total = tf.Variable([1.0]), lambda x: np.sum(x)
    first.step(w, tf.reduce_sum)
"""
    assert agrees(write_files({"first.py": TRAINER, "second.py": TRAINER, "main.py": script})) == 1


def test_a_summary_does_not_hide_what_a_call_changes_in_its_argument(write_files):
    program = """import numpy as np
import tensorflow as tf
def add(terms, x, on):
    if on:
        terms.append(np.sum(x))
w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    terms = [tf.reduce_sum(w)]
    add(terms, w, False)
    add([], w, True)
    add(terms, w, True)
    loss = sum(terms)
tape.gradient(loss, w)
"""
    assert agrees(write_files({"main.py": program})) == 1


def test_a_graph_that_is_too_large_to_be_whole_has_its_findings_and_no_repair(write_files, monkeypatch):
    script = SCRIPT.format("np.sum", "tf.reduce_sum")
    root = write_files({"first.py": TRAINER, "second.py": TRAINER, "main.py": script})
    monkeypatch.setattr(limits, "UNABRIDGED_VALUES", -1)
    (usual,) = driver.check([root], Config()).findings
    monkeypatch.setattr(limits, "WHOLE_VALUES", 1)
    outcome = driver.fix([root], Config(unsafe_fixes=True))
    (finding,) = outcome.report.findings
    assert usual.fix and not outcome.changes
    assert (finding.span, finding.message, finding.fix) == (usual.span, usual.message, None)
    assert finding.help.startswith("No repair: the code that leads to this tape is too large")


def test_a_script_that_is_too_large_is_run_once_for_all_its_trainers(write_files, monkeypatch):
    root = write_files({"first.py": TRAINER, "second.py": TRAINER, "main.py": SCRIPT.format(*["np.sum"] * 2)})
    monkeypatch.setattr(limits, "UNABRIDGED_VALUES", -1)
    monkeypatch.setattr(limits, "WHOLE_VALUES", 1)
    memo = driver.Memo()
    both = driver.check([root], Config(), root=root, memo=memo).findings
    (examined,) = memo.examinations.values()
    assert len({each.judgement.graph for one in examined.values() for each in one.diagnoses}) == 1
    alone = driver.check([root / "second.py"], Config(), root=root, memo=memo).findings
    assert len(both) == 2 and alone == both[1:]


HEAD = "import numpy as np\nimport tensorflow as tf\nimport first\ndef cut(w):\n    return np.sum(w)\n"
STEP = "first.step(tf.Variable([1.0]), {})\n"


@pytest.mark.parametrize(
    ("files", "findings"),
    [
        ({f"run{number}.py": HEAD + STEP.format("tf.reduce_sum") for number in range(6)}, 0),
        ({"uses.py": HEAD + "".join(f"def use{n}():\n    {STEP.format('cut')}" for n in range(6))}, 1),
    ],
    ids=["scripts", "functions with one finding"],
)
def test_a_large_graph_is_freed_unless_it_has_a_new_finding(write_files, monkeypatch, files, findings):
    root = write_files({"first.py": TRAINER, **files})
    tapes, alive, judge = weakref.WeakSet(), [], examination.judge

    def counting(graph, *rest):
        alive.append(len(tapes))
        tapes.update(graph.tapes)
        return judge(graph, *rest)

    monkeypatch.setattr(examination, "judge", counting)
    monkeypatch.setattr(limits, "UNABRIDGED_VALUES", -1)
    monkeypatch.setattr(limits, "WHOLE_VALUES", 1)
    assert len(driver.check([root], Config()).findings) == findings
    assert len(alive) > 6 and max(alive) == findings


@pytest.mark.skipif(not CORPUS, reason="needs the packages that benchmarks/corpus.py gets")
@pytest.mark.parametrize("package", sorted(os.listdir(CORPUS)) if CORPUS else [""])
def test_the_corpus(package):
    from corpus import planted

    folder = Path(CORPUS, package).resolve()
    for workspace in (Workspace(), planted(folder)[0]):
        quick = driver.check([folder], Config(), workspace, root=folder, repairs=False)
        assert quick.findings == report(folder, workspace=workspace).findings
