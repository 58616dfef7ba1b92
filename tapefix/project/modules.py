"""One parsed file, and the indexes over it that are built when first asked for."""

from __future__ import annotations

import ast
import bisect
import itertools
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from tapefix.project import aliases, scopes
from tapefix.sources import Source

if TYPE_CHECKING:
    from tapefix.project.index import Project

_IMPORT = re.compile(r"import\b")


class Module:
    """A source file as Python sees it. Raises `Unreadable` if it does not parse."""

    def __init__(self, source: Source, project: Project | None = None) -> None:
        self.source, self.project = source, project
        self.path = source.path
        self.tree = source.tree
        self._parents_by_statement: dict[int, dict[ast.AST, ast.AST]] = {}
        self._code: dict[ast.AST, str] = {}
        self._members: dict[ast.ClassDef, dict[str, ast.stmt]] = {}
        self._setters: dict[ast.ClassDef, dict[str, ast.FunctionDef]] = {}
        self._references: dict[str, list[ast.Name | ast.Attribute]] = {}

    @cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        """For each global name, the top-level statements that an import would run to make it."""
        found: dict[str, list[ast.stmt]] = {}
        for statement in self.tree.body:
            if scopes.is_main_guard(statement):
                continue
            for name in dict.fromkeys(scopes.bound_names([statement])):
                found.setdefault(name, []).append(statement)
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "add" | "append"))) if name in found:
                    found[name].append(statement)
                case ast.Assign([ast.Subscript(ast.Name(name)) | ast.Attribute(ast.Name(name))]) if (
                    name in found
                ):
                    found[name].append(statement)
        return found

    @cached_property
    def global_names(self) -> frozenset[str]:
        """Every name that the top level binds, when it runs as a script too."""
        return frozenset(scopes.bound_names(self.tree.body))

    @cached_property
    def star_imports(self) -> list[ast.ImportFrom]:
        """The module's `from ... import *` statements, the one that wins first."""
        statements = scopes.own_statements(self.bindings.get("*", ()))
        return [s for s in statements if isinstance(s, ast.ImportFrom) and s.names[0].name == "*"][::-1]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """Each node's parent."""
        return _parents_below(self.tree)

    def parent(self, node: ast.AST) -> ast.AST | None:
        """A node's parent, without a walk of the whole file."""
        return next(self.ancestors(node), None)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes around a node, from the nearest."""
        parents = self._parents_around(node)
        while node in parents:
            node = parents[node]
            yield node
        if node is not self.tree and node in self._top_level:
            yield self.tree

    @cached_property
    def _top_level(self) -> frozenset[ast.AST]:
        return frozenset(self.tree.body)

    def _parents_around(self, node: ast.AST) -> dict[ast.AST, ast.AST]:
        """The parents in a node's top-level statement, since an editor has no time to walk the whole file."""
        body = self.tree.body
        at = bisect.bisect_left(body, getattr(node, "lineno", 0), key=lambda s: s.end_lineno or 0)
        if at < len(body) and at not in self._parents_by_statement:
            self._parents_by_statement[at] = _parents_in(body[at])
        found = self._parents_by_statement.get(at)
        return found if found is not None and (node in found or node is body[at]) else self.parents

    def statement_of(self, node: ast.AST) -> ast.stmt:
        """The nearest statement that holds a node, or the node if it is one.

        A value may stand on another file's node, as a list that was made there does. That gets a `pass`.
        """
        return next((n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt)), ast.Pass())

    def siblings(self, statement: ast.stmt) -> list[ast.stmt]:
        """The block that a statement stands in."""
        blocks = (value for _, value in ast.iter_fields(self.parents[statement]))
        return next(block for block in blocks if isinstance(block, list) and statement in block)

    @cached_property
    def _text(self) -> str:
        text = self.source.text
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def rows(self, pattern: re.Pattern[str]) -> list[int]:
        """The lines on which a pattern occurs, in order. It is quickest if it starts with plain text."""
        rows, row, at = [], 1, 0
        for match in pattern.finditer(self._text):
            row += self._text.count("\n", at, match.start())
            at = match.start()
            rows.append(row)
        return rows

    def references(self, name: str) -> list[ast.Name | ast.Attribute]:
        """The code that reads a name or an attribute of that name, also under an import's alias for it."""
        if name not in self._references:
            found = self._references[name] = []
            for node in self._spelled(name):
                if isinstance(node, ast.alias) and node.asname not in (None, name):
                    found += (each for each in self._spelled(str(node.asname)) if isinstance(each, ast.Name))
                elif isinstance(node, (ast.Name, ast.Attribute)):
                    found.append(node)
        return self._references[name]

    def uses(self, *names: str) -> list[ast.Name | ast.Attribute]:
        """The `references` to some names, and to every name or attribute that one of them is assigned to."""
        every, found = list(names), []
        for name in every:  # it grows
            found += self.references(name)
            for node in self.references(name):
                holder = self.parent(node)
                if isinstance(holder, (ast.Assign, ast.AnnAssign)) and holder.value is node:
                    every += {*map(scopes.last_name, scopes.targets_of(holder))} - {"", *every}
        return list(dict.fromkeys(found))

    def spellings(self, name: str) -> list[str]:
        """A library's name, and those of its aliases in the project that mean it here."""
        others = self.project.spellings(name, self.path)[1:] if self.project else []
        meanings = ((each, self.imported(node)) for each in others for node in self.references(each))
        return [name, *dict.fromkeys(each for each, full in meanings if full.endswith(f".{name}"))]

    def calls(self, *names: str) -> Iterator[ast.Call]:
        """The calls among the `uses` of some names."""
        for node in self.uses(*names):
            holder = next(self.ancestors(node))
            if isinstance(holder, ast.Call) and holder.func is node:
                yield holder

    def owners(self, *attributes: str) -> set[str]:
        """The last names of the objects that some attributes are read from."""
        readings = (node for name in attributes for node in self.references(name))
        return {scopes.last_name(node.value) for node in readings if isinstance(node, ast.Attribute)} - {""}

    def keywords(self, name: str) -> Iterator[ast.expr]:
        """The arguments that are passed under a keyword."""
        return (node.value for node in self._spelled(name) if isinstance(node, ast.keyword))

    def sets(self, name: str) -> bool:
        """Whether an attribute of that name is assigned to."""
        return any(isinstance(node, ast.Attribute) for node in self._spelled(name, ast.Store))

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted name behind each name that an import binds, in whatever scope."""
        found = {}
        for statement in self.import_statements:
            for alias in statement.names:
                if isinstance(statement, ast.Import):
                    first = alias.name.partition(".")[0]
                    found[alias.asname or first] = alias.name if alias.asname else first
                else:
                    home = "." * statement.level + (f"{statement.module}." if statement.module else "")
                    found[alias.asname or alias.name] = home + alias.name
        return found

    @cached_property
    def import_statements(self) -> list[ast.Import | ast.ImportFrom]:
        """Every import, in whatever scope."""
        statements = (each for row in self.rows(_IMPORT) for each in self._statements_on(row))
        return [each for each in dict.fromkeys(statements) if isinstance(each, (ast.Import, ast.ImportFrom))]

    @cached_property
    def is_for_pytorch(self) -> bool:
        """Whether the module imports PyTorch, and not TensorFlow."""
        libraries = {name.partition(".")[0] for name in self.imports.values()}
        return "torch" in libraries and "tensorflow" not in libraries

    def imported(self, code: ast.expr) -> str:
        """What some code means in a library, by whatever alias, or else its `dotted` name."""
        return aliases.resolve(self, aliases.parts_of(code), set()) or self.dotted(code)

    def callee(self, node: ast.AST | None) -> str:
        """The last name of what a call calls, as its library spells it, or "" for anything else."""
        return self.imported(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""

    def dotted(self, code: ast.expr) -> str:
        """The dotted name that some code spells, with the import behind its first name resolved."""
        first, *rest = aliases.parts_of(code)
        return ".".join([self.imports.get(first, first), *rest])

    def _spelled(self, name: str, use: type[ast.expr_context] = ast.Load) -> Iterator[ast.AST]:
        """The names, attributes, keywords and imports that are spelled so. The text says where to look."""
        if name not in self._text:
            return
        rows = self.rows(re.compile(rf"{re.escape(name)}\b(?<!\w{re.escape(name)})"))
        statements = dict.fromkeys(each for row in dict.fromkeys(rows) for each in self._statements_on(row))
        for node in (node for statement in statements for node in scopes.own_nodes(statement)):
            if isinstance(node, (ast.Name, ast.Attribute)):
                if isinstance(node.ctx, use) and scopes.last_name(node) == name:
                    yield node
            elif getattr(node, "arg" if isinstance(node, ast.keyword) else "name", None) == name:
                yield node

    def _statements_on(self, row: int) -> Iterator[ast.stmt]:
        """The statements that have code of their own on a line, and perhaps some around them."""
        blocks = [self.tree.body]
        for block in blocks:
            at = bisect.bisect_left(block, row, key=lambda s: s.end_lineno or 0)
            for statement in itertools.takewhile(
                lambda s: scopes.first_row(s) <= row, itertools.islice(block, at, None)
            ):
                yield statement
                blocks.append(sorted(scopes.inner_statements(statement), key=lambda s: s.lineno))

    def statements_at(self, row: int) -> list[ast.stmt]:
        """The statements that span a line, from the outermost."""
        chain: list[ast.stmt] = []
        block = self.tree.body
        while (at := bisect.bisect_right(block, row, key=lambda s: s.lineno)) and row <= (
            block[at - 1].end_lineno or 0
        ):
            chain.append(block[at - 1])
            block = sorted(scopes.inner_statements(chain[-1]), key=lambda s: s.lineno)
        return chain

    def members(self, definition: ast.ClassDef) -> dict[str, ast.stmt]:
        """For each name in a class's body, the statement that gives it its meaning."""
        if definition not in self._members:
            self._members[definition] = {
                name: statement
                for statement in scopes.own_statements(definition.body)
                if isinstance(statement, (*scopes.DEFINITIONS, ast.Assign, ast.AnnAssign))
                if not scopes.is_accessor(statement)
                for name in scopes.bound_names([statement])
            }
        return self._members[definition]

    def classes_with(self, method: str) -> list[ast.ClassDef]:
        """The classes, at any depth, that define a method."""
        chains = (self.statements_at(row) for row in self.rows(re.compile(rf"def\s+{re.escape(method)}\b")))
        return [
            chain[-2]
            for chain in chains
            if len(chain) > 1
            and isinstance(chain[-2], ast.ClassDef)
            and getattr(chain[-1], "name", "") == method
        ]

    def setters(self, definition: ast.ClassDef) -> dict[str, ast.FunctionDef]:
        """The setter of each of a class's properties that has one."""
        if definition not in self._setters:
            self._setters[definition] = {
                method.name: method
                for method in definition.body
                if isinstance(method, ast.FunctionDef)
                if "setter" in map(scopes.last_name, method.decorator_list)
            }
        return self._setters[definition]

    def free_name(self, stem: str) -> str:
        """A name that the file's code does not use."""
        used = {
            getattr(node, field, None) for node in self.parents for field in ("id", "attr", "name", "arg")
        }
        return next(name for n in itertools.count(1) if (name := f"{stem}{n if n > 1 else ''}") not in used)

    def code(self, node: ast.AST, limit: int = 48) -> str:
        """A node's code on one line, shortened for a message."""
        if node not in self._code:
            self._code[node] = ast.unparse(node).partition("\n")[0]
        text = self._code[node]
        return text if len(text) <= limit else text[: limit - 3] + "..."


def _parents_below(root: ast.AST) -> dict[ast.AST, ast.AST]:
    parents, nodes = {}, [root]
    for node in nodes:
        for child in ast.iter_child_nodes(node):
            parents[child] = node
            nodes.append(child)
    return parents


# By node and not by module, since the statements that an edit leaves alone outlive their module.
_parents_in = lru_cache(maxsize=128)(_parents_below)
