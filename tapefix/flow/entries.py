"""Where interpretation starts, so that every tape is reached with as much known as can be."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import partial

from tapefix.flow import attributes, classes, functions, keras_training, names, statements, tapes
from tapefix.flow import python_calls as python_calls  # registers its handlers
from tapefix.flow.graph import Graph
from tapefix.flow.machine import Machine
from tapefix.flow.markers import EAGER, SIGNS
from tapefix.flow.objects import Argument, Class, Function
from tapefix.flow.state import Frame, OutOfBudget, Scope
from tapefix.flow.values import Context, Value
from tapefix.mapping import Table
from tapefix.project import Module, Project, scopes

STEPS = 60_000
MOST_CALLER_FILES = 3
_OPENS = re.compile(r"GradientTape\(")
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Address = tuple[Definition, ...]


class Explorer:
    """Interprets a module, and whatever else it takes to reach the places that are asked for."""

    def __init__(self, project: Project, table: Table, module: Module) -> None:
        self.module = module
        self.m = Machine(project, table, module)
        self._ran: set[Module] = set()
        self._bare: set[ast.AST] = set()

    def tapes(self, losses: list[str]) -> Graph:
        """The graph of every tape in the module, and of the functions in it named as losses."""
        m, module = self.m, self.module
        self.run_script(module)
        rows = sorted(row for sign in SIGNS for row in module.rows(sign))
        places = dict.fromkeys(filter(None, map(self._tape_address, rows)))
        for address in places:
            self._reach(module, address, 0 if m.project.is_large(module.path) else 2)
        opened = {
            tape.node.lineno
            for tape in m.graph.tapes
            if tape.frame.module is module and isinstance(tape.node, ast.Call)
        }
        for address in dict.fromkeys(
            self._tape_address(row) for row in module.rows(_OPENS) if row not in opened
        ):
            # With the arguments that its callers pass, the function returned before it came to its tape.
            if address and not isinstance(address[-1], ast.ClassDef) and address[-1] not in self._bare:
                self._run_bare(module, address)
        for name in losses:
            self._attempt(module, partial(self._check_named_loss, name))
        tapes.ask_unasked(m)
        return m.graph

    def _tape_address(self, row: int) -> Address:
        chain = self.module.statements_at(row)
        innermost = chain[-1] if chain else None
        if isinstance(innermost, ast.Expr) and isinstance(innermost.value, ast.Constant):
            return ()  # a docstring
        if isinstance(innermost, scopes.DEFINITIONS) and not (
            isinstance(innermost, ast.ClassDef) and innermost.lineno == row
        ):
            return ()  # a comment or an annotation
        return _address(self.module, row)

    def _attempt(self, module: Module, run: Callable[[], object], finish: bool = True) -> None:
        """Run one entry point within its budget; with `finish`, also train the models that it compiled."""
        m = self.m
        m.frame = Frame(module, m.scope_of(module))
        m.journal, m.visits, m.steps, m.guess = None, {}, STEPS, ""
        try:
            run()
            if finish:
                keras_training.fit_unfitted(m)
                m.context = Context()
        except (OutOfBudget, RecursionError):
            m.note_exhausted()
            m.context = Context()
            if m.graph.frames:
                # What was cut short is started again, from nearer the tape.
                m.entered -= {
                    frame.function.definition for frame in m.graph.frames[-1].chain() if frame.function
                }

    def run_script(self, module: Module) -> None:
        """Run a module from top to bottom, as `python module.py` would."""
        if module in self._ran:
            return
        self._ran.add(module)
        self.m.traces = self.m.traces and not module.rows(EAGER)
        self.m.scope_of(module).running = True
        for statement in module.tree.body:
            # Each statement has its own budget, and one that raises does not hide the rest.
            self._attempt(module, partial(statements.run_block, self.m, [statement]), finish=False)
        self._attempt(module, lambda: None)

    def _reach(self, module: Module, address: Address, hops: int) -> None:
        """Have a definition interpreted, through its callers if it has any."""
        definition = address[-1]
        if isinstance(definition, ast.ClassDef):
            self._attempt(module, lambda: self._check_loss_class(module, address))
            return
        if definition in self.m.entered:
            return
        outer = next((i for i in range(len(address) - 1) if not isinstance(address[i], ast.ClassDef)), None)
        if outer is not None:
            self._reach(module, address[: outer + 1], hops)
        elif hops:
            for caller_module, caller in self._callers(module, address):
                self.run_script(caller_module)
                if caller and definition not in self.m.entered and caller[-1] not in self.m.entered:
                    self._reach(caller_module, caller, hops - 1)
                if definition in self.m.entered:
                    break
        if definition not in self.m.entered:
            self._run_bare(module, address)

    def _callers(self, module: Module, address: Address) -> Iterator[tuple[Module, Address]]:
        project, name, top = self.m.project, address[-1].name, address[0].name
        use = re.compile(rf"(?<!def )\b{re.escape(name if name != '__call__' else top)}\b")
        found = [_address(module, row) for row in module.rows(use)]
        callers = [caller for caller in dict.fromkeys(found) if caller and caller[-1] is not address[-1]]
        yield from ((module, caller) for caller in callers[:2] if not isinstance(caller[-1], ast.ClassDef))
        importers = project.importers(module.path, top)
        for _, path in zip(range(MOST_CALLER_FILES), importers, strict=False):
            other = project.module(path)
            if other is None:
                continue
            rows = other.rows(use) or other.rows(re.compile(rf"\b{re.escape(top)}\("))
            elsewhere = list(dict.fromkeys(_address(other, row) for row in rows))
            yield from (
                (other, caller)
                for caller in elsewhere[:3]
                if not (caller and isinstance(caller[-1], ast.ClassDef))
            )

    def _run_bare(self, module: Module, address: Address) -> None:
        definition = address[-1]
        self._attempt(
            module, lambda: functions.call_bare(self.m, self._value_at(module, address), definition)
        )
        self.m.entered.add(definition)
        self._bare.add(definition)

    def _value_at(self, module: Module, address: Address) -> Value:
        """The function, bound method or class that a definition makes."""
        m, definition = self.m, address[-1]
        if len(address) > 1 and isinstance(address[-2], ast.ClassDef):
            cls = self._value_at(module, address[:-1])
            assert isinstance(cls, Class)
            if isinstance(definition, ast.ClassDef):
                return Class(m, definition, cls.scope)
            return attributes.bind(
                m, self._define(definition, cls.scope, cls), classes.specimen(m, cls), cls, definition
            )
        scope = m.scope_of(module)
        if len(address) > 1:
            homes = (
                f.scope
                for f in reversed(m.graph.frames)
                if f.function and f.function.definition is address[-2]
            )
            scope = next(homes, None) or Scope(module, scope)
        bound = scope.names.get(definition.name)
        if bound is not None and bound.node is definition:
            made = names.force(m, bound)
            if isinstance(made, Class) or functions.underlying(made) and made.node is definition:
                return made
        return (
            Class(m, definition, scope)
            if isinstance(definition, ast.ClassDef)
            else self._define(definition, scope, None)
        )

    def _define(self, definition: scopes.FunctionNode, scope: Scope, cls: Class | None) -> Value:
        """A function with its decorators, unless they would keep a call from reaching its body."""
        with self.m.beforehand(scope):
            made = functions.define(self.m, definition, scope, cls)
        function = functions.underlying(made)
        custom = any("custom_gradient" in ast.unparse(decorator) for decorator in definition.decorator_list)
        if (
            function is None
            or function.definition is not definition
            or custom
            or getattr(made, "binding", "") == "property"
        ):
            return Function(self.m, definition, scope, cls)
        return made

    def _check_loss_class(self, module: Module, address: Address) -> None:
        m, cls = self.m, self._value_at(module, address)
        assert isinstance(cls, Class)
        own = functions.underlying(classes.member(m, cls, "call"))
        if own is not None and own.definition not in m.entered:
            loss = classes.specimen(m, cls)
            if keras_training.is_loss(m, loss):
                keras_training.check_loss(m, loss, own.definition, cls.name)

    def _check_named_loss(self, name: str) -> None:
        m, module = self.m, self.module
        first, *rest = name.split(".")
        value = names.global_name(m, m.scope_of(module), first, module.tree)
        for part in (*rest, ""):
            if isinstance(value, Class):
                value = classes.specimen(m, value)
            if value is not None and part:
                value = attributes.read(m, Argument(value), part, value.node)
        if value is not None:
            function = functions.underlying(value)
            keras_training.check_loss(m, value, function.definition if function else value.node, name)


def _address(module: Module, row: int) -> Address:
    """The definitions around a line, from the outermost."""
    return tuple(
        statement for statement in module.statements_at(row) if isinstance(statement, scopes.DEFINITIONS)
    )
