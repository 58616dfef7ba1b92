"""Sharing files among forked processes, each of which keeps to one package and takes its memory with it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tapefix import limits

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

_Result = TypeVar("_Result")


class _Worker(NamedTuple):
    process: BaseProcess
    share: range


def available() -> int:
    """How many processes may work side by side."""
    threads = sys.modules.get("threading")
    alone = threads is None or threads.active_count() == 1
    # Forking a process that has loaded TensorFlow, or that runs on macOS, may hang.
    can_fork = sys.platform == "linux" and alone and "tensorflow" not in sys.modules
    return min(len(os.sched_getaffinity(0)), limits.WORKERS) if can_fork else 1


def results(packages: Sequence[Sequence[Path]], work: Callable[[Path], _Result]) -> Iterator[_Result]:
    """What some work gives for each file, in no order. Those that a worker failed at are left out."""
    import mmap
    import multiprocessing
    from multiprocessing.connection import wait

    context, most = multiprocessing.get_context("fork"), available()
    paths: list[Path] = []
    shares = []
    for package in packages:
        shares.append(range(len(paths), len(paths) + len(package)))
        paths += package
    taken = mmap.mmap(-1, len(paths))
    workers: dict[Any, _Worker] = {}

    def run(order: list[int], pipe: Connection) -> None:
        with suppress(BaseException):  # the caller meets the same failure, and reports it
            for at in order:
                if at == order[0] or not taken[at]:
                    taken[at] = 1
                    pipe.send(work(paths[at]))
        os._exit(0)

    def busy(share: range) -> int:
        return sum(worker.share == share for worker in workers.values())

    def start() -> bool:
        left = {share: free for share in shares if (free := [at for at in share if not taken[at]])}
        if not left:
            return False
        share = min(left, key=lambda share: (busy(share), -len(left[share])))
        # Neighbours have their callers in common, so each worker starts far from the others.
        order = left[share][:: -1 if busy(share) % 2 else 1]
        order = order[len(order) // 2 :] if busy(share) > 1 else order
        taken[order[0]] = 1
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=run, args=(order, theirs), daemon=True)
        process.start()
        theirs.close()
        workers[ours] = _Worker(process, share)
        return True

    def stop(pipe: Any) -> None:
        process = workers.pop(pipe).process
        process.kill()
        process.join()
        pipe.close()

    try:
        while True:
            while len(workers) < most and start():
                pass
            if not workers:
                return
            ready: list[Any] = wait(list(workers))
            for pipe in ready:
                try:
                    yield pipe.recv()
                except (EOFError, OSError):
                    stop(pipe)
    finally:
        for pipe in list(workers):
            stop(pipe)
