"""`tapefix run` from the outside. Most tests start TensorFlow, so each checks several things."""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import tapefix.runtime.probe

PROGRAMS = Path(__file__).with_name("programs")
OLD_PYTHON = os.environ.get("TAPEFIX_OLD_PYTHON")
ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
COMMAND = [sys.executable, "-m", "tapefix", "run"]

TRAINING = """\
import sys
import numpy as np
import tensorflow as tf

w = tf.Variable(2.0)
try:
    for step in range(50):
        with tf.GradientTape() as tape:
            loss = tf.constant(np.square(w))
        tape.gradient(loss, w)
        print("step", step, flush=True)
        if "wait" in sys.argv:
            sys.stdin.readline()
finally:
    print("saved")
"""


def execute(command, folder, **options):
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, **options)


def run(folder, *arguments, **options):
    return execute([*COMMAND, *map(str, arguments)], folder, **options)


@pytest.mark.parametrize("spelling", [["app/main.py"], ["-m", "app.main"]])
def test_the_program_sees_what_it_sees_alone(write_files, spelling):
    main = (
        "import sys\n"
        "print(sys.argv, sys.path[0], __name__, __file__, __package__, sys.stdin.read())\n"
        "print(vars(sys.modules['__main__']) is globals())\n"
        "print({'numpy', 'tensorflow', 'tapefix'} & {*sys.modules})\n"
    )
    folder = write_files({"app/__init__.py": "", "app/main.py": main})
    arguments = [*spelling, "--stop", "-m", "a b", "--help"]
    alone, watched = execute([sys.executable, *arguments], folder, input="fed"), run(
        folder, *arguments, input="fed"
    )
    assert watched.stdout == alone.stdout != ""
    assert (watched.returncode, watched.stderr) == (0, "Saw no tape, so no gradient was checked.\n")


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("def f():\n    1 / 0\nf()\n", "raised ZeroDivisionError: division by zero"),
        ("def (\n", "raised SyntaxError: invalid syntax (main.py, line 1)"),
        ("raise SystemExit(7)\n", "exited with status 7"),
        ("import os\nos.kill(os.getpid(), 9)\n", "was ended by signal 9"),
    ],
)
def test_a_failing_program_gives_status_1_and_its_own_traceback(write_files, text, ending):
    folder = write_files({"main.py": text})
    watched = run(folder, "main.py")
    assert watched.returncode == 1
    assert watched.stderr.startswith(execute([sys.executable, "main.py"], folder).stderr + "Saw no tape")
    assert watched.stderr.endswith(f"The program {ending}\n")


def test_stop_ends_the_program_and_the_report_goes_to_a_file(write_files):
    folder = write_files({"main.py": TRAINING})
    done = run(folder, "--stop", "--calls", "2", "--output-format", "json", "-o", "out.json", "main.py")
    assert (done.returncode, done.stdout) == (1, "step 0\nstep 1\n")
    [finding] = json.loads((folder / "out.json").read_text())
    assert (finding["code"], finding["filename"]) == ("numpy-call", "main.py")
    assert finding["location"] == {"row": 9, "column": 32}


def test_a_finding_is_shown_once_while_the_program_still_runs(write_files):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    folder = write_files({"main.py": TRAINING})
    command = [*COMMAND, "--output-format", "concise", "main.py", "wait"]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, text=True, **pipes) as process:
        assert any(line.startswith("main.py:9:32: error[numpy-call]") for line in process.stderr)
        process.stdin.close()
        assert process.stderr.read() == "Watched 1 tape and found 1 cut.\n"
        assert process.stdout.read().endswith("step 49\nsaved\n")
    assert process.returncode == 1


def test_termination_is_passed_on_and_still_reported(write_files):
    folder = write_files({"main.py": "import time\nprint('up', flush=True)\ntime.sleep(600)\n"})
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "main.py"], cwd=folder, text=True, **pipes) as process:
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert f"ended by signal {signal.SIGTERM.value}" in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "missing.py: no such file"),
        (["."], "is a folder"),
        (["book.ipynb"], "tapefix.explain()"),
        (["-m", "missing"], "no module named missing"),
        (["-m", "main.py/x"], "not the name of a module"),
        (["--python", "nowhere", "main.py"], "no such interpreter"),
        (["--python", "bare", "main.py"], "TensorFlow is not installed for"),
        (["--calls", "0", "main.py"], "--calls"),
        (["-o", "main.py", "main.py"], "in place of the code"),
        (["-o", "no/folder.json", "main.py"], "cannot write no/folder.json"),
        (["--ignore", "nonsense", "main.py"], "nonsense"),
    ],
)
def test_wrong_use_gets_one_line_and_runs_nothing(write_files, arguments, cause):
    folder = write_files({"main.py": "print('ran')\n", "book.ipynb": "{}"})
    if "bare" in arguments:
        venv.create(folder / "bare", symlinks=os.name != "nt")
    done = run(folder, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and done.stderr.count("\n") == 1


def test_the_probe_is_python_3_9_and_imports_nothing_of_tapefix():
    for path in Path(tapefix.runtime.probe.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 1 or node.module.partition(".")[0] in sys.stdlib_module_names, path
            elif isinstance(node, ast.Import):
                roots = {alias.name.partition(".")[0] for alias in node.names}
                assert roots <= {*sys.stdlib_module_names, "numpy"}, path


@pytest.mark.skipif(not OLD_PYTHON, reason="TAPEFIX_OLD_PYTHON does not name a Python with TensorFlow 2.15")
@pytest.mark.parametrize("name", ["broken.py", "working.py"])
def test_an_old_tensorflow_in_another_environment(tmp_path, name):
    done = run(tmp_path, "--python", OLD_PYTHON, "--output-format", "json", "-o", "out.json", PROGRAMS / name)
    assert "The program" not in done.stderr and "cannot observe" not in done.stderr
    marks = [re.search(r"  # ([a-z-]+)$", line) for line in (PROGRAMS / name).read_text().splitlines()]
    found = [
        (each["location"]["row"], each["code"]) for each in json.loads((tmp_path / "out.json").read_text())
    ]
    assert sorted(found) == [(row, mark[1]) for row, mark in enumerate(marks, 1) if mark]
