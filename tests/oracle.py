"""Run a program on real TensorFlow, and compare what two programs computed."""

import contextlib
import io
import json
import os
import random
import runpy
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")


@dataclass
class Run:
    """A program's globals `loss` and `grads`, flattened to arrays, and `seen`; or why it stopped."""

    loss: list = field(default_factory=list)
    grads: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    error: str = ""


def run(folder, script=None, seed_tensorflow=True):
    """Run `script`, or the folder's main.py or main.ipynb, in this process, with fixed seeds.

    Seeding TensorFlow empties its cache of kernels, which doubles the time of a small program. Keras's
    initializers do without, since they draw from `random`.
    """
    import keras
    import tensorflow as tf

    def arrays(nest):
        leaves = tf.nest.flatten(nest)
        dense = [tf.convert_to_tensor(x) if isinstance(x, tf.IndexedSlices) else x for x in leaves]
        return [None if x is None else np.asarray(x) for x in dense]

    tf.get_logger().setLevel("ERROR")
    for seed in [keras.utils.set_random_seed] if seed_tensorflow else [random.seed, np.random.seed]:
        seed(0)
    with _inside(Path(folder)), contextlib.ExitStack() as afterwards:
        afterwards.callback(keras.mixed_precision.set_global_policy, "float32")
        try:
            names = runpy.run_path(str(script or _main(Path(folder))), run_name="__main__")
        except Exception as error:
            lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
            # AutoGraph puts its own traceback in front of the message.
            cause = next((line for line in lines if line.startswith(type(error).__name__)), None)
            return Run(error=cause or f"{type(error).__name__}: {lines[0]}")
    return Run(arrays(names["loss"]), arrays(names["grads"]), names.get("seen", []))


def agree(got, wanted):
    """Whether two lists of arrays are equal up to float32 rounding. None equals only None."""

    def close(a, b):
        if a is None or b is None:
            return a is b
        scale = np.abs(b).max(initial=0)
        return a.shape == b.shape and np.allclose(a, b, rtol=2e-3, atol=1e-6 + 1e-4 * scale)

    return len(got) == len(wanted) and all(map(close, got, wanted))


def _main(folder):
    if (folder / "main.py").exists():
        return folder / "main.py"
    cells = json.loads((folder / "main.ipynb").read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    script = folder.with_name(folder.name + "_cells.py")
    script.write_text(
        "\n".join(line for line in code.splitlines() if not line.startswith(("%", "!"))), "utf-8"
    )
    return script


@contextlib.contextmanager
def _inside(folder):
    """Make the folder's modules importable and keep its output, then forget both."""
    modules, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    try:
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(),
        ):
            patch.chdir(folder)
            warnings.simplefilter("ignore")
            yield
    finally:
        own = {path.stem for path in folder.iterdir()}
        for name in set(sys.modules) - modules:
            if name.partition(".")[0] in own:
                del sys.modules[name]
        sys.path.remove(str(folder))
        sys.path_importer_cache.pop(str(folder), None)
        sys.dont_write_bytecode = wrote_bytecode
