"""A detached copy that is set against its own live twin."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix import limits
from tapefix.graph.values import Kind, Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import guards, passes
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.idioms.idiom import idiom
from tapefix.verdicts.intent import Intent, Use
from tapefix.verdicts.paths import MAYBE
from tapefix.verdicts.steps import Step, only_moves, unconverted

_SUMS = frozenset({Tag.ADD, Tag.SUBTRACT})
_LARGEST_EPSILON = 1e-3  # Keras's own largest, that of batch normalisation


@idiom(
    "snapshot",
    "it is a snapshot that is set against the live value, as in a straight-through estimator",
    "z = model(x)\nloss = mse(y, z + (tf.round(z) - z).numpy())",
    firm=True,
)
def snapshot(use: Use) -> bool:
    """An old policy is divided by the new one, and also weighs the logarithm of that ratio."""
    if not use.explicit:
        return _cancels(use.intent, use.step)
    return any(_cancels(use.intent, each.step) or _mirrors(each) for each in (use, *use.others))


def _mirrors(use: Use) -> bool:
    """Whether one piece of code made both sides of a comparison, as for an old and a new policy."""
    if use.step.tags.isdisjoint({Tag.SUBTRACT, Tag.DIVIDE}):
        return False
    live = (code for link in use.live_links for code in _makers(link.operand))
    return not _makers(use.link.operand).isdisjoint(live)


def _makers(value: Value) -> set[ast.AST]:
    """The code that computed a value, on each branch that it may come from."""
    inner = unconverted(value)
    options = [unconverted(edge.value) for edge in inner.edges] if inner.op is Op.JOIN else [inner]
    return {option.node for option in options if option.edges and not only_moves(option)}


def _cancels(intent: Intent, step: Value) -> bool:
    numbers = intent.numbers
    if Tag.DIVIDE in step.tags and len(step.edges) >= 2:
        above, below = (_without_epsilon(edge.value) for edge in (step.subject, step.other))
        return below in numbers and numbers[below] in map(numbers.get, _factors(intent, above))
    if step.tags.isdisjoint(_SUMS):
        return False
    found = {(numbers[value], sign, detached) for value, sign, detached in _summands(intent, step)}
    return any((number, -sign, False) in found for number, sign, detached in found if detached)


def _factors(intent: Intent, value: Value) -> Iterator[Value]:
    """A value, and what it is a multiple of by data."""
    yield value
    inner = unconverted(value)
    tracked = [link for link in intent.paths.inputs.get(inner, ()) if intent.paths.could_carry(link)]
    if len(tracked) == 1 and not inner.tags.isdisjoint({Tag.MULTIPLY, Tag.NEGATE}):
        yield from _factors(intent, tracked[0].operand)


def _without_epsilon(value: Value) -> Value:
    inner = unconverted(value)
    if Tag.ADD in inner.tags and len(inner.edges) == 2:
        epsilon = inner.other.value
        if epsilon.kind is Kind.NUMBER and not (
            isinstance(epsilon.const, (int, float)) and epsilon.const > _LARGEST_EPSILON
        ):
            return inner.subject.value
    return value


def _summands(
    intent: Intent, value: Value, sign: int = 1, depth: int = 0
) -> Iterator[tuple[Value, int, bool]]:
    """The parts of a short sum that depend on a source, each with its sign and if it is detached."""
    paths, inner = intent.paths, unconverted(value)
    if inner not in paths.inputs or paths.depends[inner] <= MAYBE:
        return
    detached = paths.live[value] <= MAYBE
    yield inner, sign, detached
    if depth < limits.NESTED_SUMS and not inner.tags.isdisjoint(_SUMS):
        for link in paths.inputs[inner]:
            flips = Tag.SUBTRACT in inner.tags and link.edge is not inner.subject
            for part, its_sign, cut in _summands(intent, link.operand, -sign if flips else sign, depth + 1):
                yield part, its_sign, cut or detached or link.step is not Step.LIVE


@idiom(
    "switch",
    "a setting chooses between it and the live value",
    "h = model(x)\nloss = mse(y, other(h.numpy() if settings.freeze else h))",
    firm=True,
)
def switch(seen: tuple[Intent, Break]) -> bool:
    """Both arms are meant, whatever becomes of the value afterwards."""
    intent, broken = seen
    paths, cut = intent.paths, broken.value
    arms = next((paths.inputs[value] for value in broken.region if value.op is Op.JOIN), None)
    if arms is None or not intent.is_explicit(broken):
        return False
    if intent.is_rerun(broken):
        live = paths.nearby((arm.operand for arm in arms if paths.carries(arm)), paths.carries)
        same_model = intent.models(passes.behind(paths, broken)) <= intent.models(live)
        return same_model and isinstance(arms[0].user.node, ast.IfExp)
    twins = (arm for arm in arms if intent.numbers[arm.operand] == intent.numbers[cut])
    return set(map(paths.carries, twins)) == {True, False} and guards.is_optional(cut.frame, cut.node)
