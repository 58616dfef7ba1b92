"""A project that is big enough to be shared between two processes gets the findings of a small one."""

import json
import subprocess
import sys

SCRIPT = """import numpy as np
import tensorflow as tf
w = tf.Variable([1.0])
with tf.GradientTape() as tape:
    loss = {}(w)
grads = tape.gradient(loss, w)
"""


def test_findings_come_from_both_ends_of_the_list(write_files):
    padding = "pass\n" * 2000 + "#" * 10_000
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
