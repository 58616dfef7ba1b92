"""A cache that lets go of a file's old versions, of which an editor makes one for each keystroke."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

_Code = TypeVar("_Code")
_Fact = TypeVar("_Fact")


def while_alive(function: Callable[[_Code], _Fact]) -> Callable[[_Code], _Fact]:
    """Keep what a function gives for a module or a node as long as that lives. It must not refer to it."""
    known: WeakKeyDictionary[_Code, _Fact] = WeakKeyDictionary()

    @wraps(function)
    def cached(code: _Code) -> _Fact:
        try:
            return known[code]
        except KeyError:
            fact = known[code] = function(code)
            return fact

    return cached
