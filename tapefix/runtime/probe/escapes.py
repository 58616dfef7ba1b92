"""Finds the call that is taking a tensor's value out of TensorFlow."""

from __future__ import annotations

import ast
import dis
import os
import types
from types import FrameType

from .places import calls_at
from .stacks import FRAMEWORK, Extent, Stack, extent, is_generated, package_of
from .syntax import SHAPE_ONLY, callee_name, extent_of, follow, reference

_HARMLESS = frozenset(
    {
        "__bool__",
        "__format__",
        "__str__",
        "__repr__",
        "value_text",
        "numpy_text",
        "get_check_numerics_error_message",
    }
)
_HOOKS = os.path.dirname(__file__)
_CONVERSIONS = ("float", "int", "complex", "array", "asarray", "float32", "float64")


def only_shows(frame: FrameType) -> bool:
    """Whether the function that asks for a tensor's value only prints or tests it."""
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == _HOOKS:
        frame = frame.f_back
    asker = frame.f_back
    if asker and asker.f_back and asker.f_code.co_name == "constant_value":
        # A library reads a value that happens to be known, to check it or to skip a branch.
        return bool(package_of(asker.f_code.co_filename) and package_of(asker.f_back.f_code.co_filename))
    return frame.f_code.co_name in _HARMLESS


def taker(stack: Stack, user: FrameType) -> tuple[Extent | None, str] | None:
    """The code that takes the value and the full name of what it calls, or None if it only wants a shape."""
    at = stack.frames[0]
    opcode = dis.opname[at.code.co_code[at.offset]]
    is_operator = not stack.library and opcode.startswith(("BINARY", "INPLACE", "COMPARE", "STORE_S"))
    calls = [] if is_operator else [(call, _home(call, user)) for call in calls_at(at)]
    if not calls:
        return None if is_generated(at.code) else extent(at), ""
    # Before Python 3.11 there may be several to choose from: take the innermost that could be it.
    call, home = sorted(calls, key=lambda found: _suspicion(*found))[-1]
    name, home = callee_name(call), home or stack.library
    return None if name in SHAPE_ONLY else (extent_of(call), f"{home}.{name or 'call'}" if home else "")


def _suspicion(call: ast.Call, home: str) -> float:
    name = callee_name(call)
    if name in SHAPE_ONLY:
        return 0
    if name in _CONVERSIONS:
        return 3
    if name == "numpy":
        return 1.5  # before any call of TensorFlow's on the line
    return 1 if home.partition(".")[0] in FRAMEWORK | {"builtins", ""} else 2


def _home(call: ast.Call, frame: FrameType) -> str:
    """The library module that a callee comes from, or "" if that cannot be seen."""
    path = reference(call.func)
    if not path or is_generated(frame.f_code):
        return ""
    along = list(follow(frame, frame.f_locals, path))
    if modules := [found for found in along if issubclass(type(found), types.ModuleType)]:
        return str(vars(modules[-1]).get("__name__", ""))
    if not along or type(along[-1]) is types.FunctionType:
        return ""  # a library's function shows on the stack
    owner = along[-1] if issubclass(type(along[-1]), (type, types.BuiltinFunctionType)) else type(along[-1])
    return "" if owner.__module__ == "__main__" else str(owner.__module__ or "")
