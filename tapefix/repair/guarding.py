"""Writing the guards that `singularities` asks for into a step's rewrite."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from tapefix.graph.values import HOST, Op, Value
from tapefix.mapping import helpers_for
from tapefix.mapping.inference import COMPLEX
from tapefix.repair.changes import Change, Define, Replace, Wrap
from tapefix.repair.discards import Discard
from tapefix.repair.ranges import step_name
from tapefix.repair.retyped import SYMBOLS, Input, Rewrite
from tapefix.repair.singularities import PRODUCTS, PYTHONS, Needs, needs_of, parameters, stays_regular
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources


def defines(template: str) -> list[Change]:
    """The changes that add the shipped helpers which a template calls."""
    return [Define(*helper) for helper in helpers_for(template)]


def guard(subgraph: Subgraph, step: Value, inputs: Sequence[Input], rewrite: Rewrite) -> None:
    """Add to a step's rewrite what keeps its gradient finite, beyond the choice of its form."""
    needs = needs_of(subgraph, step)
    if needs == Needs() or any(each.now.dtype in COMPLEX for each in inputs):
        return
    if subgraph.is_revived(step) and _may_serve_arrays(step):
        rewrite.guess = stays_regular(step)
        return
    operands = dict(zip(parameters(step), inputs, strict=False))
    wraps = [_masked(operands[name], *how) for name, how in needs.masked.items()]
    for name, template in needs.stopped.items():
        if operands[name].now.kind == "sequence":
            template = f"[{template.replace('{it}', 'part')} for part in {{it}}]"
        wraps += [Wrap(code, template)] if (code := operands[name].expr) else []
    swapped = _swapped(step, needs.helper, rewrite.changes) if needs.helper else rewrite.changes
    if needs.has_gaps:
        swapped = _without_gaps(step, rewrite.changes)
    is_unwritten = swapped is None or len(wraps) < len(needs.masked) + len(needs.stopped)
    rewrite.guess = rewrite.guess or needs.guess or (stays_regular(step) if is_unwritten else "")
    changes = [*wraps, *(swapped or rewrite.changes)]
    templates = (each.template for each in changes if isinstance(each, (Replace, Wrap)))
    rewrite.changes = [*defines(" ".join(templates)), *changes]


def _masked(operand: Input, discard: Discard, filler: float) -> Wrap:
    mask, chosen = discard.mask, discard.arm.parameter == "x"
    assert mask and mask.expr and operand.expr
    if not operand.is_tensor:
        template = "np.where({mask}, {it}, %g)" if chosen else "np.where({mask}, %g, {it})"
    else:
        # The op takes its dtype from its first arm, so the tensor must be that one.
        template = "tf.where({mask}, {it}, %g)" if chosen else "tf.where(tf.logical_not({mask}), {it}, %g)"
    return Wrap(operand.expr, template % filler, {"mask": mask.expr})


def _swapped(step: Value, helper: str, changes: list[Change]) -> list[Change] | None:
    """A step's changes with a helper in the place of its function or operator, or None if it cannot be."""
    own = next((each for each in changes if isinstance(each, Replace) and each.node is step.node), None)
    call = f"{helper}({{a}})" if helper == "safe_sqrt" else f"{helper}({{a}}, {{b}})"
    match step.node:
        case ast.BinOp(left, _, right) as node if own is None:
            return [*changes, Replace(node, call, {"a": left, "b": right})]
        case ast.Call(_, [left, right], []) as node if own is None and step.op is Op.BUILTIN:
            return [*changes, Replace(node, call, {"a": left, "b": right})]
        case ast.AugAssign(ast.Name() as left, _, right) as node if own is None:
            return [*changes, Replace(node, f"{{a}} = {call}", {"a": left, "b": right})]
        case ast.Call(_, arguments, keywords) as node if own is None and step.entry and not step.entry.host:
            holes = {f"x{n}": code for n, code in enumerate(arguments)}
            named = {each.arg or "": each.value for each in keywords}
            fits = named.keys() <= {"axis", "keepdims"} and len(arguments) == 1 + (helper == "safe_pow")
            listed = [*(f"{{{name}}}" for name in holes), *(f"{name}={{{name}}}" for name in named)]
            return (
                [*changes, Replace(node, f"{helper}({', '.join(listed)})", holes | named)] if fits else None
            )
    if own is not None and (plain := re.match(rf"tf\.(math\.)?{step_name(step)}\(", own.template)):
        template = own.template.replace(plain[0], f"{helper}(", 1)
    elif (
        own is not None
        and step_name(step) in PRODUCTS
        and len(sides := re.split(" [*/] ", own.template)) == 2
    ):
        template = f"{helper}({', '.join(sides)})"
    else:
        return None
    return [Replace(own.node, template, own.holes) if each is own else each for each in changes]


def _without_gaps(step: Value, changes: list[Change]) -> list[Change] | None:
    match step.node:
        case ast.expr() as node:
            return [*changes, Wrap(node, "stop_gradient_at_gaps({it})")]
        case ast.AugAssign(ast.Name() as left, operator, right) as node if not changes:
            template = f"{{a}} = stop_gradient_at_gaps({{a}} {SYMBOLS[type(operator)]} {{b}})"
            return [Replace(node, template, {"a": left, "b": right})]
    return None


def _may_serve_arrays(step: Value) -> bool:
    """Whether an operator in a function may be run on arrays, whose callers a guard would give a tensor."""
    made = sources.history(step, through=lambda each: each.op is Op.OPERATOR and each.frame is step.frame)
    is_tensorflows = any(
        each.frame is step.frame and each.op in (Op.CALL, Op.MODEL, Op.WRAP) and each.kind not in HOST
        for each in made
    )
    return step.op in PYTHONS and step.frame.function is not None and not is_tensorflows
