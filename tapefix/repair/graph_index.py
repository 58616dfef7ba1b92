"""The graphs that have findings, indexed once for all the plans."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from tapefix.graph.frames import Frame
from tapefix.graph.nodes import Hold
from tapefix.graph.objects import Instance
from tapefix.graph.tapes import Graph
from tapefix.graph.values import HOST, TENSORS, Op, Role, Value
from tapefix.graph.walks import reachable
from tapefix.interpreter.containers import leaves
from tapefix.project import Module, scopes

Place = tuple[ast.AST, Op, object]
FunctionCode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


def place_of(value: Value) -> Place:
    """The piece of code that a value is one evaluation of."""
    if value.op is Op.ELEMENT:
        return value.whole.expr or value.node, value.op, None
    if value.op is Op.STORE:
        return value.index.expr or value.node, value.op, None  # a statement may have several targets
    return value.node, value.op, (value.handover, value.name) if isinstance(value, Hold) else value.function


def definition_of(frame: Frame) -> ast.AST:
    """The function, or the module, whose code a frame runs."""
    return frame.function.definition if frame.function else frame.module.tree


def names_bound_in(function: FunctionCode) -> set[str]:
    """The names that a function, or anything inside it, binds for itself."""
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names}
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    defined = scopes.bound_names(function.body) if isinstance(function.body, list) else ()
    return {*stored, *defined, *(node.arg for node in nodes if isinstance(node, ast.arg))} - shared


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Some items under their keys, in order."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _parts(value: Value) -> Iterable[Value]:
    """What a library can get at through a value: its items, and the records in a record."""
    if value.op is Op.PACK:
        return dict.fromkeys(edge.value for edge in value.edges if edge.value.kind not in (*HOST, *TENSORS))
    fields = value.fields.values() if isinstance(value, Instance) else (value,)
    return dict.fromkeys(leaf for each in fields for leaf in leaves(each) if isinstance(leaf, Instance))


class GraphIndex:
    """The values of all the graphs that have findings, indexed once for every plan."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self.graphs = list(graphs)
        self._unseen: dict[Module, list[FunctionCode]] = {}

    def _values(self) -> Iterator[Value]:
        return (value for graph in self.graphs for value in graph.values)

    @cached_property
    def _users(self) -> dict[Value, list[Value]]:
        users: dict[Value, list[Value]] = {}
        for value in self._values():
            for edge in value.edges:
                users.setdefault(edge.value, []).append(value)
        return users

    def users(self, value: Value) -> list[Value]:
        """The values that are computed from one."""
        return self._users.get(value, [])

    def descendants(self, value: Value, follows: Callable[[Value], bool]) -> list[Value]:
        """A value and those that come from it, through the users that are followed."""
        return list(self.walk(value, follows))

    def walk(self, value: Value, follows: Callable[[Value], bool]) -> Iterator[Value]:
        """The `descendants`, as they are found."""
        return reachable([value], lambda each: self.users(each) if each is value or follows(each) else ())

    @cached_property
    def at(self) -> dict[Place, list[Value]]:
        """Every evaluation of each piece of code."""
        return grouped(self._values(), place_of)

    @cached_property
    def calls_of(self) -> dict[str, list[Value]]:
        """Every call of each library function."""
        return grouped(
            (value for value in self._values() if value.op is Op.CALL), lambda value: value.function
        )

    @cached_property
    def assignments(self) -> list[Value]:
        """Every write into a variable."""
        return [value for value in self._values() if value.op is Op.ASSIGN]

    @cached_property
    def frames_of(self) -> dict[ast.AST, list[Frame]]:
        """Every call of each of the project's functions."""
        return grouped((frame for graph in self.graphs for frame in graph.frames), definition_of)

    @cached_property
    def frames_from(self) -> dict[ast.AST | None, list[Frame]]:
        """Every call that each piece of code makes."""
        return grouped((frame for graph in self.graphs for frame in graph.frames), lambda frame: frame.site)

    def unseen_functions(self, module: Module) -> list[FunctionCode]:
        """The outermost functions of a module that no frame ran."""
        if module not in self._unseen:
            unseen = self._unseen[module] = []
            pending: list[ast.AST] = [module.tree]
            while pending:
                node = pending.pop()
                if isinstance(node, FunctionCode) and node not in self.frames_of:
                    unseen.append(node)
                else:
                    pending += ast.iter_child_nodes(node)
        return self._unseen[module]

    @cached_property
    def handed_objects(self) -> list[tuple[Value, Instance]]:
        """The calls that were not followed and are not TensorFlow's, each with an object that it gets."""
        found = []
        for call in (value for value in self._values() if value.op in (Op.OPAQUE, Op.CALL)):
            if call.entry is None or call.entry.host:
                operands = [edge.value for edge in call.edges if edge.role in (Role.OPERAND, Role.ARGUMENT)]
                found += [(call, each) for each in reachable(operands, _parts) if isinstance(each, Instance)]
        return found

    @cached_property
    def asked(self) -> set[Value]:
        """Everything that a gradient is taken with respect to."""
        queries = (query for graph in self.graphs for query in graph.queries)
        return {source.value for query in queries for source in query.sources or ()}
