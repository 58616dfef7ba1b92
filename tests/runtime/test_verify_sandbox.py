"""`tapefix verify` changes no file, stops when asked and shows its progress."""

import contextlib
import hashlib
import os
import pty
import re
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import pytest

WRITERS = Path(__file__).with_name("programs") / "writers.py"
COMMAND = [sys.executable, "-B", "-m", "tapefix", "verify"]
STRANGER = 54321
AS_STRANGER = ["setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--groups=777"]
IS_ROOT = os.geteuid() == 0
STRANGER_STARTS = [*AS_STRANGER, "env", sys.executable, "-B", "-c", "import tapefix"]
needs_root = pytest.mark.skipif(
    not IS_ROOT or subprocess.run(STRANGER_STARTS, cwd="/", capture_output=True).returncode != 0,
    reason="only root can become another user, who must be able to read this Python and tapefix",
)
# It gives `verify` a repair to prove, but the programs end before they have imported TensorFlow.
CUT = """
import numpy as np
import tensorflow as tf
w = tf.Variable(2.0)
with tf.GradientTape() as tape:
    loss = np.square(w)
tape.gradient(loss, w)
"""


@pytest.fixture
def area():
    """A folder that any user can enter, with a project, a folder outside it and one for temporary files."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for part in ("project", "out side,:", "tmp"):
            Path(name, part).mkdir()
        yield Path(name)


def state(folder):
    """All that can change about the files below a folder."""
    return {
        path: (status.st_mode, status.st_uid, status.st_mtime_ns, status.st_ino, content(path))
        for path in folder.rglob("*")
        if (status := path.lstat()) and path.name != "tmp"
    }


def content(path):
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(1 << 25)).digest()  # which is all of any but the large data set


def give_away(folder, group=STRANGER):
    for path in (folder, *folder.rglob("*")):
        os.chown(path, STRANGER, group, follow_symlinks=False)


def start(area, text, *arguments, before=(), flags=(), as_stranger=False, **options):
    """Start `verify` on a program that has the text, and ends there. Returns it and the files before it."""
    if text is not None:
        (area / "project/main.py").write_text(f"import os, sys, time\n{text}\nif os.name: sys.exit(3)\n{CUT}")
    if as_stranger:
        before = [*before, *AS_STRANGER]
    files = state(area)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(
        [*before, *COMMAND, *flags, "main.py", *map(str, arguments)],
        cwd=area / "project",
        env={**os.environ, "TMPDIR": str(area / "tmp"), "MLFLOW_TRACKING_URI": "databricks"},
        text=True,
        start_new_session=True,
        **{**pipes, **options},
    )
    return process, files


def ran_through(area, text, *arguments, **options):
    """Whether the program got to its end, and left everything as it was."""
    process, files = start(area, text, *arguments, **options)
    output = "".join(process.communicate())
    assert "Without the repairs the program exited with status 3" in output, output
    return state(area) == files


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    subprocess.run([sys.executable, WRITERS, "train", folder], input=b"1", check=True, capture_output=True)
    for index in folder.glob("checkpoints/checkpoint"):  # so that it can be moved
        index.write_text(index.read_text().replace(f"{folder}/checkpoints/", ""))
    return folder


@pytest.mark.parametrize("as_stranger", [False, pytest.param(True, marks=needs_root)])
def test_every_writer_reads_back_what_it_wrote_and_changes_nothing(area, trained, as_stranger):
    for name in ("project", "out side,:"):
        shutil.copytree(trained, area / name, dirs_exist_ok=True)
    shutil.copy(WRITERS, area / "project/main.py")
    if as_stranger:
        give_away(area)
    process, files = start(area, None, "verify", ".", area / "out side,:", as_stranger=as_stranger)
    report, progress = process.communicate("3\n")
    assert process.returncode == 0, report + progress
    assert "15 -> 15, unchanged" in report  # both runs have read the input
    assert re.search(r"Run 1 of 2.*: done after \d+ s\n(.*\n)*Run 2 of 2.*: done after", progress)
    assert state(area) == files and len(files) > 50


def test_nothing_gets_out_by_links_descriptors_shared_memory_or_a_process_left_behind(area):
    outside, marker = area / "out side,:", f"/dev/shm/{area.name}"
    for name in ("linked", "hard", "input", "inherited"):
        (outside / name).write_text("kept")
    (area / "project/soft").symlink_to(outside / "linked")
    os.link(outside / "hard", area / "project/hard")
    text = f"""
import contextlib, multiprocessing, subprocess, tempfile
for name in ("soft", "hard", {marker!r}, tempfile.mkstemp()[1]):
    open(name, "w").write("new")
    assert open(name).read() == "new"
assert sys.stdin.read() == "kept"
for name in ("/dev/stdin", "/dev/fd/" + sys.argv[1], "/proc/1/cwd/new", "/proc/{os.getpid()}/root{area}/new"):
    with contextlib.suppress(OSError):
        os.write(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK), b"new")
multiprocessing.Lock(), os.openpty()
subprocess.Popen(["sleep", "600"], start_new_session=True)
"""
    with open(outside / "input") as given, open(outside / "inherited", "a") as inherited:
        assert ran_through(area, text, inherited.fileno(), stdin=given, pass_fds=[inherited.fileno()])
    assert not os.path.exists(marker)


def test_a_large_data_set_is_read_where_it_lies(area):
    with contextlib.closing(sqlite3.connect(area / "project/data?")) as database:
        database.executescript("create table rows (x); insert into rows values (7)")
    os.truncate(area / "project/data?", 1 << 40)
    with open(area / "project/data?", "ab") as file:
        file.write(b"end" * 4096)
    text = """
