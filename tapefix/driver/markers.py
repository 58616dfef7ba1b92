"""The words without which a file can hold nothing to check, so that most files are never parsed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tapefix.project import Project, aliases

_FUNCTIONS = (b"GradientTape", b"value_and_gradient", b"register_keras_serializable")
_COMPILE = re.compile(rb"compile\s*\((?<!\bre\.compile\()(?<!torch\.compile\()")
_MINIMIZE = re.compile(rb"minimize\s*\(")
_PART = rb"(?:losses|metrics|regularizers|constraints)(?:\s*\.\s*[A-Z]\w*|\s+import\s+[A-Z]\w*)?"
_NAMED = re.compile(b"(?:%b|%b|Loss|Metric|Regularizer|Constraint)\\b" % (b"|".join(_FUNCTIONS), _PART))
_BASES = re.compile(rb"class\s+\w+\s*\(([^:]*):")
_IMPORTED = re.compile(rb"(?:losses|metrics|regularizers|constraints)\s+import\s+(\([^)]*|.*)")
_WORD = re.compile(rb"\w+")


def may_hold_tape(data: bytes) -> bool:
    """Whether a file's bytes could open a tape, have Keras open one or trace code, or rename what does."""
    return bool(
        any(word in data for word in _FUNCTIONS)
        or _COMPILE.search(data)
        or _MINIMIZE.search(data)
        or (b"custom_objects" in data and (b"fit" in data or b"evaluate" in data))
        or any(map(_NAMED.search, bases := _BASES.findall(data)))
        or ((b"keras" in data or b"tensorflow" in data) and _names_parts(data, bases))
    )


def _names_parts(data: bytes, bases: list[bytes]) -> bool:
    """Whether a file renames one of Keras's parts, or derives from one that it imports."""
    imported = {word for names in _IMPORTED.findall(data) for word in _WORD.findall(names)}
    return not imported.isdisjoint(_WORD.findall(b" ".join(bases))) or bool(aliases.given_to(_NAMED, data))


def with_other_names(project: Project, paths: Iterable[Path]) -> Iterator[Path]:
    """The files that may use those words by the names that some files give them."""
    for path in paths:
        for name in aliases.given_to(_NAMED, project.workspace.data(path)):
            for spelling in project.spellings(name, path):
                yield from project.importers(path, spelling)
