"""Registries: dicts that modules fill as they are imported.

Definitions are carried out only when their names are read, and the name of a registered function
seldom is. So the registering is caught up with when something first looks in vain into such a dict.
"""

from __future__ import annotations

import ast
from collections.abc import Collection

from tapefix.graph.objects import Dictionary
from tapefix.interpreter import names, statements
from tapefix.interpreter.machine import Machine
from tapefix.project import Module, scopes


def fill(m: Machine, dictionary: Dictionary) -> bool:
    """Run what may put entries into a dict that a module's top level made. Says whether anything ran."""
    if not dictionary.awaiting or m.context.untaken:
        return False
    dictionary.awaiting = False
    *inner, top = dictionary.frame.chain()
    home = top.module
    if top.function or len(inner) > 1:
        return False
    made = home.statements_at(getattr(inner[0].site if inner else dictionary.node, "lineno", 0))
    holders = set(scopes.bound_names(made[:1])) if made and not scopes.is_main_guard(made[0]) else set()
    if not holders:
        return False
    registrars = holders | {
        statement.name
        for statement in home.tree.body
        if isinstance(statement, ast.FunctionDef)
        if any(isinstance(node, ast.Name) and node.id in holders for node in ast.walk(statement))
    }
    users = (path for name in sorted(registrars) for path in m.project.importers(home.path, name))
    modules = [home, *filter(None, map(m.project.module, dict.fromkeys(users)))]
    for module in modules:
        _register(m, module, registrars, home is module)
    return True


def _register(m: Machine, module: Module, registrars: Collection[str], is_home: bool) -> None:
    scope = m.scope_of(module)
    renamed = (name for name, full in module.imports.items() if full.rpartition(".")[2] in registrars)
    registrars = {*registrars, *renamed}
    for statement in module.tree.body:
        if isinstance(statement, scopes.DEFINITIONS):
            if any(_starts_from(decorator, registrars) for decorator in statement.decorator_list):
                names.global_name(m, scope, statement.name, statement)
        elif not scope.running and _hands_over(statement, registrars, is_home):
            with m.beforehand(scope):
                statements.run_block(m, [statement])


def _hands_over(statement: ast.stmt, registrars: Collection[str], is_home: bool) -> bool:
    match statement:
        case ast.Expr(ast.Call(function, [_, *_])):
            return _starts_from(function, registrars)
        case ast.Assign([ast.Subscript(whole)]):
            return not is_home and _starts_from(whole, registrars)  # at home, it ran with the dict's making
    return False


def _starts_from(code: ast.expr, registrars: Collection[str]) -> bool:
    """Whether an expression such as `losses.REGISTRY.add("l2")` goes through one of some names."""
    if isinstance(code, ast.Call):
        return _starts_from(code.func, registrars)
    if scopes.last_name(code) in registrars:
        return True
    return isinstance(code, ast.Attribute) and _starts_from(code.value, registrars)
