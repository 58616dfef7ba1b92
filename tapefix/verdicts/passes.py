"""Forward passes, and whether the one behind a lost value is separate from the live ones."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping

from tapefix.graph.values import Kind, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import operation


class Relation(enum.IntEnum):
    """How a forward pass stands to some others, from the least apart."""

    SAME = 0  # one of them is the same model on the same inputs
    OTHER_FORMULA = 1  # it is no model at all, only arithmetic on a variable
    OTHER_MODEL = 2
    SHARED_VARIABLE = 3  # one of them applies its variable in the same way, to other inputs
    OTHER_INPUTS = 4


def behind(paths: Paths, broken: Break) -> list[Value]:
    """The last forward pass on each way to a break."""
    operands = (link.operand for link in broken.links)
    found = paths.nearby(operands, lambda link: paths.could_carry(link) and not paths.is_pass(link.user))
    return list(filter(paths.is_pass, found))


def relation(
    paths: Paths, numbers: Mapping[Value, int], own: list[Value], history: Iterable[Value]
) -> Relation:
    """How the least separate of some passes stands to those in a live value's history."""
    others = list(filter(paths.is_pass, history))
    return min((_relation(numbers, call, others) for call in own), default=Relation.SAME)


def _relation(numbers: Mapping[Value, int], call: Value, others: list[Value]) -> Relation:
    if any(numbers[call] == numbers[other] for other in others):
        return Relation.SAME
    if any(code_of(call) is code_of(other) for other in others):
        return Relation.OTHER_INPUTS
    if call.callee is not None:
        return Relation.OTHER_MODEL
    shared = any(_formula(call) == _formula(other) for other in others)
    return Relation.SHARED_VARIABLE if shared else Relation.OTHER_FORMULA


def code_of(value: Value) -> object:
    """What is the same for every evaluation of one layer, or of one piece of code."""
    return value.callee if value.callee is not None and Tag.FORWARD in value.tags else value.node


def _formula(value: Value) -> object:
    return (
        value.op,
        operation(value),
        [edge.value for edge in value.edges if edge.value.kind is Kind.VARIABLE],
    )
