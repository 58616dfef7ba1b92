"""A tape is checked with what each of its users brings, however many, or is counted as not checked."""

import pytest

from tapefix import driver
from tapefix.config import Config

IMPORTS = "import numpy as np\nimport tensorflow as tf\n"
TRAINER = IMPORTS + """
def step(w, error):
    with tf.GradientTape() as tape:
        loss = error(w * 2)
    return tape.gradient(loss, w)
"""
CUT = "def error(v):\n    return tf.convert_to_tensor(np.sum(v))\n"
FINE = "def error(v):\n    return tf.reduce_sum(v)\n"
USE = "import trainer\ntrainer.step(tf.Variable([1.0]), error)\n"


def check(root, *names):
    return driver.check([root / name for name in names] or [root], Config(), repairs=False)


def files_with_findings(report):
    return [each.span.path.name for each in report.findings]


def test_two_hundred_scripts_are_repaired_at_once(write_files):
    scripts = {f"run_{n:03}.py": IMPORTS + CUT + USE for n in range(200)}
    outcome = driver.fix([write_files({"trainer.py": TRAINER, **scripts})], Config())
    assert files_with_findings(outcome.before) == list(scripts)
    assert sorted(new.path.name for _, new in outcome.changes) == list(scripts)
    assert not outcome.report.findings


@pytest.mark.parametrize("marker", [{}, {"pyproject.toml": ""}], ids=["lone", "in a project"])
def test_a_script_is_found_when_checked_alone(write_files, marker):
    scripts = {f"run_{n:02}.py": IMPORTS + (CUT if n % 2 else FINE) + USE for n in range(20)}
    root = write_files({"trainer.py": TRAINER, **scripts, **marker})
    assert files_with_findings(check(root, "run_19.py")) == ["run_19.py"]
    fine = check(root, "run_18.py")
    assert (fine.findings, fine.tapes, fine.unchecked_tapes) == ((), 1, 0)


def test_a_loss_is_followed_from_a_function_far_above_that_nothing_calls(write_files):
    files = {"level_0.py": TRAINER, "first.py": IMPORTS + FINE + USE.replace("trainer", "level_4")}
    for n in range(1, 5):
        files[f"level_{n}.py"] = (
            f"import level_{n - 1}\ndef step(w, f):\n    return level_{n - 1}.step(w, f)\n"
        )
    files["last.py"] = (
        IMPORTS + CUT + "import level_4\ndef main():\n    level_4.step(tf.Variable([1.0]), error)\n"
    )
    assert files_with_findings(check(write_files(files))) == ["last.py"]


def test_what_one_script_switches_does_not_reach_another(write_files):
    traced = TRAINER.replace("def step", "@tf.function\ndef step")
    script = IMPORTS + "def error(v):\n    print(np.sum(v))\n    return tf.reduce_sum(v)\n" + USE
    eager = script.replace("import trainer", "tf.config.run_functions_eagerly(True)\nimport trainer")
    root = write_files({"trainer.py": traced, "a.py": eager, "b.py": script})
    assert files_with_findings(check(root)) == ["b.py"]


def test_the_last_loss_of_a_long_registry_is_checked(write_files):
    fine = "".join(f"    {n}: lambda v: tf.reduce_sum(v),\n" for n in range(300))
    script = IMPORTS + CUT + f"LOSSES = {{\n{fine}    'last': error,\n}}\nerror = LOSSES[input()]\n" + USE
    report = check(write_files({"trainer.py": TRAINER, "main.py": script}))
    assert [each.code for each in report.findings] == ["numpy-call"]


@pytest.mark.parametrize(
    ("loss", "unchecked"),
    [
        ("from elsewhere import error\n", 1),
        ("from elsewhere import f\nerror = lambda v: f(v) + tf.reduce_sum(v)\n", 0),
        (FINE, 0),
    ],
)
def test_a_tape_whose_every_path_crosses_an_unfollowed_call_is_not_checked(write_files, loss, unchecked):
    root = write_files({"trainer.py": TRAINER, "a.py": IMPORTS + FINE + USE, "b.py": IMPORTS + loss + USE})
    report = check(root)
    assert (report.findings, report.tapes, report.unchecked_tapes) == ((), 1, unchecked)


def test_a_call_that_only_checks_is_followed_again_for_another_kind_of_argument(write_files):
    code = """
def require(v):
    assert np.ndim(v) == 0 if isinstance(v, float) else np.isfinite(v)

def note(v, terms):
    terms.append(v)

@tf.function
def step(w):
    terms = []
    with tf.GradientTape() as tape:
        require(1.0), require(1.0), require(w)
        note(w, terms), note(w, terms)
        loss = tf.reduce_sum(terms[1])
    return tape.gradient(loss, w)

step(tf.Variable(1.0))
"""
    report = check(write_files({"main.py": IMPORTS + code}))
    assert [(each.code, each.span.start.row) for each in report.findings] == [("numpy-call", 5)]


def test_a_repair_sees_every_call_that_only_reads(write_files):
    code = """
def show(v):
    print(v.item())

w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    first, second = np.sum(w * 2), np.sum(w * 3)
    loss = tf.convert_to_tensor(first + second)
grads = tape.gradient(loss, w)
show(np.float32(1)), show(first), show(second)
"""
    outcome = driver.fix([write_files({"main.py": IMPORTS + code})], Config())
    assert "show(first.numpy()), show(second.numpy())" in outcome.changes[0][1].text


def test_models_inside_models_do_not_multiply_the_work(write_files):
    program = (
        IMPORTS
        + "keras = tf.keras\n"
        + "def wrap(inner):\n    x = keras.Input((3,))\n    return keras.Model(x, inner(inner(inner(x))))\n"
        + "model = keras.layers.Lambda(lambda x: np.tanh(x))\n"
        + "model = wrap(model)\n" * 11
        + "x = tf.Variable([[1.0, 2.0, 3.0]])\n"
        + "with tf.GradientTape() as tape:\n    loss = tf.reduce_sum(model(x))\ntape.gradient(loss, x)\n"
    )
    report = driver.check([write_files({"main.py": program})], Config(), repairs=False)
    assert [finding.code for finding in report.findings] == ["numpy-call"]
