"""The operations behind one gradient, with their values, and an eager tape's journal of them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from . import limits
from .patches import Patches, internal
from .recorder import original_inputs
from .stacks import Stack, capture

READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd"})


class Operation(NamedTuple):
    """An operation as it ran.

    `attributes` is None if it cannot be differentiated by its name. `backward` is its own gradient function,
    and `graph` its body if it is the call of a `tf.function`. `arguments` are those of its Python wrapper.
    """

    name: str
    attributes: tuple[Any, ...] | None
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    stack: Stack
    backward: Callable[..., Any] | None = None
    graph: Any = None
    arguments: dict[str, Any] | None = None

    def given(self) -> Sequence[Any]:
        """The inputs as the caller gave them, which tells a variable that was read on the way."""
        originals = original_inputs(self.name, self.arguments) if self.arguments else []
        return originals if len(originals) == len(self.inputs) else self.inputs


class Journal:
    """What ran while one eager tape recorded. It lives and dies with the tape."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._allowance = limits.UNTRACKED_ELEMENTS

    def add(self, operation: Operation, untracked: int) -> None:
        """Keep an operation, whose outputs have `untracked` elements that the tape does not hold."""
        if untracked <= self._allowance and len(self.operations) < limits.OPERATIONS:
            self._allowance -= untracked
            self.operations.append(operation)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.journals: tuple[Journal, ...] = ()
        self.paused = False
        self.patches = Patches()


class Journals:
    """Writes to the journals of each thread's open tapes. Outside them it has no hook on operations."""

    def __init__(self, fail: Callable[[Exception], None]) -> None:
        self.thread = _Thread()
        self._fail = fail
        self._tracked = internal("eager.record:should_record_backprop")
        self._eager = internal("framework.ops:EagerTensor")

    def open(self, journal: Journal) -> None:
        """Start or resume writing to a journal."""
        self.thread.journals += (journal,)
        self.thread.patches.on_ops(self._on_op)

    def close(self, journal: Journal | None = None) -> None:
        """Stop writing to a journal, or to all of this thread's."""
        self.thread.journals = tuple(each for each in self.thread.journals if journal not in (each, None))
        if not self.thread.journals:
            self.thread.patches.undo()

    @property
    def writing(self) -> bool:
        """Whether this thread's operations are wanted."""
        return bool(self.thread.journals) and not self.thread.paused

    def add(self, operation: Operation) -> None:
        """Write an operation down, unless it is only being traced."""
        outputs = operation.outputs
        if outputs and all(type(each) is self._eager for each in outputs) and operation.name != "VarHandleOp":
            held = operation.name == "ReadVariableOp" or self._tracked(list(operation.inputs))
            untracked = 0 if held else sum(each._num_elements() for each in outputs)
            for journal in self.thread.journals:
                journal.add(operation, untracked)

    def _on_op(
        self, op: str, inputs: Any, attributes: Any, outputs: Any, graph: Any, frame: FrameType
    ) -> None:
        if graph is None and self.writing and not op.startswith("__"):  # a function is written by its caller
            try:
                wrapper = ".gen_" in frame.f_globals.get("__name__", "")
                arguments = dict(frame.f_locals) if wrapper and op not in READS else None
                stack = capture(frame)
                self.add(
                    Operation(op, tuple(attributes or ()), inputs, outputs, stack, None, None, arguments)
                )
            except Exception as error:
                self._fail(error)