import numpy, shutil, sqlite3
used = shutil.disk_usage(".").used
assert open("data?", "rb").read(6) == b"SQLite" and bytes(numpy.memmap("data?")[-3:]) == b"end"
assert sqlite3.connect("data?").execute("select x from rows").fetchall() == [(7,)]
assert shutil.disk_usage(".").used == used
"""
    assert ran_through(area, text)


def test_no_socket_of_the_file_system_leads_out(area):
    text = "import socket\nassert socket.socket(socket.AF_UNIX).connect_ex('../tmp/server')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(area / "tmp/server"))
        server.listen()
        assert ran_through(area, text)


MOUNTS = 'mount --bind "../out side,:" "data/a mount" && exec "$@"'


@pytest.mark.parametrize("as_stranger", [False, pytest.param(True, marks=needs_root)])
def test_a_project_with_a_mount_in_it(area, as_stranger):
    for name in ("data/a mount", "logs"):
        (area / "project" / name).mkdir(parents=True)
    for name in ("project/weights", "project/logs/old", "out side,:/set"):
        (area / name).write_text("kept")
    text = """
import shutil
for name in ("weights", "data/a mount/set", "data/new"):
    open(name, "a").write("!")
assert open("weights").read() == open("data/a mount/set").read() == "kept!"
shutil.rmtree("logs")
os.replace("weights", "data/a mount/weights")
"""
    before = ["unshare", "--mount", *["--map-root-user"] * (not IS_ROOT), "sh", "-c", MOUNTS, "sh"]
    if as_stranger:
        give_away(area)
    assert ran_through(area, text, before=before, as_stranger=as_stranger)


@needs_root
def test_a_mount_that_the_user_cannot_reach_makes_nothing_read_only(area):
    give_away(area)
    (area / "private/mount").mkdir(parents=True)
    os.chmod(area / "private", 0o700)
    before = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none ../private/mount && exec "$@"', "sh"]
    assert ran_through(area, "open('new', 'w')", before=[*before, *AS_STRANGER])


def test_as_the_root_of_a_container_that_has_no_privileges(area):
    assert ran_through(area, "open('new', 'w'), os.remove('main.py')", before=["unshare", "--map-root-user"])


@needs_root
def test_files_of_a_shared_group_can_be_written_unless_they_are_large(area):
    (area / "project/runs").mkdir()
    (area / "project/runs/small").write_text("kept")
    (area / "project/runs/large").write_bytes(bytes(17 << 20))
    give_away(area / "project", group=777)
    os.chmod(area / "tmp", 0o1777)
    text = "for name in sys.argv[1:]: open('runs/' + name, 'a').write('!')\nopen('../tmp/new', 'w')"
    assert ran_through(area, text, "small", "new", as_stranger=True)
    process, files = start(area, text, "large", as_stranger=True)
    assert "the sandbox could not take one of the program's writes" in process.communicate()[1]
    assert process.returncode == 2 and state(area) == files


# The limits are those of a namespace that is made for the test.
NO_NAMESPACES = 'for each in user mnt; do echo 0 > /proc/sys/user/max_${each}_namespaces; done; exec "$@"'


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
def test_without_namespaces_it_runs_only_when_told_to(area, flags):
    before = ["unshare", "--map-root-user", "sh", "-c", NO_NAMESPACES, "sh"]
    process, _ = start(area, "open('ran', 'w')", before=before, flags=flags)
    report, error = process.communicate()
    assert (area / "project/ran").exists() == bool(flags)
    if not flags:
        assert (process.returncode, report, error.count("\n")) == (2, "", 1)
        assert "nothing was run: the system allows no user namespace" in error


SAVES_AND_WAITS = """
import subprocess
open("new", "w").write("new")
os.remove("main.py")
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", os.getcwd()], start_new_session=True)
print("up")
time.sleep(600)
"""


def processes_of(area):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            found += [entry] * (str(area) in (entry / "cmdline").read_text(errors="replace"))
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 130),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_ends_it_at_once_and_leaves_no_file_and_no_process(area, send, number, status):
    process, files = start(area, SAVES_AND_WAITS, flags=["--show-output"])
    assert process.stdout.readline() == "up\n" and processes_of(area)
    send(process.pid, number)
    report, progress = process.communicate(timeout=30)
    assert (process.returncode, report) == (status, "") and "Run 2" not in progress
    deadline = time.monotonic() + 30
    while processes_of(area):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert state(area) == files


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGINT", 130), ("SIGSEGV", 1)])
def test_a_signal_for_the_program_alone_confirms_nothing(area, name, status):
    process, files = start(area, f"import signal\nopen('new', 'w')\nsignal.raise_signal(signal.{name})")
    assert "Confirmed" not in process.communicate()[0]
    assert process.returncode == status and state(area) == files


def test_trackers_are_switched_off(area):
    names = [
        "WANDB_MODE",
        "NEPTUNE_MODE",
        "CLEARML_OFFLINE_MODE",
        "COMET_START_ONLINE",
        "MLFLOW_TRACKING_URI",
    ]
    assert ran_through(area, f"assert [*map(os.getenv, {names})] == ['disabled', 'offline', '1', '0', '']")


def test_a_terminal_shows_the_time_and_the_question_and_is_asked_once(area):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    text = "sys.stdin.readline()\nassert input('Go on?\\x1b[2J') == 'yes'"
    process, _ = start(area, text, stdin=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    for awaited, typed in ((b"Run 1 of 2", b"\n"), (b"it asks: Go on?\\x1b[2J", b"yes\n")):
        while awaited not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 1000)
        os.write(ours, typed)
    assert re.search(rb"\rRun 1 of 2, without the repairs: \d+ s\r", shown) and b"\n" not in shown
    assert "exited with status 3" in process.communicate(timeout=60)[0]
    os.close(ours)
