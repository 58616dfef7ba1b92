"""Patterns in the syntax of .gitignore, tied to the folder that they are relative to."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

_ANY_FOLDER = "^(?:.+/)?"


class Patterns:
    """The lines of one .gitignore, or the `exclude` setting."""

    def __init__(self, folder: Path, lines: Sequence[str]) -> None:
        self._prefix = os.path.join(folder, "")
        self._lines = tuple(lines)

    def verdict(self, path: str) -> bool | None:
        """True if ignored, False if taken back by `!`, None if no line matches. Folders end in a slash.

        As in git, a line that matches a folder says nothing here of what is in it.
        """
        if len(path) <= len(self._prefix) or not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :].replace(os.sep, "/")
        name = relative[relative.rfind("/", 0, -1) + 1 :]
        for ignores, by_name, by_path in self._runs:
            if by_name.match(name) or by_path.match(relative):
                return ignores
        return None

    def cover(self, path: Path) -> bool:
        """Whether a file or a folder is ignored, itself or through a folder above it."""
        above = (os.path.join(folder, "") for folder in path.parents)
        return any(map(self.verdict, [str(path) + os.sep * os.path.isdir(path), *above]))

    @functools.cached_property
    def _runs(self) -> list[tuple[bool, re.Pattern[str], re.Pattern[str]]]:
        return _compile(self._lines)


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
def _compile(lines: tuple[str, ...]) -> list[tuple[bool, re.Pattern[str], re.Pattern[str]]]:
    """For each run of lines with one sign, last run first: the sign, a regex for names and one for paths.

    pathspec tries its patterns one by one on whole paths, which would take longer than reading the files.
    """
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    runs: list[tuple[bool, list[str], list[str]]] = []
    for line in lines:
        try:
            regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"/\*\*(/?) *$", r"/**/*\1", line))
            if not isinstance(regex, str) or ignores is None:
                continue
            # The named slash is where pathspec's regex goes on to match what is inside a folder.
            regex = re.sub(r"\(\?P<\w+>/\)", "/$", regex)
            if "[" in line:
                re.compile(regex)
        except (ValueError, re.error):
            continue  # Git, too, passes over a malformed line.
        if not runs or runs[-1][0] != ignores:
            runs.append((ignores, [], []))
        if "/" in line.rstrip("/ "):
            runs[-1][2].append(regex if regex.startswith("^") else f".*{regex}")
        else:
            runs[-1][1].append(regex.removeprefix(_ANY_FOLDER) if regex.startswith("^") else f".*{regex}")
    return [(ignores, _any_of(names), _any_of(paths)) for ignores, names, paths in reversed(runs)]


def _any_of(regexes: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(regexes) or "(?!)")
