"""What a library's names are called in a project, through imports, assignments and other modules."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.project import scopes

if TYPE_CHECKING:
    from tapefix.project.modules import Module

# People paste fragments without their imports, and a notebook's cell does not show them.
USUAL = {
    "np": "numpy",
    "numpy": "numpy",
    "tf": "tensorflow",
    "tensorflow": "tensorflow",
    "keras": "keras",
    "K": "keras.backend",
    "math": "math",
    "scipy": "scipy",
    "GradientTape": "tensorflow.GradientTape",
}
_RENAMED = re.compile(rb"\s+as\s+(\w+)[ \t]*(?:[,;)#\r\n]|\Z)")
_ENDED = re.compile(rb"[ \t]*(?:[#\r\n]|\Z)")
_ASSIGNED = re.compile(rb"(\w+)[ \t]*(?::[^=]*)?=[\w. \t]*")


def given_to(words: re.Pattern[bytes], data: bytes) -> set[str]:
    """The global names that a file's bytes may give to some words, by `as` or by an assignment."""
    found: set[str] = set()
    for word in words.finditer(data):
        name = _RENAMED.match(data, word.end())
        if name is None and _ENDED.match(data, word.end()):
            name = _ASSIGNED.fullmatch(data, data.rfind(b"\n", 0, word.start()) + 1, word.start())
        found.update([name[1].decode()] if name else ())
    return found


def parts_of(code: ast.expr) -> list[str]:
    """The names in `a.b.c`. The first is empty if the code starts with anything but a name."""
    return [*parts_of(code.value), code.attr] if isinstance(code, ast.Attribute) else [scopes.last_name(code)]


def resolve(module: Module, parts: list[str], seen: set[tuple[Path, str]]) -> str:
    """The full name of what a dotted name leads to outside the project, or nothing."""
    if (module.path, parts[0]) in seen:
        return ""
    seen.add((module.path, parts[0]))
    return next(filter(None, _meanings(module, parts, seen)), "")


def _meanings(module: Module, parts: list[str], seen: set[tuple[Path, str]]) -> Iterator[str]:
    first, *rest = parts
    if first in module.imports:
        yield _through_import(module, module.imports[first], rest, seen)
        return
    match module.bindings.get(first):
        case [ast.Assign([ast.Name()], code) | ast.AnnAssign(ast.Name(), _, ast.expr() as code)]:
            yield resolve(module, [*parts_of(code), *rest], seen)
        case None if first:
            for star in module.star_imports:
                home = "." * star.level + (star.module or "")
                yield _through_import(module, home, parts, seen) if _locate(module, home)[0] else ""
            yield ".".join([USUAL[first], *rest]) if first in USUAL else ""


def _locate(importer: Module, dotted: str) -> tuple[Path | None, list[str]]:
    """The project's file or folder that an import starts at, and the names that follow."""
    name = dotted.lstrip(".")
    first, *rest = name.split(".")
    project = importer.project
    return project.locate(importer.path, first, len(dotted) - len(name)) if project else None, rest


def _through_import(importer: Module, dotted: str, more: list[str], seen: set[tuple[Path, str]]) -> str:
    (path, rest), project = _locate(importer, dotted), importer.project
    if path is None or project is None:
        return ".".join([dotted, *more])
    rest += more
    while rest and path.suffix != ".py" and (inner := project.submodule(path, rest[0])):
        path, rest = inner, rest[1:]
    path = path if path.suffix == ".py" else path / "__init__.py"
    home = project.module(path) if rest and project.workspace.is_file(path) else None
    return resolve(home, rest, seen) if home else ""
