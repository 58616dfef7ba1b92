"""The code in a module that opens a tape, or has a framework open one."""

from __future__ import annotations

import ast
import bisect

from tapefix.interpreter import hooks
from tapefix.libraries import settings
from tapefix.project import Module
from tapefix.project.caching import while_alive


@while_alive
def of(module: Module) -> list[ast.expr]:
    """Every such place, in order."""
    minimising = (
        call for call in module.calls("minimize") if not module.imported(call.func).startswith("scipy")
    )
    found = [
        *module.references("GradientTape"),
        *module.calls("value_and_gradient"),
        *module.keywords("custom_objects"),
        *minimising,
        *settings.compilations(module),
    ]
    return sorted(found, key=lambda node: node.lineno)


@hooks.opens_tape
def _within(module: Module, code: ast.stmt | ast.expr) -> bool:
    """Whether there is one on the lines of some code."""
    sites = of(module)
    at = bisect.bisect_left(sites, code.lineno, key=lambda node: node.lineno)
    return at < len(sites) and sites[at].lineno <= (code.end_lineno or 0)
