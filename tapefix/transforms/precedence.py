"""How tightly an expression binds, and how tightly it must bind where it stands."""

from __future__ import annotations

import ast
from enum import IntEnum

from tapefix.transforms.lexemes import is_parenthesised


class Precedence(IntEnum):
    YIELD = 0
    NAMED = 1
    TUPLE = 2
    LAMBDA = 3
    CONDITIONAL = 4
    OR = 5
    AND = 6
    NOT = 7
    COMPARISON = 8
    BIT_OR = 9
    BIT_XOR = 10
    BIT_AND = 11
    SHIFT = 12
    SUM = 13
    PRODUCT = 14
    SIGN = 15
    POWER = 16
    AWAIT = 17
    INTEGER = 18  # `1.real` does not parse.
    ATOM = 19


_OF_TYPE: dict[type[ast.AST], Precedence] = {
    ast.Yield: Precedence.YIELD,
    ast.YieldFrom: Precedence.YIELD,
    ast.NamedExpr: Precedence.NAMED,
    ast.Lambda: Precedence.LAMBDA,
    ast.IfExp: Precedence.CONDITIONAL,
    ast.Or: Precedence.OR,
    ast.And: Precedence.AND,
    ast.Not: Precedence.NOT,
    ast.Compare: Precedence.COMPARISON,
    ast.BitOr: Precedence.BIT_OR,
    ast.BitXor: Precedence.BIT_XOR,
    ast.BitAnd: Precedence.BIT_AND,
    **dict.fromkeys([ast.LShift, ast.RShift], Precedence.SHIFT),
    **dict.fromkeys([ast.Add, ast.Sub], Precedence.SUM),
    **dict.fromkeys([ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod], Precedence.PRODUCT),
    **dict.fromkeys([ast.UAdd, ast.USub, ast.Invert], Precedence.SIGN),
    ast.Pow: Precedence.POWER,
    ast.Await: Precedence.AWAIT,
}


def has_slice(node: ast.AST) -> bool:
    """Whether the node can only stand bare, between square brackets."""
    items = node.elts if isinstance(node, ast.Tuple) else [node]
    return any(isinstance(item, ast.Slice) for item in items)


def precedence(node: ast.AST, text: str) -> Precedence:
    """How tightly `node`, spelled `text`, binds."""
    if isinstance(node, ast.Tuple) and not has_slice(node) and not is_parenthesised(text):
        return Precedence.TUPLE
    if isinstance(node, ast.Constant) and text.replace("_", "").isdigit():
        return Precedence.INTEGER
    return _OF_TYPE.get(type(getattr(node, "op", node)), Precedence.ATOM)


def fits(found: Precedence, parent: ast.AST, child: ast.AST) -> bool:
    """Whether an expression that binds as `found` can take the place of `child` with no parentheses."""
    if found is Precedence.NAMED:
        is_argument = isinstance(parent, ast.Call) and child in parent.args
        return is_argument or isinstance(parent, ast.If | ast.While)
    return found >= _required(parent, child)


def _required(parent: ast.AST, child: ast.AST) -> int:
    match parent:
        case ast.BinOp(op=ast.Pow()):
            return Precedence.AWAIT if child is parent.left else Precedence.SIGN
        case ast.BinOp():
            return _OF_TYPE[type(parent.op)] + (child is parent.right)
        case ast.BoolOp():
            return _OF_TYPE[type(parent.op)] + 1
        case ast.UnaryOp():
            return _OF_TYPE[type(parent.op)]
        case ast.Compare() | ast.Starred():
            return Precedence.BIT_OR
        case ast.Dict() if child in parent.values and parent.keys[parent.values.index(child)] is None:
            return Precedence.BIT_OR
        case ast.Attribute():
            return Precedence.ATOM
        case ast.Await():
            return Precedence.INTEGER
        case ast.Call() if child is parent.func:
            return Precedence.INTEGER
        case ast.Subscript():
            return Precedence.INTEGER if child is parent.value else Precedence.TUPLE
        case ast.IfExp():
            return Precedence.LAMBDA if child is parent.orelse else Precedence.OR
        case ast.comprehension():
            return Precedence.OR
        case ast.FormattedValue() | ast.Slice():
            return Precedence.CONDITIONAL
        case ast.Expr() | ast.Assign() | ast.AugAssign():
            return Precedence.YIELD
        case ast.Return() | ast.For() | ast.AsyncFor() | ast.Yield() | ast.Expression():
            return Precedence.TUPLE
    return Precedence.LAMBDA
