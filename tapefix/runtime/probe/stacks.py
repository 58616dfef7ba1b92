"""Where in the user's code something happened, read from the call stack."""

from __future__ import annotations

import itertools
import linecache
import os
import sysconfig
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

FRAMEWORK = frozenset({"tensorflow", "keras", "tf_keras"})
WHOLE_LINE = -1  # the offset of a frame that stands for a statement
WAITER = "_tapefix_waiter"  # on a replica's thread: the frame that waits for it, where its stack goes on

# Functions of the framework that give their meaning to whatever happens below them.
_APIS = {
    "predict": "predict",
    "predict_on_batch": "predict",
    "py_func_common": "numpy_function",
    "update_state": "metric",
    "_constant_eager_impl": "constant",
    "_init_from_args": "variable",
}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_SCRIPTS = sysconfig.get_path("scripts") + os.sep
_TAPEFIX = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep

_user_roots: list[str] = []
_generated: dict[str, dict[int, tuple[str, int, str]]] = {}


class Frame(NamedTuple):
    """An instruction of the user's code. Without `path`, the same code in two files would be equal."""

    code: CodeType
    offset: int
    row: int
    path: str


def instruction(code: CodeType, offset: int, row: int) -> Frame:
    """The instruction at an offset of some code."""
    return Frame(code, offset, row, code.co_filename)


class Extent(NamedTuple):
    """The rows and bytes at which an expression starts and ends."""

    start: tuple[int, int]
    end: tuple[int, int]

    def holds(self, other: Extent) -> bool:
        return self.start <= other.start and other.end <= self.end


class Stack(NamedTuple):
    """The user's frames, innermost first, and what is known of the library code that they called.

    `owner` gives the innermost Keras layer, and `in_layer` says that none of the frames is that layer's.
    """

    frames: tuple[Frame, ...] = ()
    api: str = ""
    library: str = ""
    layer: str = ""
    owner: Callable[[], Any] | None = None
    in_layer: bool = False


frames_seen: set[Frame] = set()  # of every stack that was captured


def claim(root: str) -> None:
    """Count the files under `root` as the user's even if they are installed."""
    _user_roots.append(root)
    package_of.cache_clear()


@cache
def package_of(filename: str) -> str:
    """The library that a file belongs to: "" for the user's code, "python" for plumbing."""
    if filename.startswith(tuple(_user_roots)):
        return ""
    if filename.startswith("<"):
        return "" if linecache.getlines(filename) and not filename.startswith("<string") else "python"
    if "__autograph_generated_file" in filename:
        return "" if filename in _generated else "python"
    parts = filename.split(os.sep)
    for index in range(len(parts) - 2, -1, -1):
        if parts[index] in ("site-packages", "dist-packages"):
            return parts[index + 1].removesuffix(".py")
    if filename.endswith(".pyx") or filename.startswith((_STANDARD_LIBRARY, _SCRIPTS, _TAPEFIX)):
        return "python"
    return ""


def learn_source_map(source_map: Any) -> None:
    """Take note of where the lines of a file that AutoGraph generated came from."""
    for line, source in source_map.items():
        if not package_of(source.loc.filename):
            if line.filename not in _generated:
                package_of.cache_clear()
            rows = _generated.setdefault(line.filename, {})
            rows[line.lineno] = source.loc.filename, source.loc.lineno, source.function_name or "<lambda>"


def is_generated(code: CodeType) -> bool:
    """Whether this is AutoGraph's translation of the user's code."""
    return code.co_filename in _generated


def origin(frame: Frame) -> tuple[str, int, str] | None:
    """The file, row and function of the user's that a frame runs. None for a line that AutoGraph added."""
    rows = _generated.get(frame.path)
    return (frame.path, frame.row, frame.code.co_name) if rows is None else rows.get(frame.row)


def user_frames(frame: FrameType | None) -> list[FrameType]:
    """The running frames of the user's code, from `frame` outwards."""
    return [each for each in _outwards(frame) if not package_of(each.f_code.co_filename)]


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    for each in (frame, getattr(threading.current_thread(), WAITER, None)):
        while each is not None:
            yield each
            each = each.f_back


def capture(start: FrameType | None) -> Stack:
    """A summary of the stack from `start` outwards that keeps none of its values alive."""
    frames: list[Frame] = []
    api = library = layer = ""
    owner, in_layer = None, False
    for frame in _outwards(start):
        code = frame.f_code
        package = package_of(code.co_filename)
        if not package:
            frames.append(Frame(code, frame.f_lasti, frame.f_lineno, code.co_filename))
        elif package in FRAMEWORK:
            if code.co_name == "__call__":
                if not layer and code.co_filename.endswith("layer.py"):
                    found = frame.f_locals.get("self")
                    if layer := str(getattr(found, "name", "")):
                        owner, in_layer = weakref.ref(found), not frames
            elif not frames:
                api = _APIS.get(code.co_name, api)
        elif not frames and package != "python":
            library = frame.f_globals.get("__name__", package)
    frames_seen.update(frames)
    return Stack(tuple(frames), api, library, layer, owner, in_layer)


@lru_cache(maxsize=1024)
def extent(frame: Frame) -> Extent | None:
    """An instruction's expression, where Python records them (3.11+)."""
    positions = getattr(frame.code, "co_positions", None)
    if positions is None or frame.offset == WHOLE_LINE:
        return None
    found: Any = next(itertools.islice(positions(), frame.offset // 2, None), (None,))
    if None in found or not found[0] <= frame.row <= found[1]:
        return None
    return Extent((found[0], found[2]), (found[1], found[3]))
