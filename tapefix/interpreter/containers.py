"""Lists, tuples and dicts: putting values in, taking them out, and handing them to a library."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tapefix import limits
from tapefix.graph.nodes import ContainerType, Handover, Hold, Inspection, Operator, Pack, Purpose
from tapefix.graph.objects import (
    Argument,
    Call,
    Choice,
    Component,
    Dictionary,
    Instance,
    Items,
    Native,
    Sequence,
)
from tapefix.graph.values import HOST, RESHAPES, Edge, Kind, Op, Role, Value
from tapefix.interpreter import attributes, calls, indexing, registrations
from tapefix.interpreter.branches import alternatives, join
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN, Effect

_DERIVED = (Op.OPERATOR, Op.INDEX, Op.ELEMENT, Op.JOIN, Op.HOLD)
_HOLDERS = frozenset({Sequence, Dictionary, Choice, Instance})


def hold(m: Machine, given: Argument, handover: Handover, name: str = "") -> Value:
    """A value as it is passed, returned or stored, so that a repair can convert it at that place."""
    value = given.value
    if not (value.edges and m.graph.escapes):
        return value
    if not (value.kind in HOST or (value.kind is Kind.UNKNOWN and value.op in _DERIVED)):
        return value
    return m.add(Hold(m, handover, given.expr or value.node, Edge(value, expr=given.expr), name))


def inside(value: Value) -> Value:
    """The dict or the list that an instance of a subclass of one is. Any other value is given back."""
    return value.parts.get(Component.CONTENTS, value) if isinstance(value, Instance) else value


def pack(m: Machine, value: Value) -> Value:
    """A value as an operand: a container becomes one node with edges to what it holds now."""
    return _pack(m, value, 0, {}) if type(value) in _HOLDERS else value


def _pack(m: Machine, value: Value, depth: int, done: dict[Value, Value]) -> Value:
    if type(value) not in _HOLDERS:
        return value
    if value not in done:
        done[value] = _packed(m, inside(value), depth, done)
    return done[value]


def _packed(m: Machine, value: Value, depth: int, done: dict[Value, Value]) -> Value:
    if depth > limits.NESTING:
        data = [leaf for leaf in leaves(value) if leaf.kind is not Kind.OBJECT]
        return m.make(Kind.UNKNOWN, Op.PACK, value.node, map(Edge, data)) if data else value
    if isinstance(value, Choice):
        options = [_pack(m, option, depth + 1, done) for option in value.options]
        data = [option for option in options if option.kind is not Kind.OBJECT]
        return join(m, value.node, data) if data else value
    if isinstance(value, Sequence):
        container, (values, exact) = value.container, value.items
    elif isinstance(value, Dictionary):
        container, values, exact = ContainerType.DICT, tuple(value.entries.values()), False
    else:
        return value
    return m.add(Pack(m, container, value.node, [_pack(m, item, depth + 1, done) for item in values], exact))


def is_shapeless(value: Value, since: int) -> bool:
    """Whether a value is data, or new containers of data in which nothing is known to be in any place."""
    if isinstance(value, Choice):
        return all(is_shapeless(option, since) for option in value.options)
    if isinstance(value, Sequence):
        is_vague = not value.items.exact and value.cls is None
    else:
        is_vague = isinstance(value, Dictionary) and value.entries.keys() <= {UNKNOWN}
    is_data = all(leaf.kind is not Kind.OBJECT for leaf in leaves(value))
    return value.kind is not Kind.OBJECT or (is_vague and is_data and value.id > since)


def leaves(value: Value) -> Iterator[Value]:
    """Everything that nested containers hold, in order. A container that occurs twice is opened once."""
    return _leaves(value) if type(value) in _HOLDERS else iter((value,))


def _leaves(value: Value) -> Iterator[Value]:
    pending, opened = [value], set()
    while pending:
        value = pending.pop()
        if isinstance(value, Sequence):
            inner = value.items.values
        elif isinstance(value, Dictionary):
            inner = tuple(value.entries.values())
        elif isinstance(value, Choice):
            inner = value.options
        else:
            yield value
            continue
        if value not in opened:
            opened.add(value)
            pending += reversed(inner)


def contents(m: Machine, given: Argument, node: ast.AST) -> Items:
    """What iterating over a value gives."""
    value = given.value
    if isinstance(value, Sequence):
        return value.items
    if isinstance(value, Dictionary):
        keys = (m.given(node) if key is UNKNOWN else m.constant(node, key) for key in value.entries)
        return Items(tuple(keys), UNKNOWN not in value.entries)
    if isinstance(value, Choice):
        every = (item for option in value.options for item in contents(m, Argument(option), node).values)
        return Items(tuple(every), False)
    if isinstance(value, Instance) and (found := attributes.method(m, value, "__iter__", node)):
        iterator = calls.call(m, found, Call(node))
        if isinstance(iterator, Sequence):
            return iterator.items
        if step := attributes.special(m, iterator, "__next__", node):
            return Items((calls.call(m, step, Call(node)),), False)
    if inside(value) is not value:
        return contents(m, Argument(inside(value)), node)
    return Items((part(m, given, node),), False)


def element(m: Machine, given: Argument, node: ast.AST) -> Value:
    """Any one of the values in a container, or one row of an array."""
    if isinstance(given.value, Dictionary):
        return join(m, node, given.value.entries.values())
    return join(m, node, contents(m, given, node).values)


def part(m: Machine, given: Argument, node: ast.AST) -> Value:
    """A row of data, or an item of something unknown."""
    value = given.value
    if value.kind in (Kind.OBJECT, Kind.CONSTANT, Kind.NUMBER):
        return m.given(node)
    kind = Kind.TENSOR if value.kind is Kind.VARIABLE else value.kind
    edges, rank = [Edge(value, Effect.LIVE, Role.WHOLE, given.expr)], value.rank - 1 if value.rank else None
    entry = value.entry if kind is Kind.FOREIGN else None
    return m.make(kind, Op.ELEMENT, node, edges, rank, value.dtype, RESHAPES, owner=value, entry=entry)


def unpack(m: Machine, given: Argument, count: int, star: int | None, node: ast.AST) -> list[Value]:
    """The values for `count` targets, of which the one at `star` takes the rest."""
    if isinstance(given.value, Choice):
        options = [unpack(m, Argument(option), count, star, node) for option in given.value.options]
        return [join(m, node, column) for column in zip(*options, strict=True)]
    if not isinstance(given.value, (Sequence, Dictionary)):
        parts = [part(m, given, node) for _ in range(count)]
        return [m.sequence(node, [value], False) if i == star else value for i, value in enumerate(parts)]
    values, exact = contents(m, given, node)
    if exact and star is None and len(values) == count:
        return list(values)
    if exact and star is not None and len(values) >= count - 1:
        end = len(values) - (count - star - 1)
        return [*values[:star], m.sequence(node, values[star:end], True), *values[end:]]
    return [m.sequence(node, values, False) if i == star else join(m, node, values) for i in range(count)]


def combine(m: Machine, node: ast.AST, operator: Operator, left: Argument, right: Argument) -> Value:
    """A list added to another, or repeated."""
    own, other = (left, right) if isinstance(left.value, Sequence) else (right, left)
    assert isinstance(own.value, Sequence)
    if operator is Operator.ADD:
        first, second = contents(m, left, node), contents(m, right, node)
        both = m.sequence(
            node, first.values + second.values, first.exact and second.exact, own.value.container
        )
        both.selected = any(isinstance(side, Sequence) and side.selected for side, _ in (left, right))
        return both
    values, exact = own.value.items
    times = other.value.const
    if exact and type(times) is int and len(values) * times <= limits.UNROLLED_TURNS:
        return m.sequence(node, values * times, True, own.value.container)
    return m.sequence(node, values, False, own.value.container)


def _add(m: Machine, sequence: Sequence, more: Items) -> None:
    values = sequence.items.values + more.values
    # A loop is seen for a turn or two, so what it appends says nothing of the length.
    in_loop = sequence.context.laps != m.context.laps
    exact = sequence.items.exact and more.exact and not in_loop and len(values) <= limits.ORDERED_ITEMS
    m.change(
        sequence, sequence.store, "items", Items(values if exact else tuple(dict.fromkeys(values)), exact)
    )


def loosen(m: Machine, value: Value) -> None:
    """Forget the order and the length of a list."""
    if isinstance(value, Sequence):
        m.change(value, value.store, "items", Items(value.items.values, False))


def extend_in_place(m: Machine, value: Value, more: Argument, node: ast.AST) -> bool:
    """Carry out `+=` if its left side is a list."""
    if not (isinstance(value, Sequence) and value.container in (ContainerType.LIST, ContainerType.DEQUE)):
        return False
    _add(m, value, contents(m, more, node))
    return True


def key(m: Machine, given: Argument, node: ast.AST | None = None) -> Value:
    """A value that is used as a key, which a tensor cannot be."""
    node = given.expr or node
    if given.value.edges and node is not None:
        m.add(Inspection(m, Purpose.KEY, node, (Edge(given.value, Effect.SHAPE, expr=given.expr),)))
    return given.value


def use_as_keys(m: Machine, given: Argument | None) -> None:
    """Note that a container's items are used as keys."""
    if given is not None and isinstance(given.value, Sequence) and m.graph.escapes:
        key(m, Argument(pack(m, given.value), given.expr))


