"""Questions about names that syntax alone answers."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

from tapefix.project.caching import while_alive

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def inner_statements(statement: ast.stmt) -> Iterator[ast.stmt]:
    """The statements directly inside a compound statement."""
    for name in ("body", "orelse", "finalbody"):
        yield from getattr(statement, name, ())
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield from clause.body


def own_statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Every statement of a scope, without those of the functions and classes that it defines."""
    for statement in body:
        yield statement
        if not isinstance(statement, DEFINITIONS):
            yield from own_statements(inner_statements(statement))


@while_alive
def own_nodes(statement: ast.stmt) -> list[ast.AST]:
    """The nodes of a statement, without those of the statements inside it."""
    nodes: list[ast.AST] = [statement]
    for node in nodes:
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt))
    return nodes[1:]


def functions_in(code: ast.AST) -> Iterator[FunctionNode]:
    """The functions and methods that some code defines, at any depth."""
    return (node for node in ast.walk(code) if isinstance(node, FunctionNode))


@while_alive
def parameters(spec: ast.arguments) -> list[tuple[ast.arg, ast.expr | None]]:
    """A function's named parameters, with their defaults."""
    ordered = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(ordered) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    return list(zip([*ordered, *spec.kwonlyargs], defaults, strict=True))


def first_row(statement: ast.stmt) -> int:
    """The line on which a statement starts, with its decorators."""
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno


def targets_of(statement: ast.stmt) -> Iterator[ast.expr]:
    """The names, attributes and subscripts that a statement assigns to, with tuples taken apart."""
    pending: list[ast.expr] = []
    if isinstance(statement, ast.Assign):
        pending = list(statement.targets)
    elif isinstance(statement, (ast.AugAssign, ast.For, ast.AsyncFor)) or (
        isinstance(statement, ast.AnnAssign) and statement.value
    ):
        pending = [statement.target]
    elif isinstance(statement, (ast.With, ast.AsyncWith)):
        pending = [item.optional_vars for item in statement.items if item.optional_vars]
    while pending:
        target = pending.pop()
        if isinstance(target, (ast.Tuple, ast.List)):
            pending += target.elts
        elif isinstance(target, ast.Starred):
            pending.append(target.value)
        else:
            yield target


def bound_names(body: Iterable[ast.stmt]) -> Iterator[str]:
    """The names that statements bind in their scope. A star import binds `*`."""
    for statement in own_statements(body):
        if isinstance(statement, DEFINITIONS):
            yield statement.name
        elif isinstance(statement, (ast.Import, ast.ImportFrom)):
            yield from (alias.asname or alias.name.partition(".")[0] for alias in statement.names)
        else:
            yield from (target.id for target in targets_of(statement) if isinstance(target, ast.Name))


def assigned_attributes(method: FunctionNode) -> set[str]:
    """The attributes that a method sets on its first parameter."""
    parameters = [*method.args.posonlyargs, *method.args.args]
    return {
        target.attr
        for statement in own_statements(method.body)
        for target in targets_of(statement)
        if isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name)
        if parameters and target.value.id == parameters[0].arg
    }


@while_alive
def carried_names(loop: ast.For | ast.AsyncFor | ast.While) -> set[str]:
    """The names and attributes that one turn of a loop may hand to the next."""
    read: Counter[str] = Counter()
    appends: Counter[str] = Counter()
    written: set[str] = set()
    carried: set[str] = set()
    for statement in own_statements(loop.body):
        if isinstance(statement, DEFINITIONS):
            continue
        # Printing a list that this turn has appended to shows nothing that the next turn would not.
        settled = written.union(appends) if _is_print(statement) else written
        read.update(name for name in _names_read(statement) if name not in settled)
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(grown, "append" | "extend" | "insert"))):
                appends[_root_name(grown)] += 1
        for target in targets_of(statement):
            name = _root_name(target)
            if name in read or (isinstance(statement, ast.AugAssign) and name not in written):
                carried.add(name)
            written.add(name)
    # A list that is read other than to be appended to feeds later turns.
    return carried.union(name for name, count in appends.items() if read[name] > count) - {""}


def _is_print(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("print"))):
            return True
    return False


def _names_read(statement: ast.stmt) -> Iterator[str]:
    """The names and attributes that a statement reads, without those of the statements inside it."""
    own = (ast.expr, ast.withitem)
    parts: list[ast.AST] = [part for part in ast.iter_child_nodes(statement) if isinstance(part, own)]
    for node in parts:
        if isinstance(getattr(node, "ctx", None), ast.Load):
            yield _root_name(node)
        if not isinstance(node, (ast.Name, ast.Constant)):
            parts += ast.iter_child_nodes(node)


def _root_name(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        return "." + node.attr
    return node.id if isinstance(node, ast.Name) else ""


def assignee(statement: ast.AST | None) -> ast.expr | None:
    """The one target of `target = value`, with an annotation or without."""
    match statement:
        case ast.Assign([target]) | ast.AnnAssign(target, _, ast.expr()):
            return target
    return None


def last_name(node: ast.AST) -> str:
    """The final identifier of a name or an attribute, or nothing."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def is_accessor(statement: ast.stmt) -> bool:
    """Whether a method only adds to an earlier one of its name, as a property's setter does."""
    decorators = getattr(statement, "decorator_list", ())
    return any(last_name(decorator) in ("setter", "deleter", "overload") for decorator in decorators)


def is_main_guard(statement: ast.stmt) -> bool:
    """Whether this is `if __name__ == "__main__":`."""
    test = statement.test if isinstance(statement, ast.If) else None
    return isinstance(test, ast.Compare) and last_name(test.left) == "__name__"
