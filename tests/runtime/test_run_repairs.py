"""`tapefix run --diff`, `--write` and `-v` from the outside. Each run starts TensorFlow, so checks much."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import tapefix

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


# The source does not say which function computes a loss or a penalty, so only a run can judge them.
HIDDEN = {
    "project/pyproject.toml": '[tool.tapefix]\nmappings = ["ours.yaml"]\n',
    "project/ours.yaml": """\
format: 1
ourlib.rms:
  signature: values
  rank: 0
  forms: tf.sqrt(tf.reduce_mean(tf.square({values})))
ourlib.bucket:
  signature: values
  effect: flat
  advice: Use `ourlib.soft_bucket`.
""",
    "site-packages/ourlib.py": """\
import numpy as np

rms = lambda values: np.sqrt(np.mean(np.square(values)))
bucket = lambda values: np.floor(values)
""",
    "project/main.py": """\
import importlib, os, sys
import tensorflow as tf

sys.path.append(os.path.abspath("../site-packages"))
w = tf.Variable([1.0, 2.0])
for spec in sys.argv[1:]:
    module, *names = spec.split(":")
    objective, prior = (getattr(importlib.import_module(module), name) for name in names)
    early = prior(w)
    with tf.GradientTape() as tape:
        loss = objective(w * 2) + early
    print(tape.gradient(loss, w))
""",
    "project/objectives.py": """\
import numpy as np
import ourlib
import tensorflow as tf


def size(v):
    return tf.convert_to_tensor(ourlib.rms(v))


def coarse(v):
    return tf.reduce_sum(ourlib.bucket(v))


def unit(v):
    return tf.reduce_sum((v / np.linalg.norm(v) - 1) ** 2)


def penalty(v):
    return tf.reduce_sum(v * v)


def nothing(v):
    return 0.0
""",
}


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


def test_a_run_judges_and_repairs_by_the_teams_mappings_what_the_source_does_not_show(write_files):
    folder = write_files(HIDDEN) / "project"
    assert not [each for each in tapefix.check(folder).findings if each.span.path.name == "objectives.py"]
    specs = [
        f"objectives:{each}" for each in ("size:nothing", "coarse:nothing", "unit:nothing", "penalty:penalty")
    ]
    options = ["--calls", "4", "--write", "--unsafe-fixes", "--output-format", "json", "-o", "out.json"]
    done = run(folder, *options, "main.py", *specs)
    found = json.loads((folder / "out.json").read_text())
    assert [(each["code"], each["message"]) for each in found] == [
        ("numpy-call", "`ourlib.rms` cuts the gradient of `loss`"),
        ("not-differentiable", "`ourlib.bucket` has no useful gradient, so `loss` has none"),
        ("partial-gradient", "`np.linalg.norm` hides part of the gradient of `loss`"),
        ("outside-tape", ANY),
    ], done.stderr
    assert "before the tape opens, which cuts the gradient of one term" in found[3]["message"]
    assert "ourlib.soft_bucket" in json.dumps(found[1])
    repaired = (folder / "objectives.py").read_text()
    assert "return tf.sqrt(tf.reduce_mean(tf.square(v)))" in repaired and "v / tf.norm(v)" in repaired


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
