"""The rules: one file each, whose docstring is its manual page and whose `check` finds it."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tapefix.verdicts.diagnosis import Diagnosis
    from tapefix.verdicts.judgement import Judgement

NAMES: tuple[str, ...] = tuple(
    name.removesuffix(".py").replace("_", "-")
    for name in sorted(os.listdir(os.path.dirname(__file__)))
    if name.endswith(".py") and not name.startswith("_")
)

# A run and the source may name one cut by different ones of these.
CUTS = ("numpy-call", "round-trip", "numpy-operator", "predict-call", "foreign-call", "partial-gradient")
# These judge a gradient's numbers, so a run finds more of them than the source shows.
MEASURED = ("non-finite-gradient", "zero-gradient", "broadcast-loss", "untrained-variable")
TIDYING = ("redundant-round-trip", "redundant-conversion", "keras-watch")
NOT_CHECKED = ("unreadable-file", "analysis-limit")


def page(name: str) -> str:
    """A rule's manual page, in Markdown."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    return f"## {name}\n\n{(module.__doc__ or '').strip()}\n"


@cache
def checks() -> list[Callable[[Judgement], Iterable[Diagnosis]]]:
    """The `check` of every rule that reads the graph."""
    modules = (importlib.import_module(f"{__name__}.{name.replace('-', '_')}") for name in NAMES)
    return [module.check for module in modules if hasattr(module, "check")]
