"""Small programs with a cut, and the trial of their repair on real TensorFlow.

A file under programs/ holds cases. Each starts with `### name` and may add `unsafe` (repaired only
with unsafe fixes) or `declined` (reported, and left as it is), or `detached`
(it holds a value constant on purpose, so has the gradient that it has eagerly).
`--- file.py` starts another module.
A line `=> text` says what the repair must contain, or what the refusal must say.
The names in `GIVEN` are defined for a case that uses them, and so are `grads` and the imports.
"""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import oracle

from tapefix import driver
from tapefix.config import Config

GIVEN = {
    "json": "import json",
    "math": "import math",
    "np": "import numpy as np",
    "tf": "import tensorflow as tf",
    "x": 'x = np.random.randn(5, 3).astype("float32")',
    "y": 'y = np.random.rand(5, 2).astype("float32")',
    "labels": "labels = np.array([0, 1, 1, 0, 1])",
    "s": "s = tf.Variable(0.7)",
    "v": "v = tf.Variable([0.6, -1.1, 1.7])",
    "w": "w = tf.Variable([[0.5, -0.8], [1.2, 0.3], [-0.4, 0.9]])",
    "d": "d = tf.Variable([0.6, -1.1, 1.7], dtype=tf.float64)",
    "model": "model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2)])",
}
SOURCES = {"s": "[s]", "v": "[v]", "w": "[w]", "d": "[d]", "model": "model.trainable_variables"}
STEP = 2e-3
_NUMBER = re.compile(r"(?<![A-Za-z\d])-?\d+\.?\d*(?:e[-+]?\d+)?")


@dataclass
class Case:
    name: str
    marks: list
    prelude: str
    files: dict
    sources: str
    expected: list


def load():
    """Every case, named after its file."""
    sections = (
        (path.stem, section)
        for path in sorted(Path(__file__).with_name("programs").glob("*.txt"))
        for section in re.split(r"^### ", path.read_text("utf-8"), flags=re.M)[1:]
    )
    return [_case(*section) for section in sections]


def _case(topic, section):
    title, *lines = section.strip().splitlines()
    name, *marks = title.split()
    code = "".join(f"{line}\n" for line in lines if not line.startswith("=> "))
    main, *others = re.split(r"^--- (\S+)\n", code, flags=re.M)
    used = {"np", "tf", *re.findall(r"(?<![\w.\"%])\w+\b", main)}
    sources = " + ".join(code for name, code in SOURCES.items() if name in used)
    if "grads" not in used:
        main += "grads = tape.gradient(loss, SOURCES)\n"
    prelude = "".join(f"{line}\n" for name, line in GIVEN.items() if name in used)
    files = {"main.py": main.replace("SOURCES", sources), **dict(zip(others[::2], others[1::2], strict=True))}
    expected = [line[3:] for line in lines if line.startswith("=> ")]
    return Case(f"{topic}/{name}", marks, prelude, files, sources, expected)


def repair(case, folder, unsafe):
    """What tapefix makes of a case, which is first written into a folder."""
    for name, text in case.files.items():
        (folder / name).write_text(case.prelude + text if name == "main.py" else text)
    return driver.fix([folder], Config(unsafe_fixes=unsafe))


def fault_of(case, folder, outcome):
    """How a repaired program differs from the original, apart from having its true gradient."""
    before, shown = _original(case, folder, 0)
    assert not before.error, before.error
    ahead, behind = (_original(case, folder, step)[0].loss for step in (STEP, -STEP))
    slope = (
        sum(np.sum(each, dtype=float) for each in ahead) - sum(np.sum(each, dtype=float) for each in behind)
    ) / (2 * STEP)
    (folder / "main.py").write_text(case.prelude + case.files["main.py"])
    for _, source in outcome.changes:
        source.path.write_text(source.text)
    after, printed = _run(folder)
    if after.error:
        return after.error
    if not oracle.agree(after.loss, before.loss):
        return f"the loss was {before.loss}, and is {after.loss}"
    if not _reads_alike(printed, shown):
        return f"it printed {shown!r}, and now prints {printed!r}"
    if any(each is None for each in after.grads):
        return "a gradient is None"
    if "detached" in case.marks:
        return (
            "" if oracle.agree(after.grads, before.grads) else "the gradient is another than when run eagerly"
        )
    found = sum(np.sum(each * _direction(each.size).reshape(each.shape)) for each in after.grads)
    noise = 2e-4 * (1 + sum(np.abs(each).sum() for each in before.loss))
    return "" if abs(found - slope) <= noise + 0.01 * abs(slope) else f"the slope is {slope}, not {found}"


def _direction(size):
    return np.cos(np.arange(size) + 0.5)


def _original(case, folder, step):
    """Run the case with its sources moved a step, and eagerly, since NumPy stops a traced function."""
    import tensorflow as tf

    nudge = (
        f"for source in {case.sources}:\n"
        "    direction = np.cos(np.arange(np.prod(source.shape)) + 0.5).reshape(source.shape)\n"
        f"    source.assign_add(({step} * direction).astype(source.numpy().dtype))\n"
    )
    (folder / "main.py").write_text(case.prelude + nudge + case.files["main.py"])
    tf.config.run_functions_eagerly(True)
    try:
        with mock.patch.object(tf.GradientTape, "gradient", _or_zeros(tf.GradientTape.gradient)):
            return _run(folder)
    finally:
        tf.config.run_functions_eagerly(False)


def _or_zeros(gradient):
    """`gradient`, with zeros where the original gets None, or raises because its target is an array."""
    import tensorflow as tf

    def ask(tape, target, sources, **options):
        fit = all(map(tf.is_tensor, tf.nest.flatten(target)))
        found = tf.nest.flatten(gradient(tape, target, sources, **options)) if fit else []
        pairs = itertools.zip_longest(found, tf.nest.flatten(sources))
        return tf.nest.pack_sequence_as(sources, [tf.zeros_like(x) if g is None else g for g, x in pairs])

    return ask


def _run(folder):
    lines = []
    with mock.patch("builtins.print", lambda *parts: lines.append(" ".join(map(str, parts)))):
        return oracle.run(folder), "\n".join(lines)


def _reads_alike(text, other):
    """Whether two outputs differ only by rounding, which includes the name of a float type."""

    def words(output):
        return re.sub(r"\s|np\.float\d+|, dtype=float\d+|[()]", "", _NUMBER.sub("#", output))

    numbers = [[float(number) for number in _NUMBER.findall(each)] for each in (text, other)]
    return words(text) == words(other) and np.allclose(*numbers, rtol=2e-3, atol=2e-3)
