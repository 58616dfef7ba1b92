"""What one edge of the graph does to the gradient that one tape records."""

from __future__ import annotations

import ast
import enum
import re
from typing import NamedTuple

from tapefix.graph.nodes import Conversion, Converter, OperatorResult, Reference, Slice, converter_of
from tapefix.graph.objects import Instance, Library
from tapefix.graph.values import HOST, Edge, Kind, Op, Role, Value
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag


class Step(enum.Enum):
    """What one edge does to the gradient, for one tape."""

    __hash__ = object.__hash__  # `Enum` hashes the name, in Python

    LIVE = enum.auto()
    CUT = enum.auto()
    FLAT = enum.auto()
    INDEX = enum.auto()
    FOREIGN = enum.auto()
    ASSIGNED = enum.auto()
    OUTSIDE = enum.auto()


class Link(NamedTuple):
    """An edge into `user` that can matter to the gradient."""

    operand: Value
    user: Value
    step: Step
    edge: Edge


RESTORABLE = (Step.LIVE, Step.CUT)
CHOOSING = (Step.FLAT, Step.INDEX)
# These only carry values about: at run time they are no op at all.
STRUCTURE = (Op.HOLD, Op.JOIN, Op.PACK)
UNSEEN_BY_TAPE = (*STRUCTURE, Op.ATTRIBUTE, Op.USE, Op.REPEAT)
PRODUCTS = ("dot", "tensordot", "inner", "vdot")
_MOVES = frozenset({Tag.CONVERT, Tag.RESHAPES, Tag.GATHERS})
_ADDS = frozenset({Tag.SUM, Tag.ADD, Tag.SUBTRACT, Tag.NEGATE})
_LITERALS = (Kind.NUMBER, Kind.CONSTANT)
_COPIES = ("cast", "astype", "identity")
_STEPS = {effect: Step[effect.name] for effect in Effect if effect.name in Step.__members__}
_LOSS_NAME = re.compile(r"loss|entropy", re.IGNORECASE)  # in a library, and never of the user's choosing


def step_of(value: Value, edge: Edge, recorded: bool) -> Step | None:
    """What an edge into a value does, or None if it carries nothing that could have a gradient."""
    if not edge.value.edges and edge.value.kind in _LITERALS and edge.value.op is Op.GIVEN:
        return None
    step = _STEPS.get(edge.effect)
    return Step.OUTSIDE if not recorded and step in RESTORABLE and _computes(value, edge) else step


def _computes(value: Value, edge: Edge) -> bool:
    """Whether a step surely runs an op, which a tape must be open to record."""
    operand = edge.value
    if value.is_called:
        return False  # what is later called is no tensor, and does its work then
    if value.op in UNSEEN_BY_TAPE or (value.same is not None and value.op is not Op.STORE):
        return False
    if value.op is Op.ENTER:
        return Tag.REGULARISER in value.tags
    if value.op is Op.OPAQUE:
        return edge.role is Role.WEIGHTS or _measures_model(value) or _gives_tensor(value)
    if value.op in (Op.ELEMENT, Op.INDEX, Op.WRAP):
        return (
            operand.kind is not Kind.UNKNOWN or converter_of(value) is Converter.VARIABLE or is_sliced(value)
        )
    if value.op is Op.CALL and operation(value) == "cast":
        return None not in (value.dtype, operand.dtype) and value.dtype != operand.dtype
    # A library call of which not even the kind of result is known may only rearrange containers.
    vague = value.op is Op.CALL and value.kind is Kind.UNKNOWN and value.length is None
    return not vague or edge.effect is Effect.CUT


def _gives_tensor(call: Value) -> bool:
    """Whether an unresolved call is of a model itself, and its result is not used as an object."""
    callee = call.callee
    if callee is None or callee.op is not Op.GIVEN or call.attributes:
        return False
    return callee.weights is not None and callee.owner is None


