"""The code in a module that opens a tape, or has a framework open one."""

from __future__ import annotations

import ast
import bisect
from collections.abc import Iterable
from functools import partial

from tapefix.graph.walks import reachable
from tapefix.interpreter import hooks
from tapefix.libraries import settings
from tapefix.project import Module
from tapefix.project.caching import while_alive


@while_alive
def of(module: Module) -> list[ast.expr]:
    """Every such place, in order."""
    differentiating = module.calls(*module.spellings("value_and_gradient"))
    found = [
        *module.uses(*module.spellings("GradientTape")),
        *(call for call in differentiating if module.imported(call.func).endswith("math.value_and_gradient")),
        *module.keywords("custom_objects"),
        *filter(partial(_is_optimizers, module), module.calls("minimize")),
        *settings.compilations(module),
    ]
    return sorted(found, key=lambda node: node.lineno)


def _is_optimizers(module: Module, call: ast.Call) -> bool:
    """Whether `minimize` is told its variables, as TensorFlow 2 demands."""
    if module.imported(call.func).startswith("scipy"):
        return False
    return len(call.args) > 1 or any(each.arg in ("var_list", None) for each in call.keywords)


@hooks.opens_tape
def _within(module: Module, code: ast.stmt | ast.expr) -> bool:
    """Whether there is one on the lines of some code."""
    sites = of(module)
    at = bisect.bisect_left(sites, code.lineno, key=lambda node: node.lineno)
    return at < len(sites) and sites[at].lineno <= (code.end_lineno or 0)


@hooks.leads_to_tape
def _leads(module: Module, function: ast.AST) -> bool:
    return function in _leading(module)


@while_alive
def _leading(module: Module) -> set[ast.AST]:
    """The functions around each place, and those that call one of them by its name."""

    def around(nodes: Iterable[ast.AST]) -> list[ast.AST]:
        outer = (each for node in nodes for each in module.ancestors(node))
        return [
            each for each in outer if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda))
        ]

    def callers(function: ast.AST) -> list[ast.AST]:
        return around(module.calls(function.name)) if isinstance(function, ast.FunctionDef) else []

    return set(reachable(around(of(module)), callers))
