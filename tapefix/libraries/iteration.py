"""The builtins and the parts of the standard library that iterate."""

from __future__ import annotations

import ast
from functools import partial

from tapefix import limits
from tapefix.graph.nodes import ContainerType, Count
from tapefix.graph.objects import Argument, Call, Sequence
from tapefix.graph.values import Value, now
from tapefix.interpreter import calls, containers, exclusions
from tapefix.interpreter.branches import join
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine


@handles("builtins.range", "tqdm.trange", "six.moves.range")
def _range(m: Machine, call: Call) -> Value:
    return m.sequence(call.node, [Count(m, call.node)], False, ContainerType.RANGE)


def _listed(m: Machine, call: Call, container: ContainerType = ContainerType.LIST) -> Value:
    given = call.get(0)
    values, exact = containers.contents(m, given, call.node) if given else ((), True)
    return m.sequence(call.node, values, exact, container)


handles("builtins.list", "builtins.iter", "tqdm.tqdm", "tqdm.auto.tqdm")(_listed)
handles("builtins.tuple")(partial(_listed, container=ContainerType.TUPLE))


@handles("builtins.set", "builtins.frozenset")
def _set(m: Machine, call: Call) -> Value:
    containers.use_as_keys(m, call.get(0))
    return _reordered(m, call)


def _reordered(m: Machine, call: Call, container: ContainerType = ContainerType.LIST) -> Value:
    given = call.get(0)
    values = containers.contents(m, given, call.node).values if given else ()
    containers.apply_key(m, call.value(None, "key"), values, call.node)
    return m.sequence(call.node, values, False, container)


handles("builtins.sorted", "random.sample")(_reordered)
handles("builtins.reversed", "itertools.islice")(partial(_reordered, container=ContainerType.ITERATOR))
handles("collections.deque")(partial(_reordered, container=ContainerType.DEQUE))


@handles("itertools.chain")
def _chain(m: Machine, call: Call) -> Value:
    parts = [containers.contents(m, given, call.node).values for given in call.arguments]
    return m.sequence(call.node, [value for part in parts for value in part], False, ContainerType.ITERATOR)


@handles("builtins.next", "random.choice")
def _next(m: Machine, call: Call) -> Value | None:
    given = call.get(0)
    return containers.element(m, given, call.node) if given else None


@handles("builtins.enumerate")
def _enumerate(m: Machine, call: Call) -> Value | None:
    given, node = call.get(0), call.node
    if given is None:
        return None
    values, exact = containers.contents(m, given, node)
    counted = exact and len(call.arguments) == 1
    pairs = [[m.constant(node, i) if counted else Count(m, node), value] for i, value in enumerate(values)]
    pairs = pairs or [[Count(m, node), m.given(node)]]
    return m.sequence(
        node, [m.sequence(node, pair, True, ContainerType.TUPLE) for pair in pairs], exact and bool(values)
    )


def _rows(m: Machine, givens: list[Argument], node: ast.AST) -> tuple[list[list[Value]], bool]:
    columns = [containers.contents(m, given, node) for given in givens]
    counts = [len(column.values) for column in columns if column.exact]
    count = min(counts) if counts else max((len(column.values) for column in columns), default=0)
    rows = [
        [values[i] if exact or len(values) == count else join(m, node, values) for values, exact in columns]
        for i in range(count)
    ]
    return rows or [[join(m, node, column.values) for column in columns]], bool(counts and count)


@handles("builtins.zip", "itertools.zip_longest")
def _zip(m: Machine, call: Call) -> Value:
    node = call.node
    if isinstance(call.spread, Sequence) and not call.positional:
        # `zip(*rows)` turns a list of records into one list for each field.
        columns = [
            m.sequence(node, [value], False, ContainerType.TUPLE) for value in call.spread.items.values
        ]
        return m.sequence(node, columns, call.spread.items.exact)
    if call.spread is not None:
        return containers.part(m, Argument(containers.pack(m, call.spread)), node)
    rows, exact = _rows(m, call.positional, node)
    return m.sequence(node, [m.sequence(node, row, True, ContainerType.TUPLE) for row in rows], exact)


