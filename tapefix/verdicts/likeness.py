"""Telling whether two values are the same computation on the same data."""

from __future__ import annotations

from tapefix.graph.values import Kind, Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import arguments, only_converts, operation

_DETERMINED = (Op.CALL, Op.BUILTIN, Op.OPERATOR, Op.INDEX, Op.PACK, Op.ATTRIBUTE, Op.JOIN)


def numbered(paths: Paths) -> dict[Value, int]:
    """A number for each value, equal for those that must hold equal elements, whatever their types."""
    numbers: dict[Value, int] = {}
    by_recipe: dict[object, int] = {}

    def ingredient(value: Value) -> object:
        return numbers.get(value, value) if value.const is UNKNOWN else repr(value.const)

    for value in paths.nodes:
        if only_converts(value) and value.subject.value in numbers:
            numbers[value] = numbers[value.subject.value]
            continue
        recipe: object = value
        # A call on data alone may be random, as augmentation is.
        if Tag.FORWARD in value.tags and paths.depends[value] > MAYBE:
            recipe = value.callee, *(ingredient(edge.value) for edge in arguments(value))
        elif _is_determined(value):
            recipe = value.op, operation(value), *(ingredient(edge.value) for edge in value.edges)
        numbers[value] = by_recipe.setdefault(recipe, len(by_recipe))
    return numbers


def _is_determined(value: Value) -> bool:
    """Whether a step gives the same whenever its operands are the same."""
    random = Tag.SAMPLES in value.tags or "random" in value.function or "dropout" in value.function
    return value.op in _DETERMINED and bool(value.edges) and value.kind is not Kind.VARIABLE and not random
