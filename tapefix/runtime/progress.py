"""Says which run `verify` is in and for how long: on one line of a terminal, or now and then in a log."""

from __future__ import annotations

import shutil
import sys
import time

from tapefix.report.display import printable
from tapefix.report.terminal import emit, obeys_controls

LOG_SECONDS = 30.0


class Progress:
    """`shares_stream` says that the program's output is shown too, so that no line can be written over."""

    def __init__(self, title: str, *, shares_stream: bool) -> None:
        self._title = title
        self._in_place = not shares_stream and obeys_controls(sys.stderr)
        self._began = self._due = time.monotonic()
        self._shown = ""
        self._question: str | None = None

    def show(self, measured: int, question: str | None) -> None:
        """`question` is the prompt of an `input()` that the program waits in."""
        line = f"{self._title}: {self._elapsed()}" + f", {measured} measured" * bool(measured)
        if question is not None:
            line += f"; it asks: {printable(question.strip()) or '(for a line of input)'} "
        # While the user types an answer, nothing may be written over it.
        asks_anew, self._question = question is not None and question != self._question, question
        if self._in_place and (asks_anew or question is None):
            self._replace(line if asks_anew else line[: shutil.get_terminal_size().columns - 1])
        elif not self._in_place and (asks_anew or time.monotonic() >= self._due):
            self._due = time.monotonic() + LOG_SECONDS
            emit(line.rstrip() + "\n", sys.stderr)

    def end(self, how: str) -> None:
        """Leave a line that says how the run ended."""
        self.clear()
        emit(f"{self._title}: {how} after {self._elapsed()}\n", sys.stderr)

    def clear(self) -> None:
        """Wipe the terminal's line."""
        if self._shown:
            self._replace("")

    def _replace(self, line: str) -> None:
        if line != self._shown:
            emit(f"\r{' ' * len(self._shown)}\r{line}", sys.stderr)
            self._shown = line

    def _elapsed(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        return f"{minutes} min " * bool(minutes) + f"{seconds} s"
