"""Who uses a definition: the functions that mention it, its subclasses, and who hands a tape its code."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from tapefix.driver import addresses
from tapefix.driver.addresses import Address
from tapefix.graph.frames import Frame
from tapefix.graph.objects import Class, Instance
from tapefix.graph.tapes import Tape
from tapefix.graph.values import Value
from tapefix.interpreter import containers
from tapefix.interpreter.machine import Machine
from tapefix.project import Module, Project


class Callee(NamedTuple):
    """A top-level definition of a module, and the name by which it or its method is called."""

    module: Module
    top: str
    name: str

    @classmethod
    def of(cls, module: Module, top: str, name: str) -> Callee:
        """A function or a method. One that Python calls by itself goes by the name of its class."""
        return cls(module, top, top if name in ("__call__", "__init__") else name)


def importers(project: Project, module: Module, name: str) -> Iterator[Module]:
    """The other modules that may take a name from one."""
    return filter(None, map(project.module, project.importers(module.path, name)))


def of(project: Project, callee: Callee) -> Iterator[tuple[Module, Address]]:
    """The functions that may call something, and with an empty address the top levels of other modules."""
    home, top, name = callee
    yield from ((home, caller) for caller in addresses.using(home, name))
    for other in importers(project, home, top):
        mentions = other.references(top)
        if mentions and all(_is_namesake(project, other, each, callee) for each in mentions):
            continue
        if () in addresses.around(other, mentions):
            yield other, ()
        yield from ((other, each) for each in addresses.using(other, name) or addresses.using(other, top))


def _is_namesake(project: Project, module: Module, code: ast.expr, callee: Callee) -> bool:
    """Whether some code takes a name from another module, which has a definition of its own for it."""
    stem = module.dotted(code).rpartition(".")[0].rpartition(".")[2]
    paths = [path for path in project.imports.targets(module.path) if path.stem == stem]
    origin = project.module(paths[0]) if len(paths) == 1 and paths[0] != callee.module.path else None
    if origin is None or callee.module.path in project.imports.targets(origin.path):
        return False
    makers = origin.bindings.get(callee.top, [])
    return bool(makers) and all(isinstance(each, (ast.FunctionDef, ast.ClassDef)) for each in makers)


def subclasses(project: Project, module: Module, base: ast.AST) -> list[tuple[Module, ast.ClassDef]]:
    """The top-level classes that seem to derive from one, directly or not."""
    found = [(module, base)] if isinstance(base, ast.ClassDef) else []
    for home, parent in found:
        for user in (home, *importers(project, home, parent.name)):
            holders = (next(user.ancestors(node)) for node in user.references(parent.name))
            children = (each for each in holders if isinstance(each, ast.ClassDef) and each in user.tree.body)
            found += [(user, child) for child in children if (user, child) not in found]
    return found[1:]


def suppliers(m: Machine, tapes: list[Tape]) -> Iterator[tuple[Tape, Callee]]:
    """The functions and classes on the way to some tapes that were handed code which a tape then ran."""
    called = _with_owners(m.called_under_tape)
    for tape in tapes:
        users: dict[Value | None, Class] = {}  # for each object, the class whose method leads to the tape
        for frame in tape.frame.chain():
            if frame.function and frame.function.cls:
                users.setdefault(frame.receiver, frame.function.cls)
            held = (each.initialiser for each in frame.arguments if isinstance(each, Instance))
            for each in (frame, *filter(None, held)):
                if _hands_down(each, called) and (callee := _callee(each, users.get(each.receiver))):
                    yield tape, callee


def _hands_down(frame: Frame, called: set[Value]) -> bool:
    given = frame.arguments[1:] if frame.function and frame.function.cls else frame.arguments
    return not called.isdisjoint(leaf for each in given for leaf in containers.leaves(each))


def _callee(frame: Frame, user: Class | None) -> Callee | None:
    function = frame.function
    if function is None or function.scope.parent is not None or isinstance(function.definition, ast.Lambda):
        return None
    cls = function.cls
    # A method that is inherited leads to a subclass's tape only on that subclass, and not on its siblings.
    if cls and user and isinstance(frame.receiver, Instance) and cls in (user.order or ()):
        cls = user
    home = cls.scope.module if cls else frame.module
    return Callee.of(home, cls.name if cls else function.name, function.name)


def _with_owners(callees: set[Value]) -> set[Value]:
    """Some callees, and the objects that they were taken from."""
    found: set[Value] = set()
    for callee in callees:
        value: Value | None = callee
        while value is not None and value not in found:
            found.add(value)
            value = value.owner
    return found
