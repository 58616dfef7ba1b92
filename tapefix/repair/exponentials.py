"""Exponentials that one op can take in, which then needs no guard against overflow.

`1 / (1 + np.exp(-x))` is `tf.sigmoid(x)`, and `np.log(np.sum(np.exp(x)))` is `tf.reduce_logsumexp(x)`.
"""

from __future__ import annotations

import ast

from tapefix.project import Module
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.retyped import SYMBOLS

_Changes = list[tuple[Module, Change]]


def as_stable_ops(changes: _Changes) -> _Changes:
    """A plan's changes, with one for each such op in the place of those for its parts."""
    edited = [each.node for _, each in changes if isinstance(each, (Replace, Wrap))]
    alone = {
        each.node: each for _, each in changes if isinstance(each, Replace) and edited.count(each.node) == 1
    }
    swaps: dict[int, Change | None] = {}
    for log in (
        each for _, each in changes if isinstance(each, Replace) and each.template == "tf.math.log({x})"
    ):
        total = alone.get(log.holes["x"])
        power = (
            alone.get(total.holes["a"]) if total and total.template.startswith("tf.reduce_sum({a}") else None
        )
        if total and power and power.template in ("tf.exp({x})", "safe_exp({x})"):
            template = total.template.replace("reduce_sum", "reduce_logsumexp")
            swaps[id(log)] = Replace(log.node, template, {**total.holes, "a": power.holes["x"]})
            swaps[id(total)] = swaps[id(power)] = None
    swapped = ((module, swaps.get(id(each), each)) for module, each in changes)
    return [(module, _sigmoid(module, each, edited) or each) for module, each in swapped if each]


def _sigmoid(module: Module, change: Change, edited: list[ast.expr | ast.stmt]) -> Replace | None:
    if not isinstance(change, Replace) or change.template != "safe_exp({x})" or edited.count(change.node) > 1:
        return None
    total = module.parents[change.node]
    quotient = module.parents[total]
    match total, quotient:
        case ast.BinOp(left, ast.Add(), right), ast.BinOp(top, ast.Div(), bottom) if bottom is total:
            one = right if left is change.node else left
            if _is_one(one) and not any(node in edited for node in (one, total, quotient)):
                assert isinstance(quotient, ast.expr)
                holes: dict[str, ast.expr] = {}
                sigmoid = f"tf.sigmoid({_negated(change.holes['x'], edited, holes)})"
                if _is_one(top) and top not in edited:
                    return Replace(quotient, sigmoid, holes)
                return Replace(quotient, f"{{top}} * {sigmoid}", {"top": top, **holes})
    return None


def _is_one(code: ast.expr) -> bool:
    return isinstance(code, ast.Constant) and code.value == 1


def _negated(code: ast.expr, edited: list[ast.expr | ast.stmt], holes: dict[str, ast.expr]) -> str:
    """A template for minus some code, without a double minus where that can be helped."""

    def hole(part: ast.expr) -> str:
        holes[name := f"x{len(holes)}"] = part
        return f"{{{name}}}"

    match None if code in edited else code:
        case ast.UnaryOp(ast.USub(), operand):
            return hole(operand)
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
            return f"{_negated(left, edited, holes)} {SYMBOLS[type(operator)]} {hole(right)}"
    return f"-{hole(code)}"
