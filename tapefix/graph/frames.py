"""Scopes and call frames."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tapefix.graph.values import Context, Value
from tapefix.project import Module

if TYPE_CHECKING:
    from tapefix.graph.objects import Function


@dataclass(eq=False, slots=True)
class Scope:
    """The names of a function, or with no parent of a module.

    A module that is `running` is read from top to bottom as a script. Any other has its globals
    made one at a time, when something asks for them.
    """

    module: Module
    parent: Scope | None = None
    names: dict[object, Value] = field(default_factory=dict)
    outer: dict[str, Scope] = field(default_factory=dict)
    running: bool = False
    is_captured: bool = False  # by a closure, so that it outlives its call
    arm: object = None  # stands for the arm of a branch in which the scope began
    tried: set[str] = field(default_factory=set)
    id: int = -1  # when it was made, on the clock of values

    @property
    def top(self) -> Scope:
        """The module's own scope."""
        scope = self
        while scope.parent is not None:
            scope = scope.parent
        return scope


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a function, or a module's top level.

    `guess` names the assumption under which the call was followed, if it took one. `arguments` are
    kept for the calls outside any tape.
    """

    module: Module
    scope: Scope
    function: Function | None = None
    caller: Frame | None = None
    site: ast.AST | None = None
    receiver: Value | None = None
    guess: str = ""
    depth: int = 0
    recurses: bool = False
    arguments: tuple[Value, ...] = ()
    returned: list[Value] = field(default_factory=list)
    returned_by: Value | None = None  # the test that picks among several results
    yielded: list[Value] = field(default_factory=list)
    yield_context: Context | None = None

    def chain(self) -> Iterator[Frame]:
        """This frame and its callers."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.caller

    @property
    def called(self) -> str:
        """The full name of what the caller's code calls, which may be a library that calls this function."""
        caller, site = self.caller, self.site
        return caller.module.imported(site.func) if caller and isinstance(site, ast.Call) else ""

    @property
    def name(self) -> str:
        """The function's name, for a message."""
        return self.function.name if self.function else "top level"
