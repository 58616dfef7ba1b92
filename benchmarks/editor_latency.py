"""How soon `tapefix server` answers a change, and whether its memory grows.

    python benchmarks/editor_latency.py CORPUS [--edits 1000] [--debounce 150]

A copy of CORPUS is opened as the editor's folder, with a 1,000-line training file whose models are in
two other files. Each edit is timed from sending the change to receiving the diagnostics of that
version, less the debounce. With `--debounce 0` the garbage collection that runs during the wait is
timed too. The peer is `ast.parse` of the same text, which any checker must pay.
"""

from __future__ import annotations

import argparse
import ast
import asyncio
import gc
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

LINES = 1000
TARGET_MS = 100
LIVE, CUT = "tf.reduce_mean", "np.mean"

HEAD = """\
import numpy as np
import tensorflow as tf
from tensorflow import keras
"""
ADDED = "    labels = labels[: len(labels)]\n"
# Each copy is a whole experiment, with a tape that reaches a layer, a model and two helpers.
BLOCK = """

class Block{n}(keras.layers.Layer):
    def __init__(self, width, rate=0.1):
        super().__init__()
        self.hidden = keras.layers.Dense(width, activation="relu")
        self.project = keras.layers.Dense(width)
        self.dropout = keras.layers.Dropout(rate)
        self.norm = keras.layers.LayerNormalization()

    def call(self, x, training=False):
        h = self.dropout(self.hidden(x), training=training)
        return self.norm(x + self.project(h))
"""
NETWORK = """

class Network{n}(keras.Model):
    def __init__(self, width, depth, classes):
        super().__init__()
        self.stem = keras.layers.Dense(width)
        self.blocks = [blocks.Block{n}(width) for _ in range(depth)]
        self.head = keras.layers.Dense(classes)

    def call(self, x, training=False):
        h = self.stem(x)
        for block in self.blocks:
            h = block(h, training=training)
        return self.head(h), h
"""
EXPERIMENT = '''

def smooth_labels{n}(labels, classes, amount=0.1):
    hot = np.eye(classes, dtype="float32")[labels]
    return hot * (1 - amount) + amount / classes


def objective{n}(logits, features, labels):
    targets = smooth_labels{n}(labels, logits.shape[-1])
    entropy = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
    spread = tf.reduce_sum(tf.square(features), axis=-1)
    return {{"fit": tf.reduce_mean(entropy), "spread": 0.01 * tf.reduce_sum(spread)}}


def batches{n}(x, y, size):
    order = np.random.permutation(len(x))
    for start in range(0, len(x), size):
        chosen = order[start : start + size]
        yield x[chosen], y[chosen]


class Trainer{n}:
    """Fits one network and keeps its history."""

    def __init__(self, classes):
        self.network = networks.Network{n}(64, 3, classes)
        self.optimizer = keras.optimizers.Adam(1e-3)
        self.history = []

    def step(self, x, labels):
        with tf.GradientTape() as tape:
            logits, features = self.network(x, training=True)
            terms = objective{n}(logits, features, labels)
            loss = terms["fit"] + terms["spread"]
        weights = self.network.trainable_variables
        gradients = tape.gradient(loss, weights)
        gradients, _ = tf.clip_by_global_norm(gradients, 1.0)
        self.optimizer.apply_gradients(zip(gradients, weights))
        return float(loss)

    def accuracy(self, x, labels):
        logits, _ = self.network(x)
        return np.mean(np.argmax(logits.numpy(), axis=-1) == labels)

    def fit(self, x, labels, epochs):
        for epoch in range(epochs):
            losses = [self.step(*batch) for batch in batches{n}(x, labels, 32)]
            self.history.append((np.mean(losses), self.accuracy(x, labels)))
            print(f"epoch {{epoch}}: {{self.history[-1]}}")
        return self.history


def experiment{n}():
    x = np.random.rand(256, 20).astype("float32")
    labels = np.random.randint(0, 10, 256)
    return Trainer{n}(10).fit(x, labels, epochs=5)
'''


