"""Where a repair starts: the steps that must be rewritten whatever their operands are."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.values import Op, Value
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.verdicts import sources
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import RESTORABLE


def is_cut(value: Value) -> bool:
    """Whether a step takes an operand out of TensorFlow."""
    return any(edge.effect is Effect.CUT for edge in value.edges)


def following(paths: Paths, starts: set[Value], kept: set[Value]) -> set[Value]:
    """Some values, and all that follow from them on the way to the target without passing a kept cut."""
    path = starts - kept
    for value in paths.nodes:
        follows = any(link.step in RESTORABLE and link.operand in path for link in paths.inputs[value])
        if follows and value in paths.restorable and value not in kept:
            path.add(value)
    return path


def needless_conversions(judgement: Judgement, values: set[Value]) -> Iterator[Value]:
    """The conversions among some values that convert nothing in any of their evaluations."""
    for value in values:
        evaluations = judgement.graph.conversions.get(value.node) if value.op is Op.WRAP else None
        if evaluations and all(map(sources.converts_nothing, evaluations)):
            yield value


def float_argument(code: ast.AST) -> ast.expr | None:
    """The `x` of `float(x)`."""
    match code:
        case ast.Call(ast.Name("float"), [argument], []):
            return argument
    return None


def allocation_of(store: Value) -> Value | None:
    """The call such as `np.zeros` that made the array which is stored into, if the same function made it."""
    made = store.origin
    return made if made.op is Op.CALL and Tag.ALLOCATES in made.tags and made.frame is store.frame else None
