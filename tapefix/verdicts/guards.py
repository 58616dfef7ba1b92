"""The flags under which code runs, to tell a cut from a gradient that is never asked in the same run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tapefix.graph.frames import Frame
from tapefix.project.scopes import last_name, parameters

Guard = tuple[str, bool]


class Test(NamedTuple):
    """The test of an `if`, and how it must come out."""

    frame: Frame
    code: ast.expr
    holds: bool


def exclude(first: tuple[Frame, ast.AST], second: tuple[Frame, ast.AST]) -> bool:
    """Whether one place runs only if some flag is set, and the other only if it is not."""
    opposites = {(flag, not holds) for flag, holds in _guards(*first)}
    return bool(opposites) and not opposites.isdisjoint(_guards(*second))


def is_optional(frame: Frame, node: ast.AST) -> bool:
    """Whether the nearest test around some code is of something else than the names in that code."""
    for outer in frame.module.ancestors(node):
        if isinstance(outer, (ast.If, ast.IfExp)):
            return _names(outer.test).isdisjoint(_names(node) - {"self"})
        if isinstance(outer, (ast.FunctionDef, ast.AsyncFunctionDef)):
            tests = _early_returns(frame, outer.body, frame.module.statement_of(node))
            return any(_flags(*test) for test in tests)
    return False


def _names(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def _guards(frame: Frame, node: ast.AST) -> Iterator[Guard]:
    return (flag for test in tests_before(frame, node) for flag in _flags(*test))


def tests_before(innermost: Frame, node: ast.AST) -> Iterator[Test]:
    """The tests on which it hangs whether some code runs, in its function and in the callers."""
    for frame in innermost.chain():
        for outer in frame.module.ancestors(node):
            if isinstance(outer, (ast.If, ast.IfExp)) and node is not outer.test:
                taken = node in outer.body if isinstance(outer, ast.If) else node is outer.body
                yield Test(frame, outer.test, taken)
            if isinstance(outer, (ast.FunctionDef, ast.AsyncFunctionDef)):
                yield from _early_returns(frame, outer.body, node)
                break
            node = outer
        node = frame.site or node


def _early_returns(frame: Frame, body: list[ast.stmt], node: ast.AST) -> Iterator[Test]:
    for statement in body:
        if statement is node:
            return
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return):
            yield Test(frame, statement.test, False)


def _flags(frame: Frame, test: ast.expr | None, holds: bool) -> list[Guard]:
    """The flag that a test asks for, as the outermost caller that hands it down spells it."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _flags(frame, operand, not holds)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(str() as mode)]):
            return [(f"{_spelling(frame, left)} == {mode}", holds == isinstance(sign, ast.Eq))]
        case ast.Name(name):
            given = _flags(frame.caller, _argument(frame, name), holds) if frame.caller else []
            return given or [(name, holds)]
        case ast.Attribute():
            return [(_spelling(frame, test), holds)]
    return []


def _spelling(frame: Frame, code: ast.expr) -> str:
    if isinstance(code, ast.Attribute):
        return f"{_spelling(frame, code.value)}.{code.attr}"
    given = _argument(frame, code.id) if isinstance(code, ast.Name) else None
    if frame.caller and isinstance(given, (ast.Name, ast.Attribute)):
        return _spelling(frame.caller, given)
    return ast.unparse(code)


def _argument(frame: Frame, name: str) -> ast.expr | None:
    """The code that the call of a frame gives for a parameter, where it shows that."""
    call, function = frame.site, frame.function
    names = [each.arg for each, _ in parameters(function.definition.args)] if function else []
    if function is None or not isinstance(call, ast.Call) or name not in names:
        return None
    is_static = "staticmethod" in map(last_name, getattr(function.definition, "decorator_list", ()))
    is_bound = function.cls is not None and not is_static and len(call.args) < len(names)
    plain = takewhile(lambda each: not isinstance(each, ast.Starred), call.args)
    by_position = dict(zip(names[is_bound:], plain, strict=False))
    return next((each.value for each in call.keywords if each.arg == name), by_position.get(name))
