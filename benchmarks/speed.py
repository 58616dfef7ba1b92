"""Measure tapefix beside Ruff, from a cold start, and as its input grows tenfold.

    python benchmarks/speed.py CORPUS [--only ratio,start,growth,copies]

CORPUS is a folder of Python code; `benchmarks/corpus.py` makes the one that the docs use. Run this
with the interpreter of an environment that has tapefix and ruff.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(sys.executable).parent
HEAD = "import numpy as np\nimport tensorflow as tf\n\nw = tf.Variable([1.0, 2.0])\n\n"
TAPE = "with tf.GradientTape() as tape:\n    loss = {}\ngrads = tape.gradient(loss, w)\n"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(folder: Path, tool: str, *arguments: str) -> Cost:
    """Wall time, and the peak memory of the largest process."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen(
        [TOOLS / tool, *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{tool} exited with status {process.returncode} in {folder}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ratio(corpus: Path) -> None:
    ruff = "ruff", "check", "--isolated", "--no-cache", "--silent"
    pairs = [(measure(corpus, "tapefix", "."), measure(corpus, *ruff)) for _ in range(6)][1:]
    ours, theirs = (median(list(costs)) for costs in zip(*pairs, strict=True))
    times = statistics.median(a.seconds / b.seconds for a, b in pairs)
    print(f"tapefix {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; ruff {theirs.seconds:.2f} s; {times:.2f}x")


def on_program(text: str, *arguments: str, runs: int = 3) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(HEAD + text)
        return median([measure(Path(folder), "tapefix", "train.py", *arguments) for _ in range(runs)])


def start(corpus: Path) -> None:
    programs = {
        "no tape": ("print(w)\n", ()),
        "a tape, nothing to report": (TAPE.format("tf.reduce_sum(tf.square(w))"), ()),
        "a small repair": (TAPE.format("tf.convert_to_tensor(np.linalg.norm(w * 2))"), ("--diff",)),
    }
    for name, (text, arguments) in programs.items():
        print(f"cold start, {name}: {on_program(text, *arguments, runs=9).seconds:.2f} s")


def long_file(size: int) -> str:
    steps = "".join(
        f"def step{i}(x):\n    y = tf.sin(x) * {i}\n    return y + x\n\n\n" for i in range(size // 6)
    )
    calls = "".join(f"    x = step{i}(x)\n" for i in range(size // 6))
    return f"{steps}def model(x):\n{calls}    return x\n\n\n" + TAPE.format("np.sum(model(w))")


def many_tapes(size: int) -> str:
    helper = "def distance(x, k):\n    return np.linalg.norm(tf.sin(x) - k)\n\n\n"
    return helper + "".join(TAPE.format(f"tf.convert_to_tensor(distance(w, {i}.0))") for i in range(size))


def many_cuts(size: int) -> str:
    return "".join(TAPE.format(f"tf.convert_to_tensor(np.linalg.norm(w - {i}.0))") for i in range(size))


def fan_out(size: int) -> str:
    levels = "".join(f"def f{i}(x):\n    return f{i + 1}(x) + f{i + 1}(x * 2)\n\n\n" for i in range(size))
    return f"{levels}def f{size}(x):\n    return np.sum(x)\n\n\n" + TAPE.format("f0(w)")


def recursion(size: int) -> str:
    body = "def f{0}(x, n):\n    return np.sum(x) if n < 1 else f{0}(x, n - 1) + f{1}(x, n - 2)\n\n\n"
    return "".join(body.format(i, (i + 1) % size) for i in range(size)) + TAPE.format("f0(w, int(input()))")


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "lines in one file": (long_file, 2000),
    "tapes that share a helper": (many_tapes, 20),
    "tapes with a cut each": (many_cuts, 20),
    "levels of calls that fan out and rejoin": (fan_out, 4),
    "mutually recursive functions": (recursion, 4),
}


def compare(name: str, small: Cost, large: Cost) -> None:
    print(
        f"{name}: {small.seconds:.2f} s to {large.seconds:.2f} s ({large.seconds / small.seconds:.1f}x), "
        f"{small.megabytes:.0f} MB to {large.megabytes:.0f} MB ({large.megabytes / small.megabytes:.1f}x)"
    )


def growth(corpus: Path) -> None:
    for name, (program, size) in SHAPES.items():
        small, large = (on_program(program(count), "--diff", runs=1) for count in (size, 10 * size))
        compare(f"{size} to {10 * size} {name}", small, large)


def copies(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(10):
            shutil.copytree(corpus, Path(folder, f"copy{number}"))
        pairs = [[measure(each, "tapefix", ".") for each in (corpus, Path(folder))] for _ in range(3)]
        compare("1 to 10 corpora", *(median(list(costs)) for costs in zip(*pairs, strict=True)))


def main() -> None:
    parts = {part.__name__: part for part in (ratio, start, growth, copies)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", default=",".join(parts))
    options = parser.parse_args()
    for name in options.only.split(","):
        parts[name](options.corpus)


if __name__ == "__main__":
    main()
