"""Measure tapefix beside Ruff, from a cold start, and as its input grows tenfold.

    python benchmarks/speed.py CORPUS [--only ratio,start,growth] [--runs 3]

CORPUS is a folder of Python code; `benchmarks/corpus.py` makes the one that the docs use. Run this
with the interpreter of an environment that has tapefix and ruff.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(sys.executable).parent
HEAD = "import numpy as np\nimport tensorflow as tf\n\nw = tf.Variable([1.0, 2.0])\n\n"
TAPE = "with tf.GradientTape() as tape:\n    loss = {}\ngrads = tape.gradient(loss, w)\n"


class Cost(NamedTuple):
    seconds: float
    processor: float
    megabytes: float


def measure(folder: Path, tool: str, *arguments: str) -> Cost:
    """Wall time, the processor time of all its processes, and the peak memory of the largest process."""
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
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ratio(corpus: Path, runs: int) -> None:
    ruff = "ruff", "check", "--isolated", "--no-cache", "--silent"
    measure(corpus, *ruff)  # so that both find the files in the system's cache
    pairs = [(measure(corpus, "tapefix", "."), measure(corpus, *ruff)) for _ in range(runs)]
    ours, theirs = (median(list(costs)) for costs in zip(*pairs, strict=True))
    for name, cost in (("tapefix", ours), ("ruff", theirs)):
        print(
            f"{name}: {cost.seconds:.2f} s, {cost.processor:.2f} s of processor time, {cost.megabytes:.0f} MB"
        )
    print(f"{statistics.median(a.seconds / b.seconds for a, b in pairs):.1f} times Ruff's wall time")


def on_program(program: str | dict[str, str], *arguments: str, runs: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ({"train.py": program} if isinstance(program, str) else program).items():
            Path(folder, name).write_text(HEAD + text)
        return median([measure(Path(folder), "tapefix", ".", *arguments) for _ in range(runs)])


def start(corpus: Path, runs: int) -> None:
    programs = {
        "no tape": ("print(w)\n", ()),
        "a tape, nothing to report": (TAPE.format("tf.reduce_sum(tf.square(w))"), ()),
        "a small repair": (TAPE.format("tf.convert_to_tensor(np.linalg.norm(w * 2))"), ("--diff",)),
    }
    for name, (text, arguments) in programs.items():
        print(f"cold start, {name}: {on_program(text, *arguments, runs=3 * runs).seconds:.2f} s")


def many_scripts(size: int) -> dict[str, str]:
    trainer = "def step(error):\n" + textwrap.indent(TAPE.format("error(w)") + "return grads\n", "    ")
    script = "import trainer\n\n\ndef error(v):\n    return {}(v * {})\n\n\ntrainer.step(error)\n"
    scripts = {f"run{i}.py": script.format("np.sum" if i % 2 else "tf.reduce_sum", i) for i in range(size)}
    return {"trainer.py": trainer, **scripts}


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


SHAPES: dict[str, tuple[Callable[[int], str | dict[str, str]], int]] = {
    "scripts that share a trainer": (many_scripts, 50),
    "tapes that share a helper": (many_tapes, 50),
    "tapes with a finding each": (many_cuts, 50),
    "levels of calls that fan out and rejoin": (fan_out, 14),
    "mutually recursive functions": (recursion, 10),
    "lines in one file": (long_file, 3000),
}


def growth(corpus: Path, runs: int) -> None:
    for name, (program, size) in SHAPES.items():
        small, large = (on_program(program(count), "--diff", runs=runs) for count in (size, 10 * size))
        print(
            f"{size} to {10 * size} {name}: {small.processor:.2f} s to {large.processor:.2f} s of processor "
            f"time ({large.processor / small.processor:.1f}x), {small.megabytes:.0f} MB to "
            f"{large.megabytes:.0f} MB ({large.megabytes / small.megabytes:.1f}x)",
            flush=True,
        )


def main() -> None:
    parts = {part.__name__: part for part in (ratio, start, growth)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", default=",".join(parts))
    parser.add_argument("--runs", type=int, default=3, help="of which the median is given")
    options = parser.parse_args()
    for name in options.only.split(","):
        parts[name](options.corpus, options.runs)


if __name__ == "__main__":
    main()
