"""Starts a program under the probe, in this or another Python, and reads what the probe leaves."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tapefix.batch import require
from tapefix.findings import TapefixError

_PROBE = Path(__file__).with_name("probe") / "__main__.py"
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Program:
    """A script's path or a module's name, with its arguments and the interpreter to run it."""

    name: str
    arguments: tuple[str, ...] = ()
    is_module: bool = False
    python: str | None = None

    @property
    def anchor(self) -> Path:
        """The path whose project holds the settings."""
        return Path(os.path.abspath("." if self.is_module else self.name))

    def check(self) -> None:
        """Raise `TapefixError` if this plainly cannot be run."""
        if self.is_module:
            if not all(part.isidentifier() for part in self.name.split(".")):
                raise TapefixError(f"{self.name} is not the name of a module")
            return
        require(Path(self.name), self.name)
        if os.path.isdir(self.name):
            raise TapefixError(f"{self.name} is a folder; name a script, or a package with -m")
        if self.name.endswith(".ipynb"):
            raise TapefixError(f"{self.name} is a notebook; use `with tapefix.explain():` in its cell")

    def interpreter(self) -> str:
        """The Python to start. `python` may be a path, a command, or a virtual environment's folder."""
        if self.python is None:
            return sys.executable
        inside = [
            os.path.join(self.python, *parts) for parts in (("bin", "python"), ("Scripts", "python.exe"))
        ]
        found = next(filter(None, map(shutil.which, [self.python, *inside])), None)
        if found is None:
            raise TapefixError(f"--python {self.python}: no such interpreter or virtual environment")
        return os.path.abspath(found)


@dataclass(frozen=True)
class Ending:
    """The program's exit status, and the probe's last results."""

    status: int
    results: dict[str, Any]

    @property
    def failure(self) -> str:
        """How the program failed, or "" if it did not."""
        if crash := self.results.get("crash"):
            return f"raised {crash}"
        if self.status < 0:
            return f"was ended by signal {-self.status}"
        return f"exited with status {self.status}" if self.status else ""


def launch(
    program: Program,
    settings: Mapping[str, object],
    *,
    on_results: Callable[[dict[str, Any]], None] | None = None,
    quiet: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Ending:
    """Run the program to its end. `on_results` sees the results each time that they change."""
    python = program.interpreter()
    with tempfile.TemporaryDirectory(prefix="tapefix-") as folder:
        job, results = Path(folder, "job.json"), Path(folder, "results.json")
        named = {"program": program.name, "module": program.is_module, "arguments": program.arguments}
        job.write_text(json.dumps({**settings, **named, "results": str(results)}), encoding="utf-8")
        output = subprocess.DEVNULL if quiet else None
        try:
            process = subprocess.Popen(
                [python, str(_PROBE), str(job)],
                stdout=output,
                stderr=output,
                env={**os.environ, **(environment or {})},
            )
        except OSError as error:
            raise TapefixError(f"cannot start {python}: {str(error.strerror).lower()}") from None
        seen = ""
        with process, _signals_passed_to(process):
            while process.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS if on_results else None)
                text = results.read_text(encoding="utf-8") if results.exists() else ""
                if text != seen and on_results:
                    on_results(json.loads(text))
                seen = text
    if not seen:
        raise TapefixError(f"{python} did not start the program; it must be Python 3.9 or later")
    ending = Ending(process.returncode, json.loads(seen))
    if refusal := ending.results.get("refusal"):
        raise TapefixError(refusal)
    return ending


@contextlib.contextmanager
def _signals_passed_to(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Outlive the program, to report on it. A terminal sends Ctrl-C to both, so that needs no passing on."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    terminate = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)
