"""The few library calls whose meaning is code, because they take or make functions and objects."""

from __future__ import annotations

from collections.abc import Callable

from tapefix.flow.machine import Machine
from tapefix.flow.objects import Call
from tapefix.flow.values import Value

Handler = Callable[[Machine, Call], Value | None]
HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Register a handler under canonical names. If it returns None, the mapping decides instead."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register
