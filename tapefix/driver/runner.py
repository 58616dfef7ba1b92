"""Running the entry points of one file's examination, each once, and having their graphs judged."""

from __future__ import annotations

import ast
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tapefix import limits
from tapefix.driver import addresses, callers
from tapefix.driver.addresses import Address
from tapefix.driver.callers import Callee
from tapefix.driver.runs import Run, Runs
from tapefix.graph.frames import Frame, Scope
from tapefix.graph.objects import Instance
from tapefix.graph.tapes import Graph, Settings, Tape
from tapefix.graph.values import Context, now
from tapefix.interpreter import functions, statements
from tapefix.interpreter.control import OutOfBudget
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_training, settings, tapes
from tapefix.project import Module


class _Program(NamedTuple):
    """The state of one process. Two scripts share none, even where they import the same module."""

    scopes: dict[Module, Scope]
    settings: Settings
    states: dict[type, object]


class Runner:
    """Runs code for one module. A whole graph is judged at the end, and an abridged one piece by piece.

    `known` has the entry points that were run for other files, and gets those that are run here. `made` and
    `borrowed` are the runs that the graph holds, and those that it leaves out as they have been judged.
    `entered`, `opened` and `suppliers` sum up both, as `Run` describes. `wanted` are the module's definitions
    that are to be checked, and `closures` those of them that are inside a function.
    """

    def __init__(self, m: Machine, known: Runs, judge: Callable[[Graph], None]) -> None:
        self.m, self.project, self.module = m, m.project, m.frame.module
        self.made: list[Run] = []
        self.borrowed: dict[Run, None] = {}
        self.entered: dict[ast.AST, set[tuple[ast.AST, ...]]] = {}
        self.opened: dict[ast.AST, bool] = {}
        self.suppliers: list[Callee] = []
        self.wanted: set[ast.AST] = set()
        self.closures: list[Address] = []
        self._known, self._judge = known, judge
        self._elsewhere = Settings()
        self._programs: dict[Module, _Program] = {}
        self._started: set[ast.AST] = set()
        self._handed_over, self._collections = now(), gc.get_count()[1]

    def has_reached(self, definition: ast.AST) -> bool:
        """Whether a function has been run, or has been tried as an entry point."""
        return definition in self.entered or definition in self._started

    def run_users(self) -> None:
        """Run each script that may use the module, since each may bring another model or loss."""
        project = self.project
        for script in filter(None, map(project.module, project.scripts_using(self.module.path))):
            self.run_script(script)
        # What no script was seen to run may run under the settings of any.
        users = project.imports.users(self.module.path)
        eager = any(path in users for path in settings.stopping_tracing(project, self.module.path))
        behaviour = any(run.has_numpy_behaviour for run in (*self.made, *self.borrowed))
        self._elsewhere = Settings(eager, numpy_behaviour=behaviour)

    def run_bare(self, module: Module, address: Address) -> None:
        """Call a function with arguments that may be anything."""
        m, definition = self.m, address[-1]
        if self._is_new(module, definition):
            self._known[definition] = self.run(
                module,
                definition,
                lambda: functions.call_bare(m, addresses.value_at(m, module, address), definition),
            )

    def run(self, module: Module, place: ast.AST, code: Callable[[], object]) -> Run:
        """Run code with the globals and settings of its own script, or else of the checked module."""
        home = module if module.tree in self._started else self.module
        if home not in self._programs:  # what came of its run has served so far
            self._interpret_script(home, keeps=True)
        program = self._programs[home]
        # What one entry point switches must not reach the next, whose findings would depend on the order.
        self._programs[home] = program._replace(settings=replace(program.settings))
        with self._running() as run:
            self._attempt(module, place, code)
        self._programs[home] = program
        return run

    def run_script(self, module: Module) -> None:
        """Run a module from top to bottom, as `python module.py` would."""
        if self._is_new(module, module.tree):
            self._interpret_script(module, keeps=module is self.module)

    def finish(self) -> None:
        """Have the rest judged."""
        m = self.m
        tapes.ask_unasked(m, {place for place, asked in self.opened.items() if asked})
        if m.graph.escapes or m.graph.conversions:
            homes = {self.module.path, *(tape.frame.module.path for tape in m.graph.tapes)}
            m.graph.other_floats = settings.changes_floats(self.project, homes, set(self.project.touched))
        self._judge(m.graph)

    def _hand_over(self) -> None:
        """Have what there is of an abridged graph judged, but for the tapes that may yet be asked."""
        graph, self._handed_over = self.m.graph, now()
        waiting = [tape for tape in graph.tapes if tape.results and not self.opened.get(tape.node)]
        self.m.graph = Graph(tapes=waiting, is_abridged=True)
        self._judge(graph)
        del graph
        # A graph is full of cycles. It is in the youngest generation, unless Python has collected that since.
        gc.collect(int(gc.get_count()[1] != self._collections))
        self._collections = gc.get_count()[1]

    def _attempt(
        self, module: Module, place: ast.AST, run: Callable[[], object], finish: bool = True
    ) -> None:
        """Run some code within its budget; with `finish`, also train the models that it compiled."""
        m = self.m
        m.scopes, m.settings, m.states = self._programs.get(module) or self._programs[self.module]
        entry = m.frame = Frame(module, m.scope_of(module))
        if module not in self._programs or module is self.module:
            m.settings.eager |= self._elsewhere.eager
            m.settings.numpy_behaviour |= self._elsewhere.numpy_behaviour
        m.journal, m.visits, m.steps, m.guess = None, {}, limits.STATEMENTS, ""
        start = now()
        try:
            run()
            if finish:
                keras_training.fit_unfitted(m)
                m.context = Context()
        except (OutOfBudget, RecursionError):
            m.note_exhausted()
            if not m.context.recording:
                m.graph.exhausted.append((place, entry))
            m.context = Context()
            # What was cut short is started again, unless it would only run out in the same way.
            halfway = (start + now()) // 2
            for frame in m.latest.chain():
                if frame.function and frame.scope.id > halfway:
                    m.calls_of.pop(frame.function.definition, None)

    @contextmanager
    def _running(self) -> Iterator[Run]:
        """Note what comes of one entry point."""
        m, project = self.m, self.project
        run, before = Run(project.touched, project.asked, now()), len(m.graph.tapes)
        exhausted = len(m.graph.exhausted)
        yield run
        self._complete(run, m.graph.tapes[before:], m.graph.exhausted[exhausted:])
        m.end_entry()
        self.made.append(run)
        self._take(run)
        if m.graph.is_abridged and now() - self._handed_over > limits.UNABRIDGED_VALUES:
            self._hand_over()

    def _complete(self, run: Run, opened: list[Tape], exhausted: list[tuple[ast.AST, Frame]]) -> None:
        m = self.m
        for definition, frames in m.calls_of.items():
            owners = {each.receiver.cls for each in frames if isinstance(each.receiver, Instance)}
            run.entered[definition] = {
                tuple(base.node for base in cls.order or [cls]) for cls in owners if cls
            }
        run.tapes = {tape.node: False for tape in opened} | {tape.node: True for tape in opened if tape.asked}
        for tape, callee in callers.suppliers(m, opened):
            run.suppliers.setdefault(tape.frame.module, {})[callee] = None
        run.exhausted = [frame.module.source.span(node) for node, frame in exhausted]
        run.has_numpy_behaviour, run.size = m.settings.numpy_behaviour, now() - run.started

    def _take(self, run: Run) -> None:
        for definition, lineages in run.entered.items():
            self.entered.setdefault(definition, set()).update(lineages)
        for place, asked in run.tapes.items():
            self.opened[place] = asked or self.opened.get(place, False)
        self.suppliers += run.suppliers.get(self.module, ())

    def _interpret_script(self, module: Module, keeps: bool) -> None:
        """Unless it `keeps` its objects, a large script lets go of them, and is run again if need be."""
        m, project = self.m, self.project
        before, project.touched = project.touched, {module.path: module.source}
        switches = Settings(settings.runs_eagerly(project, module.path))
        self._programs[module] = _Program({module: Scope(module, running=True)}, switches, {})
        with self._running() as run:
            self._known[module.tree] = run
            for statement in module.tree.body:
                # Each statement has its own budget, and one that raises does not hide the rest.
                self._attempt(module, statement, partial(statements.run_block, m, [statement]), False)
            for statement in module.tree.body[-1:]:
                self._attempt(module, statement, lambda: None)
            if not keeps and m.graph.is_abridged and now() - run.started > limits.UNABRIDGED_VALUES:
                del self._programs[module]
                uncalled = {each[-2] for each in self.closures if each[-1] not in m.calls_of}
                m.forget_program(run.started, uncalled)
        before.update(project.touched)
        project.touched = before

    def _is_new(self, module: Module, entry: ast.AST) -> bool:
        """Whether an entry point has to be run. Its run for another file may serve, if that has a `coverage`.

        It serves in any case if it never came to the code that is checked here.
        """
        if entry in self._started:
            return False
        self._started.add(entry)
        run = self._known.get(entry)
        if run is None or (module is self.module and entry is not module.tree):
            return True
        if module is self.module or not self.wanted.isdisjoint(run.entered):
            # A closure that the run made and did not call is run next, and needs the run's values.
            left = (each for each in self.closures if each[-2] in run.entered and each[-1] not in run.entered)
            if run.coverage is None or any(left) or not self.m.abridge():
                return True
            self.borrowed[run] = None
        self.project.touched.update(run.touched)
        self.project.asked.update(run.asked)
        self._take(run)
        return False