def apply_key(m: Machine, function: Value | None, values: Iterable[Value], node: ast.AST) -> None:
    """Run a function that sorts or selects items. A repair must keep it working, whatever it gives."""
    if function is not None and function.const is not None and m.graph.escapes:
        for value in {(each.kind, each.node): each for each in values}.values():
            calls.call(m, function, Call.of(node, value))


def remove(m: Machine, container: Value, key: Value) -> None:
    """Take an item out of a dict or a list."""
    if isinstance(container, Dictionary):
        if key.const is not UNKNOWN and key.const in container.entries:
            m.change(container, container.entries, key.const, None)
    elif isinstance(container, Sequence):
        values, exact = container.items
        # A loop is seen for a turn or two, and may take out any number of items.
        once = exact and container.context.laps == m.context.laps
        if once and type(key.const) is int and -len(values) <= key.const < len(values):
            rest = list(values)
            del rest[key.const]
            m.change(container, container.store, "items", Items(tuple(rest), True))
        else:
            loosen(m, container)


def put(
    m: Machine, container: Value, key: Value, given: Argument, handover: Handover = Handover.STORED
) -> None:
    """Store an item in a dict or a list."""
    value = hold(m, given, handover)
    for option in map(inside, alternatives(container)):
        if isinstance(option, Dictionary):
            old = option.entries.get(UNKNOWN) if key.const is UNKNOWN else None
            m.change(option, option.entries, key.const, join(m, value.node, [old, value]) if old else value)
        elif isinstance(option, Sequence):
            values, exact = option.items
            if exact and type(key.const) is int and -len(values) <= key.const < len(values):
                changed = list(values)
                changed[key.const] = value
                m.change(option, option.store, "items", Items(tuple(changed), True))
            else:
                _add(m, option, Items((value,), False))


