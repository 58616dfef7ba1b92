"""The places at which a library says what it does. The interpreter itself knows only Python."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Generic, NamedTuple, ParamSpec, TypeVar

from tapefix.graph.objects import Argument, Call, Class, Instance
from tapefix.graph.tapes import Tape
from tapefix.graph.values import NO_TAGS, Tags, Value
from tapefix.interpreter.machine import Machine
from tapefix.project import Module

_P = ParamSpec("_P")
_R = TypeVar("_R")
Handler = Callable[[Machine, Call], Value | None]
Block = ast.With | ast.AsyncWith
HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Register a handler of calls under canonical names. If it returns None, the mapping decides instead."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


class UnseenResult(NamedTuple):
    """What is known of the result of a call that was not followed. A `flat` one passes no gradient."""

    tags: Tags = NO_TAGS
    dtype: str | None = None
    flat: bool = False


class Hook(Generic[_P, _R]):
    """A question for the libraries. The first that does not say None answers it."""

    def __init__(self) -> None:
        self._handlers: list[Callable[_P, _R | None]] = []

    def __call__(self, handler: Callable[_P, _R | None]) -> Callable[_P, _R | None]:
        """Register a handler."""
        self._handlers.append(handler)
        return handler

    def ask(self, *arguments: _P.args, **keywords: _P.kwargs) -> _R | None:
        """The answer, if a library has one."""
        for handler in self._handlers:
            if (answer := handler(*arguments, **keywords)) is not None:
                return answer
        return None


library_call: Hook[[Machine, str, Call], Value] = Hook()
"""A call by a dotted name that has no handler of its own."""

instance_call: Hook[[Machine, Instance, Call], Value] = Hook()
"""A call of an object whose `__call__` is a library's."""

unknown_call: Hook[[Machine, Value, Call], Value] = Hook()
"""A call of an unknown object or of its method, before the project's classes are tried."""

unresolved_result: Hook[[Machine, Value, Call], UnseenResult] = Hook()
"""What a callee that is not followed gives."""

variables_held: Hook[[Machine, Value], list[Value]] = Hook()
"""The variables that an object holds."""

variables_behind: Hook[[Machine, Value, Call], list[Value]] = Hook()
"""The variables that a callee which is not followed may use."""

decorator: Hook[[Machine, Value, ast.expr], Value] = Hook()
"""A function under a decorator that is known by its spelling, or that does not give a function."""

data_attribute: Hook[[Machine, Argument, str, ast.AST], Value] = Hook()
"""An attribute of a tensor, an array, a string or an unknown value."""

object_attribute: Hook[[Machine, Value, str, ast.AST], Value] = Hook()
"""An attribute of a tape, a list or a module."""

inherited_attribute: Hook[[Machine, Instance, str, ast.AST], Value] = Hook()
"""An attribute that an instance has from a library's class."""

attribute_stored: Hook[[Machine, Value, str, Value], None] = Hook()
"""Tells of an assignment to an attribute."""

library_base: Hook[[Machine, Class, list[Value]], str] = Hook()
"""The library's class behind bases that could not be resolved."""

star_export: Hook[[str, str], bool] = Hook()
"""Whether `from module import *` binds a name."""

context_entered: Hook[[Machine, Value, Block], list[Value]] = Hook()
"""What `with` binds for a library's context manager."""

tapes_closed: Hook[[Machine, Block, frozenset[Tape]], None] = Hook()
"""Tells that the block which opened some tapes has run."""

returned: Hook[[Machine, Value, ast.expr], None] = Hook()
"""Tells of a `return` under a tape."""

opens_tape: Hook[[Module, ast.stmt | ast.expr], bool] = Hook()
"""Whether some code may open a tape."""

leads_to_tape: Hook[[Module, ast.AST], bool] = Hook()
"""Whether a function may open a tape, itself or through others of its module."""
