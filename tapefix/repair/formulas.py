"""Recognises a formula in the user's code, also where its parts were first given names."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tapefix.project import Module, scopes

Assignment = ast.Assign | ast.AnnAssign
_ALIASES = {"sum": "reduce_sum"}


class Scope:
    """The function, or the module, that holds a node."""

    def __init__(self, module: Module, node: ast.AST) -> None:
        self.module, self._parents = module, module.parents
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.Module
        self.root = next(each for each in self.around(node) if isinstance(each, kinds))

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """A node and all that hold it, innermost first."""
        yield node
        while node in self._parents:
            node = self._parents[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.around(node) if isinstance(each, ast.stmt))

    def reads(self, name: str) -> list[ast.Name]:
        names = (each for each in ast.walk(self.root) if isinstance(each, ast.Name))
        return [each for each in names if each.id == name and isinstance(each.ctx, ast.Load)]

    def between(self, first: ast.AST, second: ast.AST) -> list[ast.stmt] | None:
        """The statements from that of `first` up to that of `second`, if one suite has them so."""
        start, end = self.statement(first), self.statement(second)
        suites = (getattr(self._parents[start], name, None) for name in ("body", "orelse", "finalbody"))
        suite = next((each for each in suites if isinstance(each, list) and start in each), [])
        is_in_order = end in suite and suite.index(start) <= suite.index(end)
        return suite[suite.index(start) : suite.index(end)] if is_in_order else None

    def assignment(self, name: ast.expr) -> Assignment | None:
        """The plain assignment that gives a name the value that it has here."""
        if not isinstance(name, ast.Name):
            return None
        for each in ast.walk(self.root):
            if isinstance(each, Assignment) and name_given(each) == name.id:
                since = self.between(each, name)
                if since and name.id not in _bound(since[1:]):
                    return each
        return None

    def is_same(self, expression: ast.expr, first: ast.AST, second: ast.AST) -> bool:
        """Whether an expression without effects has one value at two places, as far as its names tell."""
        since = self.between(first, second)
        names = {
            ast.unparse(each) for each in ast.walk(expression) if isinstance(each, ast.Name | ast.Attribute)
        }
        return since is not None and names.isdisjoint(_bound(since))


def name_given(statement: ast.stmt) -> str:
    """The one name that a statement assigns to, or nothing."""
    target = scopes.assignee(statement)
    return target.id if isinstance(target, ast.Name) else ""


def _bound(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for each in statements for node in ast.walk(each))
    return {
        ast.unparse(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    }


@dataclass
class Match:
    """`holes` are what the pattern's capitals stand for, and `rest` the arguments that its `...` does.

    `parts` are the calls and operators that it matched, and `named` the assignments that it looked through.
    """

    holes: dict[str, ast.expr] = field(default_factory=dict)
    rest: list[ast.expr | ast.keyword] = field(default_factory=list)
    parts: list[ast.AST] = field(default_factory=list)
    named: dict[ast.expr, Assignment] = field(default_factory=dict)


def match(pattern: str, node: ast.expr, scope: Scope, is_library: Callable[[ast.Call], bool]) -> Match | None:
    """How an expression fits a pattern such as `log(1 + exp(X))`, in which a call has only its last name."""
    found = Match()

    def fits(want: ast.expr, got: ast.expr) -> bool:
        if isinstance(want, ast.Name):
            return ast.dump(found.holes.setdefault(want.id, got)) == ast.dump(got)
        if isinstance(want, ast.Constant):
            return isinstance(got, ast.Constant) and got.value == want.value
        if (assignment := scope.assignment(got)) and assignment.value:
            found.named[got] = assignment
            return fits(want, assignment.value)
        found.parts.append(got)
        if isinstance(want, ast.UnaryOp) and isinstance(got, ast.UnaryOp):
            return type(want.op) is type(got.op) and fits(want.operand, got.operand)
        if isinstance(want, ast.BinOp) and isinstance(got, ast.BinOp) and type(want.op) is type(got.op):
            is_swapped = isinstance(want.op, ast.Add) and isinstance(got.right, ast.Constant)
            left, right = (got.right, got.left) if is_swapped else (got.left, got.right)
            return fits(want.left, left) and fits(want.right, right)
        if not isinstance(want, ast.Call) or not isinstance(got, ast.Call) or not got.args:
            return False
        name = scope.module.callee(got)
        if _ALIASES.get(name, name) != scopes.last_name(want.func) or not is_library(got):
            return False
        rest: list[ast.expr | ast.keyword] = [*got.args[1:], *got.keywords]
        found.rest += rest
        return (len(want.args) > 1 or not rest) and fits(want.args[0], got.args[0])

    return found if fits(ast.parse(pattern, mode="eval").body, node) else None
