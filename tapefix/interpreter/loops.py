"""Loops and comprehensions: short ones are unrolled, and others run until their state has come round."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from tapefix import limits
from tapefix.graph.frames import Scope
from tapefix.graph.nodes import ContainerType, Handover
from tapefix.graph.objects import Argument, Dictionary, Items, Sequence
from tapefix.graph.values import Kind, Value, now
from tapefix.interpreter import containers, exclusions, expressions, names, statements
from tapefix.interpreter.branches import decided, join, read_untaken, truth
from tapefix.interpreter.control import Flow
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN
from tapefix.project import scopes

Loop = ast.For | ast.AsyncFor | ast.While
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def _turns(m: Machine, iterable: Argument, node: ast.AST) -> Items:
    """The values to run a loop's body with, and whether those are all that it runs with."""
    values, exact = containers.contents(m, iterable, node)
    plain = all(value.kind is Kind.NUMBER and not value.edges for value in values)
    if not values or len(values) > limits.UNROLLED_TURNS or (plain and len(values) > limits.TURNS):
        return Items((join(m, node, values),), False)
    return Items(values, exact)


def run_for(m: Machine, loop: ast.For | ast.AsyncFor) -> Flow:
    """Run a `for` loop, which is taken to turn at least once."""
    values, exact = _turns(m, Argument(expressions.evaluate(m, loop.iter), loop.iter), loop.iter)

    def start(value: Value) -> None:
        statements.assign(m, loop.target, Argument(value), loop)

    starts: list[Callable[[], object]] = [partial(start, value) for value in values]
    if not exact:
        _forget_constants(m, loop)
        starts += starts[-1:] * (_laps_needed(m, loop) - len(starts))
    return _run(m, loop, starts, not exact)


def run_while(m: Machine, loop: ast.While) -> Flow:
    """Run a `while` loop, which is taken to turn at least once."""
    _forget_constants(m, loop)
    return _run(
        m, loop, [lambda: decided(m, expressions.evaluate(m, loop.test))] * _laps_needed(m, loop), True
    )


def _laps_needed(m: Machine, loop: Loop) -> int:
    depth = len(m.context.laps)
    if depth > limits.NESTED_LOOPS:
        return 1
    most = limits.TURNS if m.context.recording and depth < 2 else limits.TURNS - 1
    return min(1 + len(scopes.carried_names(loop)), most)


def _forget_constants(m: Machine, loop: Loop) -> None:
    """A flag or a counter that the loop changes may have any value by the time that it is tested."""
    for name in set(scopes.bound_names(loop.body)):
        value = m.frame.scope.names.get(name)
        if value is not None and value.kind is Kind.NUMBER and value.const is not UNKNOWN:
            names.bind(m, name, m.given(value.node, Kind.NUMBER, 0, value.dtype))


def _run(m: Machine, loop: Loop, starts: list[Callable[[], object]], open_ended: bool) -> Flow:
    outer = m.context.laps
    flow = Flow.NEXT
    for lap, start in enumerate(starts):
        m.context = m.context._replace(laps=(*outer, (loop, lap)))
        carried, escapes = m.carried, len(m.graph.escapes)
        start()
        flow = statements.run_block(m, loop.body)
        if open_ended and len(starts) == 1 and m.carried > carried and len(outer) < limits.NESTED_LOOPS:
            starts.append(start)  # a method has left state on an object
        elif open_ended and len(starts) == 2 == lap + 1 and len(m.graph.escapes) > escapes and len(outer) < 2:
            starts += [start] * bool(m.context.recording)  # a cut of fed-back state shows a turn later
        if flow >= Flow.BREAK:
            break
    m.context = m.context._replace(laps=outer)
    if flow is Flow.RETURN:
        return flow
    read_untaken(m, partial(statements.run_block, m, loop.orelse))
    return Flow.NEXT


def comprehend(m: Machine, node: Comprehension) -> Value:
    """The container that a comprehension builds."""
    results: list[tuple[object, Value]] = []
    exact = True

    def generate(clauses: list[ast.comprehension]) -> None:
        nonlocal exact
        if not clauses:
            keyed = expressions.argument(m, node.key) if isinstance(node, ast.DictComp) else None
            key = containers.key(m, keyed).const if keyed else None
            code = node.value if isinstance(node, ast.DictComp) else node.elt
            results.append(
                (key, containers.hold(m, Argument(expressions.evaluate(m, code), code), Handover.ITEM))
            )
            return
        clause = clauses[0]
        values, whole = _turns(m, Argument(expressions.evaluate(m, clause.iter), clause.iter), clause.iter)
        if len(results) >= limits.ORDERED_ITEMS and len(values) > 1:
            values, whole = (join(m, node, values),), False
        exact = exact and whole
        for value in values:
            statements.assign(m, clause.target, Argument(value), node)
            tests = [truth(expressions.evaluate(m, test)) for test in clause.ifs]
            exact = exact and None not in tests
            if False not in tests:
                generate(clauses[1:])

    frame, outer, start = m.frame, m.frame.scope, now()
    frame.scope = Scope(outer.module, outer, arm=m.journal, id=outer.id)
    try:
        generate(node.generators)
    finally:
        frame.scope = outer
    exclusions.conflate(m, start, now())
    if isinstance(node, ast.DictComp):
        keys = dict.fromkeys(key for key, _ in results)
        return Dictionary(m, node, {key: join(m, node, (v for k, v in results if k == key)) for key in keys})
    items = Items(tuple(value for _, value in results), exact)
    made = Sequence(
        m, node, items, ContainerType.ITERATOR if isinstance(node, ast.GeneratorExp) else ContainerType.LIST
    )
    made.selected = not exact and any(clause.ifs for clause in node.generators)
    return made