def is_sliced(value: Value) -> bool:
    """Whether an index has a slice among several parts, which no list or dict would take."""
    index = value.index if value.op is Op.INDEX else None
    parts = index.value.edges if index and index.value.op is Op.PACK else ()
    return any(isinstance(part.value, Slice) or part.value.const is ... for part in parts)


def operation(value: Value) -> str:
    """The short name of what made a value: `log` for `np.log`, `softmax` for that Keras layer."""
    return full_name(value.callee or value).rpartition(".")[2].lower()


def full_name(value: Value) -> str:
    """The dotted name of a library's function or class, or of the one that made a value.

    What the program calls its own functions and parameters says nothing of them, so they have none.
    """
    if isinstance(value, OperatorResult):
        return value.operator.value
    if isinstance(value, Conversion):
        return value.converter.value
    if isinstance(value, (Reference, Library)):
        return "" if isinstance(value.node, ast.arg) else value.name
    return value.library if isinstance(value, Instance) else value.function


def exponent_of(power: Value) -> object:
    """The exponent of a power, if it is a constant."""
    return power.other.value.const if len(power.edges) > 1 else UNKNOWN


def is_loss(value: Value) -> bool:
    """Whether a value is a library's loss, or an unresolved call that gets labels and then an estimate."""
    if value.op is not Op.OPAQUE:
        return Tag.LOSS in value.tags
    given = [edge.value for edge in arguments(value)]
    if len(given) < 2 or isinstance(value.callee, Library):
        return len(given) >= 2 and _LOSS_NAME.search(operation(value)) is not None
    labels, estimate = given[:2]
    is_model = value.dtype is not None or Tag.CUSTOM in value.tags
    is_data = labels.kind not in (Kind.CONSTANT, Kind.OBJECT) and labels.const is UNKNOWN
    is_estimate = estimate.kind not in HOST and bool(estimate.edges and estimate.context.recording)
    return is_data and is_estimate and not is_model


def _measures_model(call: Value) -> bool:
    """Whether an unresolved loss is given a model's very output, so that it must compute with it."""
    return is_loss(call) and (
        isinstance(call.callee, Library) or Tag.FORWARD in unconverted(arguments(call)[1].value).tags
    )


def arguments(call: Value) -> list[Edge]:
    """What the user handed to a model or to an unresolved call."""
    return [edge for edge in call.edges if edge.role is Role.OPERAND and edge.value.op is not Op.ASSIGN]


def options(value: Value) -> list[Value]:
    """The objects among which a `JOIN` picks. Any other value has none."""
    edges = value.edges if value.op is Op.JOIN else ()
    return [edge.value.origin for edge in edges if edge.effect is Effect.LIVE]


def only_moves(value: Value) -> bool:
    """Whether a step copies, selects or gathers elements, and computes nothing."""
    return value.op in STRUCTURE or not value.tags.isdisjoint(_MOVES)


def only_adds(value: Value) -> bool:
    """Whether a step at most moves, adds or subtracts its operands."""
    return only_moves(value) or not value.tags.isdisjoint(_ADDS)


def only_converts(value: Value) -> bool:
    """Whether a value is its first operand over again, as another type at most."""
    if not value.edges or value.kind is Kind.VARIABLE:
        return False
    if value.op is Op.ENTER:
        return len(value.edges) == 1 and Tag.REGULARISER not in value.tags and value.entry is None
    return value.op in (Op.HOLD, Op.WRAP) or Tag.CONVERT in value.tags or operation(value) in _COPIES


def gives_number(value: Value) -> bool:
    """Whether a step is `float(x)` or `x.item()`. Under `tf.function` the first is a mere cast."""
    if value.op is Op.ENTER:
        return converter_of(value) is Converter.FLOAT
    return value.op is Op.CALL and value.kind is Kind.NUMBER and Tag.CONVERT in value.tags


def unconverted(value: Value) -> Value:
    """The value that some conversions started from."""
    while only_converts(value):
        value = value.subject.value
    return value


def is_embedding(step: Value) -> bool:
    """Whether a flat step is an `Embedding`, the only one of Keras's layers that is flat."""
    return step.op is Op.MODEL and Tag.FORWARD in step.tags
