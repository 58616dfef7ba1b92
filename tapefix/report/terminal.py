"""Writing to streams that may be terminals, closed pipes, or unable to show every character."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TextIO

import click

from tapefix.findings import TapefixError
from tapefix.report.display import paint, printable
from tapefix.sources.discovery import SUFFIXES

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.1


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def obeys_controls(stream: TextIO | None) -> bool:
    """Whether a stream shows colours, and lets a line be written over."""
    return is_terminal(stream) and os.environ.get("TERM") != "dumb"


def wants_color(stream: TextIO | None, choice: str = "auto") -> bool:
    """Whether to colour what goes to a stream, for a choice of auto, always or never."""
    if choice != "auto":
        return choice == "always"
    return obeys_controls(stream) and not os.environ.get("NO_COLOR")


def emit(output: str | bytes, stream: TextIO | None) -> None:
    """Write and flush. A reader that has gone, as `head` does, is no error."""
    if stream is None or not output:
        return
    if isinstance(output, str):
        output = output.encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    try:
        click.echo(output, stream, nl=False, color=True)  # `wants_color` has decided already
    except OSError as error:
        # Python flushes again as it exits, which must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise TapefixError(f"cannot write the output: {str(error.strerror).lower()}") from None


def say(level: str, message: str, color: str = "auto") -> None:
    """One line about the run itself, on standard error. Paths are from the current folder, if that exists."""
    with contextlib.suppress(OSError):
        if len(here := os.getcwd()) > 1:
            message = message.replace(os.path.join(here, ""), "")
    emit(f"{paint(level, level, wants_color(sys.stderr, color))}: {printable(message)}\n", sys.stderr)


def refuse_code(output_file: str | None) -> None:
    """Raise `TapefixError` if a report is to go to a Python file or a notebook."""
    if output_file and output_file.lower().endswith(SUFFIXES):
        raise TapefixError(f"--output-file would put the report in place of the code in {output_file}")


@contextlib.contextmanager
def progress_line(quiet_seconds: float = _QUIET_SECONDS) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that shows a long run's progress on a terminal, on a line that is wiped afterwards."""
    if not obeys_controls(sys.stderr):
        yield None
        return
    due, shown = time.monotonic() + quiet_seconds, ""

    def show(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            shown = f"Checking {done:,} of {total:,}".ljust(len(shown))
            emit(f"\r{shown}", sys.stderr)

    try:
        yield show
    finally:
        if shown:
            emit(f"\r{' ' * len(shown)}\r", sys.stderr)
