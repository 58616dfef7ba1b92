"""Arithmetic and comparison: which side computes, and what that does to the gradient."""

from __future__ import annotations

import ast
from collections.abc import Callable
from operator import add, eq, ge, gt, le, lt, mul, ne, sub, truediv
from typing import Any

from tapefix import limits
from tapefix.graph.nodes import Inspection, Operator, OperatorResult, Purpose
from tapefix.graph.objects import Argument, Call, Instance, Sequence
from tapefix.graph.values import HOST, TENSORS, Edge, Kind, Role, Value
from tapefix.interpreter import attributes, calls, containers, library
from tapefix.interpreter.branches import truth
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag

_OPERATORS: dict[type[ast.operator], tuple[Operator, str]] = {
    ast.Add: (Operator.ADD, "add"),
    ast.Sub: (Operator.SUBTRACT, "sub"),
    ast.Mult: (Operator.MULTIPLY, "mul"),
    ast.Div: (Operator.DIVIDE, "truediv"),
    ast.Pow: (Operator.POWER, "pow"),
    ast.MatMult: (Operator.MATMUL, "matmul"),
    ast.Mod: (Operator.MOD, "mod"),
    ast.FloorDiv: (Operator.FLOOR_DIVIDE, "floordiv"),
    ast.BitAnd: (Operator.LOGIC, "and"),
    ast.BitOr: (Operator.LOGIC, "or"),
    ast.BitXor: (Operator.LOGIC, "xor"),
    ast.LShift: (Operator.LOGIC, "lshift"),
    ast.RShift: (Operator.LOGIC, "rshift"),
}
_FOLDED = {Operator.ADD: add, Operator.SUBTRACT: sub, Operator.MULTIPLY: mul, Operator.DIVIDE: truediv}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: eq,
    ast.NotEq: ne,
    ast.Lt: lt,
    ast.LtE: le,
    ast.Gt: gt,
    ast.GtE: ge,
}
_PRODUCTS = (Operator.MATMUL, Operator.MULTIPLY)
_WIDTHS = ["bool", "int", "float", "float16", "float32", "float64", "complex64", "complex128"]


def binary(
    m: Machine, node: ast.AST, op: ast.operator, left: Argument, right: Argument, folds: bool = True
) -> Value:
    """The result of a binary operator. If it `folds`, that of two constants is one."""
    operator, method = _OPERATORS[type(op)]
    a, b = left.value, right.value
    if a.kind is Kind.CONSTANT or b.kind is Kind.CONSTANT:
        return _text(m, node, operator, left, right, folds)
    for own, other, dunder in ((left, right, f"__{method}__"), (right, left, f"__r{method}__")):
        if isinstance(own.value, Instance) and (found := attributes.method(m, own.value, dunder, node)):
            return calls.call(m, found, Call(node, [other]))
    numeric = (Kind.ARRAY, *TENSORS)
    listed = isinstance(a, Sequence) or isinstance(b, Sequence)
    if (
        listed
        and operator in (Operator.ADD, Operator.MULTIPLY)
        and a.kind not in numeric
        and b.kind not in numeric
    ):
        return containers.combine(m, node, operator, left, right)
    a, b = containers.pack(m, a), containers.pack(m, b)
    if (
        a.kind is Kind.FOREIGN
        and a.entry
        and a.entry.name.startswith("scipy.sparse")
        and operator in _PRODUCTS
    ):
        return library.call_foreign(m, a, Call(node, [right]))
    kind = _result_kind(a, b)
    effects = [Effect.LIVE, Effect.LIVE]
    if operator in (Operator.FLOOR_DIVIDE, Operator.LOGIC):
        effects = [Effect.FLAT, Effect.FLAT]
    elif _numpy_computes(operator, a, b):
        kind = Kind.ARRAY
        effects = [Effect.LIVE if side.kind in HOST else Effect.CUT for side in (a, b)]
    edges = Edge(a, effects[0], Role.LEFT, left.expr), Edge(b, effects[1], Role.RIGHT, right.expr)
    const = _folded(operator, a.const, b.const) if folds else UNKNOWN
    rank, dtype = result_rank(operator, a.rank, b.rank), _result_dtype(operator, kind, a, b)
    return m.add(OperatorResult(m, kind, operator, node, edges, rank, dtype, const))


def _folded(operator: Operator, a: object, b: object) -> object:
    is_plain = operator in _FOLDED and _is_small(a) and _is_small(b)
    return _FOLDED[operator](a, b) if is_plain and (b or operator is not Operator.DIVIDE) else UNKNOWN


def in_place_name(op: ast.operator) -> str:
    """The method behind an augmented assignment."""
    return f"__i{_OPERATORS[type(op)][1]}__"


def _is_small(const: object) -> bool:
    return isinstance(const, (int, float)) and abs(const) < 1 << 32


def _numpy_computes(operator: Operator, a: Value, b: Value) -> bool:
    """Whether NumPy, not TensorFlow, carries out an operator that may have a tensor on one side."""
    kinds = {a.kind, b.kind}
    if kinds == {Kind.ARRAY, Kind.SEQUENCE}:
        return True
    if operator is Operator.MATMUL and a.kind in TENSORS and b.kind is Kind.ARRAY and 1 in (a.rank, b.rank):
        return True
    # A weight of Keras 3 does not ask NumPy to stand back, as a tensor does.
    return a.kind is Kind.ARRAY and b.kind is Kind.VARIABLE and Tag.KERAS in b.tags


