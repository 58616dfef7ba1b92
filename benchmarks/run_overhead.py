"""What `tapefix run` adds to a training step, beside `tf.debugging.enable_check_numerics`.

    python benchmarks/run_overhead.py [--modes function,fit,xla,eager] [--starts 3] [--rounds 20] [--steps 40]
    python benchmarks/run_overhead.py --memory 10000

Copies of a small convolutional model take turns to train for some steps, so all meet the same load. A result
is the median of the rounds' ratios to the plain copy, with their quartiles, after a first round that traces.
One process can be some percent faster than its twin, so all are started several times, and a second plain
copy shows the noise that is left. The watched copy must end with the plain one's weights. `--memory` instead
reads the watched copy's memory as it trains. Linux only.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import sys
import time
import zlib

import numpy as np
import tensorflow as tf

keras, (mode, peer, batch) = tf.keras, sys.argv[1:]
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
if peer == "check_numerics":
    tf.debugging.enable_check_numerics()
keras.utils.set_random_seed(0)
x, y = tf.random.uniform((int(batch), 28, 28, 1)), tf.range(int(batch)) % 10
convolutions = [part for n in (16, 32) for part in (keras.layers.Conv2D(n, 3, activation="relu"), keras.layers.MaxPool2D())]
model = keras.Sequential([keras.Input((28, 28, 1)), *convolutions, keras.layers.Flatten(), keras.layers.Dense(10)])
criterion, optimizer = keras.losses.SparseCategoricalCrossentropy(from_logits=True), keras.optimizers.SGD(1e-3)
model.compile(optimizer, criterion, jit_compile=False)
data = tf.data.Dataset.from_tensors((x, y)).repeat()


def step(x, y):
    with tf.GradientTape() as tape:
        loss = criterion(y, model(x))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))


step = step if mode == "eager" else tf.function(step, jit_compile=mode == "xla")
for steps in map(int, sys.stdin):
    wall, cpu = time.perf_counter(), time.process_time()
    if mode == "fit":
        model.fit(data, steps_per_epoch=steps, shuffle=False, verbose=0)
    for _ in range(0 if mode == "fit" else steps):
        step(x, y)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    digest = zlib.crc32(b"".join(each.tobytes() for each in model.get_weights()))
    print(wall, cpu, digest, int(open("/proc/self/statm").read().split()[1]) * 4096, flush=True)
"""  # noqa: E501
Round = dict[str, list[float]]  # what `train` gave for each copy


def start(script: Path, mode: str, peer: str, batch: int) -> "subprocess.Popen[str]":
    """A copy of the program, which waits to be told how many steps to train."""
    runner = [sys.executable, "-m", "tapefix", "run"] if peer == "tapefix" else [sys.executable]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*runner, str(script), mode, peer, str(batch)], text=True, **pipes)


def train(process: "subprocess.Popen[str]", steps: int) -> list[float]:
    """The wall time and the CPU time of some steps, then a digest of the weights and the resident bytes."""
    print(steps, file=process.stdin, flush=True)
    return [float(each) for each in process.stdout.readline().split()] or sys.exit(f"failed: {process.args}")


def take_turns(script: Path, mode: str, peers: list[str], rounds: int, steps: int) -> list[Round]:
    """The rounds of one start. Who goes first changes each time."""
    with contextlib.ExitStack() as stack:
        processes = {peer: stack.enter_context(start(script, mode, peer, 32)) for peer in peers}
        orders = (peers[turn % len(peers) :] + peers[: turn % len(peers)] for turn in range(rounds + 1))
        _, *results = [{peer: train(processes[peer], steps) for peer in order} for order in orders]
    if processes["tapefix"].returncode or results[-1]["plain"][2] != results[-1]["tapefix"][2]:
        sys.exit(f"{mode}: the watched copy failed, or ended with other weights")
    return results


def compare(script: Path, mode: str, starts: int, rounds: int, steps: int) -> None:
    peers = ["plain", "plain again", "tapefix", "check_numerics"]
    peers = peers[:-1] if mode == "xla" else peers  # which cannot compile those checks
    # `check_numerics` is far beyond the noise, and takes the longest.
    results = [
        each
        for n in range(starts)
        for each in take_turns(script, mode, peers[:3] if n else peers, rounds, steps)
    ]
    plain = statistics.median(each["plain"][1] for each in results) / steps
    print(f"{mode}: {1000 * plain:.1f} ms of CPU a step, same weights")
    for peer in peers[1:]:
        figures = []
        for at, clock in enumerate(("wall", "CPU")):
            added = [each[peer][at] / each["plain"][at] - 1 for each in results if peer in each]
            low, middle, high = statistics.quantiles(added)
            figures.append(f"{clock} {middle:+.1%} ({low:+.1%} to {high:+.1%})")
        print(f"  {peer}: {', '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--modes", default="function,fit")
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--memory", type=int, metavar="STEPS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(PROGRAM)
        for mode in options.modes.split(","):
            if not options.memory:
                compare(script, mode, options.starts, options.rounds, options.steps)
                continue
            with start(script, mode, "tapefix", 1) as process:
                sizes = [train(process, options.memory // 10)[3] / 2**20 for _ in range(10)]
            print(f"{mode}: MiB after each tenth: {' '.join(f'{size:.0f}' for size in sizes)}", flush=True)


if __name__ == "__main__":
    main()
