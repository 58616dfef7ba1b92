"""Prepares the process for one of the two runs of `verify`, before the program starts."""

from __future__ import annotations

import builtins
import contextlib
import functools
import random
import sys
from collections.abc import Callable
from typing import Any

from . import overlay, writes
from .program import after_import
from .schedule import Discovery, Plan, Schedule

_KERAS_TRAINER, _BUILD = "keras.src.backend.tensorflow.trainer", "_maybe_symbolic_build"


def prepare(settings: dict[str, Any], note: Callable[[str, object], None]) -> Schedule:
    """Returns what says which gradient calls to measure. `note` hands a result over."""
    schedule: Schedule
    if "plan" in settings:
        schedule = Plan(settings["plan"])
        overlay.install(settings["texts"], [], lambda _: None)
    else:
        schedule = Discovery(settings["demands"], lambda reached: note("reached", reached))
        overlay.install(settings["texts"], settings["marks"], schedule.reach)
        after_import(_KERAS_TRAINER, _build_as_far_as_possible)
    random.seed(settings["seed"])
    after_import("numpy.random", lambda: _seed_numpy(settings["seed"]))
    vars(builtins)["input"] = functools.partial(_ask, input, note)
    if settings["sandboxed"]:
        writes.prepare()
    return schedule


def _seed_numpy(seed: int) -> None:
    sys.modules["numpy.random"].seed(seed)
    # This is where a generator that is given no seed, as by `default_rng()`, gets its entropy.
    vars(sys.modules["numpy.random.bit_generator"])["randbits"] = random.Random(seed).getrandbits


def _ask(original: Callable[[object], str], note: Callable[[str, object], None], prompt: object = "") -> str:
    """The program's output is hidden, so the line of progress must show its question."""
    note("question", str(prompt))
    try:
        return original(prompt)
    finally:
        note("question", None)


def _build_as_far_as_possible() -> None:
    """Under a distribution strategy Keras 3 first traces the loss, which is the very thing that may fail."""

    def lenient(original: Callable[..., None]) -> Callable[..., None]:
        def build(*args: Any, **kwargs: Any) -> None:
            with contextlib.suppress(Exception):  # what is not built now is built by the first step
                original(*args, **kwargs)

        return build

    for kind in vars(sys.modules[_KERAS_TRAINER]).values():  # the class has had several names
        if isinstance(kind, type) and _BUILD in vars(kind):
            setattr(kind, _BUILD, lenient(vars(kind)[_BUILD]))
