"""The stretch of the user's source that a frame is running, also through AutoGraph's translation."""

from __future__ import annotations

import ast
import linecache
from typing import TypedDict

from .stacks import Extent, Frame, Stack, extent, is_generated, origin
from .syntax import callee_name, extent_of, module_at


class Place(TypedDict):
    """A stretch of a source file. Rows and columns start at 1, and columns count characters."""

    path: str
    start: tuple[int, int]
    end: tuple[int, int]
    function: str


def place_of(frame: Frame, *, whole_line: bool = False) -> Place | None:
    """The expression that a frame is evaluating, or its line if no more is known."""
    source = origin(frame)
    if source is None:
        return None
    path, row, _ = source
    exact = None if whole_line else extent(frame)
    if exact and is_generated(frame.code):
        node = _original_operator(frame, exact, path, row) or _original_call(frame, path, row)
        exact = extent_of(node) if node else None
    return place_at(frame, exact)


def place_at(frame: Frame, exact: Extent | None) -> Place | None:
    """A stretch of the user's file that a frame runs, or else the frame's line."""
    source = origin(frame)
    if source is None:
        return None
    path, row, function = source
    if exact:
        start, end = _position(path, *exact.start), _position(path, *exact.end)
    else:
        line = linecache.getline(path, row).rstrip()
        start, end = (row, len(line) - len(line.lstrip()) + 1), (row, len(line) + 1)
    return {"path": path, "start": start, "end": end, "function": function.replace("<module>", "top level")}


def stretch_of(frame: Frame) -> Place | None:
    """The expression that a frame is evaluating, or all the lines of its statement if no more is known."""
    place = place_of(frame)
    if place is None or place != place_of(frame, whole_line=True):
        return place
    statements, (row, _) = module_at(place["path"]).statements, place["start"]
    rows = [each for each, statement in statements.items() if statement is statements.get(row)] or [row]
    return {**place, "start": (min(rows), 1), "end": (max(rows) + 1, 1)}


def line_of(place: Place) -> tuple[str, int]:
    """The file and the row on which a place starts."""
    return place["path"], place["start"][0]


def places_of(stack: Stack) -> list[Place]:
    """The user's places on a stack, innermost first, one for each line."""
    places: dict[tuple[str, int], Place] = {}
    for place in filter(None, map(place_of, stack.frames)):
        places.setdefault(line_of(place), place)
    return list(places.values())


def calls_at(frame: Frame) -> list[ast.Call]:
    """The call that a frame is making or, where Python does not say which, all those on its line."""
    source = origin(frame)
    if source is None:
        return []
    path, row, _ = source
    exact = extent(frame)
    if exact is None:
        return [call for call in module_at(path).calls if call.lineno <= row <= (call.end_lineno or 0)]
    call = _original_call(frame, path, row) if is_generated(frame.code) else _ending_at(path, exact)
    return [call] if call else []


def _ending_at(path: str, exact: Extent) -> ast.Call | None:
    calls = module_at(path).calls
    return next((c for c in calls if extent_of(c).end == exact.end), None)


def _original_call(frame: Frame, path: str, row: int) -> ast.Call | None:
    """AutoGraph maps only statements, but keeps the calls of one name in a statement in their order."""
    exact = extent(frame)
    running = exact and _ending_at(frame.path, exact)
    name = _translated_name(running) if running else ""
    if not running or not name:
        return None
    module = module_at(path)
    statement = module.statements.get(row)
    theirs = [
        c for c in module.calls if module.statements.get(c.lineno) is statement and callee_name(c) == name
    ]
    generated = module_at(frame.path).calls
    ours = [c for c in generated if c.lineno == running.lineno and _translated_name(c) == name]
    for calls in (ours, theirs):
        calls.sort(key=lambda call: extent_of(call).end)
    return theirs[ours.index(running)] if len(ours) == len(theirs) else None


def _original_operator(frame: Frame, exact: Extent, path: str, row: int) -> ast.BinOp | None:
    """The same for its operators."""
    ours = [each for each in module_at(frame.path).operators if each.lineno == exact.start[0]]
    module = module_at(path)
    statement = module.statements.get(row)
    theirs = [each for each in module.operators if module.statements.get(each.lineno) is statement]
    if len(ours) != len(theirs):
        return None
    pairs = zip(sorted(ours, key=extent_of), sorted(theirs, key=extent_of))
    return next((their for our, their in pairs if extent_of(our) == exact), None)


def _translated_name(call: ast.Call) -> str:
    """The name of what a translated call calls: cos for `ag__.converted_call(ag__.ld(np).cos, ...)`."""
    if callee_name(call) != "converted_call":
        return ""
    callee = call.args[0]
    if isinstance(callee, ast.Call) and callee_name(callee) == "ld":
        callee = callee.args[0]
    return str(getattr(callee, "attr", None) or getattr(callee, "id", ""))


def _position(path: str, row: int, byte: int) -> tuple[int, int]:
    return row, len(linecache.getline(path, row).encode()[:byte].decode(errors="ignore")) + 1
