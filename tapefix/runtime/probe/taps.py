"""Brings the norms of a traced gradient out of its graph at each step, and on demand all that it rests on.

A plain graph calls back into Python, unless a ring takes the step. One that XLA compiles cannot, so it leaves
the norms in a variable, and its caller does the rest with the arguments and with the weights as they were
before the call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .operations import READS
from .patches import internal
from .ring import Ring
from .series import measure, squares_of
from .snapshots import Question
from .unrolling import BOUND, NESTING, Unrolling, is_given, is_variable, outermost, read_variable, upwards

_TAPS = "_tapefix_taps"  # on a compiled graph


def is_compiled(graph: Any) -> bool:
    """Whether XLA compiles what is added to a graph."""
    return graph is not None and bool(internal("ops.control_flow_util:GraphOrParentsInXlaContext")(graph))


def _can_pass(tensor: Any) -> bool:
    return tensor.dtype.name not in ("resource", "variant")


def _is_leaf(op: Any) -> bool:
    """Whether an operation's outputs must be brought out, as it has an effect or opens a list or a batch."""
    opens = any(each.dtype.name == "variant" and is_given(each.op) for each in op.inputs)
    return is_given(op) or (opens and op.type not in NESTING)


class Tap:
    """One traced gradient. `step` gets its norms, and if it says True, `look` gets the means to ask why."""

    def __init__(
        self,
        question: Question,
        step: Callable[[Any], bool],
        look: Callable[[Callable[[], Question]], None],
    ) -> None:
        self._question, self._step, self._look = question, step, look
        self._norms: Any = None
        self._handles: list[Any] = []
        self._graph = internal("framework.ops:get_default_graph")()
        # What the values that are found again must lead to: the targets, and the gradients given for them.
        self._roots = [*question.targets, *(seed for seed in question.seeds if seed is not None)]

    def attach(self, gradients: list[Any], ring: Ring | None) -> None:
        """Add to the graph that is being traced. With a ring, `step` gets only the steps that it leaves."""
        compiled = is_compiled(self._graph)
        ops = list(upwards(self._roots, lambda op: () if _is_leaf(op) else op.inputs))
        for op in (op for op in ops if op.type in READS):
            outermost(op.inputs[0])  # while the graph still knows
        readers = [op for op in ops if op.type in NESTING or (compiled and op.type in READS)]
        traced = {id(each): each for op in readers for each in op.inputs if is_variable(each)}
        if not compiled:
            given = [each for op in ops if _is_leaf(op) or op.type in NESTING for each in op.outputs]
            used = {id(each) for op in ops for each in op.inputs} | set(map(id, self._roots))
            leaves = [each for each in given if id(each) in used and _can_pass(each)]
            self._handles = [outermost(each) for each in traced.values()]

            def emit() -> Any:
                reads = traced.values()
                return self._emit(measure(gradients), leaves, leaves, lambda: [*map(read_variable, reads)])

            if ring:
                _unless(ring.write(squares_of(gradients)), emit)
            else:
                emit()
            return
        measured = measure(gradients)
        self._handles = [h for h in map(outermost, traced.values()) if not hasattr(h, "_op")]
        with internal("framework.ops:init_scope")():
            variable = internal("ops.resource_variable_ops:ResourceVariable")
            self._norms = variable(np.full(measured.shape, -1, "float32"), trainable=False)
        self._norms.assign(measured, read_value=False)
        _register([self], self._graph)

    def around_call(self, graph: Any, inputs: Sequence[Any]) -> Callable[[], None]:
        """Called before a compiled function is. Gives what is to be called after it."""
        given = {
            id(outermost(inside)): each for inside, each in zip(graph.inputs, inputs) if is_variable(each)
        }
        before = [read_variable(given.get(id(handle), handle)) for handle in self._handles]
        pairs = [(inside, value) for inside, value in zip(graph.inputs, inputs) if _can_pass(value)]

        def after() -> None:
            measured = self._norms.read_value()
            if graph is not self._graph:  # it may lie in a branch that the next call does not take
                self._norms.assign(np.full(measured.shape, -1, "float32"), read_value=False)
            self._emit(measured, [each for each, _ in pairs], [each for _, each in pairs], lambda: before)

        return after

    def _emit(self, measured: Any, keys: list[Any], leaves: list[Any], read: Callable[[], list[Any]]) -> Any:
        def suffices(norms: Any) -> bool:
            return bool(norms[0] < 0) or not self._step(norms)

        def look(handles: list[Any], *values: Any) -> bool:
            self._look(partial(self._ask, dict(zip(map(id, keys), values)), handles, values[len(keys) :]))
            return True

        def arguments() -> tuple[list[Any], list[Any]]:
            found = [(handle, value) for handle, value in zip(self._handles, read()) if value is not None]
            return [handle for handle, _ in found], [*leaves, *(value for _, value in found)]

        if internal("eager.context:executing_eagerly")():
            if not suffices(measured._numpy()):
                handles, values = arguments()
                look(handles, *values)
            return None

        def send() -> Any:
            handles, values = arguments()
            return internal("ops.script_ops:eager_py_func")(
                lambda *given: look(handles, *given), values, "bool"
            )

        is_done = internal("ops.script_ops:numpy_function")(suffices, [measured], "bool")
        is_done.set_shape(())
        return _unless(is_done, send)

    def _ask(self, values: dict[int, Any], handles: list[Any], stored: Sequence[Any]) -> Question:
        question, unrolling = self._question, Unrolling(dict(zip(map(id, handles), stored)))
        found = unrolling.evaluate(self._roots, values)
        if any(each is None for each in found):
            raise LookupError("part of the graph cannot be computed again")
        seeds = [None if seed is None else values[id(seed)] for seed in question.seeds]
        sources = [
            each if each is None or is_variable(each) else values.get(id(each), each)
            for each in question.sources
        ]
        return Question(unrolling.operations, found[: len(seeds)], seeds, sources, unrolling.whole)


def _unless(is_done: Any, action: Callable[[], Any]) -> Any:
    """Add to the graph an action that gives a boolean, under a condition."""
    constant = internal("framework.constant_op:constant")
    return internal("ops.cond_v2:cond_v2")(is_done, lambda: constant(False), action)


def _register(taps: Sequence[Tap], graph: Any) -> None:
    for each in _compiled_chain(graph):
        known = getattr(each, _TAPS, [])
        setattr(each, _TAPS, [*known, *(tap for tap in taps if tap not in known)])


def _compiled_chain(graph: Any) -> Iterator[Any]:
    """A graph and those around it, up to that of the function that has `jit_compile`."""
    while is_compiled(getattr(graph, "outer_graph", None)):
        yield graph
        graph = graph.outer_graph


def has_taps(graph: Any) -> bool:
    """Whether a graph is compiled and takes a watched gradient."""
    return hasattr(graph, _TAPS)


def before_call(graph: Any, inputs: Sequence[Any]) -> list[Callable[[], None]]:
    """Called before a graph that `has_taps` is. Gives what is to be called after it."""
    taps: list[Tap] = getattr(graph, _TAPS)
    caller = internal("framework.ops:get_default_graph")()
    if not internal("eager.context:executing_eagerly")() and any(_compiled_chain(caller)):
        setattr(graph, BOUND, list(inputs))
        _register(taps, caller)
        return []
    return [tap.around_call(graph, inputs) for tap in taps]