def write_experiments(folder: Path) -> list[str]:
    """Write the models, and give the lines of the training file."""
    numbers = range(-(-LINES // EXPERIMENT.count("\n")))
    blocks, networks, experiments = (
        "".join(part.format(n=n) for n in numbers) for part in (BLOCK, NETWORK, EXPERIMENT)
    )
    (folder / "blocks.py").write_text(HEAD + blocks)
    (folder / "networks.py").write_text(f"{HEAD}import blocks\n{networks}")
    main = "".join(f"    experiment{n}()\n" for n in numbers)
    text = f'{HEAD}import networks\n{experiments}\n\nif __name__ == "__main__":\n{main}'
    return text.splitlines(keepends=True)


def edits(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The rows that are replaced, and their new text. All parse, so none is answered for free.

    Half of them add or remove a line, a quarter make or mend a cut, and the rest change a number.
    """
    chance = random.Random(0)

    def pick(word: str) -> int:
        return chance.choice([row for row, line in enumerate(lines) if word in line])

    while True:
        draw = chance.random()
        if draw < 0.5:
            row = pick("def objective") + 1
            yield (row, row + 1, "") if lines[row] == ADDED else (row, row, ADDED)
        elif draw < 0.75:
            row = pick('"fit": ')
            old, new = (CUT, LIVE) if CUT in lines[row] else (LIVE, CUT)
            yield row, row + 1, lines[row].replace(old, new)
        else:
            row = pick(name := chance.choice(("amount=", "Adam(")))
            head, rest = lines[row].split(name)
            yield row, row + 1, f"{head}{name}{chance.random():.6f}{rest[rest.index(')'):]}"


def resident_mb(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def percentile(values: list[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


async def measure(corpus: Path, count: int, debounce: int) -> bool:
    # This process's own collections would be timed with the peer.
    gc.disable()
    lines = write_experiments(corpus)
    client = LanguageClient("benchmark", "0")
    answers: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: answers.put_nowait(params))
    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message, file=sys.stderr))
    await client.start_io(sys.executable, "-m", "tapefix", "server")
    assert client._server is not None
    pid = client._server.pid
    try:
        options = {"debounce": debounce}
        capabilities = types.ClientCapabilities()
        await client.initialize_async(
            types.InitializeParams(capabilities, root_uri=corpus.as_uri(), initialization_options=options)
        )
        client.initialized(types.InitializedParams())
        uri = (corpus / "train_experiments.py").as_uri()

        async def answered(version: int, started: float) -> float:
            while (answer := await asyncio.wait_for(answers.get(), 120)).version != version:
                pass
            elapsed = (time.perf_counter() - started) * 1000
            cuts = [row for row, line in enumerate(lines) if f'"fit": {CUT}' in line]
            if sorted(diagnostic.range.start.line for diagnostic in answer.diagnostics) != cuts:
                raise SystemExit(f"wrong diagnostics after edit {version}: {answer.diagnostics}")
            return elapsed

        started = time.perf_counter()
        item = types.TextDocumentItem(uri, "python", 0, "".join(lines))
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        first = await answered(0, started)

        latencies, parses, memory = [], [], {}
        for version, (start, stop, text) in zip(range(1, count + 1), edits(lines), strict=False):
            lines[start:stop] = text.splitlines(keepends=True)
            rows = types.Range(types.Position(start, 0), types.Position(stop, 0))
            change = types.TextDocumentContentChangePartial(rows, text)
            document = types.VersionedTextDocumentIdentifier(version, uri)
            started = time.perf_counter()
            client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
            latencies.append(await answered(version, started) - debounce)
            started = time.perf_counter()
            ast.parse("".join(lines))
            parses.append((time.perf_counter() - started) * 1000)
            if version % (count // 10) == 0:
                memory[version] = resident_mb(pid)
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()

    files = [path for path in corpus.rglob("*.py") if path.is_file()]
    median, slow, parse = statistics.median(latencies), percentile(latencies, 95), statistics.median(parses)
    total = sum(path.read_bytes().count(b"\n") for path in files)
    print(f"corpus       {len(files):,} files, {total:,} lines")
    print(f"edited file  {len(lines):,} lines, {''.join(lines).count('GradientTape')} tapes, {count:,} edits")
    print(f"on opening   {first:.0f} ms")
    print(
        f"on a change  median {median:.1f} ms, 95th percentile {slow:.1f} ms, worst {max(latencies):.1f} ms"
    )
    print(f"ast.parse    median {parse:.1f} ms; a change takes {median / parse:.1f} times that")
    print("memory, MB   " + ", ".join(f"{size:.1f} at {edit}" for edit, size in memory.items()))
    sizes = list(memory.values())
    return slow <= TARGET_MS and sizes[-1] <= sizes[0] * 1.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of Python code")
    parser.add_argument("--edits", type=int, default=1000)
    parser.add_argument("--debounce", type=int, default=150, metavar="MS")
    arguments = parser.parse_args()
    if not arguments.corpus.is_dir():
        parser.error(f"{arguments.corpus} is not a folder")
    if arguments.edits < 10 or arguments.debounce < 0:
        parser.error("--edits must be at least 10, and --debounce at least 0")
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(arguments.corpus, Path(scratch, "project").resolve())
        met = asyncio.run(measure(copy, arguments.edits, arguments.debounce))
    print(f"target       {TARGET_MS} ms, memory within 5% of its first reading: {'met' if met else 'MISSED'}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
