"""Choosing the files to examine: those whose tapes may lie in, or come to, the files that were given.

This goes by the bytes, and errs towards too many. The interpreter finds out which tapes really do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tapefix import limits
from tapefix.driver.markers import may_hold_tape, with_other_names
from tapefix.project import Project
from tapefix.project.imports import closure


def candidates(project: Project, given: Sequence[Path], everything: bool) -> list[Path]:
    """The files to examine. With `everything`, the given files are the whole project."""
    near = set(given) if everything else _connected(project, given)
    files = {path for path in near if project.satisfies(path, may_hold_tape)}
    files |= near.intersection(with_other_names(project, files))
    return sorted(files | {path for path, _ in project.config.losses})


def _connected(project: Project, given: Sequence[Path]) -> set[Path]:
    imports = project.imports
    traced = closure(given, imports.importers)
    seen, users, others = set(traced), set[Path](), set[Path]()
    for count, path in enumerate(traced):  # it grows
        if count == limits.FILES_TRACED_BY_NAME or _is_named_to_keras(project, path):
            others.update(_in_same_packages(project, given))
            break
        if path.suffix == ".py" and not project.lone:
            users.update(_coming_by_name(project, path))
            traced += (fresh := sorted(set(project.guessing(path)) - seen))
            seen.update(fresh)
    # A script that imports both may bring a tape and a loss together.
    return others.union(closure(closure(users | seen, imports.importers), imports.targets))


def _is_named_to_keras(project: Project, path: Path) -> bool:
    return any(project.holds(path, name) for name in project.spellings("register_keras_serializable", path))


def _in_same_packages(project: Project, given: Sequence[Path]) -> Iterator[Path]:
    """The files with tapes that are in no other package than one of some files."""
    for (_, package), path in {
        (project.area(each), project.package_of(each)): each for each in given
    }.items():
        others = project.satisfying(path, may_hold_tape)
        yield from (other for other in others if project.package_of(other) in (package, None))


def _coming_by_name(project: Project, path: Path) -> Iterator[Path]:
    """The files whose code may come to a file by a string."""
    data = project.workspace.data(path)
    if b"register" in data or b"\n@" in data or b"class " in data:
        yield from closure([path], project.imports.targets)  # it may put itself into their registries
    yield from (each for each in project.mentioning("import_module", path) if _may_load(project, each, path))


def _may_load(project: Project, loader: Path, path: Path) -> bool:
    """Whether a file that imports by a string could be given the name of another."""
    names = (path, *path.parents[: len(path.parts) - len(project.root.parts)])
    top = next((at for at, name in enumerate(names) if project.locate(loader, name.stem) == name), None)
    if top is None or names[top].stem == "__init__":
        return False
    words = (name.stem for name in names[: top + 1] if name.stem != "__init__")  # each may be a string apart
    spellers = [set(_quoting(project, word, loader)) for word in words]
    around = closure(project.imports.users(loader), project.imports.targets) if all(spellers) else ()
    return not any(each.isdisjoint(around) for each in spellers)


def _quoting(project: Project, word: str, near: Path) -> Iterator[Path]:
    """The neighbours of a file that have a word in a string that may be a dotted name, or a part of one."""
    dotted = re.compile(rf"""["'][\w.{{}}]*\b{re.escape(word)}\b[\w.{{}}]*["']""".encode(errors="replace"))
    return (path for path in project.mentioning(word, near) if dotted.search(project.workspace.data(path)))
