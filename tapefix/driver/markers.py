"""The words without which a file can hold nothing to check, so that most files are never parsed.

Each pattern starts with plain text, which `re` finds far sooner than one that starts with a choice.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tapefix.project import Project, aliases

_FUNCTIONS = (b"GradientTape", b"value_and_gradient", b"register_keras_serializable")
_MODULES = (b"losses", b"metrics", b"regularizers", b"constraints")
_CLASSES = (b"Loss", b"Metric", b"Regularizer", b"Constraint")
_NAMES = [
    *(re.compile(rb"%b\b" % word) for word in (*_FUNCTIONS, *_CLASSES)),
    *(re.compile(rb"%b(?:(?:\s*\.\s*|\s+import\s+)[A-Z]\w*)?\b" % word) for word in _MODULES),
]
_IMPORTED = [re.compile(rb"%b\s+import\s+(\([^)]*|.*)" % word) for word in _MODULES]
_COMPILE = re.compile(rb"compile\s*\((?<!\bre\.compile\()(?<!torch\.compile\()")
_MINIMIZE = re.compile(rb"minimize\s*\(")
_BASES = re.compile(rb"class\s+\w+\s*\(([^:]*):")
_WORD = re.compile(rb"\w+")


def may_hold_tape(data: bytes) -> bool:
    """Whether a file's bytes could open a tape, have Keras open one or trace code, or rename what does."""
    if any(word in data for word in _FUNCTIONS) or _COMPILE.search(data) or _MINIMIZE.search(data):
        return True
    if b"custom_objects" in data and (b"fit" in data or b"evaluate" in data):
        return True
    bases = b",".join(_BASES.findall(data))
    if bases and any(name.search(bases) for name in _NAMES):
        return True
    if b"keras" not in data:
        return False
    imported = _WORD.findall(b",".join(names for each in _IMPORTED for names in each.findall(data)))
    return not set(imported).isdisjoint(_WORD.findall(bases)) or bool(_renamed(data))


def _renamed(data: bytes) -> set[str]:
    return {alias for name in _NAMES for alias in aliases.given_to(name, data)}


def with_other_names(project: Project, paths: Iterable[Path]) -> Iterator[Path]:
    """The files that may use those words by the names that some files give them."""
    for path in paths:
        for name in _renamed(project.workspace.data(path)):
            for spelling in project.spellings(name, path):
                yield from project.importers(path, spelling)
