"""Which statements bind a name, as seen from a place in a file."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from tapefix.transforms.outline import Outline

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def bound_name(alias: ast.alias) -> str:
    """The name that one part of an import statement binds."""
    return alias.asname or alias.name.partition(".")[0]


class Scopes:
    """Python's rules of scope, applied to one name at a time."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._binders: dict[str, list[ast.AST]] = defaultdict(list)
        self._declared: dict[str, list[ast.Global | ast.Nonlocal]] = defaultdict(list)
        self._reads: dict[str, list[ast.Name]] = defaultdict(list)
        self._by_scope: dict[str, dict[ast.AST, list[ast.AST]]] = {}
        self.aliases: list[ast.alias] = []
        for node in outline.parents:
            if isinstance(node, ast.Name):
                (self._reads if isinstance(node.ctx, ast.Load) else self._binders)[node.id].append(node)
            elif isinstance(node, ast.alias):
                self.aliases.append(node)
                self._binders[bound_name(node)].append(node)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                for name in node.names:
                    self._declared[name].append(node)
            elif isinstance(node, ast.arg):
                self._binders[node.arg].append(node)
            elif name := getattr(node, "name", "") or getattr(node, "rest", ""):
                self._binders[name].append(node)

    def reads(self, name: str) -> list[ast.Name]:
        """Every use of the name's value, in any scope."""
        return self._reads.get(name, [])

    def binders(self, name: str, place: ast.AST) -> list[ast.AST]:
        """The nodes that bind `name` in the scope where a use at `place` finds it."""
        by_scope = self._scoped(name)
        for step, scope in enumerate(self.around(place)):
            if step and isinstance(scope, ast.ClassDef):
                continue
            if isinstance(self._declaration(name, scope), ast.Global):
                break
            if scope in by_scope:
                return by_scope[scope]
        return by_scope.get(self._outline.tree, [])

    def around(self, place: ast.AST) -> Iterator[ast.AST]:
        """The scopes in which a node is evaluated, innermost first."""
        path = list(self._outline.ancestors(place))
        for index, scope in enumerate(path[1:], 1):
            child = path[index - 1]
            if isinstance(scope, _COMPREHENSIONS):
                inside = index < 2 or path[index - 2] is not scope.generators[0].iter
            elif isinstance(scope, (*_FUNCTIONS, ast.ClassDef)):
                in_body = (
                    child is scope.body if isinstance(scope, ast.Lambda) else isinstance(child, ast.stmt)
                )
                is_parameter = index == 2 and isinstance(place, ast.arg)
                inside = in_body or is_parameter or child in getattr(scope, "type_params", ())
            else:
                inside = isinstance(scope, ast.Module)
            if inside:
                yield scope

    def is_deferred(self, place: ast.AST, scope: ast.AST) -> bool:
        """Whether `place` runs in a function that is defined inside `scope`."""
        for each in self.around(place):
            if each is scope:
                break
            if isinstance(each, _FUNCTIONS):
                return True
        return False

    def _declaration(self, name: str, scope: ast.AST) -> ast.AST | None:
        return next((each for each in self._declared.get(name, []) if next(self.around(each)) is scope), None)

    def _scoped(self, name: str) -> dict[ast.AST, list[ast.AST]]:
        if name not in self._by_scope:
            by_scope = self._by_scope[name] = {}
            for binder in self._binders.get(name, []):
                by_scope.setdefault(self._owner(name, binder), []).append(binder)
        return self._by_scope[name]

    def _owner(self, name: str, binder: ast.AST) -> ast.AST:
        is_walrus = isinstance(self._outline.parents[binder], ast.NamedExpr)
        for scope in self.around(binder):
            declaration = self._declaration(name, scope)
            if isinstance(declaration, ast.Global):
                break
            if declaration is None and not (is_walrus and isinstance(scope, _COMPREHENSIONS)):
                return scope
        return self._outline.tree
