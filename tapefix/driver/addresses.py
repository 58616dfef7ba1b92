"""Definitions by where they stand, and the values that they make when no caller was seen to."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapefix.graph.frames import Scope
from tapefix.graph.objects import Argument, Class, Function, Native
from tapefix.graph.values import Value
from tapefix.interpreter import attributes, classes, functions, names
from tapefix.interpreter.machine import Machine
from tapefix.libraries import tensorflow_calls
from tapefix.project import Module, scopes
from tapefix.project.caching import while_alive

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Address = tuple[Definition, ...]  # a definition after those around it; empty for a module's top level


def around(module: Module, nodes: Iterable[ast.AST]) -> list[Address]:
    """The definitions whose bodies hold some code. A decorator or a default belongs to the one outside."""
    found = []
    for node in nodes:
        statement = module.statement_of(node)
        holders = (each for each in module.ancestors(statement) if isinstance(each, scopes.DEFINITIONS))
        found.append(tuple(holders)[::-1])
    return list(dict.fromkeys(found))


def closure_in(address: Address) -> int | None:
    """The place of the outermost function that a definition is inside, if there is one."""
    return next((at for at, outer in enumerate(address[:-1]) if not isinstance(outer, ast.ClassDef)), None)


def using(module: Module, name: str) -> list[Address]:
    """The functions that mention a name."""
    known = _users_in(module)
    if name not in known:
        found = around(module, module.references(name))
        known[name] = [address for address in found if address and not isinstance(address[-1], ast.ClassDef)]
    return known[name]


@while_alive
def _users_in(module: Module) -> dict[str, list[Address]]:
    return {}


def value_at(m: Machine, module: Module, address: Address) -> Value:
    """The function, bound method or class that a definition makes."""
    definition = address[-1]
    outer = (
        value_at(m, module, address[:-1])
        if len(address) > 1 and isinstance(address[-2], ast.ClassDef)
        else None
    )
    if isinstance(outer, Class):
        if isinstance(definition, ast.ClassDef):
            return Class(m, definition, outer.scope)
        method = _callable(m, definition, outer.scope, outer)
        return attributes.bind(m, method, classes.bare_instance(m, outer), outer, definition)
    scope = m.scope_of(module)
    if len(address) > 1:
        scope = m.closures.get(address[-2]) or Scope(module, scope)
    if not isinstance(definition, ast.ClassDef):
        return _callable(m, definition, scope, None)
    bound = scope.names.get(definition.name)
    return names.force(m, bound) if bound and bound.node is definition else Class(m, definition, scope)


def _callable(m: Machine, definition: scopes.FunctionNode, scope: Scope, cls: Class | None) -> Value:
    """A function with its decorators, unless they would keep a call from reaching its body."""
    with m.beforehand(scope):
        made = functions.decorate(m, Function(m, definition, scope, cls), definition.decorator_list)
    inner = functions.underlying(made)
    custom = any(
        tensorflow_calls.is_custom_gradient(scope.module, each) for each in definition.decorator_list
    )
    hidden = inner is None or inner.definition is not definition
    if hidden or custom or (isinstance(made, Native) and made.binding == "property"):
        return Function(m, definition, scope, cls)
    return made


def named(m: Machine, module: Module, dotted: str) -> Value | None:
    """What `name` or `Class.method` means in a module. A class stands for an instance of it."""
    first, *rest = dotted.split(".")
    value = names.global_name(m, m.scope_of(module), first, module.tree)
    for part in (*rest, ""):
        if isinstance(value, Class):
            value = classes.bare_instance(m, value)
        if value is not None and part:
            value = attributes.read(m, Argument(value), part, value.node)
    return value
