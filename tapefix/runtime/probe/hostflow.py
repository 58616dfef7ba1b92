"""Follows a value that has left TensorFlow through the user's statements, to see whether it comes back.

This is what tells a cut from logging. While a statement runs, its inputs are the tensors that escape in it
and the followed objects that it reads; the objects that it makes are then followed too, by identity.
"""

from __future__ import annotations

import collections
import contextlib
import traceback
import types
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from types import FrameType
from typing import Any

import numpy as np

from . import limits
from .graph import ESCAPE, STATEMENT, Node, Recording, tick
from .line_events import LineEvents
from .stacks import (
    FRAMEWORK,
    WHOLE_LINE,
    Extent,
    capture,
    extent,
    instruction,
    is_generated,
    package_of,
)
from .syntax import Statement, follow, module_at

_INERT = (int, str, bytes, type(None), np.bool_, type, range, slice, types.ModuleType)
_INERT_CALLABLES = (types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_INLINE = frozenset({"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", "<lambda>"})


_Input = tuple[Node, "Extent | None"]  # a followed value, and the code that gives it


class _Running:
    """The statement that one frame is in. `entered` are its expressions that have made tensors again."""

    def __init__(
        self,
        frame: FrameType,
        statement: Statement | None,
        loops: dict[Statement, list[_Input]],
        tapes: tuple[Recording, ...],
    ) -> None:
        self.frame, self.statement, self.loops = frame, statement, loops
        self.inputs: list[_Input] = list(loops.get(statement, ())) if statement else []
        self.entered: list[Extent] = []
        self.read: dict[int, Any] = {}  # holds the objects, so that a new one cannot take their id
        self._line, self._tapes = instruction(frame.f_code, WHOLE_LINE, frame.f_lineno), tapes

    def here(self) -> Extent | None:
        """The expression that is being evaluated."""
        return extent(instruction(self.frame.f_code, self.frame.f_lasti, self.frame.f_lineno))

    def feeding(self, expression: Extent | None = None) -> list[_Input]:
        """The inputs of one expression or of the whole statement, but for those that are tensors again."""
        done = [each for each in self.entered if not (expression and each.holds(expression))]
        return [
            (node, where)
            for node, where in dict.fromkeys(self.inputs)
            if not where or ((not expression or expression.holds(where)) and not _within(where, done))
        ]

    def result(self, expression: Extent | None = None, **facts: Any) -> Node | None:
        """The node of what the statement makes of its inputs, or of what it hands to one expression."""
        if not (inputs := self.feeding(expression)):
            return None
        callers = capture(self.frame.f_back)
        stack = callers._replace(frames=(self._line, *callers.frames), api="", library="", in_layer=False)
        nodes, spots = zip(*inputs)
        return Node(STATEMENT, nodes, stack, tapes=self._tapes, code=expression, spots=spots, **facts)

    def likely_origin(self, entering: Any) -> Node | None:
        """Before Python 3.11 only the order tells which of the statement's expressions an object is."""
        dtype = np.dtype(getattr(entering, "dtype", float) if _is_number(entering) else object)
        if dtype == np.int32:
            return None  # axes or a shape, which TensorFlow makes for itself
        escaped = [each for each in self.inputs if each[0].op == ESCAPE]
        if dtype.kind != "f" or not escaped:
            return self.result(guessed=True)
        # The first floats to come in after an escape are what was made of it.
        others, self.inputs = [each for each in self.inputs if each not in escaped], escaped
        node, self.inputs = self.result(from_escapes=True), others
        return node


class HostFlow:
    """Links values that enter TensorFlow to the escapes that they were computed from."""

    def __init__(self, fail: Callable[[Exception], None], tapes: Callable[[], tuple[Recording, ...]]) -> None:
        """`tapes` gives those that are recording. What went where none can follow is `untracked`."""
        self.blind = 0  # when statements last went by unseen, or 0
        self.untracked: collections.deque[Node] = collections.deque(maxlen=limits.SUSPECTS)
        self._fail, self._tapes = fail, tapes
        self._budget = limits.STATEMENTS
        self._values: dict[int, tuple[Callable[[], Any], Node]] = {}
        self._running: dict[int, _Running] = {}
        self._literals: set[float] = set()
        self._events = LineEvents(self._on_call, self._on_event)

    def renew(self) -> None:
        """Allow another stretch of statements to be followed."""
        self._budget = limits.STATEMENTS

    def stop(self) -> None:
        """Stop tracing, and let go of every value."""
        self._stop_tracing()
        self._values.clear()
        self.untracked.clear()
        self.blind = 0

    def escaped(self, node: Node, frame: FrameType) -> None:
        """Follow what the running statement makes of an escaped tensor."""
        if self._budget <= 0:
            self.blind = tick()
            return
        self._resume(frame)
        self._follow(frame)
        if running := self._innermost(frame):
            running.inputs.append((node, running.here() or node.facts["code"]))

    def sources_of(self, value: Any, frame: FrameType | None) -> list[Node]:
        """The followed values from which an object, about to become a tensor, was computed."""
        if not self._values and not self._running:
            return []
        self._resume(frame)
        running, leaves = self._innermost(frame), list(self._leaves(value))
        found = [node for node in map(self._node, leaves) if node]
        if running and running.inputs and leaves:
            here = running.here()
            if fresh := [leaf for leaf in leaves if not self._node(leaf) and id(leaf) not in running.read]:
                origin = running.result(here) if here else running.likely_origin(fresh[0])
                found += filter(None, [origin])
                if origin and origin.facts.get("from_escapes"):
                    self._keep(fresh[0], origin)  # TensorFlow may convert it twice
            running.entered += [here] if here and found else []
        return list(dict.fromkeys(found))

    def _follow(self, frame: FrameType | None) -> None:
        for outer, _ in traceback.walk_stack(frame) if frame else ():  # only this thread's can be traced
            if (
                not package_of(outer.f_code.co_filename)
                and _traceable(outer)
                and id(outer) not in self._running
            ):
                self._begin(outer)
                self._events.follow(outer)

    def _resume(self, frame: FrameType | None) -> None:
        if self._events.interrupted:
            self._stop_tracing()
            self.blind = tick()
            self._follow(frame)

    def _stop_tracing(self) -> None:
        self._events.stop()
        self._running.clear()

    def _on_call(self, frame: FrameType) -> bool:
        if package_of(frame.f_code.co_filename) or not _traceable(frame):
            return False
        try:
            caller = self._innermost(frame.f_back)
            code = frame.f_code
            if caller and caller.inputs and frame.f_lineno == code.co_firstlineno:  # not a resumed generator
                names = frame.f_locals
                self._adopt([names.get(name) for name in code.co_varnames], caller, caller.here())
            self._begin(frame)
        except Exception as error:
            self._fail(error)
        return True

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        running = self._running.get(id(frame))
        if running is None:
            return
        try:
            if event == "return":
                self._finish(frame, running, argument)
                del self._running[id(frame)]
                if caller := self._innermost(frame.f_back):
                    self._read(argument, caller, caller.here())
            elif event == "line" and self._statement(frame) is not running.statement:
                self._finish(frame, running)
                self._budget -= 1
                if self._budget > 0:
                    self._begin(frame, running.loops)
                else:
                    self.blind = tick()
                    self._stop_tracing()
        except Exception as error:
            self._fail(error)

    def _statement(self, frame: FrameType) -> Statement | None:
        return module_at(frame.f_code.co_filename).statements.get(frame.f_lineno)

    def _innermost(self, frame: FrameType | None) -> _Running | None:
        while frame is not None and id(frame) not in self._running:
            frame = frame.f_back
        return None if frame is None else self._running[id(frame)]

    def _begin(self, frame: FrameType, loops: dict[Statement, list[_Input]] | None = None) -> None:
        if loops is None:
            module = module_at(frame.f_code.co_filename)
            self._literals |= module.literals
            self.blind = self.blind if module.statements else tick()
        statement = self._statement(frame)
        running = self._running[id(frame)] = _Running(frame, statement, loops or {}, self._tapes())
        names = frame.f_locals
        for path, where in statement.reads if statement else ():
            *owners, value = list(follow(frame, names, path)) or [None]
            owner = next(filter(None, map(self._node, reversed(owners))), None)
            if owner is None or self._node(value):
                self._read(value, running, where)
            else:
                running.inputs.append((owner, where))

    def _read(self, value: Any, running: _Running, where: Extent | None) -> None:
        for leaf in self._leaves(value):
            running.read[id(leaf)] = leaf
            if node := self._node(leaf):
                running.inputs.append((node, where))

    def _finish(self, frame: FrameType, running: _Running, returned: Any = None) -> None:
        statement = running.statement
        if not running.inputs or statement is None:
            return
        if statement.loops:
            running.loops[statement] = running.feeding()
        names = frame.f_locals
        made = [returned]
        for path in statement.writes + statement.overwrites:
            along = list(follow(frame, names, path))
            if along and type(along[-1]) is np.ndarray and path in statement.overwrites:
                self._remember(along[-1], running)
            if len(along) == len(path):
                made.append(along[-1])
        self._adopt(made, running)
        if not statement.is_call and all(type(value) in (int, bool, type(None)) for value in made):
            self.untracked.extend(filter(None, [running.result()]))

    def _adopt(self, value: Any, running: _Running, expression: Extent | None = None) -> None:
        for leaf in self._leaves(value):
            if id(leaf) not in running.read and not self._node(leaf):
                self._remember(leaf, running, expression)

    def _remember(self, value: Any, running: _Running, expression: Extent | None = None) -> None:
        is_array = issubclass(type(value), (np.ndarray, np.generic))
        if node := running.result(expression, dtype=value.dtype.name if is_array else ""):
            self._keep(value, node)

    def _keep(self, value: Any, node: Node) -> None:
        self._values[id(value)] = (lambda: value), node
        with contextlib.suppress(TypeError):
            self._values[id(value)] = weakref.ref(value), node

    def _node(self, value: Any) -> Node | None:
        entry = self._values.get(id(value))
        return entry[1] if entry and entry[0]() is value else None

    def _leaves(self, value: Any, depth: int = limits.NESTING) -> Iterator[Any]:
        """The objects in a nest that could hold an escaped number."""
        kind: Any = type(value)
        container = next((c for c in (list, tuple, dict, collections.deque) if issubclass(kind, c)), None)
        if container is not None:
            plain: Any = container
            view = dict.values(value) if container is dict else value
            items = list(islice(iter(view) if container is dict else plain.__iter__(value), limits.ITEMS + 1))
            if len(items) > limits.ITEMS:
                items += islice(reversed(view), limits.ITEMS)
            for item in items if depth else ():
                yield from self._leaves(item, depth - 1)
        elif kind is float:
            # A literal is one object for the whole run, so it must not be taken for a result.
            if value not in self._literals:
                yield value
        elif not _is_inert(kind):
            yield value


def _is_number(value: Any) -> bool:
    return issubclass(type(value), (float, np.ndarray, np.generic))


def _within(inner: Extent, outer: list[Extent]) -> bool:
    return any(each.holds(inner) for each in outer)


@lru_cache(maxsize=1024)
def _is_inert(kind: Any) -> bool:
    """Whether objects of a type cannot carry a number that has escaped."""
    modules = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    return issubclass(kind, _INERT + _INERT_CALLABLES) or not FRAMEWORK.isdisjoint(modules)


def _traceable(frame: FrameType) -> bool:
    """Comprehensions and lambdas count as part of the statement that runs them."""
    return frame.f_code.co_name not in _INLINE and not is_generated(frame.f_code)
