"""Running each arm of a branch from the same state, and joining what they leave."""

from __future__ import annotations

import ast
import bisect
from collections.abc import Callable, Iterable
from typing import Any

from tapefix import limits
from tapefix.graph.objects import Choice, Deferred, Dictionary, Items, Sequence
from tapefix.graph.values import HOST, Edge, Kind, Op, Role, Value, live_edges, now
from tapefix.interpreter.control import Flow
from tapefix.interpreter.machine import Journal, Machine
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag

Arm = Callable[[], Flow]
_RAISE, _RETURN = Flow.RAISE, Flow.RETURN  # before Python 3.12, reading an enum's member is slow


def truth(value: Value) -> bool | None:
    """How a condition comes out, if that is known."""
    if value.const is not UNKNOWN:
        return bool(value.const)
    if isinstance(value, Sequence) and value.items.exact and value.items.values:
        return True
    return None


def decided(m: Machine, value: Value) -> bool | None:
    """How a condition comes out, if that is known or an enclosing branch has tested the same value."""
    known, trace = truth(value), m.context.trace
    if known is None and trace is not None and not trace.autograph and not m.context.untaken:
        m.graph.tested.add(value)
    return m.assumed.get(value) if known is None else known


def outcome_of(m: Machine, test: ast.expr, condition: Value, asks_type: bool) -> bool | None:
    """Which arm of an `if` is taken, if that is known."""
    if m.context.trace is not None and not (m.context.untaken or asks_type):
        m.graph.conditions.setdefault(test, []).append(condition)
    return decided(m, condition)


def _attempt(m: Machine, arm: Arm) -> tuple[Flow, Journal]:
    """Run an arm, take its writes back, and return them."""
    outer = m.journal
    journal = m.journal = {}
    try:
        flow = arm()
    finally:
        m.journal = outer
    written: Journal = {}
    for place, (store, key, old) in journal.items():
        written[place] = store, key, store.get(key)
        if old is None:
            store.pop(key, None)
        else:
            store[key] = old
    return flow, written


def _attempt_each(m: Machine, arms: Iterable[Arm]) -> list[tuple[Flow, Journal]]:
    outer, fork, outcomes = m.arms, now(), []
    try:
        for number, arm in enumerate(arms):
            m.arms = (*outer, (fork, number))
            outcomes.append(_attempt(m, arm))
    finally:
        m.arms = outer
    # One turn of a loop stands for many.
    if m.last_object > fork and not m.context.laps:
        bisect.insort(m.forks, fork)
    return outcomes


def read_untaken(m: Machine, arm: Arm) -> None:
    """Read an arm that is not taken, so that a repair learns how it would use a former array."""
    if not m.graph.escapes or m.graph.is_abridged:
        return
    context, frame = m.context, m.frame
    returned, yielded = len(frame.returned), len(frame.yielded)
    m.context = context._replace(untaken=True)
    _attempt(m, arm)
    m.context = context
    del frame.returned[returned:], frame.yielded[yielded:]


def branch(m: Machine, node: ast.AST, arms: Iterable[Arm], condition: Value | None = None) -> Flow:
    """Run arms of which one is taken, and leave the state that holds after any of them."""
    outcomes = _attempt_each(m, arms)
    endings = [ending for ending, _ in outcomes]
    flow = min(endings)
    if condition is not None and condition.edges and Flow.RETURN in endings:
        m.frame.returned_by = condition
    survivors = [each for each in outcomes if each[0] is not _RAISE]
    places: Journal = {}
    for _, written in survivors:
        places.update(written)
    local = m.frame.scope.names if flow is not _RETURN else None
    for place, (store, key, _) in places.items():
        old = store.get(key)
        options: list[Any] = []
        returning: list[Any] = []
        for ending, written in survivors:
            final = written[place][2] if place in written else old
            if final is not None:
                (returning if ending is _RETURN and store is local else options).append(final)
        options = options or returning  # a closure may still need a name that only a returning arm binds
        m.write(store, key, _join_stored(m, node, options, condition) if options else None)
    return flow


def choose(
    m: Machine, node: ast.AST, ways: Iterable[Callable[[], Value]], condition: Value | None = None
) -> Value:
    """The value of an expression that is computed in one of several ways."""
    results: list[Value] = []

    def arm(way: Callable[[], Value]) -> Arm:
        def run() -> Flow:
            results.append(way())
            return Flow.NEXT

        return run

    branch(m, node, map(arm, ways), condition)
    return join(m, node, results, condition)


def _join_stored(m: Machine, node: ast.AST, options: list[Any], condition: Value | None) -> object:
    if len(options) == 1:
        return options[0]
    if isinstance(options[0], Items):
        return _join_items(m, node, options, 0)
    return join(m, node, options, condition)


def _join_items(m: Machine, node: ast.AST, options: list[Items], depth: int) -> Items:
    if all(items.exact and len(items.values) == len(options[0].values) for items in options):
        columns = zip(*(items.values for items in options), strict=True)
        return Items(tuple(join(m, node, column, depth=depth + 1) for column in columns), True)
    return Items(tuple(dict.fromkeys(value for items in options for value in items.values)), False)


