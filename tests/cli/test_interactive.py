"""`--write --interactive`, `--statistics` and `--exit-zero`."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

HEAD = "import numpy as np\nimport tensorflow as tf\n\nw = tf.Variable([1.0, 2.0])\n"
STEP = "with tf.GradientTape() as tape:\n    z = w * 3.0\n    loss = {}\ngrads = tape.gradient(loss, w)\n"
CUT = "tf.convert_to_tensor(np.sum(z))"
PARTIAL = "tf.reduce_sum(z / np.linalg.norm(z))"
FLAT = "tf.cast(tf.argmax(z), tf.float32)"


def program(*losses):
    return HEAD + "".join(map(STEP.format, losses))


@pytest.fixture
def steps(write_files, monkeypatch):
    """A file whose tapes have the same cut twice, a detached factor and a step with no repair."""
    root = write_files({"pyproject.toml": "", "steps.py": program(CUT, CUT, PARTIAL, FLAT)})
    monkeypatch.chdir(root)
    return root / "steps.py"


def test_each_answer_does_what_it_says(steps, tapefix):
    done = tapefix("--write", "--interactive", stdin=b"n\ny\nd\ni\n")
    losses = [
        line.strip().removeprefix("loss = ") for line in steps.read_text().split("\n") if "loss =" in line
    ]
    assert losses[:2] == [CUT, "tf.reduce_sum(z)"]
    assert "tf.stop_gradient(" in losses[2]
    assert losses[3] == f"{FLAT}  # tapefix: ignore[not-differentiable]"
    assert [line for line in done.err.splitlines() if line.startswith("(")] == [
        "(4 left) Make this repair [y,i,n,q,?]? ",
        "(3 left) Make this repair [y,i,n,q,?]? ",
        "(2 left) Make this unsafe repair [y,d,i,n,q,?]? ",
        "(1 left) No repair here. What now [i,n,q,?]? ",
    ]
    assert f"-    loss = {CUT}\n+    loss = tf.reduce_sum(z)\n" in done.err
    assert done.status == 1 and "Settled 3 findings in 1 file.\n1 cut remains in 4 tapes.\n" in done.out


@pytest.mark.parametrize("answers", [b"y\nq\n", b"y\n", b"d\n\nnever\nYes\nq\ny\n"])
def test_quitting_writes_what_was_chosen_and_a_wrong_key_is_asked_again(steps, tapefix, answers):
    done = tapefix("--write", "-i", stdin=answers)
    assert steps.read_text() == program("tf.reduce_sum(z)", CUT, PARTIAL, FLAT)
    assert done.err.count("y - make this repair") == (3 if answers.startswith(b"d") else 0)


def test_a_repair_outside_the_given_paths_is_not_offered(project, tapefix):
    done = tapefix("train.py", "--write", "--interactive", stdin=b"y\n")
    assert done.status == 1 and "np.linalg.norm" in (project / "losses.py").read_text()


def test_ctrl_c_on_a_terminal_writes_nothing(steps):
    before = steps.read_text()
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "tapefix", "--write", "--interactive"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    os.write(ours, b"y\n")
    shown = b""
    while b"(3 left)" not in shown:
        shown += os.read(ours, 4096)
    process.send_signal(signal.SIGINT)
    # Python hears a signal that comes just as it begins to read only when the read ends. `q` would write.
    with contextlib.suppress(OSError):
        os.write(ours, b"q\n")
    assert process.wait(60) == 130 and steps.read_text() == before
    os.close(ours)


def test_statistics_count_each_rule(steps, tapefix):
    done = tapefix("--statistics")
    assert done.status == 1 and done.out.splitlines()[:4] == [
        "2  numpy-call          repairs: 2 safe",
        "1  not-differentiable",
        "1  partial-gradient    repairs: 1 unsafe",
        "Checked 1 file.",
    ]
    listed = json.loads(tapefix("--statistics", "--output-format", "json").out)
    assert listed[0] == {"code": "numpy-call", "count": 2, "safe": 2, "unsafe": 0}
    assert tapefix("--statistics", "--write").out.startswith("1  not-differentiable\n")


def test_exit_zero_hides_findings_but_no_failure(steps, tapefix):
    assert [tapefix("--exit-zero", *more).status for more in ([], ["--diff"], ["gone.py", "."])] == [0, 0, 2]
