"""What a running line of the user's code reads, writes and calls."""

from __future__ import annotations

import ast
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import FrameType
from typing import Any

from .stacks import Extent

# A name followed by attributes and constant keys: `out.terms["nll"]` is ("out", "terms", "nll").
Reference = tuple[Any, ...]

SHAPE_ONLY = frozenset(
    {"shape", "ndim", "size", "dtype", "len", "zeros_like", "ones_like", "empty_like", "full_like"}
)


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one. `overwrites` are changed in place."""

    reads: list[tuple[Reference, Extent]] = field(default_factory=list)
    writes: list[Reference] = field(default_factory=list)
    overwrites: list[Reference] = field(default_factory=list)
    loops: bool = False
    is_call: bool = False


class Module:
    """A parsed file of the user's. It is empty if the source cannot be had."""

    def __init__(self, path: str) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse("".join(linecache.getlines(path)))
        except (SyntaxError, ValueError):
            self.tree = ast.Module([], [])
        self.statements: dict[int, Statement] = {}
        self.calls: list[ast.Call] = []
        self.operators: list[ast.BinOp] = []
        self.literals: set[float] = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.stmt):
                self._add(node)
            elif isinstance(node, ast.Call):
                self.calls.append(node)
            elif isinstance(node, ast.BinOp):
                self.operators.append(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, float):
                self.literals |= {node.value, -node.value}

    def _add(self, node: ast.stmt) -> None:
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.withitem))]
        statement = self.statements.setdefault(node.lineno, Statement())
        statement.loops |= isinstance(node, ast.For)
        last = node.lineno
        for part in parts:
            _collect(part, statement)
            last = max(last, getattr(part, "end_lineno", last))
        if isinstance(node, ast.AugAssign) and (target := reference(node.target)):
            statement.reads.append((target, extent_of(node.target)))
            statement.overwrites.append(target)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            statement.is_call = True
            if isinstance(node.value.func, ast.Attribute) and (receiver := reference(node.value.func.value)):
                statement.writes.append(receiver)
        for row in range(node.lineno, last + 1):
            self.statements[row] = statement


@lru_cache(maxsize=256)
def module_at(path: str) -> Module:
    """The parsed file at `path`."""
    return Module(path)


def forget_edited_files() -> None:
    """A process that lives on, as a notebook's does, may have reloaded a file since it was last read."""
    linecache.checkcache()
    module_at.cache_clear()


def suites_on(tree: ast.Module, row: int) -> list[tuple[list[ast.stmt], int]]:
    """Each statement that covers a row, outermost first, as its suite and its position there."""
    suites: list[Any] = [
        getattr(n, name, 0) for n in ast.walk(tree) for name in ("body", "orelse", "finalbody")
    ]
    return [
        (suite, position)
        for suite in suites
        if isinstance(suite, list)
        for position, statement in enumerate(suite)
        if statement.lineno <= row <= statement.end_lineno
    ]


def extent_of(node: Any) -> Extent:
    """Where a node of the syntax tree lies."""
    return Extent((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))


def reference(node: ast.AST) -> Reference:
    """The reference that an expression spells, or () if it is anything more."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (base := reference(node.value)):
        return (*base, node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        base = reference(node.value)
        return (*base, node.slice.value) if base else ()
    return ()


def _collect(node: ast.AST, statement: Statement) -> None:
    if isinstance(node, ast.Attribute) and node.attr in SHAPE_ONLY:
        return
    if isinstance(node, ast.Call) and callee_name(node) in SHAPE_ONLY:
        return
    stored = isinstance(getattr(node, "ctx", None), ast.Store)
    if stored and isinstance(node, ast.Subscript):
        base = node.value
        while isinstance(base, ast.Subscript) and not reference(base):
            base = base.value
        if container := reference(base):
            statement.reads.append((container, extent_of(base)))
            statement.overwrites.append(container)
    elif found := reference(node):
        if stored:
            statement.writes.append(found)
        elif SHAPE_ONLY.isdisjoint(found[1:]):
            statement.reads.append((found, extent_of(node)))
    else:
        for child in ast.iter_child_nodes(node):
            _collect(child, statement)


def callee_name(call: ast.Call) -> str:
    """The last name of what is called: "norm" for `np.linalg.norm(x)`."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def follow(frame: FrameType, names: dict[str, Any], path: Reference) -> Iterator[Any]:
    """The objects along a reference, as far as they can be had without running any of the user's code."""
    scope = next((s for s in (names, frame.f_globals, frame.f_builtins) if path[0] in s), None)
    if scope is None:
        return
    value = scope[path[0]]
    yield value
    for key in path[1:]:
        kind = type(value)
        try:
            if issubclass(kind, dict):
                value = dict.__getitem__(value, key) if kind is dict or dict.__contains__(value, key) else ()
            elif issubclass(kind, tuple):
                index = key if isinstance(key, int) else getattr(kind, "_fields", ()).index(key)
                value = tuple.__getitem__(value, index)
            elif issubclass(kind, list):
                value = list.__getitem__(value, key)
            else:
                value = object.__getattribute__(value, "__dict__")[key]
        except (LookupError, AttributeError, TypeError, ValueError):
            return
        yield value
