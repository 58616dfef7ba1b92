"""Where interpretation starts, so that every tape is reached with everything that any caller brings to it."""

from __future__ import annotations

import ast
from functools import partial

from tapefix import limits
from tapefix.driver import addresses, callers
from tapefix.driver.addresses import Address
from tapefix.driver.callers import Callee
from tapefix.driver.runner import Runner
from tapefix.graph.objects import Argument, Class
from tapefix.graph.values import Value
from tapefix.interpreter import attributes, classes, functions
from tapefix.libraries import keras_names, keras_parts, keras_training, settings, sites
from tapefix.project import Module, scopes


class Explorer:
    """Has a module interpreted, and whatever else it takes to reach its tapes."""

    def __init__(self, runner: Runner) -> None:
        self.m, self.project, self.module, self._runner = runner.m, runner.project, runner.module, runner
        self._widened: set[Callee] = set()

    def explore(self, losses: list[str]) -> None:
        """Have every tape in the module judged, and the functions in it named as losses."""
        runner, module = self._runner, self.module
        places = addresses.around(module, sites.of(module))
        parts = [*keras_parts.classes_in(module), *(each for _, each in keras_names.registered(module))]
        if not (places or parts or losses):
            return
        runner.wanted.update(definition for address in places for definition in address)
        runner.wanted.update(scopes.functions_in(module.tree) if parts else ())
        runner.closures = [address for address in places if addresses.closure_in(address) is not None]
        runner.run_script(module)
        if any(places) or parts:
            runner.run_users()
        for address in filter(None, places):
            if not isinstance(address[-1], ast.ClassDef):
                self._run_tape_holder(address)
        # The list grows, so this goes on to whoever hands down code for a tape to run, however far up.
        for callee in runner.suppliers:
            self._run_callers(callee)
        self._run_passed_over()
        for part in dict.fromkeys(parts):
            for home, each in ((module, part), *callers.subclasses(self.project, module, part)):
                runner.run(home, each, partial(self._check_part, home, each))
        for name in losses:
            place = module.bindings[name.partition(".")[0]][0]
            runner.run(module, place, partial(self._check_named_loss, name))
        runner.finish()

    def _run_tape_holder(self, address: Address) -> None:
        """Have a function with a tape run by all its callers, and a method on all its subclasses."""
        runner, module = self._runner, self.module
        if addresses.closure_in(address) is None:
            self._run_callers(Callee.of(module, address[0].name, address[-1].name))
        self._reach(module, address, limits.CALLERS_FOR_CONTEXT)
        if len(address) == 2 and isinstance(address[0], ast.ClassDef):
            for home, child in callers.subclasses(self.project, module, address[0]):
                if all(lineage[0] is not child for lineage in runner.entered.get(address[1], ())):
                    runner.run(home, child, partial(self._run_inherited, home, child, address[1]))

    def _reach(self, module: Module, address: Address, hops: int) -> None:
        """Have a function interpreted, through one of its callers if it has any."""
        if not address:
            self._runner.run_script(module)
            return
        definition, entered = address[-1], self._runner.entered
        if self._runner.has_reached(definition):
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
            self._runner.run_script(module)
        if definition not in entered:
            self._runner.run_bare(module, address)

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
        """Run a base class's tape on a subclass, as that may bring the loss."""
        m, name = self.m, getattr(method, "name", "")
        cls = addresses.value_at(m, module, (child,))
        if not isinstance(cls, Class):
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
        calls = module.calls(*module.spellings("GradientTape"))
        unopened = (call for call in calls if call not in self._runner.opened)
        for address in addresses.around(module, unopened):
            if address and not isinstance(address[-1], ast.ClassDef):
                self._runner.run_bare(module, address)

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
            return method in self._runner.entered
        return any(part.node in lineage for lineage in self._runner.entered.get(method, ()))

    def _check_named_loss(self, name: str) -> None:
        value = addresses.named(self.m, self.module, name)
        if value is not None:
            function = functions.underlying(value)
            keras_training.check_loss(self.m, value, function.definition if function else value.node, name)
