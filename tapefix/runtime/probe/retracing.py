"""Keeps the traces that are made while a program is watched apart from all others.

A `tf.function` that was traced before is thus traced again, so that its tape is seen. And whatever the watch
adds to a graph is not in the one that is exported, or that runs once the watch is over.
"""

from __future__ import annotations

import itertools
import threading
from typing import Any

from .patches import Patches, internal
from .taps import is_compiled

_marks = itertools.count(1)


class _Thread(threading.local):
    exporting = False


class Retracing:
    """While its patches are on, the key under which `tf.function` stores a trace holds a mark."""

    def __init__(self) -> None:
        self._mark = f"tapefix {next(_marks)}"
        self._thread = _Thread()
        self._saving = internal("saved_model.save_context:in_save_context")
        self._is_eager = internal("eager.context:executing_eagerly")
        self._graph = internal("framework.ops:get_default_graph")

    def install(self, patches: Patches) -> None:
        """Hook into TensorFlow."""
        patches.wrap("eager.polymorphic_function.function_context:make_function_context", self._around_key)
        patches.wrap("eager.def_function:Function._get_concrete_function_garbage_collected", self._around_get)

    @property
    def apart(self) -> bool:
        """Whether what is being traced now will serve only calls that are watched."""
        return not self._thread.exporting and not self._saving()

    def _around_key(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        key = original(*args, **kwargs)
        if not self.apart:
            return key
        # What is added to a plain graph cannot be compiled, so XLA must not be handed that one.
        return key._replace(
            context=(key.context, self._mark, not self._is_eager() and is_compiled(self._graph()))
        )

    def _around_get(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        before, self._thread.exporting = self._thread.exporting, True
        try:
            return original(*args, **kwargs)
        finally:
            self._thread.exporting = before
