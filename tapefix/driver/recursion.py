"""What a deeply recursive analysis needs of Python itself."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tapefix import limits

_T = TypeVar("_T")


@contextmanager
def allowed() -> Iterator[None]:
    """Let the interpreter recurse, and keep the collector from scanning syntax trees again and again."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, limits.PYTHON_FRAMES))
    gc.set_threshold(2_000_000, 1000, 1000)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


def on_wide_stack(work: Callable[..., _T], *arguments: object) -> _T:
    """Call a function with half a megabyte of Python's frame stack ready for it.

    CPython maps that stack in pieces of 16 kB, and unmaps one each time that a call returns out of it,
    which costs a tenth of the analysis. A frame this large gets a piece of twice its size.
    """
    if sys.platform == "win32" and sys.version_info < (3, 11):
        return _on_large_thread(work, *arguments)
    return work(*arguments)


def _on_large_thread(work: Callable[..., _T], *arguments: object) -> _T:
    """Before 3.11 each of Python's frames takes the system's stack too, and Windows gives it only 2 MB."""
    import threading
    from concurrent.futures import Future

    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    usual = threading.stack_size(128 * 2**20)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    threading.stack_size(usual)
    while thread.is_alive():
        thread.join(0.1)  # A wait without an end would not hear Ctrl-C.
    return outcome.result()


on_wide_stack.__code__ = on_wide_stack.__code__.replace(co_stacksize=1 << 16)
