"""A function's twin: a copy for tensors, beside the original that other callers keep."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.frames import Frame
from tapefix.graph.objects import Deferred, Function, Package
from tapefix.project import Module, Project, scopes
from tapefix.repair.changes import Change, ImportAlso, Replace, Twin
from tapefix.repair.graph_index import FunctionCode, GraphIndex, definition_of, names_bound_in

_Edits = list[tuple[Module, Change]]


def twin(
    graph_index: GraphIndex, function: Function, ours: list[Frame], others: list[Frame]
) -> _Edits | None:
    """The changes that copy a function and lead our calls to the copy, or None if they cannot be."""
    definition, home = function.definition, function.scope.module
    if not isinstance(definition, ast.FunctionDef) or _is_called_by_protocol(function):
        return None
    mentions = _mentions_behind(graph_index, function, ours, others)
    name = home.free_name(f"{function.name}_tf")
    edits: _Edits = [(home, Twin(definition, name))]
    for mention, frame in mentions.items():
        redirected = _redirect(function, name, mention, frame)
        if redirected is None:
            return None
        edits += redirected
    return edits if mentions else None


def _is_called_by_protocol(function: Function) -> bool:
    return function.name in ("call", "lambda") or function.name.startswith("__")


def _mentions_behind(
    graph_index: GraphIndex, function: Function, ours: list[Frame], others: list[Frame]
) -> dict[ast.expr, Frame]:
    """The code that names the function for our calls and no others, each with a frame that runs it."""
    mentions: dict[ast.expr, Frame] = {}
    for frame in ours:
        callee = _callee(function, frame)
        rivals = (definition_of(other) for other in graph_index.frames_from[frame.site])
        if callee is not None and frame.caller and all(rival is function.definition for rival in rivals):
            mentions[callee] = frame.caller
        elif callee is None and all(_callee(function, other) for other in others):
            handing = _only_handing_over(function, frame)
            if handing is None:
                return {}
            mentions.update([handing])
        else:
            return {}
    return mentions


def _callee(function: Function, frame: Frame) -> ast.expr | None:
    """The code by which a call names its function, unless that was handed to it as a value."""
    if not isinstance(frame.site, ast.Call) or frame.caller is None:
        return None
    callee = frame.site.func
    if isinstance(callee, ast.Attribute):
        return callee if callee.attr == function.name else None
    if not isinstance(callee, ast.Name):
        return None
    bound = _bound(frame.caller, callee.id)
    named = isinstance(bound, Deferred) and bound.node is function.definition
    return callee if named or _import_of(frame.caller.module, callee.id, function) else None


def _only_handing_over(function: Function, frame: Frame) -> tuple[ast.expr, Frame] | None:
    """The one place, in the files of a call's callers, where a function is named without being called."""
    found = [
        (node, caller)
        for module, caller in {each.module: each for each in frame.chain()}.items()
        for node in module.references(function.name)
        if getattr(module.parents[node], "func", None) is not node and _may_mean(module, node, function)
    ]
    return found[0] if len(found) == 1 else None


def _bound(frame: Frame, name: str) -> object:
    scope = frame.scope
    while name not in scope.names and scope.parent is not None:
        scope = scope.parent
    return scope.names.get(name)


def _import_of(module: Module, name: str, function: Function) -> ast.ImportFrom | None:
    """The statement that imports a function, under some name, straight from its own module."""
    stem = function.scope.module.path.stem
    for statement in scopes.own_statements(module.bindings.get(name) or module.star_imports):
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").rpartition(".")[2] == stem:
            names = {(each.name, each.asname or each.name) for each in statement.names}
            if (function.name, name) in names or (("*", "*") in names and name == function.name):
                return statement
    return None


def _redirect(function: Function, name: str, mention: ast.expr, frame: Frame) -> _Edits | None:
    home, module = function.scope.module, frame.module
    if isinstance(mention, ast.Attribute):
        owner = _bound(frame, scopes.last_name(mention.value))
        package = owner.made if isinstance(owner, Deferred) else None
        beside = function.cls is not None or (isinstance(package, Package) and package.path == home.path)
        return [(module, Replace(mention, f"{{owner}}.{name}", {"owner": mention.value}))] if beside else None
    if module is home:
        return [(module, Replace(mention, name))] if function.cls is None else None
    statement = _import_of(module, scopes.last_name(mention), function)
    if statement is None or module.free_name(name) != name:
        return None
    if statement.names[0].name != "*":
        return [(module, Replace(mention, name)), (module, ImportAlso(statement, name))]
    hidden = "__all__" in home.bindings
    return None if hidden else [(module, Replace(mention, name))]


def unseen_mentions(project: Project, function: Function, calls: list[Frame]) -> Iterator[ast.AST]:
    """The mentions of a function in the project that interpretation did not come by."""
    name, home = function.name, function.scope.module
    if _is_called_by_protocol(function):
        return
    seen = {_callee(function, frame) for frame in calls}
    if getattr(function.definition, "decorator_list", None):  # its name then calls a wrapper
        seen |= {
            each.site.func for frame in calls for each in frame.chain() if isinstance(each.site, ast.Call)
        }
    if function.cls is not None:
        paths = project.mentioning(name, home.path)
    else:
        local = function.scope.parent is not None
        paths = [home.path, *([] if local else project.importers(home.path, name))]
    for module in filter(None, map(project.module, paths)):
        if module is not home and _defines(module, name):
            continue
        if function.cls is None and _imports_another(project, module, function):
            continue
        for node in module.references(name):
            called = getattr(module.parents[node], "func", None) is node
            if node not in seen and (called or None not in seen) and _may_mean(module, node, function):
                yield node


def _may_mean(module: Module, code: ast.expr, function: Function) -> bool:
    """Whether a name or an attribute that is spelled like a function may be that function."""
    if function.cls is not None:
        # `super()` in a class never leads to that class's method.
        upwards = (
            isinstance(code, ast.Attribute) and scopes.last_name(getattr(code.value, "func", code)) == "super"
        )
        return isinstance(code, ast.Attribute) and not (
            upwards and function.cls.definition in module.ancestors(code)
        )
    name = ast.unparse(code).partition(".")[0]
    for holder in module.ancestors(code):
        if isinstance(holder, FunctionCode) and name in names_bound_in(holder):
            return any(each is function.definition or _imports(each, name) for each in ast.walk(holder))
    if isinstance(code, ast.Name) and module is function.scope.module:
        return True
    binders = scopes.own_statements(module.bindings.get(name) or module.star_imports)
    return any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in binders)


def _imports(code: ast.AST, name: str) -> bool:
    return isinstance(code, (ast.Import, ast.ImportFrom)) and name in scopes.bound_names([code])


def _imports_another(project: Project, module: Module, function: Function) -> bool:
    """Whether a module takes the function's name from a file that defines one of its own."""
    for statement in scopes.own_statements(module.bindings.get(function.name, ())):
        if isinstance(statement, ast.ImportFrom) and statement.module:
            first, *rest = statement.module.split(".")
            path = project.locate(module.path, first, statement.level)
            for part in rest:
                path = path and project.submodule(path.parent if path.suffix else path, part)
            if path is None:
                return True
            other = project.module(path) if path.suffix and path != function.scope.module.path else None
            return other is not None and _defines(other, function.name)
    return False


def _defines(module: Module, name: str) -> bool:
    return any(isinstance(node, ast.FunctionDef) and node.name == name for node in ast.walk(module.tree))