def _result_kind(a: Value, b: Value) -> Kind:
    if a.kind in TENSORS or b.kind in TENSORS:
        return Kind.TENSOR
    if a.kind is Kind.NUMBER and b.kind is Kind.NUMBER:
        return Kind.NUMBER
    known = (*HOST, Kind.SEQUENCE, Kind.FOREIGN)
    return (
        Kind.ARRAY if a.kind in known and b.kind in known and Kind.ARRAY in (a.kind, b.kind) else Kind.UNKNOWN
    )


def result_rank(operator: Operator, a: int | None, b: int | None) -> int | None:
    """The rank of an operator's result."""
    if a is None or b is None:
        return None
    if operator is Operator.MATMUL and 1 in (a, b):
        return max(a, b) - 1
    return max(a, b)


def _result_dtype(operator: Operator, kind: Kind, a: Value, b: Value) -> str | None:
    if kind is Kind.TENSOR:
        dtypes = [side.dtype for side in (a, b) if side.kind in TENSORS and side.dtype]
        return None if not dtypes or (dtypes[0] == "int" and operator is Operator.DIVIDE) else dtypes[0]
    if kind is Kind.UNKNOWN:
        # Only a model's output has a dtype without a kind, and the other side adapts to a tensor.
        return next((side.dtype for side in (a, b) if side.kind is Kind.UNKNOWN and side.dtype), None)
    if a.dtype not in _WIDTHS or b.dtype not in _WIDTHS:
        return None
    widest = max(str(a.dtype), str(b.dtype), key=_WIDTHS.index)
    if widest in ("bool", "int"):
        if (
            operator is Operator.POWER
            and kind is Kind.NUMBER
            and not (isinstance(b.const, int) and b.const >= 0)
        ):
            return None
        widest = "float" if operator is Operator.DIVIDE else widest
    if kind is Kind.NUMBER:
        return widest
    wide = any(side.kind is not Kind.NUMBER and side.dtype in ("int", "float") for side in (a, b))
    return "float64" if widest == "float" or (wide and widest in ("float16", "float32")) else widest


def _text(
    m: Machine, node: ast.AST, operator: Operator, left: Argument, right: Argument, folds: bool
) -> Value:
    a, b = left.value.const, right.value.const
    if (
        folds
        and operator is Operator.ADD
        and isinstance(a, str)
        and isinstance(b, str)
        and len(a) + len(b) < limits.FOLDED_TEXT
    ):
        return m.constant(node, a + b)
    if operator is Operator.MOD and (shown := containers.pack(m, right.value)).edges:
        # `%f` takes a tensor as it is, but `%s` would print its type.
        purpose = Purpose.TEXT if not isinstance(a, str) or "%s" in a or "%r" in a else Purpose.DIGITS
        m.add(Inspection(m, purpose, node, (Edge(shown, Effect.SHAPE, expr=right.expr),)))
    is_text = any(isinstance(side.value.const, str) for side in (left, right))
    return m.given(node, Kind.CONSTANT if is_text else Kind.UNKNOWN)


def unary(m: Machine, node: ast.UnaryOp, given: Argument) -> Value:
    """The result of a unary operator."""
    value = given.value
    if isinstance(node.op, ast.Not):
        holds = truth(value)
        if holds is not None or not value.edges:
            return m.truth(node, None if holds is None else not holds)
        return m.add(Inspection(m, Purpose.TRUTH, node, (Edge(value, Effect.FLAT),), Kind.NUMBER))
    if isinstance(node.op, ast.USub) and isinstance(value.const, (int, float)):
        return m.constant(node, -value.const)
    if isinstance(node.op, ast.USub) and (own := attributes.special(m, value, "__neg__", node)):
        return calls.call(m, own, Call(node))
    inverts = isinstance(node.op, ast.Invert)
    edge = Edge(value, Effect.FLAT if inverts else Effect.LIVE, Role.LEFT, given.expr)
    kind, operator = _result_kind(value, value), Operator.LOGIC if inverts else Operator.NEGATE
    return m.add(OperatorResult(m, kind, operator, node, (edge,), value.rank, value.dtype))


def compare(m: Machine, node: ast.Compare, sides: list[Argument]) -> Value:
    """The result of a comparison, through which no gradient passes."""
    values = [containers.pack(m, side.value) for side in sides]
    if any(value.kind in (Kind.CONSTANT, Kind.OBJECT) for value in values):
        return m.truth(node, None)
    edges = tuple(
        Edge(value, Effect.FLAT, Role.RIGHT if i else Role.LEFT, side.expr)
        for i, (value, side) in enumerate(zip(values, sides, strict=True))
    )
    kind, rank = _result_kind(*values[:2]), result_rank(Operator.COMPARE, values[0].rank, values[1].rank)
    return m.add(OperatorResult(m, kind, Operator.COMPARE, node, edges, rank, "bool"))


def compare_constants(test: ast.cmpop, left: object, right: object) -> bool | None:
    """How two constants compare, if they can be compared."""
    if UNKNOWN in (left, right):
        return None
    try:
        return _COMPARISONS[type(test)](left, right)
    except TypeError:
        return None