def look_up(m: Machine, dictionary: Dictionary, key: Value, default: Value | None, node: ast.AST) -> Value:
    """The value under a key, or under any key if it is not a constant."""
    entries = dictionary.entries
    if key.const is not UNKNOWN and key.const in entries:
        return entries[key.const]
    if registrations.fill(m, dictionary):
        return look_up(m, dictionary, key, default, node)
    found = (
        list(entries.values()) if key.const is UNKNOWN else [entries[UNKNOWN]] if UNKNOWN in entries else []
    )
    if not found and dictionary.factory is not None:
        found = [calls.call(m, dictionary.factory, Call(node))]
        m.change(dictionary, entries, key.const, found[0])
    if len(found) > 1 and all(isinstance(value, Sequence) for value in found):
        return Choice(m, node, tuple(found))  # the lists themselves, so that appending to one is seen
    return join(m, node, [*found, default] if default else found)


def update(m: Machine, dictionary: Dictionary, other: Value, node: ast.AST) -> None:
    """Copy a mapping, or pairs, into a dict."""
    if isinstance(other, Dictionary):
        for name, value in list(other.entries.items()):
            m.change(dictionary, dictionary.entries, name, value)
        return
    for pair in contents(m, Argument(other), node).values:
        first, second = unpack(m, Argument(pair), 2, None, node)
        put(m, dictionary, key(m, Argument(first), node), Argument(second))


