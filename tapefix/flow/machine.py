"""The state that every part of the interpreter shares, and the making of values."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tapefix.flow.graph import Graph
from tapefix.flow.objects import Argument, Instance, Items, Library, Sequence
from tapefix.flow.state import Frame, Scope, Visits
from tapefix.flow.values import Context, Edge, Kind, Op, Value
from tapefix.mapping import Table
from tapefix.mapping.operands import Effect
from tapefix.project import Module, Project

Store = dict[Any, Any]
Journal = dict[tuple[int, object], tuple[Store, object, Any]]


class Machine:
    """One run of a program.

    `journal` notes what the current branch has overwritten. `steps` counts down from the budget, and
    `tape_start` has the call depth and the steps left when the outermost tape opened. `unopened` counts
    the modules that were not worth parsing when a name in them was read, and `carried` the attributes
    that were bound again in a way that a loop's next turn would feel.
    """

    def __init__(self, project: Project, table: Table, module: Module) -> None:
        self.project = project
        self.table = table
        self.graph = Graph()
        self.scopes: dict[Path, Scope] = {}
        self.frame = Frame(module, self.scope_of(module))
        self.context = Context()
        self.journal: Journal | None = None
        self.steps = 0
        self.tape_start: tuple[int, int] | None = None
        self.needs_bases = False
        self.unopened = 0
        self.carried = 0
        self.floatx = "float32"
        self.traces = True
        self.numpy_behaviour = False
        self.training: Argument | None = None
        self.guess = ""
        self.visits: dict[tuple[ast.AST, ...], Visits] = {}
        self.entered: set[ast.AST] = set()
        self.compiled: list[Instance] = []
        self.added_losses: list[Value] = []
        self.specimens: dict[ast.ClassDef, Instance] = {}
        self._libraries: dict[str, Value] = {}

    def scope_of(self, module: Module) -> Scope:
        """A module's globals in this run."""
        if module.path not in self.scopes:
            self.scopes[module.path] = Scope(module)
        return self.scopes[module.path]

    def make(self, kind: Kind, op: Op, node: ast.AST, edges: Iterable[Edge]) -> Value:
        """A new value, computed here and now from some operands."""
        operands = tuple(edges)
        symbolic = escapes = False
        for edge in operands:
            operand = edge.value
            symbolic = symbolic or operand.symbolic
            escapes = escapes or edge.effect is Effect.CUT
            if operand.changed is not None and operand.kind is Kind.VARIABLE:
                operands += (Edge(operand.changed, edge.effect),)
        value = Value(kind, op, operands, node, self.frame, self.context)
        if symbolic:
            value.symbolic = True
        self.graph.values.append(value)
        if escapes:
            self.note_escape(value)
        return value

    def note_escape(self, value: Value) -> None:
        """Remember a step that runs outside TensorFlow, if a tape is recording."""
        escapes = self.graph.escapes
        if self.context.recording and not self.context.ghost and not (escapes and escapes[-1] is value):
            escapes.append(value)

    def note_exhausted(self) -> None:
        """Remember that the tapes which are recording will not be followed to their end."""
        self.graph.exhausted += [(tape.node, tape.frame) for tape in self.context.recording]

    def given(self, node: ast.AST, kind: Kind = Kind.UNKNOWN) -> Value:
        """A value with no history."""
        return Value(kind, Op.GIVEN, (), node, self.frame, self.context)

    def integer(self, node: ast.AST) -> Value:
        """Some Python int that is not negative, such as a length."""
        number = self.given(node, Kind.NUMBER).shaped(0, "int")
        number.name = "counter"
        return number

    def constant(self, node: ast.AST, const: object) -> Value:
        """A literal."""
        dtype = _NUMBERS.get(type(const))
        value = Value(Kind.NUMBER if dtype else Kind.CONSTANT, Op.GIVEN, (), node, self.frame, self.context)
        value.const = const
        return value.shaped(0, dtype) if dtype else value

    def truth(self, node: ast.AST, holds: bool | None) -> Value:
        """True, False, or either."""
        return (
            self.given(node, Kind.NUMBER).shaped(0, "bool") if holds is None else self.constant(node, holds)
        )

    def sequence(self, node: ast.AST, values: Iterable[Value], exact: bool, name: str = "list") -> Sequence:
        """A new list or tuple."""
        return Sequence(self, node, Items(tuple(values), exact), name)

    def library(self, node: ast.AST, name: str) -> Value:
        """The thing outside the project that a dotted name means."""
        if name not in self._libraries:
            known = self.table.constant(name)
            value: Value
            if known is not None and known.kind != "other":
                value = self.given(node, Kind.NUMBER).shaped(known.rank, known.dtype)
            elif known is not None and known.const is None:
                value = self.constant(node, None)
            else:
                value = Library(self, node, self.table.canonical(name))
            if known is not None:
                value.const = known.const
            self._libraries[name] = value
        return self._libraries[name]

    def write(self, store: Store, key: object, value: object) -> None:
        """Change a scope or an object in a way that the current branch can take back."""
        if self.journal is not None:
            self.journal.setdefault((id(store), key), (store, key, store.get(key)))
        store[key] = value

    def erase(self, store: Store, key: object) -> None:
        """Take a key out, in a way that the current branch can take back."""
        self.write(store, key, None)
        del store[key]

    @contextmanager
    def beforehand(self, scope: Scope) -> Iterator[None]:
        """Run code that in truth ran earlier, such as a module's top level: under no tape or branch."""
        saved = self.frame, self.context, self.journal, self.guess
        frame = Frame(scope.module, scope, depth=self.frame.depth + 1)
        self.frame, self.context, self.journal, self.guess = frame, Context(), None, ""
        try:
            yield
        finally:
            self.frame, self.context, self.journal, self.guess = saved

    @contextmanager
    def tracing(self, traced: bool) -> Iterator[None]:
        """Run code under `tf.function`, or eagerly from within it."""
        before = self.context.traced
        self.context = self.context._replace(traced=traced and self.traces)
        try:
            yield
        finally:
            self.context = self.context._replace(traced=before)


_NUMBERS = {int: "int", float: "float", bool: "bool", complex: "complex128"}
