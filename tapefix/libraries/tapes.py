"""Tapes: opening them, watching values, and asking for gradients."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from tapefix import limits
from tapefix.graph.objects import Argument, Call, Dictionary, Native, Recorder, Sequence, dotted
from tapefix.graph.tapes import GradientSource, Query, Request, Tape, Watch
from tapefix.graph.values import Edge, Kind, Op, Value, now
from tapefix.interpreter import containers, hooks
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries.keras_state import KerasState
from tapefix.project import scopes


@handles(
    "tensorflow.GradientTape",
    "tensorflow.autodiff.GradientTape",
    "tensorflow.python.eager.backprop.GradientTape",
)
def _new_tape(m: Machine, call: Call) -> Value:
    tape = Tape(call.node, m.frame, watches_variables=call.const(1, "watch_accessed_variables") is not False)
    if not m.context.untaken:
        m.graph.tapes.append(tape)
    return Recorder(m, call.node, tape)


@hooks.context_entered
def _enter(m: Machine, manager: Value, block: ast.With | ast.AsyncWith) -> list[Value] | None:
    context = m.context
    if isinstance(manager, Recorder) and manager.pauses:
        m.context = context._replace(paused=context.paused | {manager.tape})
    elif isinstance(manager, Recorder):
        m.context = context._replace(recording=context.recording | {manager.tape})
        if manager.tape.block is None:
            manager.tape.block, manager.tape.block_frame, manager.tape.laps = block, m.frame, context.laps
        return [manager]
    elif manager.function == "tensorflow.init_scope":
        m.context = context._replace(paused=context.paused | context.recording, trace=None)
    else:
        return None
    return []


@hooks.tapes_closed
def _note_last_assigned(m: Machine, block: ast.With | ast.AsyncWith, opened: frozenset[Tape]) -> None:
    targets = [
        target for statement in scopes.own_statements(block.body) for target in scopes.targets_of(statement)
    ]
    last = targets[-1] if targets else None
    if isinstance(last, ast.Name) and (value := m.frame.scope.names.get(last.id)) is not None:
        for tape in opened:
            tape.results.append((value, last.id))


@hooks.returned
def _note_returned(m: Machine, value: Value, code: ast.expr) -> None:
    """Remember what is returned from inside a tape's block, in case no `gradient` call is found."""
    for tape in m.context.recording:
        if tape.block_frame is m.frame and not m.context.untaken:
            tape.results.append((value, m.frame.module.code(code)))


def ask_unasked(m: Machine, asked: set[ast.AST]) -> None:
    """Assume a gradient of each tape that is not at one of the places where one was `asked`."""
    for tape in m.graph.tapes:
        if tape.asked or tape.node in asked or tape.block is None or tape.block_frame is None:
            continue
        for value, name in tape.results:
            target = containers.pack(m, value)
            place = tape.block.items[0].context_expr
            m.graph.queries.append(Query(tape, target, None, place, tape.block_frame, "", name, "its inputs"))


@hooks.object_attribute
def _method(m: Machine, recorder: Value, name: str, node: ast.AST) -> Value | None:
    """A bound method of a tape."""
    if not isinstance(recorder, Recorder):
        return None
    tape = recorder.tape
    if name in ("gradient", "jacobian", "batch_jacobian"):
        return Native(m, node, lambda call: _gradient(m, tape, call, name))
    if name == "watch":
        return Native(m, node, lambda call: watch(m, tape, call.get(0, "tensor"), call.node))
    if name == "stop_recording":
        return Native(m, node, lambda call: Recorder(m, node, tape, pauses=True))
    if name == "watched_variables":
        return Native(m, node, lambda call: m.given(node))

    def switch(call: Call) -> Value:
        recording = m.context.recording
        opens = name in ("__enter__", "_push_tape")
        m.context = m.context._replace(recording=recording | {tape} if opens else recording - {tape})
        return Recorder(m, node, tape)

    return Native(m, node, switch) if name in ("__enter__", "__exit__", "_push_tape", "_pop_tape") else None


