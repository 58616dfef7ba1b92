"""What came of each entry point, so that one which leads to the tapes of several files is run once."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from pathlib import Path

from tapefix.driver.callers import Callee
from tapefix.driver.coverage import Coverage
from tapefix.findings import Span
from tapefix.project import Module
from tapefix.sources import Source, Unreadable
from tapefix.verdicts.diagnosis import Diagnosis


@dataclass(eq=False)
class Run:
    """One script, or one function that was run bare. It keeps no graph alive but for a finding.

    `entered` has the functions that it came to, each with the classes whose objects ran it and those
    classes' bases. `tapes` are the places at which it opened one, each with whether a gradient was asked, and
    `suppliers` who handed code to the tapes of each module. `touched` and `asked` are the files and the words
    that all this depends on, and `exhausted` is where a budget ran out. It has a `coverage` once it has been
    judged, if nothing was found, or else with its `diagnoses` if they are too large for a repair.
    """

    touched: dict[Path, Source | Unreadable]
    asked: set[str]
    started: int
    size: int = 0  # in values
    entered: dict[ast.AST, set[tuple[ast.AST, ...]]] = field(default_factory=dict)
    tapes: dict[ast.AST, bool] = field(default_factory=dict)
    suppliers: dict[Module, dict[Callee, None]] = field(default_factory=dict)
    exhausted: list[Span] = field(default_factory=list)
    has_numpy_behaviour: bool = False
    coverage: Coverage | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)


Runs = dict[ast.AST, Run]
