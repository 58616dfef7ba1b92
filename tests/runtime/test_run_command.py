"""`tapefix run` from the outside. Most tests start TensorFlow, so each checks several things."""

import ast
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

import tapefix.runtime.probe
from tapefix.runtime.probe.handover import Reader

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
    ("text", "status", "ending"),
    [
        ("def f():\n    1 / 0\nf()\n", 1, "raised ZeroDivisionError: division by zero"),
        ("def (\n", 1, "raised SyntaxError: invalid syntax (main.py, line 1)"),
        ("raise SystemExit(7)\n", 7, "exited with status 7"),
        ("import os\nos.kill(os.getpid(), 9)\n", 137, "was ended by signal 9"),
    ],
)
def test_a_failing_program_gives_its_own_status_and_traceback(write_files, text, status, ending):
    folder = write_files({"main.py": text})
    watched = run(folder, "main.py")
    assert watched.returncode == status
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
        rest = process.stderr.read()
        assert rest.startswith("Watched 1 tape") and "numpy-call" not in rest
        assert process.stdout.read().endswith("step 49\nsaved\n")
    assert process.returncode == 1


REPLICAS = """\
import numpy as np
import tensorflow as tf

def length(_, codes):
    return tf.sqrt(tf.reduce_sum(codes * codes, 1))

[cpu], keras = tf.config.list_physical_devices("CPU"), tf.keras
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, use_bias=False)])
    model.compile("sgd", length)
model.fit(np.eye(4, 2), np.ones(4), batch_size=2, shuffle=False, verbose=0)
"""


def test_fit_on_two_replicas_is_watched_and_their_copies_are_one_weight(write_files):
    report = run(write_files({"main.py": REPLICAS}), "main.py").stderr
    assert "`tf.sqrt` of 0" in report and "of 1 weight over 4 steps" in report and "Found 1 problem" in report


# It polls, since Python hears a signal that comes just as it begins to wait only when the wait ends.
WAITS = """\
import os, select, signal, sys
for name in sys.argv[1:]:
    signal.signal(getattr(signal, name), lambda number, _: os.write(1, b"got %d\\n" % number))
print("up", flush=True)
while not select.select([sys.stdin], [], [], 0.05)[0]:
    pass
"""


def waiting(folder, *caught, before=()):
    """`run`, in a process group of its own, with a program that waits for its input to end."""
    (folder / "main.py").write_text(WAITS)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*before, *COMMAND, "main.py", "SIGWINCH", *caught]
    process = subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes)
    assert process.stdout.readline() == "up\n"
    settle(process)
    return process


def settle(process):
    """Wait until tapefix has dealt with every signal so far, which it does in the order of their numbers."""
    os.kill(process.pid, signal.SIGWINCH)
    assert process.stdout.readline() == f"got {signal.SIGWINCH}\n"


def test_each_signal_arrives_once_whether_tapefix_or_its_whole_group_gets_it(tmp_path):
    names = ["SIGUSR1", "SIGUSR2", "SIGHUP", "SIGINT", "SIGTERM", "SIGQUIT", "SIGXCPU"]
    with waiting(tmp_path, *names) as process:
        for send in (os.kill, os.killpg, os.kill):
            for name in names:
                send(process.pid, getattr(signal, name))
                assert process.stdout.readline() == f"got {getattr(signal, name)}\n"
                settle(process)
        assert process.communicate()[0] == ""
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("send", "number", "ending"),
    [
        (os.kill, signal.SIGINT, "raised KeyboardInterrupt"),
        (os.killpg, signal.SIGINT, "raised KeyboardInterrupt"),
        (os.kill, signal.SIGTERM, "was ended by signal 15"),
    ],
)
def test_a_signal_that_ends_the_program_is_reported_with_the_status_of_a_shell(
    tmp_path, send, number, ending
):
    with waiting(tmp_path) as process:
        send(process.pid, number)
        assert process.stderr.read().endswith(f"The program {ending}\n")
    assert process.returncode == 128 + number


def test_under_nohup_a_hangup_ends_nothing(tmp_path):
    with waiting(tmp_path, before=["nohup"]) as process:
        os.killpg(process.pid, signal.SIGHUP)
        settle(process)
    assert process.returncode == 0


def test_killing_tapefix_kills_the_program(tmp_path):
    with waiting(tmp_path) as process:
        process.kill()
        assert select.select([process.stdout], [], [], 30)[0] and process.stdout.read() == ""


def test_standard_streams_may_be_closed(write_files):
    main = "import sys\nprint('lost')\nsys.exit(sys.stdin is not None or sys.stdout is not None)\n"
    done = execute(
        ["sh", "-c", 'exec "$@" <&- >&-', "sh", *COMMAND, "main.py"], write_files({"main.py": main})
    )
    assert done.returncode == 0, done.stderr


def test_the_program_inherits_descriptors_and_pickles_its_classes_at_exit(write_files):
    main = (
        "import atexit, os, pickle, sys\n"
        "class State: pass\n"
        "atexit.register(lambda: os.write(int(sys.argv[1]), pickle.dumps(State())))\n"
    )
    reader, writer = os.pipe()
    done = run(write_files({"main.py": main}), "-m", "main", writer, pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert b"State" in pipe.read() and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"main.py": "import tensorflow\n", "tensorflow.py": ""}, "cannot observe TensorFlow"),
        ({"main.py": "import os, sys\nos.execl(sys.executable, 'python', '-c', '')\n"}, "with `exec`"),
    ],
)
def test_an_unobserved_program_gives_status_2_and_the_cause(write_files, files, cause):
    folder = write_files(files)
    done = run(folder, "--output-format", "sarif", "-o", "out.sarif", "main.py")
    [invocation] = json.loads((folder / "out.sarif").read_text())["runs"][0]["invocations"]
    assert done.returncode == 2 and cause in done.stderr
    assert invocation["executionSuccessful"] is False and cause in json.dumps(invocation)


def test_results_never_go_to_a_file_that_takes_the_place_of_their_log(write_files):
    main = "import os\nos.closerange(3, 99)\nfiles = [open('mine', 'a') for _ in range(20)]\n1 / 0\n"
    folder = write_files({"main.py": main})
    done = run(folder, "main.py")
    assert done.returncode == 2 and "lost what it observed" in done.stderr
    assert (folder / "mine").read_text() == ""


@pytest.mark.parametrize("by_name", [False, True], ids=["as on POSIX", "as on Windows"])
def test_the_log_is_read_whole_while_it_is_written(by_name):
    with contextlib.closing(Reader({"steps": 300}, by_name=by_name)) as log:
        code = (
            "import sys\nfrom tapefix.runtime.probe.handover import Writer\nlog = Writer(sys.argv[1])\n"
            "for step in range(log.job['steps']):\n"
            "    log.send({'kept': 'é', 'step': step, 'text': str(step) * 9000})\n"
        )
        with subprocess.Popen([sys.executable, "-c", code, log.address], pass_fds=log.descriptors) as writer:
            while (writer.poll() is None) | log.update():
                assert not log.results or log.results["text"] == str(log.results["step"]) * 9000
                time.sleep(0.001)
    assert (log.results["kept"], log.results["step"]) == ("é", 299)
    assert not (by_name and os.path.exists(log.address))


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
        (["-o", "MAIN.PY", "main.py"], "in place of the code"),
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
