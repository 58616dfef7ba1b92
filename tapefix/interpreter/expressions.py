"""Expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from tapefix import limits
from tapefix.graph.nodes import ContainerType, Handover, Inspection, Purpose, Slice, purpose_of
from tapefix.graph.objects import Argument, Call, Class, Dictionary, Function, Library, Sequence
from tapefix.graph.values import Edge, Kind, Op, Value
from tapefix.interpreter import (
    attributes,
    calls,
    containers,
    indexing,
    loops,
    names,
    operators,
    statements,
    type_tests,
)
from tapefix.interpreter.branches import choose, decided, join, outcome_of, read_untaken, truth
from tapefix.interpreter.control import Flow
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN, Effect


def evaluate(m: Machine, node: ast.expr) -> Value:
    """The value of an expression in the current frame."""
    run: Callable[[Machine, Any], Value] = _EXPRESSIONS.get(type(node), _unknown)
    value = names.load(m, node) if type(node) is ast.Name else run(m, node)
    if value.same is None and value.changed is None:
        return value
    changed = value.origin.changed if value.kind is Kind.ARRAY or value.kind is Kind.UNKNOWN else None
    return changed if changed is not None and changed.id > value.id else value


def argument(m: Machine, node: ast.expr) -> Argument:
    """The value of an expression, with its code."""
    return tuple.__new__(Argument, (evaluate(m, node), node))  # a quarter of the constructor's time


def _unknown(m: Machine, node: ast.expr) -> Value:
    return m.given(node)


def _literal(m: Machine, node: ast.Constant) -> Value:
    value = m.literals.get(node)
    if value is None or value.context.recording is not m.context.recording:
        value = m.constant(node, node.value)
        if m.graph.is_abridged:
            m.literals[node] = value
    return value


def _subscript(m: Machine, node: ast.Subscript) -> Value:
    whole, known = argument(m, node.value), m.literals.get(node.slice)
    if known is not None and (whole.value.kind is not Kind.OBJECT or type(node.slice) is not ast.Tuple):
        return indexing.read(m, whole, Argument(known, node.slice), node)
    index = argument(m, node.slice)
    if m.graph.is_abridged and _is_literal(node.slice):
        m.literals[node.slice] = containers.pack(m, index.value)
    return indexing.read(m, whole, index, node)


def _is_literal(code: ast.expr | None) -> bool:
    """Whether an index is written out in numbers, as `[:, 1:-1]` is."""
    if isinstance(code, ast.Slice):
        return all(map(_is_literal, (code.lower, code.upper, code.step)))
    if isinstance(code, ast.Tuple):
        return all(map(_is_literal, code.elts))
    return (
        _is_literal(code.operand)
        if isinstance(code, ast.UnaryOp)
        else code is None or type(code) is ast.Constant
    )


def evaluate_untaken(m: Machine, node: ast.expr) -> None:
    """Read an expression that is not evaluated on this run, for how it would use values."""

    def arm() -> Flow:
        evaluate(m, node)
        return Flow.NEXT

    read_untaken(m, arm)


def _call(m: Machine, node: ast.Call) -> Value:
    callee = evaluate(m, node.func)
    call = Call(node, [], {})
    for code in node.args:
        if type(code) is not ast.Starred:
            call.positional.append(argument(m, code))
            continue
        values, exact = containers.contents(m, argument(m, code.value), code)
        if exact and call.spread is None:
            call.positional += map(Argument, values)
        else:
            call.spread = join(m, code, values)
    for keyword in node.keywords:
        value = evaluate(m, keyword.value)
        if keyword.arg is not None:
            call.keywords[keyword.arg] = Argument(value, keyword.value)
        elif isinstance(value, Dictionary) and all(isinstance(key, str) for key in value.entries):
            call.keywords.update({str(key): Argument(item) for key, item in value.entries.items()})
        elif call.spread is None:
            call.spread = containers.element(m, Argument(value), keyword)
    return calls.call(m, callee, call)


def _display(m: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    values: list[Value] = []
    exact = True
    for code in node.elts:
        if isinstance(code, ast.Starred):
            whole = argument(m, code.value)
            containers.use_as_keys(m, whole if isinstance(node, ast.Set) else None)
            more = containers.contents(m, whole, code)
            values += more.values
            exact = exact and more.exact
        else:
            values.append(containers.hold(m, argument(m, code), Handover.ITEM))
    return m.sequence(
        node, values, exact, ContainerType.TUPLE if isinstance(node, ast.Tuple) else ContainerType.LIST
    )


def _dictionary(m: Machine, node: ast.Dict) -> Value:
    result = Dictionary(m, node, {})
    result.awaiting, result.complete = not node.keys, bool(node.keys)
    for key, code in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(m, result, evaluate(m, code), node)
        else:
            containers.put(m, result, containers.key(m, argument(m, key)), argument(m, code), Handover.ITEM)
    return result


def _conditional(m: Machine, node: ast.IfExp) -> Value:
    tests, condition = m.type_tests, evaluate(m, node.test)
    taken = outcome_of(m, node.test, condition, m.type_tests != tests)
    if taken is None:
        return choose(
            m, node, [partial(evaluate, m, node.body), partial(evaluate, m, node.orelse)], condition
        )

    evaluate_untaken(m, node.orelse if taken else node.body)
    return evaluate(m, node.body if taken else node.orelse)


def _boolean(m: Machine, node: ast.BoolOp) -> Value:
    stops_on = isinstance(node.op, ast.Or)
    possible: list[Value] = []
    for code in node.values:
        value = evaluate(m, code)
        holds = decided(m, value)
        if holds is stops_on and (not possible or value.dtype == "bool"):
            return value
        if holds is None or holds is stops_on or code is node.values[-1]:
            possible.append(value)
        if holds is stops_on:
            break
    result = join(m, node, possible)
    if len(possible) > 1 and truth(result) is not None:
        return m.given(node)
    return result


def _unary(m: Machine, node: ast.UnaryOp) -> Value:
    given = argument(m, node.operand)
    return negate(m, node, given) if isinstance(node.op, ast.Not) else operators.unary(m, node, given)


def negate(m: Machine, node: ast.UnaryOp, given: Argument) -> Value:
    """The result of `not`."""
    assumed = decided(m, given.value)
    return operators.unary(m, node, given) if assumed is None else m.constant(node, not assumed)


def _text(m: Machine, node: ast.JoinedStr) -> Value:
    pieces: list[object] = []
    for part in node.values:
        if isinstance(part, ast.Constant):
            pieces.append(part.value)
        elif isinstance(part, ast.FormattedValue):
            value = containers.pack(m, evaluate(m, part.value))
            pieces.append(value.const if part.format_spec is None and part.conversion < 0 else UNKNOWN)
            # A tensor takes a format specification just as a number does, unless it is traced.
            if value.edges and (part.format_spec is None or m.context.traced):
                purpose = Purpose.DIGITS if part.format_spec else Purpose.TEXT
                m.add(Inspection(m, purpose, part, (Edge(value, Effect.SHAPE, expr=part.value),)))
    known = all(isinstance(piece, (str, int)) for piece in pieces)
    return m.constant(node, "".join(map(str, pieces))) if known else m.given(node, Kind.CONSTANT)


def _slice(m: Machine, node: ast.Slice) -> Value:
    parts = [evaluate(m, part) if part else None for part in (node.lower, node.upper, node.step)]
    bounds = [part.const if part else None for part in parts]
    is_known = all(bound is None or isinstance(bound, int) for bound in bounds) and bounds[2] != 0
    recorded = next((part for part in parts if part and part.edges and part.context.recording), None)
    return Slice(m, node, slice(*bounds) if is_known else None, recorded)


def _walrus(m: Machine, node: ast.NamedExpr) -> Value:
    given = argument(m, node.value)
    statements.assign(m, node.target, given, node)
    return given.value


def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    given = argument(m, node.value) if node.value else Argument(m.constant(node, None))
    if isinstance(node, ast.YieldFrom):
        m.frame.yielded += containers.contents(m, given, node).values
    else:
        m.frame.yielded.append(containers.hold(m, given, Handover.RETURNED))
    m.frame.yield_context = m.context
    return m.given(node)


def _compare(m: Machine, node: ast.Compare) -> Value:
    sides = [argument(m, code) for code in (node.left, *node.comparators)]
    if len(sides) == 2:
        test, left, right = node.ops[0], sides[0].value, sides[1].value
        is_type = purpose_of(left) is Purpose.TYPE
        known = type_tests.compare(m, test, left, right) if is_type else _decide(test, left, right)
        if known is not None:
            return m.constant(node, known)
    if isinstance(node.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
        if isinstance(node.ops[0], (ast.In, ast.NotIn)):
            containers.key(m, sides[0])
        return m.truth(node, None)
    return operators.compare(m, node, sides)


def _is_same(left: Value, right: Value) -> bool | None:
    if left.const is not UNKNOWN and right.const is not UNKNOWN:
        return left.const == right.const
    if right.const is None:
        return False if _is_present(left) else None
    if isinstance(left, Library) and isinstance(right, Library):
        return True if left.name == right.name else None  # a library has several names for one thing
    are_classes = isinstance(left, (Class, Library)) and isinstance(right, (Class, Library))
    return left.node is right.node if are_classes else None


def _is_present(value: Value, steps: int = limits.STEPS_BACK) -> bool:
    """Whether a value cannot be None. A gradient can, which is why we are here."""
    if value.op is Op.JOIN:
        return steps > 0 and all(_is_present(edge.value, steps - 1) for edge in value.edges)
    is_known = value.kind not in (Kind.UNKNOWN, Kind.CONSTANT, Kind.FOREIGN) and value.op is not Op.GRADIENT
    return is_known or value.op in (Op.MODEL, Op.OPERATOR)


def _decide(test: ast.cmpop, left: Value, right: Value) -> bool | None:
    if isinstance(test, (ast.Is, ast.IsNot)):
        same = _is_same(left, right)
        return None if same is None else same == isinstance(test, ast.Is)
    if left.const is UNKNOWN:
        return None
    if isinstance(test, (ast.In, ast.NotIn)):
        if isinstance(left.const, str) and isinstance(right.const, str):
            return (left.const in right.const) == isinstance(test, ast.In)
        if isinstance(right, Dictionary) and right.complete and UNKNOWN not in right.entries:
            # A key that is there may have been put in on one branch only.
            return None if left.const in right.entries else isinstance(test, ast.NotIn)
        if isinstance(right, Sequence) and right.items.exact and right.items.values:
            consts = [item.const for item in right.items.values]
            return None if UNKNOWN in consts else (left.const in consts) == isinstance(test, ast.In)
        return None
    return None if right.const is UNKNOWN else operators.compare_constants(test, left.const, right.const)


_EXPRESSIONS: dict[type[ast.expr], Callable[[Machine, Any], Value]] = {
    ast.Constant: _literal,
    ast.Attribute: lambda m, node: attributes.read(m, argument(m, node.value), node.attr, node),
    ast.Subscript: _subscript,
    ast.BinOp: lambda m, n: operators.binary(m, n, n.op, argument(m, n.left), argument(m, n.right)),
    ast.UnaryOp: _unary,
    ast.Lambda: lambda m, node: Function(m, node, m.capture()),
    ast.Await: lambda m, node: evaluate(m, node.value),
    ast.ListComp: lambda m, node: loops.comprehend(m, node),
    ast.SetComp: lambda m, node: loops.comprehend(m, node),
    ast.DictComp: lambda m, node: loops.comprehend(m, node),
    ast.GeneratorExp: lambda m, node: loops.comprehend(m, node),
    ast.Call: _call,
    ast.List: _display,
    ast.Tuple: _display,
    ast.Set: _display,
    ast.Dict: _dictionary,
    ast.IfExp: _conditional,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.JoinedStr: _text,
    ast.Slice: _slice,
    ast.NamedExpr: _walrus,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
}
