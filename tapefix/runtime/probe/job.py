"""Carries out the job that the command line wrote down, and keeps its results on disk."""

from __future__ import annotations

import importlib.util
import json
import os
import random
import sys
import threading
from typing import TYPE_CHECKING, Any

from . import overlay, program

if TYPE_CHECKING:
    from .observer import Observer


class _Job:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            self.settings: dict[str, Any] = json.load(file)
        self.state: dict[str, Any] = {}
        self.observer: Observer | None = None
        self._process = os.getpid()
        self._lock = threading.RLock()

    def save(self) -> None:
        """Replace the results, so that they are whole however the program ends."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if self.observer is not None:
                self.state.update(self.observer.results())
            path = self.settings["results"]
            with open(path + ".new", "w", encoding="utf-8") as file:
                json.dump(self.state, file)
            os.replace(path + ".new", path)

    def stop(self) -> None:
        self.state["stopped"] = True
        self.save()
        program.halt()

    def observe(self) -> None:
        """Called from within the program's `import tensorflow`, which must succeed whatever happens here."""
        try:
            self._start_observer()
        except Exception as error:
            self.state["problem"] = f"cannot observe TensorFlow: {program.one_line(error)}"
        self.save()

    def _start_observer(self) -> None:
        # These import NumPy, which like TensorFlow must wait until the program has set its environment.
        from .measurer import Measurer
        from .observer import Observer

        settings = self.settings
        if "tapes" in settings:
            self.observer = Measurer(settings, self.save, self.stop)
        else:
            self.observer = Observer(
                settings["calls"], self.save, self.stop if settings["stop"] else lambda: None
            )
        self.observer.start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.observer.stop)

    def reached(self, index: int) -> None:
        if index not in self.state.setdefault("reached", []):
            self.state["reached"].append(index)
            self.save()

    def crashed(self, error: BaseException) -> None:
        self.state["crash"] = program.one_line(error)
        if self.observer is not None:
            self.observer.crashed(error)
        self.save()

    def refusal(self) -> str:
        name = self.settings["program"]
        if importlib.util.find_spec("tensorflow") is None:
            return (
                f"TensorFlow is not installed for {sys.executable}; name the project's Python with --python"
            )
        if self.settings["module"] and importlib.util.find_spec(name.partition(".")[0]) is None:
            return f"{sys.executable} finds no module named {name}"
        return ""


def _seed_numpy(seed: int) -> None:
    sys.modules["numpy.random"].seed(seed)
    # This is where a generator that is given no seed, as by `default_rng()`, gets its entropy.
    vars(sys.modules["numpy.random.bit_generator"])["randbits"] = random.Random(seed).getrandbits


def main(path: str) -> None:
    """Run the job in the file at `path`."""
    job = _Job(path)
    settings = job.settings
    program.prepare(settings["program"], settings["module"], settings["arguments"])
    job.state["refusal"] = job.refusal()
    job.save()
    if job.state["refusal"]:
        return
    if "tapes" in settings:
        overlay.install(settings["texts"], settings["marks"], job.reached)
        random.seed(settings["seed"])
        program.after_import("numpy.random", lambda: _seed_numpy(settings["seed"]))
    program.after_import("tensorflow", job.observe)
    try:
        program.run(settings["program"], settings["module"], job.crashed)
    finally:
        if job.observer is not None:
            job.observer.finish()
