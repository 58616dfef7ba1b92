"""Patterns in the syntax of .gitignore, tied to the folder that they are relative to."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path


class Patterns:
    """The lines of one .gitignore, or the `exclude` setting."""

    def __init__(self, folder: Path, lines: Sequence[str]) -> None:
        self._prefix = os.path.join(folder, "")
        self._lines = tuple(lines)

    def verdict(self, path: str) -> bool | None:
        """True if ignored, False if taken back by `!`, None if no line matches. Folders end in a slash."""
        if len(path) <= len(self._prefix) or not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :].replace(os.sep, "/")
        for ignores, regex in _compile(self._lines):
            if regex.search(relative):
                return ignores
        return None


def is_ignored(path: str, patterns: Sequence[Patterns]) -> bool:
    """The verdict of the innermost patterns, which come last, that have one."""
    for inner in reversed(patterns):
        if (verdict := inner.verdict(path)) is not None:
            return verdict
    return False


def read_patterns(folder: Path, file: Path) -> tuple[Patterns, ...]:
    """The patterns of an ignore file: none if it is missing, unreadable or only comments."""
    try:
        text = os.fsdecode(file.read_bytes()).removeprefix("\ufeff") if file.is_file() else ""
    except OSError:
        return ()
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return (Patterns(folder, lines),) if lines else ()


@functools.lru_cache(maxsize=256)
def _compile(lines: tuple[str, ...]) -> list[tuple[bool, re.Pattern[str]]]:
    """One regex for each run of lines with the same sign, last run first."""
    from pathspec import GitIgnoreSpec

    runs: list[tuple[bool, list[str]]] = []
    for line in lines:
        # Git passes over a malformed line.
        with contextlib.suppress(ValueError, re.error):
            for pattern in GitIgnoreSpec.from_lines([line]).patterns:
                regex = getattr(pattern, "regex", None)
                if pattern.include is None or regex is None:
                    continue
                if not runs or runs[-1][0] != pattern.include:
                    runs.append((pattern.include, []))
                runs[-1][1].append(re.sub(r"\(\?P<\w+>", "(?:", regex.pattern))
    return [(ignores, re.compile("|".join(regexes))) for ignores, regexes in reversed(runs)]
