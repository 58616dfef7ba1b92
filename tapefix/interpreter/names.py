"""What a name means: scopes, lazily made globals, and imports."""

from __future__ import annotations

import ast
import builtins
from itertools import islice
from pathlib import Path

from tapefix.graph.frames import Scope
from tapefix.graph.nodes import Reference
from tapefix.graph.objects import Argument, Choice, Deferred, Library, Package, dotted
from tapefix.graph.values import Kind, Op, Value
from tapefix.interpreter import attributes, hooks, statements
from tapefix.interpreter.branches import join
from tapefix.interpreter.machine import Machine
from tapefix.project import Module, scopes
from tapefix.project.aliases import USUAL

_HOISTED = (*scopes.DEFINITIONS, ast.Import, ast.ImportFrom)
_LAZY = (Deferred, Choice)
_BUILTINS = frozenset(vars(builtins))


def load(m: Machine, node: ast.Name) -> Value:
    """The value of a name in the current frame."""
    name, scope = node.id, m.frame.scope
    while scope.parent is not None:
        value = scope.names.get(name)
        if value is not None:
            return force(m, value) if type(value) in _LAZY else value
        scope = scope.parent
    value = scope.names.get(name) or global_name(m, scope, name, node)
    if value is not None:
        return force(m, value)
    if name == "__name__":
        return m.constant(node, "__main__" if scope.running else scope.module.path.stem)
    if name in _BUILTINS:
        return m.library(node, f"builtins.{name}")
    if name in USUAL:
        return m.library(node, USUAL[name])
    # A name that the file binds somewhere, or that a star import may bring, is merely unknown.
    is_bound = scope.module.star_imports or name in scope.module.global_names or _is_local(m, name)
    with m.beforehand(scope):
        value = scope.names[name] = Reference(m, Op.GIVEN if is_bound else Op.UNDEFINED, node, name)
    return value


def _is_local(m: Machine, name: str) -> bool:
    body = m.frame.function.definition.body if m.frame.function else None
    return isinstance(body, list) and name in scopes.bound_names(body)


def bind(m: Machine, name: str, value: Value) -> None:
    """Assign to a name in the current frame."""
    scope = m.frame.scope
    if name in scope.outer:
        m.change(scope.outer[name], scope.outer[name].names, name, value)
    else:
        m.write(scope.names, name, value)


def force(m: Machine, value: Value) -> Value:
    """A value, with any import or definition behind it carried out."""
    if type(value) is Deferred:
        if value.made is None:
            value.made = m.given(value.node)  # what a definition that needs itself sees
            with m.beforehand(value.frame.scope):
                value.made = value.make()
        return value.made
    if type(value) is Choice and any(type(option) is Deferred for option in value.options):
        options = [force(m, option) for option in value.options]
        same = all(isinstance(option, Library) and option.name == dotted(options[0]) for option in options)
        return options[0] if same else join(m, value.node, options)
    return value


def global_name(m: Machine, scope: Scope, name: str, node: ast.AST) -> Value | None:
    """A module's global, made now if the module has not been run that far."""
    if name not in scope.names and name not in scope.tried:
        scope.tried.add(name)
        makers: list[ast.stmt] = scope.module.bindings.get(name, [])
        if scope.running:
            makers = [*islice((statement for statement in makers if isinstance(statement, _HOISTED)), 1)]
        if makers:
            with m.beforehand(scope):
                statements.run_block(m, makers)
        elif (starred := _starred(m, scope, name, node)) is not None:
            scope.names[name] = starred
    value = scope.names.get(name)
    return None if value is None else force(m, value)


def _starred(m: Machine, scope: Scope, name: str, node: ast.AST) -> Value | None:
    for statement in scope.module.star_imports:
        origin = module_named(m, scope.module.path, statement.module or "", statement.level, statement)
        if isinstance(origin, Package):
            found = None if name.startswith("_") else member(m, origin, name, node)
            if found is not None:
                return found
        elif name in m.table.exports(dotted(origin)) or hooks.star_export.ask(dotted(origin), name):
            return m.library(node, f"{dotted(origin)}.{name}")
    return None


def member(m: Machine, package: Package, name: str, node: ast.AST) -> Value | None:
    """A global or a submodule of one of the project's modules."""
    if name not in package.places:
        package.places[name] = _places(m, package.path, name)
    module, below = package.places[name]
    found = global_name(m, m.scope_of(module), name, node) if module else None
    if below is not None and (found is None or found.op is Op.GIVEN and found.kind is not Kind.OBJECT):
        return Package(m, node, below)
    return found


def _places(m: Machine, path: Path, name: str) -> tuple[Module | None, Path | None]:
    """The module whose global a name in a package may be, and the submodule that it may be."""
    if path.suffix == ".py" or path == m.frame.module.path:
        return m.project.module(path), None
    below, path, workspace = m.project.submodule(path, name), path / "__init__.py", m.project.workspace
    # `__init__.py` is parsed only if it may give a submodule's name another meaning.
    if not workspace.is_file(path) or (below and f"{name} import".encode() not in workspace.data(path)):
        return None, below
    return m.project.module(path), below


def module_named(m: Machine, importer: Path, name: str, level: int, node: ast.AST) -> Value:
    """What an import means: one of the project's modules, or a library."""
    first, *rest = name.split(".")
    path = m.project.locate(importer, first, level)
    for part in rest:
        path = m.project.submodule(path, part) if path is not None else None
    if path is not None:
        return Package(m, node, path)
    return m.given(node) if level else m.library(node, name)


def run_import(m: Machine, statement: ast.Import | ast.ImportFrom) -> None:
    """Bind the names of an import, leaving the search for each until it is read."""
    importer = m.frame.module.path

    def resolve(alias: ast.alias) -> Value:
        if isinstance(statement, ast.Import):
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            return module_named(m, importer, name, 0, statement)
        origin = module_named(m, importer, statement.module or "", statement.level, statement)
        return attributes.read(m, Argument(origin), alias.name, statement)

    def deferred(alias: ast.alias) -> Deferred:
        return Deferred(m, statement, lambda: resolve(alias))

    for alias in statement.names:
        if alias.name != "*":
            bind(m, alias.asname or alias.name.partition(".")[0], deferred(alias))
