"""Where interpretation starts, so that every tape is reached with everything that any caller brings to it."""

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
from tapefix.graph.objects import Argument, Class, Instance
from tapefix.graph.tapes import Graph, Settings
from tapefix.graph.values import Context, Value, now
from tapefix.interpreter import attributes, classes, functions, statements
from tapefix.interpreter.control import OutOfBudget
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_names, keras_parts, keras_training, settings, sites, tapes
from tapefix.mapping import Table
from tapefix.project import Module, Project, scopes


class _Program(NamedTuple):
    """The state of one process. Two scripts share none, even where they import the same module."""

    scopes: dict[Module, Scope]
    settings: Settings
    states: dict[type, object]


class Explorer:
    """Interprets a module, and whatever else it takes to reach its tapes.

    `known` has the entry points that were run for other files, and gets those that are run here. `made` and
    `borrowed` are the runs that the graph holds, and those that it leaves out as they had no finding.
    """

    def __init__(self, project: Project, table: Table, module: Module, known: Runs, abridges: bool) -> None:
        self.module = module
        self.project = project
        self.m = Machine(project, table, module, abridges)
        self.made: list[Run] = []
        self.borrowed: dict[Run, None] = {}
        self._known = known
        self._elsewhere = Settings()
        self._programs: dict[Module, _Program] = {}
        self._started: set[ast.AST] = set()
        self._entered: dict[ast.AST, set[tuple[ast.AST, ...]]] = {}
        self._opened: dict[ast.AST, bool] = {}
        self._suppliers: list[Callee] = []
        self._widened: set[Callee] = set()
        self._wanted: set[ast.AST] = set()
        self._closures: list[Address] = []
        self._judge: Callable[[Graph], None]
        self._handed_over = now()

    def explore(self, losses: list[str], judge: Callable[[Graph], None]) -> None:
        """Have every tape in the module judged, and the functions in it named as losses.

        A whole graph is handed over at the end, and an abridged one piece by piece.
        """
        m, module, self._judge = self.m, self.module, judge
        places = addresses.around(module, sites.of(module))
        parts = [*keras_parts.classes_in(module), *(each for _, each in keras_names.registered(module))]
        if not (places or parts or losses):
            return
        self._wanted.update(definition for address in places for definition in address)
        self._wanted.update(scopes.functions_in(module.tree) if parts else ())
        self._closures = [address for address in places if addresses.closure_in(address) is not None]
        self._run_script(module)
        if any(places) or parts:
            self._run_users()
        for address in filter(None, places):
            if isinstance(address[-1], ast.ClassDef):
                continue
            if addresses.closure_in(address) is None:
                self._run_callers(Callee.of(module, address[0].name, address[-1].name))
            self._reach(module, address, limits.CALLERS_FOR_CONTEXT)
            if len(address) == 2 and isinstance(address[0], ast.ClassDef):
                for home, child in callers.subclasses(self.project, module, address[0]):
                    self._run(home, child, partial(self._run_inherited, home, child, address[1]))
        # The list grows, so this goes on to whoever hands down code for a tape to run, however far up.
        for callee in self._suppliers:
            self._run_callers(callee)
        self._run_passed_over()
        for part in dict.fromkeys(parts):
            for home, each in ((module, part), *callers.subclasses(self.project, module, part)):
                self._run(home, each, partial(self._check_part, home, each))
        for name in losses:
            place = module.bindings[name.partition(".")[0]][0]
            self._run(module, place, partial(self._check_named_loss, name))
        tapes.ask_unasked(m, {place for place, asked in self._opened.items() if asked})
        if m.graph.escapes or m.graph.conversions:
            homes = {module.path, *(tape.frame.module.path for tape in m.graph.tapes)}
            m.graph.other_floats = settings.changes_floats(self.project, homes, set(self.project.touched))
        judge(m.graph)

    def _hand_over(self) -> None:
        """Have what there is of an abridged graph judged, but for the tapes that may yet be asked."""
        graph, self._handed_over = self.m.graph, now()
        waiting = [tape for tape in graph.tapes if tape.results and not self._opened.get(tape.node)]
        self.m.graph = Graph(tapes=waiting, is_abridged=True)
        self._judge(graph)
        del graph
        gc.collect(0)  # a graph is full of cycles, and the collector is otherwise kept quiet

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
            # What was cut short is started again, from nearer the tape.
            for frame in m.latest.chain():
                m.calls_of.pop(frame.function.definition if frame.function else place, None)

    @contextmanager
    def _running(self) -> Iterator[Run]:
        """Note what comes of one entry point."""
        m, project = self.m, self.project
        run, before = Run(project.touched, project.asked, now()), len(m.graph.tapes)
        exhausted = len(m.graph.exhausted)
        yield run
        for definition, frames in m.calls_of.items():
            owners = {each.receiver.cls for each in frames if isinstance(each.receiver, Instance)}
            run.entered[definition] = {
                tuple(base.node for base in cls.order or [cls]) for cls in owners if cls
            }
        opened = m.graph.tapes[before:]
        run.tapes = {tape.node: False for tape in opened} | {tape.node: True for tape in opened if tape.asked}
        for tape, callee in callers.suppliers(m, opened):
            run.suppliers.setdefault(tape.frame.module, {})[callee] = None
        run.exhausted = [frame.module.source.span(node) for node, frame in m.graph.exhausted[exhausted:]]
        run.has_numpy_behaviour, run.size = m.settings.numpy_behaviour, now() - run.started
        m.end_entry()
        self.made.append(run)
        self._take(run)
        if m.graph.is_abridged and now() - self._handed_over > limits.UNABRIDGED_VALUES:
            self._hand_over()

    def _take(self, run: Run) -> None:
        for definition, lineages in run.entered.items():
            self._entered.setdefault(definition, set()).update(lineages)
        for place, asked in run.tapes.items():
            self._opened[place] = asked or self._opened.get(place, False)
        self._suppliers += run.suppliers.get(self.module, ())

    def _run(self, module: Module, place: ast.AST, code: Callable[[], object]) -> Run:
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

    def _run_script(self, module: Module) -> None:
        """Run a module from top to bottom, as `python module.py` would."""
        if self._is_new(module, module.tree):
            self._interpret_script(module, keeps=module is self.module)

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
                m.scopes, m.settings, m.states = {}, m.settings, {}
                m.frame = m.latest = Frame(module, Scope(module))
        before.update(project.touched)
        project.touched = before

    def _is_new(self, module: Module, entry: ast.AST) -> bool:
        """Whether an entry point has to be run. Its run for another file may serve, if that had no finding.

        It serves in any case if it never came to the code that is checked here.
        """
        if entry in self._started:
            return False
        self._started.add(entry)
        run = self._known.get(entry)
        if run is None or (module is self.module and entry is not module.tree):
            return True
        if module is self.module or not self._wanted.isdisjoint(run.entered):
            # A closure that the run made and did not call is run next, and needs the run's values.
            left = (
                each for each in self._closures if each[-2] in run.entered and each[-1] not in run.entered
            )
            if run.coverage is None or any(left) or not self.m.abridge():
                return True
            self.borrowed[run] = None
        self.project.touched.update(run.touched)
        self.project.asked.update(run.asked)
        self._take(run)
        return False

    def _run_users(self) -> None:
        """Run each script that may use the module, since each may bring another model or loss."""
        project = self.project
        for script in filter(None, map(project.module, project.scripts_using(self.module.path))):
            self._run_script(script)
        # What no script was seen to run may run under the settings of any.
        users = project.imports.users(self.module.path)
        eager = any(path in users for path in settings.stopping_tracing(project, self.module.path))
        behaviour = any(run.has_numpy_behaviour for run in (*self.made, *self.borrowed))
        self._elsewhere = Settings(eager, numpy_behaviour=behaviour)

    def _run_bare(self, module: Module, address: Address) -> None:
        m, definition = self.m, address[-1]
        if self._is_new(module, definition):
            self._known[definition] = self._run(
                module,
                definition,
                lambda: functions.call_bare(m, addresses.value_at(m, module, address), definition),
            )

    def _reach(self, module: Module, address: Address, hops: int) -> None:
        """Have a function interpreted, through one of its callers if it has any."""
        if not address:
            self._run_script(module)
            return
        definition, entered = address[-1], self._entered
        if definition in entered or definition in self._started:
            return
        closure = addresses.closure_in(address)
        if closure is not None:
            self._reach(module, address[: closure + 1], hops)
        callee = Callee.of(module, address[0].name, address[-1].name)
        for home, caller in callers.of(self.project, callee) if hops and closure is None else ():
            if caller != address:
                self._reach(home, caller, hops - 1)
            if definition in entered:
                return
        if definition not in entered and self._is_main(module, address):
            self._run_script(module)
        if definition not in entered:
            self._run_bare(module, address)

    def _is_main(self, module: Module, address: Address) -> bool:
        """Whether a script's top level names a function, so that one run may serve for both."""
        mentions = module.references(address[0].name) if len(address) == 1 else ()
        return () in addresses.around(module, mentions) and self.project.is_script(module.path)

    def _run_callers(self, callee: Callee) -> None:
        """Have every function that mentions a definition interpreted."""
        if callee not in self._widened:
            self._widened.add(callee)
            for home, caller in callers.of(self.project, callee):
                if not (home is callee.module and caller[-1].name == callee.name):
                    self._reach(home, caller, limits.CALLERS_FOR_CONTEXT - 1)

    def _run_inherited(self, module: Module, child: ast.ClassDef, method: ast.AST) -> None:
        """Run a base class's tape on a subclass that was not seen to, as that may bring the loss."""
        m, name = self.m, getattr(method, "name", "")
        cls = addresses.value_at(m, module, (child,))
        if not isinstance(cls, Class) or any(each[0] is child for each in self._entered.get(method, ())):
            return
        function = functions.underlying(classes.member(m, cls, name))
        if function is not None and function.node is method:
            bound = attributes.read(m, Argument(classes.bare_instance(m, cls)), name, method)
            before = len(m.graph.tapes)
            try:
                functions.call_bare(m, bound, method)
            finally:
                for tape in m.graph.tapes[before:]:
                    tape.supposed = True

    def _run_passed_over(self) -> None:
        """Run bare each function that, with the arguments of its callers, never came to its tape."""
        module = self.module
        unopened = (call for call in module.calls("GradientTape") if call not in self._opened)
        for address in addresses.around(module, unopened):
            if address and not isinstance(address[-1], ast.ClassDef):
                self._run_bare(module, address)

    def _check_part(self, module: Module, definition: ast.FunctionDef | ast.ClassDef) -> None:
        """Check a loss, a metric or their like, if nothing was seen to run it."""
        m = self.m
        part = addresses.value_at(m, module, (definition,))
        function = keras_parts.entry_point(m, part)
        if function is None or self._has_run(part, function.definition):
            return
        users = (module, *callers.importers(self.project, module, definition.name))
        # Code that names one may well call it eagerly, where NumPy harms nothing but a gradient.
        if keras_parts.is_loss(m, part) or not any(user.references(definition.name) for user in users):
            if settings.keras_traces(self.project, module.path):
                with m.tracing(definition, by_keras=True):
                    keras_parts.check(m, part)
            elif keras_parts.is_loss(m, part):
                keras_parts.check(m, part)

    def _has_run(self, part: Value, method: ast.AST) -> bool:
        if not isinstance(part, Class):
            return method in self._entered
        return any(part.node in lineage for lineage in self._entered.get(method, ()))

    def _check_named_loss(self, name: str) -> None:
        value = addresses.named(self.m, self.module, name)
        if value is not None:
            function = functions.underlying(value)
            keras_training.check_loss(self.m, value, function.definition if function else value.node, name)
