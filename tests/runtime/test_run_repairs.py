"""`tapefix run --diff`, `--write` and `-v` from the outside. Each run starts TensorFlow, so checks much."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "twin_network" / "train.py"
PICKED = """\
import sys
import tensorflow as tf
import objectives

w = tf.Variable([1.0, 2.0])
with tf.GradientTape() as tape:
    loss = vars(objectives)[sys.argv[1]](w * 2)
print(tape.gradient(loss, w) is None)
with tf.GradientTape() as tape:
    share = (w - 1) / (w * w - 1)
tape.gradient(share, w)
"""
OBJECTIVES = """\
import numpy as np
import tensorflow as tf


def spread(values):
    return tf.convert_to_tensor(np.mean(np.square(values)))
"""


def run(folder, *arguments):
    command = [sys.executable, "-m", "tapefix", "run", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_example_is_repaired_by_one_command(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    first = run(tmp_path, "--write", "train.py")
    assert (first.returncode, first.stdout.splitlines()[-1]) == (0, "step 250: loss nan")
    assert first.stderr.count("`tf.sqrt` of 0 in 1 of 32 elements") == 1
    assert "at step 174" in first.stderr and "Repaired 1 finding in 1 file." in first.stderr
    second = run(tmp_path, "-v", "train.py")
    assert second.returncode == 0 and "nan" not in second.stdout
    assert second.stdout.splitlines()[:3] == first.stdout.splitlines()[:3]
    *table, _, summary = second.stderr.splitlines()[-6:]
    assert [row.split()[0] for row in table] == ["layer", "encoder/code", "encoder/mixer", "encoder/features"]
    assert "finite and non-zero in 5 of 5 weights over 250 steps. Found no problems." in summary


def test_a_loss_picked_by_name_gets_a_patch_and_json_has_the_fixes(write_files):
    folder = write_files({"main.py": PICKED, "objectives.py": OBJECTIVES})
    done = run(
        folder, "--diff", "--unsafe-fixes", "--output-format", "json", "-o", "out.json", "main.py", "spread"
    )
    fixes = {each["code"]: each["fix"] for each in json.loads((folder / "out.json").read_text())}
    assert {code: fix["applicability"] for code, fix in fixes.items()} == {
        "numpy-call": "safe",
        "non-finite-gradient": "unsafe",
    }
    assert done.returncode == 1
    assert "+    return tf.reduce_mean(tf.square(values))" in done.stdout
    assert "+    share = tf.math.divide_no_nan(w - 1, w * w - 1)" in done.stdout
    assert "The patch repairs 2 findings in 2 files" in done.stderr
    assert (folder / "objectives.py").read_text() == OBJECTIVES


def test_write_leaves_alone_an_unsafe_repair_and_a_file_saved_during_the_run(write_files):
    root = "import tensorflow as tf\n\nw = tf.Variable(0.0)\nwith tf.GradientTape() as t:\n    y = {}\n"
    root += "t.gradient(y, w)\n"
    main = "import kept, saved, guessed\n\nopen('saved.py', 'a').write('# later\\n')\n"
    safe, unsafe = root.format("tf.sqrt(w)"), root.format("w / w")
    aliased = safe.replace("as tf", "as flow").replace("tf.", "flow.")
    folder = write_files({"main.py": main, "kept.py": aliased, "saved.py": safe, "guessed.py": unsafe})
    done = run(folder, "--write", "--output-format", "sarif", "-o", "out.sarif", "main.py")
    assert done.returncode == 1
    assert "1 can be repaired with `tapefix run --write --unsafe-fixes`." in done.stderr
    assert (folder / "guessed.py").read_text() == unsafe
    results = json.loads((folder / "out.sarif").read_text())["runs"][0]["results"]
    assert [len(result["fixes"]) for result in results] == [1, 0, 1]
    assert "safe_sqrt(w)" in (folder / "kept.py").read_text()
    assert (folder / "saved.py").read_text() == safe + "# later\n"


def test_wrong_use_is_refused_before_the_program_runs(write_files):
    folder = write_files({"main.py": "print('ran')\n"})
    for arguments, cause in ((["--diff", "--write"], "not both"), (["--output-format", "html"], "-o report")):
        done = run(folder, *arguments, "main.py")
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