@handles("builtins.map")
def _map(m: Machine, call: Call) -> Value | None:
    if len(call.positional) < 2:
        return None
    rows, exact = _rows(m, call.positional[1:], call.node)
    start = now()
    results = [calls.call(m, call.positional[0].value, Call.of(call.node, *row)) for row in rows]
    exclusions.conflate(m, start, now())
    return m.sequence(call.node, results, exact, ContainerType.ITERATOR)


@handles("functools.reduce")
def _reduce(m: Machine, call: Call) -> Value | None:
    function, given = call.value(0), call.get(1)
    if function is None or given is None:
        return None
    values = list(containers.contents(m, given, call.node).values) or [m.given(call.node)]
    if len(values) > limits.UNROLLED_TURNS:
        values = [values[0], join(m, call.node, values[1:])]
    total = call.value(2) or values[0]
    for value in values[1:] if len(values) > 1 and call.get(2) is None else values:
        total = calls.call(m, function, Call.of(call.node, total, value))
    return total


@handles("itertools.chain.from_iterable")
def _flattened(m: Machine, call: Call) -> Value | None:
    given = call.get(0)
    if given is None:
        return None
    return _chain(m, Call.of(call.node, *containers.contents(m, given, call.node).values))


@handles("builtins.filter", "itertools.filterfalse", "itertools.takewhile", "itertools.dropwhile")
def _filter(m: Machine, call: Call) -> Value | None:
    if len(call.positional) != 2:
        return None
    (test, _), given = call.positional
    values = containers.contents(m, given, call.node).values
    containers.apply_key(m, test, values, call.node)
    return m.sequence(call.node, values, False, ContainerType.ITERATOR)


def _tuples(m: Machine, givens: list[Argument], node: ast.AST, exact: bool = True) -> Value:
    """Any number of tuples, each with one item from each of some iterables."""
    row = [join(m, node, containers.contents(m, given, node).values) for given in givens]
    return m.sequence(
        node, [m.sequence(node, row, exact, ContainerType.TUPLE)], False, ContainerType.ITERATOR
    )


def _selections(size: int | None, m: Machine, call: Call) -> Value | None:
    given, count = call.get(0, "iterable"), size or call.const(1, "r")
    if given is None:
        return None
    if type(count) is int and 0 < count <= limits.UNROLLED_TURNS:
        return _tuples(m, [given] * count, call.node)
    return _tuples(m, [given], call.node, exact=False)


handles("itertools.pairwise")(partial(_selections, 2))
handles("itertools.combinations", "itertools.combinations_with_replacement", "itertools.permutations")(
    partial(_selections, None)
)


@handles("itertools.product")
def _product(m: Machine, call: Call) -> Value | None:
    repeat = call.const(None, "repeat") or 1
    if call.spread is not None or type(repeat) is not int or repeat > limits.UNROLLED_TURNS:
        return None
    return _tuples(m, call.positional * repeat, call.node)


@handles("itertools.accumulate")
def _accumulate(m: Machine, call: Call) -> Value | None:
    given, function, node = call.get(0, "iterable"), call.value(1, "func"), call.node
    if given is None or function is None or function.const is None:
        return None
    item = containers.element(m, given, node)
    totals = [call.value(None, "initial") or item]
    for _ in range(limits.FED_BACK):
        totals.append(calls.call(m, function, Call.of(node, totals[-1], item)))
    return m.sequence(node, totals, False, ContainerType.ITERATOR)


@handles("queue.Queue", "queue.LifoQueue", "queue.SimpleQueue")
def _queue(m: Machine, call: Call) -> Value:
    return m.sequence(call.node, (), False, ContainerType.QUEUE)


@handles("heapq.nlargest", "heapq.nsmallest")
def _extremes(m: Machine, call: Call) -> Value | None:
    return _reordered(m, Call(call.node, call.positional[1:], call.keywords))
