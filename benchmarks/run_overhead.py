"""What `tapefix run` adds to a training run.

    python benchmarks/run_overhead.py [--steps 1000] [--rounds 5] [--traced]

Each round runs the same program with and without `tapefix run` side by side, each on one thread, so that both
meet the same load; the result is the median of the rounds' ratios. The model is tiny and logs in NumPy inside
its tape, so that the hooks weigh heavily. CPU time includes start-up and the `tapefix` process itself.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = """
import sys

import numpy as np
import tensorflow as tf

steps, traced = int(sys.argv[1]), sys.argv[2] == "True"
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.keras.utils.set_random_seed(0)
x, y = np.random.rand(64, 32).astype("float32"), np.random.randint(0, 10, 64)
layers = [tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(10)]
model = tf.keras.Sequential([tf.keras.Input((32,)), *layers])
optimizer, accuracies = tf.keras.optimizers.Adam(), []


def train(x, y):
    with tf.GradientTape() as tape:
        logits = model(x)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
        if not traced:
            accuracies.append(np.mean(np.argmax(logits, axis=1) == y))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


step = tf.function(train) if traced else train
print([float(step(x, y)) for _ in range(steps)][-1])
"""


def measure(command: list[str]) -> tuple[float, float, str]:
    """The wall time, the CPU time and the output of a command."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--traced", action="store_true", help="put the step under tf.function")
    options = parser.parse_args()

    ratios: dict[str, list[float]] = {"wall": [], "CPU": []}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(PROGRAM)
        arguments = [str(script), str(options.steps), str(options.traced)]
        commands = [[sys.executable, *arguments], [sys.executable, "-m", "tapefix", "run", *arguments]]
        for _ in range(options.rounds):
            with ThreadPoolExecutor(2) as pool:
                alone, watched = pool.map(measure, commands)
            if alone[2] != watched[2]:
                sys.exit(f"the final loss differs: {alone[2].strip()} alone, {watched[2].strip()} watched")
            ratios["wall"].append(watched[0] / alone[0])
            ratios["CPU"].append(watched[1] / alone[1])
            print(f"wall {alone[0]:.2f} s -> {watched[0]:.2f} s, CPU {alone[1]:.2f} s -> {watched[1]:.2f} s")
    for name, values in ratios.items():
        low, median, high = (
            100 * (value - 1) for value in (min(values), statistics.median(values), max(values))
        )
        print(f"{name} time added: median {median:+.1f}% (from {low:+.1f}% to {high:+.1f}%)")


if __name__ == "__main__":
    main()