def method(m: Machine, container: Sequence | Dictionary, name: str, node: ast.AST) -> Value:
    """A bound method of a list, a tuple or a dict."""
    if isinstance(container, Sequence):
        return Native(m, node, lambda call: _sequence_method(m, container, name, call))
    return Native(m, node, lambda call: _dictionary_method(m, container, name, call))


def _sequence_method(m: Machine, sequence: Sequence, name: str, call: Call) -> Value:
    node, (values, exact) = call.node, sequence.items
    if name in ("append", "add", "insert", "appendleft", "put", "put_nowait") and call.positional:
        _add(m, sequence, Items((hold(m, call.positional[-1], Handover.STORED),), name == "append"))
    elif name == "extend" and call.positional:
        _add(m, sequence, contents(m, call.positional[0], node))
    elif name == "clear":
        m.change(sequence, sequence.store, "items", Items((), True))
    elif name in ("copy", "as_list"):
        return m.sequence(node, values, exact)
    elif name == "_asdict" and exact:
        return Dictionary(m, node, dict(zip(sequence.fields, values, strict=False)))
    elif name == "_replace" and exact and len(values) == len(sequence.fields):
        changed = (call.value(None, field) or old for field, old in zip(sequence.fields, values, strict=True))
        copy = m.sequence(node, changed, True, ContainerType.TUPLE)
        copy.fields, copy.cls = sequence.fields, sequence.cls
        return copy
    elif name == "pop":
        index = call.value(0) or m.constant(node, -1)
        item = indexing.read(m, Argument(sequence), Argument(index), node)
        remove(m, sequence, index)
        return item if sequence.items.exact else join(m, node, values)
    elif name in ("popleft", "get", "get_nowait", "remove", "reverse", "sort"):
        apply_key(m, call.value(None, "key"), values, node)
        loosen(m, sequence)
        return join(m, node, values)
    return m.given(node)


def _dictionary_method(m: Machine, dictionary: Dictionary, name: str, call: Call) -> Value:
    node, entries, first = call.node, dictionary.entries, call.value(0)
    if name in ("values", "items"):
        registrations.fill(m, dictionary)
    exact = UNKNOWN not in entries
    if name == "values":
        return m.sequence(node, entries.values(), exact, ContainerType.ITERATOR)
    if name in ("keys", "items"):
        keys = contents(m, Argument(dictionary), node).values
        pairs = (
            m.sequence(node, pair, True, ContainerType.TUPLE)
            for pair in zip(keys, entries.values(), strict=True)
        )
        return m.sequence(node, keys if name == "keys" else pairs, exact, ContainerType.ITERATOR)
    if name in ("get", "pop") and first:
        absent = dictionary.complete and exact and first.const is not UNKNOWN and first.const not in entries
        default = call.value(1) or (m.constant(node, None) if absent else None)
        found = look_up(m, dictionary, first, default, node)
        if name == "pop":
            remove(m, dictionary, first)
        return found
    if name == "setdefault" and first:
        if first.const not in entries and (given := call.get(1)):
            put(m, dictionary, first, given)
        return look_up(m, dictionary, first, None, node)
    if name == "__getitem__" and first:
        return look_up(m, dictionary, first, None, node)
    if name == "__setitem__" and first and (given := call.get(1)):
        put(m, dictionary, first, given)
    if name == "copy":
        return Dictionary(m, node, dict(entries))
    if name == "update":
        if first:
            update(m, dictionary, first, node)
        for key, given in call.keywords.items():
            put(m, dictionary, m.constant(node, key), given)
    return m.given(node)
