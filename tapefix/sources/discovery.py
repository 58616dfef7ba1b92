"""Which files a folder holds, and which project a path belongs to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tapefix.sources.patterns import Patterns, is_ignored, read_patterns

SUFFIXES = (".py", ".ipynb")
BACKUP_FOLDER = ".tapefix-backup"
NEVER_SEARCHED = frozenset(
    {".bzr", ".git", ".hg", ".svn", "__MACOSX"}
    | {".direnv", ".eggs", ".nox", ".pixi", ".tox", ".venv", "__pypackages__"}
    | {"dist-packages", "node_modules", "site-packages"}
    | {".ipynb_checkpoints", ".virtual_documents", "__pycache__", ".mypy_cache", ".ruff_cache", BACKUP_FOLDER}
)
_MARKS_OF_AN_ENVIRONMENT = frozenset({"pyvenv.cfg", "conda-meta"})


Stamp = tuple[int, int, int] | None


class Listing(NamedTuple):
    """What a walk found. `stamps` are those of the folders and ignore files that it read."""

    files: tuple[Path, ...]
    backups: list[Path]
    errors: dict[Path, OSError]
    stamps: dict[Path, Stamp]


def stamp(path: Path, status: os.stat_result | None = None) -> Stamp:
    """A value that changes when a file or a folder's list of names does. None if there is neither."""
    try:
        status = status or os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def project_root(path: Path) -> Path | None:
    """The nearest folder at or above `path` that has a pyproject.toml or a .git."""
    path = Path(os.path.abspath(path))
    for folder in (path, *path.parents):
        if os.path.isfile(f"{folder}/pyproject.toml") or os.path.exists(f"{folder}/.git"):
            return folder
    return None


def walk(folder: Path, excluded: Sequence[Patterns]) -> Listing:
    """The Python files and notebooks below a folder, sorted. Links to folders are not followed.

    The folder itself was asked for, so patterns that cover it are set aside.
    """
    excluded = [patterns for patterns in excluded if not patterns.cover(folder)]
    inherited = _gitignores_above(folder)
    found: list[Path] = []
    links: list[Path] = []
    result = Listing((), [], {}, {})
    # A file waits its turn on the stack too, with None, which keeps the result sorted without a sort.
    stack: list[tuple[Path, tuple[Patterns, ...] | None]] = [(folder, inherited)]
    while stack:
        path, gitignores = stack.pop()
        if gitignores is None:
            found.append(path)
            continue
        result.stamps[path] = stamp(path)
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=attrgetter("name"), reverse=True)
        except OSError as error:
            result.errors[path] = error
            continue
        names = {entry.name for entry in entries}
        if path is not folder and not names.isdisjoint(_MARKS_OF_AN_ENVIRONMENT):
            continue
        if BACKUP_FOLDER in names:
            result.backups.append(path / BACKUP_FOLDER)
        if ".gitignore" in names:
            result.stamps[path / ".gitignore"] = stamp(path / ".gitignore")
            gitignores += read_patterns(path, path / ".gitignore")
        for entry in entries:
            name = entry.name
            is_folder = entry.is_dir(follow_symlinks=False)
            # `.#name.py` is Emacs's lock, and `._name.py` is macOS's metadata.
            if name in NEVER_SEARCHED or not (
                is_folder or name.lower().endswith(SUFFIXES) and name[:2] not in (".#", "._")
            ):
                continue
            if gitignores or excluded:
                spelled = entry.path + os.sep * is_folder
                if is_ignored(spelled, excluded) or is_ignored(spelled, gitignores):
                    continue
            if entry.is_symlink():
                if os.path.isdir(entry.path):
                    continue
                links.append(path / name)
            stack.append((path / name, gitignores if is_folder else None))
    return result._replace(files=tuple(_without_second_names(folder, found, links) if links else found))


def is_listed(folder: Path, path: Path, excluded: Sequence[Patterns]) -> bool:
    """Whether `walk` would find a file at `path`, which need not exist."""
    if not path.name.lower().endswith(SUFFIXES) or not path.is_relative_to(folder):
        return False
    excluded = [patterns for patterns in excluded if not patterns.cover(folder)]
    gitignores = _gitignores_above(folder)
    for name in path.relative_to(folder).parts:
        gitignores += read_patterns(folder, folder / ".gitignore")
        folder /= name
        spelled = str(folder) + os.sep * (folder != path)
        if name in NEVER_SEARCHED or is_ignored(spelled, excluded) or is_ignored(spelled, gitignores):
            return False
        if any(os.path.exists(folder / mark) for mark in _MARKS_OF_AN_ENVIRONMENT):
            return False
    return True


def _gitignores_above(folder: Path) -> tuple[Patterns, ...]:
    """The ignore files of the project around a folder, outermost first, unless they cover it."""
    upwards = (folder, *folder.parents)
    top = next((above for above in upwards if os.path.exists(above / ".git")), None) or project_root(folder)
    if top is None:
        return ()
    found = read_patterns(top, top / ".git" / "info" / "exclude")
    for above in reversed(upwards[1 : upwards.index(top) + 1]):
        found += read_patterns(above, above / ".gitignore")
    return tuple(patterns for patterns in found if not patterns.cover(folder))


def _without_second_names(folder: Path, found: list[Path], links: list[Path]) -> list[Path]:
    """Drop links to files that are listed anyway, so that one cut is reported and repaired once."""
    real_folder = Path(os.path.realpath(folder))
    seen = {real_folder / path.relative_to(folder) for path in set(found).difference(links)}
    dropped = set()
    for link in sorted(links):
        target = Path(os.path.realpath(link))
        if target in seen:
            dropped.add(link)
        seen.add(target)
    return [path for path in found if path not in dropped]
