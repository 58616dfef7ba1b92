"""How far calls are followed inside a large package.

A script or a research project is followed everywhere. A package of library size is mostly plumbing
that many tapes share, so there each tape has an allowance, and only the code nearest to it or with
NumPy in it is sure to be read. What is not followed is an unresolved call like any other.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tapefix.flow.machine import Machine
from tapefix.flow.markers import TAPE
from tapefix.flow.objects import Call, Function

ALLOWANCE = 60  # statements under one tape
DEEPEST = 3  # calls below the tape
_SUSPECT = re.compile(r"\b(?:o?np|numpy)\.\w+\(|\.numpy\(|\.predict\(")


@contextmanager
def under_tape(m: Machine) -> Iterator[None]:
    """Give an outermost tape its allowance, and a fresh look at the functions that others have used."""
    saved = m.tape_start, m.visits
    if m.tape_start is None:
        m.tape_start, m.visits = (m.frame.depth, m.steps), {}
    try:
        yield
    finally:
        m.tape_start, m.visits = saved


def _is_near_tape(m: Machine) -> bool:
    if m.tape_start is None:
        return False
    depth, steps = m.tape_start
    below = sum(frame.function is not None for frame in m.frame.chain() if frame.depth > depth)
    return below == 0 or (below < DEEPEST and steps - m.steps < ALLOWANCE)


def may_open(m: Machine, path: Path) -> bool:
    """Whether to parse a module now, to learn what a name in it means."""
    project = m.project
    return m.needs_bases or path in project.touched or not project.is_large(path) or _is_near_tape(m)


def may_follow(m: Machine, function: Function, call: Call) -> bool:
    """Whether to interpret a call."""
    module, definition = function.scope.module, function.definition
    if not m.project.is_large(module.path) or not isinstance(call.node, ast.Call):
        return True
    if m.tape_start is None:
        return module.holds(definition, TAPE) or (function.name == "__init__" and m.frame.depth < DEEPEST)
    return _is_near_tape(m) or (
        module.holds(definition, _SUSPECT) and m.frame.depth <= m.tape_start[0] + DEEPEST
    )