def join(
    m: Machine, node: ast.AST, values: Iterable[Value], condition: Value | None = None, depth: int = 0
) -> Value:
    """A value that is one of several."""
    options = list(dict.fromkeys(values))
    if len(options) == 1:
        return options[0]
    if not options:
        return m.given(node)
    if depth >= limits.NESTING and any(value.kind is Kind.OBJECT for value in options):
        return Choice(
            m, node, tuple(dict.fromkeys(each for value in options for each in alternatives(value)))
        )
    present = [value for value in options if value.const is not None]
    if not present:
        return options[0]
    kinds = {value.kind for value in present}
    if Kind.OBJECT in kinds:
        return _join_objects(m, node, options, present, depth)
    if len(present) == 1 and present[0].kind not in (Kind.NUMBER, Kind.CONSTANT):
        return present[0]
    if len(kinds) > 1 and Kind.NUMBER in kinds:
        kinds.remove(Kind.NUMBER)
        present = [value for value in present if value.kind is not Kind.NUMBER]
    edges = live_edges(options)
    # Numbers that are picked by a test of the data depend on that data, though flatly.
    is_test = condition is not None and bool(condition.edges) and condition.dtype == "bool"
    if condition is not None and is_test and (kinds <= set(HOST) or all(map(_is_made_of_constants, present))):
        edges += (Edge(condition, Effect.FLAT, Role.CONDITION),)
    kind, first = kinds.pop() if len(kinds) == 1 else Kind.UNKNOWN, present[0]
    rank, dtype, const = first.rank, first.dtype, UNKNOWN if kind in HOST else first.const
    for value in present:
        rank, dtype = rank if value.rank == rank else None, dtype if value.dtype == dtype else None
    if dtype is None and kind is Kind.NUMBER and {value.dtype for value in present} == {"int", "float"}:
        dtype = "float"
    if const is not UNKNOWN and any(value.const != const for value in options):
        const = UNKNOWN
    return m.add(Value(m, kind, Op.JOIN, node, edges, rank, dtype, const))


def _is_made_of_constants(value: Value) -> bool:
    """Whether a value is a literal, or a tensor such as `tf.constant(1.0)` or `tf.zeros_like(x)`."""
    if value.op is Op.GIVEN:
        return value.kind in (Kind.NUMBER, Kind.CONSTANT, Kind.OBJECT)
    if value.op is Op.JOIN:
        return value.edge(Role.CONDITION) is not None and value.kind is Kind.TENSOR
    operands = (edge.value for edge in value.edges if edge.effect is not Effect.SHAPE)
    is_plain = value.op in (Op.WRAP, Op.CALL) and value.kind is Kind.TENSOR and Tag.SAMPLES not in value.tags
    return is_plain and all(each.const is not UNKNOWN or each.kind is Kind.CONSTANT for each in operands)


def _join_objects(m: Machine, node: ast.AST, options: list[Value], present: list[Value], depth: int) -> Value:
    if len(options) > len(present) and len(present) == 1:
        return Choice(m, node, tuple(options)) if isinstance(present[0], Deferred) else present[0]
    sequences = [value for value in present if isinstance(value, Sequence)]
    if len(sequences) == len(present):
        first = sequences[0]
        joined = Sequence(m, node, _join_items(m, node, [s.items for s in sequences], depth), first.container)
        if all(sequence.fields == first.fields for sequence in sequences):
            joined.fields, joined.cls = first.fields, first.cls
        return joined
    dictionaries = [value for value in present if isinstance(value, Dictionary)]
    if len(dictionaries) == len(present):
        entries = {
            key: join(m, node, [d.entries[key] for d in dictionaries if key in d.entries], depth=depth + 1)
            for key in {key: None for d in dictionaries for key in d.entries}
        }
        return Dictionary(m, node, entries)
    flat = dict.fromkeys(option for value in present for option in alternatives(value))
    if len(flat) <= limits.SEPARATE_OPTIONS:
        return Choice(m, node, tuple(flat))
    alike: dict[object, list[Value]] = {}
    for option in flat:
        alike.setdefault(_likeness(option), []).append(option)
    merged = [
        each for group in alike.values() for each in alternatives(join(m, node, group, None, depth + 1))
    ]
    return Choice(m, node, tuple(merged)) if len(merged) > 1 else merged[0]


def _likeness(value: Value) -> object:
    """What is equal for the options that one value can stand for. Code and its owners are like nothing."""
    if isinstance(value, Sequence):
        return value.container, value.fields, value.cls, value.items.exact and len(value.items.values)
    if isinstance(value, Dictionary):
        return frozenset(value.entries)
    is_data = value.kind not in (Kind.OBJECT, Kind.CONSTANT) and not (value.attributes or value.weights)
    return value.kind if is_data else value


def alternatives(value: Value) -> tuple[Value, ...]:
    """The objects that a value may be."""
    return value.options if isinstance(value, Choice) else (value,)
