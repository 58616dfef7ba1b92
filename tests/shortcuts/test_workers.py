"""A project that is big enough to be shared among processes gets the findings of a small one."""

import json
import subprocess
import sys

import pytest

from tapefix import limits

SCRIPT = """import numpy as np
import tensorflow as tf
w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    loss = {}(w)
grads = tape.gradient(loss, w)
"""


def test_findings_come_from_both_ends_of_the_list(write_files):
    padding = "w = w + 1\n" * (limits.UNSHARED_VALUES // 30)
    cut = {0, 17, 39}
    files = {
        f"t{i:02}.py": SCRIPT.format("np.sum" if i in cut else "tf.reduce_sum") + padding for i in range(40)
    }
    root = write_files({**files, "t38.py": "print 'GradientTape'\n"})
    command = [sys.executable, "-m", "tapefix", ".", "--output-format", "json"]
    found = json.loads(subprocess.run(command, cwd=root, capture_output=True, text=True).stdout)
    assert [(each["filename"], each["code"]) for each in found] == [
        ("t00.py", "numpy-call"),
        ("t17.py", "numpy-call"),
        ("t38.py", "unreadable-file"),
        ("t39.py", "numpy-call"),
    ]


WORK = """
import os, signal
from pathlib import Path
from tapefix.driver import workers

def work(path):
    if path.name == "raises":
        raise ValueError
    if path.name == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    return str(path), os.getpid()

workers.available = lambda: 3
names = ["1", "raises", "2", "3", "dies", "4", "5"]
done = dict(workers.results([[Path(package, name) for name in names] for package in "ab"], work))
assert sorted(done) == [f"{package}/{name}" for package in "ab" for name in "12345"], done
assert {done[f"a/{name}"] for name in "12345"}.isdisjoint([os.getpid(), *(done[f"b/{n}"] for n in "12345")])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_worker_that_fails_loses_only_its_file():
    subprocess.run([sys.executable, "-c", WORK], check=True, timeout=60)
