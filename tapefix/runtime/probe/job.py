"""Carries out the job that the command line wrote down, and hands its results back."""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
from typing import TYPE_CHECKING, Any

from . import program, trial, writes
from .handover import Writer

if TYPE_CHECKING:
    from .measurer import Measurer
    from .observer import Observer
    from .schedule import Schedule


class _Job:
    def __init__(self, address: str) -> None:
        self.log = Writer(address)
        self.settings = self.log.job
        self.state: dict[str, Any] = {}
        self.observer: Observer | Measurer | None = None
        self.schedule: Schedule | None = None  # for a run of `verify`
        self._process = os.getpid()
        self._lock = threading.RLock()

    def save(self) -> None:
        """Hand the results over now, since the program may end in any way."""
        if os.getpid() != self._process:
            return
        with self._lock:
            self.log.send({**self.state, **(self.observer.results() if self.observer else {})})

    def note(self, name: str, value: object) -> None:
        self.state[name] = value
        self.save()

    def stop(self) -> None:
        self.note("stopped", True)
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
        from .watcher import Watcher

        settings = self.settings
        if self.schedule is not None:
            self.observer = Measurer(self.schedule, settings["seed"], self.save, self.stop)
        else:
            self.observer = Watcher(
                settings["calls"],
                self.save,
                self.stop if settings["stop"] else lambda: None,
                whole_program=True,
            )
        self.observer.start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.observer.stop)

    def replaced(self, now: bool) -> None:
        if self.observer is None:
            self.note("problem", "cannot follow the program into the one that it started with `exec`" * now)

    def crashed(self, error: BaseException) -> None:
        self.state["crash"] = program.one_line(error)
        self.state["obstructed"] = writes.is_obstruction(error)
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


def main(address: str) -> None:
    """Run the job in the log at `address`."""
    job = _Job(address)
    settings = job.settings
    program.prepare(settings["program"], settings["module"], settings["arguments"])
    job.note("refusal", job.refusal())
    if job.state["refusal"]:
        return
    if "seed" in settings:
        job.schedule = trial.prepare(settings, job.note)
    program.after_import("tensorflow", job.observe)
    program.around_exec(job.replaced)
    try:
        program.run(settings["program"], settings["module"], job.crashed)
    finally:
        if job.observer is not None:
            job.observer.finish()
        if job.log.lost:
            print("error: tapefix lost what it observed: its log was closed, or is full", file=sys.stderr)
            sys.exit(2)
