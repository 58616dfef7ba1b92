"""NumPy functions that reach their call as values, as in `Net(activation=np.tanh)` or `map(np.abs, rows)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapefix.graph.objects import Library
from tapefix.graph.values import Value
from tapefix.mapping import Table, load_table
from tapefix.project import Module, aliases, scopes
from tapefix.repair.changes import Replace
from tapefix.repair.retyped import Input, NoRepair
from tapefix.repair.subgraph import Subgraph

_HOLE = re.compile(r"\{(\w+)\}")


def is_handed_in(call: Value) -> bool:
    """Whether the function that is called is an argument or an attribute, so may be another next time."""
    if not isinstance(call.node, ast.Call) or call.function.startswith("numpy.ndarray."):
        return False
    callee = call.node.func
    while isinstance(callee, ast.Attribute):
        callee = callee.value
    if not isinstance(callee, ast.Name):
        return True
    scope = call.frame.scope
    while scope.parent is not None:
        if (bound := scope.names.get(callee.id)) is not None:
            return not isinstance(bound.node, (ast.Import, ast.ImportFrom)) or isinstance(bound, Library)
        scope = scope.parent
    return False


def mapped(call: Value, template: str, inputs: dict[str, Input]) -> Replace | None:
    """The change for a function that `map` calls, or None if it is not called so."""
    match call.node:
        case ast.Call(ast.Name("map"), [function, items, *_]) as node if all(
            not each.expr for each in inputs.values()
        ):
            only_iterated = isinstance(
                call.frame.module.parents[node], (ast.Call, ast.For, ast.comprehension)
            )
            if _HOLE.fullmatch(template) and only_iterated:
                return Replace(node, "{items}", {"items": items})
            return Replace(function, _as_function(template, list(inputs), []))
    return None


def at_its_mention(subgraph: Subgraph, table: Table, call: Value, template: str, names: list[str]) -> Replace:
    """The change that swaps the function where it is handed over, if all its calls are on the path."""
    mentions = list(_mentions(call.frame.module, table, call))
    indirect = filter(is_handed_in, subgraph.index.calls_of[call.function])
    if len(mentions) != 1 or not all(other in subgraph.path for other in indirect):
        name = call.function.rpartition(".")[2]
        raise NoRepair(
            f"the function is handed in from elsewhere, where a TensorFlow one must replace `{name}`"
        )
    keywords = [each.arg or "" for each in getattr(call.node, "keywords", ())]
    if names[len(names) - len(keywords) :] != keywords:
        raise NoRepair("the function is handed in from elsewhere, and is called with another name's keyword")
    return Replace(mentions[0], _as_function(template, names, keywords))


def _mentions(module: Module, table: Table, call: Value) -> Iterator[ast.expr]:
    for node, parent in module.parents.items():
        if not isinstance(node, (ast.Attribute, ast.Name)) or isinstance(parent, ast.Attribute):
            continue
        called = isinstance(parent, ast.Call) and parent.func is node
        if not called and table.canonical(library_name(module, node)) == call.function:
            yield node


def library_name(module: Module, code: ast.expr) -> str:
    """The dotted name that some code has by a module's imports, or "" if it starts with no imported name."""
    first, *rest = aliases.parts_of(code)
    for function in (each for each in module.ancestors(code) if isinstance(each, scopes.FunctionNode)):
        if first in (each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)):
            return ""
        own = (each for each in function.body if not isinstance(each, (ast.Import, ast.ImportFrom)))
        if first in scopes.bound_names(list(own)):
            return ""
    if first in module.bindings and first not in module.imports:
        return ""
    homes = (each.module or "" for each in module.star_imports if first not in module.imports)
    starred = (".".join([home, first, *rest]) for home in homes if first in load_table().exports(home))
    return next(starred, "") or aliases.resolve(module, [first, *rest], set())


def _as_function(template: str, names: list[str], keywords: list[str]) -> str:
    """A form as the TensorFlow function that it calls with the same arguments, or else as a lambda."""
    function, _, arguments = template.partition("(")
    same = ", ".join(f"{name}={{{name}}}" if name in keywords else f"{{{name}}}" for name in names)
    if re.fullmatch(r"[\w.]+", function) and arguments == f"{same})":
        return function
    body = _HOLE.sub(r"\1", template)
    return f"lambda {', '.join(names)}: {body}"