def watch(m: Machine, tape: Tape, given: Argument | None, node: ast.AST) -> Value:
    """Have a tape watch a tensor, or each in a container."""
    if given is not None and not m.context.untaken:
        m.note_change()
        moment = now()
        tape.watched += [Watch(value, moment, node, m.frame, expr) for value, expr in _sources(given)]
    return m.constant(node, None)


def _sources(given: Argument) -> Iterator[GradientSource]:
    value, expr = given
    if isinstance(value, Sequence) and isinstance(expr, (ast.List, ast.Tuple)):
        values, exact = value.items
        if exact and len(values) == len(expr.elts):
            for item, code in zip(values, expr.elts, strict=True):
                yield from _sources(Argument(item, code))
            return
    yield from (GradientSource(leaf, expr) for leaf in containers.leaves(value))


def ask(
    m: Machine, tape: Tape, target: Argument, sources: Argument | None, node: ast.AST, asker: str
) -> Query:
    """Record a request for the gradient of a target."""
    code = m.frame.module.code
    query = Query(
        tape,
        containers.pack(m, target.value),
        list(_sources(sources)) if sources else None,
        node,
        m.frame,
        asker,
        code(target.expr) if target.expr else "",
        f"`{code(sources.expr)}`" if sources and sources.expr else "its sources",
        target.expr,
    )
    query.selected = sources is not None and isinstance(sources.value, Sequence) and sources.value.selected
    if not m.context.untaken:
        tape.asked = True
        m.graph.queries.append(query)
    return query


def _gradient(m: Machine, tape: Tape, call: Call, name: str) -> Value:
    target, sources = call.get(0, "target"), call.get(1, "sources", "source")
    if target is None or sources is None:
        tape.asked = True
        return m.given(call.node)
    asker = m.frame.module.code(call.node.func) if isinstance(call.node, ast.Call) else name
    query = ask(m, tape, target, sources, call.node, asker)
    m.state(KerasState).trained.update(source.value.id for source in query.sources or ())
    query.request = Request.GRADIENT if name == "gradient" else Request.OTHER
    unconnected = call.value(3, "unconnected_gradients") if name == "gradient" else None
    query.gives_zeros = unconnected is not None and (
        unconnected.const == "zero" or dotted(unconnected).endswith(".ZERO")
    )
    query.seed = containers.pack(m, seed) if (seed := call.value(2, "output_gradients")) else None
    return gradients(m, query, sources.value, same_rank=name == "gradient")


def gradients(m: Machine, query: Query, sources: Value, same_rank: bool = True, depth: int = 0) -> Value:
    """The gradients that a query gives, nested as its sources are. An outer tape can follow them."""
    node = query.node
    if isinstance(sources, Sequence) and depth < limits.NESTING:
        values, exact = sources.items
        if exact or len(values) <= limits.TURNS:
            return m.sequence(node, [gradients(m, query, v, same_rank, depth + 1) for v in values], exact)
        return m.sequence(node, [gradients(m, query, values[0], False, depth + 1)], False)
    if isinstance(sources, Dictionary) and depth < limits.NESTING:
        entries = {key: gradients(m, query, v, same_rank, depth + 1) for key, v in sources.entries.items()}
        return Dictionary(m, node, entries)
    kind = Kind.TENSOR if sources.kind in (Kind.TENSOR, Kind.VARIABLE) else Kind.UNKNOWN
    edges = [Edge(query.target), *([Edge(query.seed)] if query.seed else [])]
    return m.make(kind, Op.GRADIENT, node, edges, sources.rank if same_rank else None, sources.dtype)


def record(m: Machine, node: ast.AST, compute: Callable[[Tape], Value]) -> tuple[Tape, Value]:
    """Run code under a tape that a framework opens."""
    tape = Tape(node, m.frame, implicit=True, block_frame=m.frame)
    if not m.context.untaken:
        m.graph.tapes.append(tape)
    before = m.context
    m.context = before._replace(recording=before.recording | {tape})
    with m.under_tape():
        result = compute(tape)
    m.context = before
    return tape, result
