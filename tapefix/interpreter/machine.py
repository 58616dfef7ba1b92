"""The state that every part of the interpreter shares, and the making of values."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from tapefix.graph.frames import Frame, Scope
from tapefix.graph.nodes import ContainerType
from tapefix.graph.objects import Arms, Call, Class, Instance, Items, Library, Sequence
from tapefix.graph.tapes import Graph, Query, Settings, Trace
from tapefix.graph.values import NO_TAGS, Context, Edge, Elsewhere, Kind, Op, Tags, Value
from tapefix.interpreter.control import Visits
from tapefix.mapping import Entry, Table
from tapefix.mapping.operands import UNKNOWN, Effect, Operand
from tapefix.project import Module, Project

_State = TypeVar("_State")
_Step = TypeVar("_Step", bound=Value)
Store = dict[Any, Any]
Journal = dict[tuple[int, object], tuple[Store, object, Any]]


class Machine:
    """One run of a program.

    `journal` notes what the current branch has overwritten. `steps` counts down from the budget, and
    `carried` counts the attributes that were bound again in a way that a loop's next turn would feel.
    `oldest_changed` is when the oldest thing was made that the current call has changed. `summaries` has the
    results of the calls that changed nothing older than themselves. An abridged graph has one value for all
    evaluations of each of its `literals`. `calls_of` and `called_under_tape` are those of the current entry
    point, `running` has the functions that have been called and have not returned, `latest` is the last frame
    that was opened, and `closures` the last scope of each function that made one. `arms` are those that are
    being run, and `forks` the branches that made objects and stand for one run each, in order.
    """

    def __init__(self, project: Project, table: Table, module: Module, abridges: bool) -> None:
        self._abridges = abridges
        self.project = project
        self.table = table
        self.graph = Graph()
        self.scopes: dict[Module, Scope] = {}
        self.frame = self.latest = Frame(module, self.scope_of(module))
        self.context = Context()
        self.journal: Journal | None = None
        self.arms: Arms = ()
        self.forks: list[int] = []
        self.last_object = -1
        self.steps = 0
        self.is_under_tape = False
        self.carried = 0
        self.settings = Settings()
        self.guess = ""
        self.visits: dict[tuple[object, ...], Visits] = {}
        self.running: set[ast.AST] = set()
        self.closures: dict[ast.AST, Scope] = {}
        self.calls_of: dict[ast.AST, list[Frame]] = {}
        self.assumed: dict[Value, bool] = {}
        self.type_tests = 0
        self.oldest_changed = 0
        self.summaries: dict[ast.AST, dict[tuple[object, ...], Operand]] = {}
        self.literals: dict[ast.AST, Value] = {}
        self.called_under_tape: set[Value] = set()
        self.states: dict[type, Any] = {}
        self.bare_instances: dict[ast.ClassDef, Instance] = {}
        self._libraries: dict[str, Value] = {}

    @property
    def floatx(self) -> str:
        """The float type that Keras computes in."""
        return self.settings.floatx

    def abridge(self) -> bool:
        """From now on keep only what the verdicts need, if that is allowed."""
        self.graph.is_abridged = self._abridges
        return self._abridges

    def end_entry(self) -> None:
        """Let go of what only the entry point that has just been run could use."""
        self.calls_of, self.called_under_tape, self.visits, self.literals = {}, set(), {}, {}
        self.frame = self.latest = Frame(self.frame.module, Scope(self.frame.module))

    def forget_program(self, since: int, kept: Collection[ast.AST]) -> None:
        """Let go of what a program has made since some moment, but for the closures of some functions."""
        self.scopes, self.states = {}, {}
        self.closures = {key: each for key, each in self.closures.items() if each.id < since or key in kept}

    def capture(self) -> Scope:
        """The current scope, for a function or a class that closes over it."""
        frame, scope = self.frame, self.frame.scope
        while scope.parent is not None and not scope.is_captured:
            scope.is_captured, scope = True, scope.parent
        if frame.function is not None:
            self.closures[frame.function.definition] = frame.scope
        return frame.scope

    def state(self, kind: type[_State]) -> _State:
        """What a library keeps for the length of a program."""
        if kind not in self.states:
            self.states[kind] = kind()
        found: _State = self.states[kind]
        return found

    def scope_of(self, module: Module) -> Scope:
        """A module's globals in this run."""
        if module not in self.scopes:
            self.scopes[module] = Scope(module)
        return self.scopes[module]

    def make(
        self,
        kind: Kind,
        op: Op,
        node: ast.AST,
        edges: Iterable[Edge],
        rank: int | None = None,
        dtype: str | None = None,
        tags: Tags = NO_TAGS,
        same: Value | None = None,
        owner: Value | None = None,
        callee: Value | None = None,
        entry: Entry | None = None,
    ) -> Value:
        """A new value, computed here and now from some operands."""
        return self.add(
            Value(self, kind, op, node, tuple(edges), rank, dtype, UNKNOWN, tags, same, owner, callee, entry)
        )

    def add(self, value: _Step) -> _Step:
        """Put a step that has just been computed into the graph."""
        if not self.graph.is_abridged:
            self.graph.values.append(value)
        for edge in value.edges:
            if edge.effect is _CUT:
                self.note_escape(value)
        return value

    def note_escape(self, value: Value) -> None:
        """Remember a step that runs outside TensorFlow, if a tape is recording or the code is traced."""
        escapes, (recording, _, trace, untaken, _) = self.graph.escapes, self.context
        if not (recording or trace) or untaken or (escapes and escapes[-1] is value):
            return
        escapes.append(value)
        if trace is not None and not recording and not trace.asked:
            trace.asked = True
            nothing = self.constant(trace.node, None)
            self.graph.queries.append(Query(trace, nothing, [], trace.node, trace.frame, "", "", ""))

    def note_exhausted(self) -> None:
        """Remember that the tapes which are recording will not be followed to their end."""
        self.graph.exhausted += [(tape.node, tape.frame) for tape in self.context.recording]

    def given(
        self, node: ast.AST, kind: Kind = Kind.UNKNOWN, rank: int | None = None, dtype: str | None = None
    ) -> Value:
        """A value with no history."""
        return Value(self, kind, _GIVEN, node, (), rank, dtype)

    def constant(self, node: ast.AST, const: object) -> Value:
        """A literal."""
        if dtype := _NUMBERS.get(type(const)):
            return Value(self, Kind.NUMBER, _GIVEN, node, (), 0, dtype, const)
        return Value(self, Kind.CONSTANT, _GIVEN, node, (), None, None, const)

    def truth(self, node: ast.AST, holds: bool | None) -> Value:
        """True, False, or either."""
        return self.given(node, Kind.NUMBER, 0, "bool") if holds is None else self.constant(node, holds)

    def sequence(
        self,
        node: ast.AST,
        values: Iterable[Value],
        exact: bool,
        container: ContainerType = ContainerType.LIST,
    ) -> Sequence:
        """A new list or tuple."""
        return Sequence(self, node, Items(tuple(values), exact), container)

    def instance(self, cls: Class | None, library: str, made: Call) -> Instance:
        """A new object that the program makes."""
        instance = Instance(self, cls, library, made)
        instance.arms, self.last_object = self.arms, instance.id
        return instance

    def library(self, node: ast.AST, name: str) -> Value:
        """The thing outside the project that a dotted name means."""
        if name not in self._libraries:
            known = self.table.constant(name)
            # It outlives the program that first names it, and must not keep that one's values alive.
            site = Elsewhere(Frame(self.frame.module, Scope(self.frame.module)), Context())
            value: Value
            if known is not None and known.kind != "other":
                value = Value(site, Kind.NUMBER, Op.GIVEN, node, (), known.rank, known.dtype, known.const)
            elif known is not None and known.const is None:
                value = Value(site, Kind.CONSTANT, Op.GIVEN, node, const=None)
            else:
                value = Library(site, node, self.table.canonical(name), known.const if known else UNKNOWN)
            self._libraries[name] = value
        return self._libraries[name]

    def note_change(self, owner: Value | Scope | None = None) -> None:
        """Remember that an object or a scope has changed, or else the state of a library."""
        self.oldest_changed = min(self.oldest_changed, owner.id if owner else -1)

    def change(self, owner: Value | Scope, store: Store, key: object, value: object) -> None:
        """`write` to an object, or to the scope of other code than that which is running."""
        self.note_change(owner)
        self.write(store, key, value)

    def write(self, store: Store, key: object, value: object) -> None:
        """Set a key, or with None take it out, in a way that the current branch can take back."""
        scope, journal = self.frame.scope, self.journal
        # The names of a call that began in this arm exist in no other, so there is nothing to take back.
        if journal is not None and not (scope.arm is journal and store is scope.names):
            journal.setdefault((id(store), key), (store, key, store.get(key)))
        if value is None:
            store.pop(key, None)
        else:
            store[key] = value

    @contextmanager
    def beforehand(self, scope: Scope) -> Iterator[None]:
        """Run code that in truth ran earlier, such as a module's top level: under no tape or branch."""
        saved = self.frame, self.context, self.journal, self.guess, self.arms
        frame = Frame(scope.module, scope, depth=self.frame.depth + 1)
        self.frame, self.context, self.journal, self.guess, self.arms = frame, Context(), None, "", ()
        try:
            yield
        finally:
            self.frame, self.context, self.journal, self.guess, self.arms = saved

    @contextmanager
    def under_tape(self) -> Iterator[None]:
        """Give an outermost tape a fresh look at the functions that others have used."""
        saved = self.is_under_tape, self.visits
        if not self.is_under_tape:
            self.is_under_tape, self.visits = True, {}
        try:
            yield
        finally:
            self.is_under_tape, self.visits = saved

    def tracing(
        self, node: ast.AST, *, by_keras: bool = False, signature: bool = False
    ) -> AbstractContextManager[None]:
        """Run code as `tf.function` traces it, or as Keras does, unless the program has turned that off."""
        outer = self.context.trace
        trace = Trace(node, self.frame, by_keras=by_keras, signature=signature, autograph=not by_keras)
        if outer is not None:
            trace.by_keras, trace.signature = by_keras or outer.by_keras, signature or outer.signature
        return self._under(None if self.settings.eager else trace)

    def eagerly(self) -> AbstractContextManager[None]:
        """Run code eagerly, even from within a trace."""
        return self._under(None)

    @contextmanager
    def _under(self, trace: Trace | None) -> Iterator[None]:
        before = self.context.trace
        self.context = self.context._replace(trace=trace)
        try:
            yield
        finally:
            self.context = self.context._replace(trace=before)


_CUT, _GIVEN = Effect.CUT, Op.GIVEN  # before Python 3.12, reading an enum's member is slow
_NUMBERS = {int: "int", float: "float", bool: "bool", complex: "complex128"}
