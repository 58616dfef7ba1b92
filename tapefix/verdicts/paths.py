"""The paths from a query's sources to its target, and what each step does to the gradient."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from tapefix.flow.graph import Query
from tapefix.flow.objects import Instance
from tapefix.flow.values import HOST, Edge, Kind, Op, Value
from tapefix.mapping.operands import Effect

# Each source has a bit. This one marks values that code which was not followed may have tied to any.
MAYBE = 1
_MOST_UNRECORDED = 600
_STRUCTURE = (Op.HOLD, Op.JOIN, Op.PACK, Op.ATTRIBUTE, Op.USE, Op.REPEAT)
_LINEAR = frozenset({"sum", "gathers", "reshapes", "add", "subtract", "negate", "convert"})


class Step(enum.Enum):
    """What one edge does to the gradient, for one tape."""

    LIVE = enum.auto()
    CUT = enum.auto()
    FLAT = enum.auto()
    INDEX = enum.auto()
    FOREIGN = enum.auto()
    ASSIGNED = enum.auto()
    OUTSIDE = enum.auto()


class Basis(enum.IntEnum):
    """What the sources were taken to be, from the surest."""

    NAMED = 0  # the sources themselves reach the target
    CALLED = 1  # calls that could not be followed stand for them
    UNDEFINED = 2  # undefined names do
    ANYTHING = 3  # NumPy computed the target, from whatever it may be


_STEPS = {
    Effect.LIVE: Step.LIVE,
    Effect.CUT: Step.CUT,
    Effect.FLAT: Step.FLAT,
    Effect.INDEX: Step.INDEX,
    Effect.FOREIGN: Step.FOREIGN,
    Effect.ASSIGNED: Step.ASSIGNED,
}
RESTORABLE = (Step.LIVE, Step.CUT)


class Link(NamedTuple):
    """An edge into `user` that can matter to the gradient."""

    operand: Value
    user: Value
    step: Step
    edge: Edge


class Paths:
    """The ancestors of a target, each with the sources that reach it, as bits.

    `live` holds the sources whose gradient arrives, `reach` those whose gradient would if every cut
    were repaired, and `depends` those that affect the value at all.
    """

    def __init__(self, query: Query, basis: Basis = Basis.NAMED) -> None:
        self.query = query
        self.target = query.target
        self.sources = {source.value.origin: 2 << i for i, source in enumerate(query.sources or ())}
        self.inputs: dict[Value, list[Link]] = {}
        self.users: dict[Value, list[Link]] = {}
        self._collect()
        self.nodes = sorted(self.inputs, key=lambda value: value.id)
        for self.basis in list(Basis)[basis:]:
            self.origins = self._origins()
            self.depends = self.spread(lambda link: True)
            if self.depends[self.target] or self.basis is Basis.UNDEFINED:
                break
        for value in self._unseen_forward_passes():
            self.origins[value] = self.origins.get(value, 0) | MAYBE
        self.live = self.spread(lambda link: link.step is Step.LIVE)
        self.reach = self.without(())

    def recorded(self, value: Value) -> bool:
        """Whether the tape was recording when a value was computed."""
        return self.query.tape in value.context.recording or self.query.tape.escaped

    def _collect(self) -> None:
        pending, unrecorded = [self.target], 0
        self.users[self.target] = []
        while pending:
            value = pending.pop()
            links = self.inputs[value] = []
            unrecorded += not self.recorded(value) and bool(value.edges)
            paused = self.query.tape in value.context.paused and value.op not in _STRUCTURE
            if paused or (value.kind is Kind.VARIABLE and value in self.sources and value.op is not Op.JOIN):
                continue
            if unrecorded > _MOST_UNRECORDED and not self.recorded(value):
                continue
            for edge in value.edges:
                step = _STEPS.get(edge.effect)
                if step is None or (
                    edge.value.op is Op.GIVEN and edge.value.kind in (Kind.NUMBER, Kind.CONSTANT)
                ):
                    continue
                if step in RESTORABLE and not self.recorded(value) and _computes(value, edge):
                    step = Step.OUTSIDE
                link = Link(edge.value, value, step, edge)
                links.append(link)
                if edge.value not in self.users:
                    self.users[edge.value] = []
                    pending.append(edge.value)
                self.users[edge.value].append(link)

    @cached_property
    def has_unknown_source(self) -> bool:
        """Whether some source may be weights that cannot be told apart from any others."""
        watched = {watch.value.origin for watch in self.query.tape.watched}
        return any(
            value.kind is Kind.UNKNOWN and (value not in watched or value not in self.inputs)
            for value in self.sources
        )

    def _origins(self) -> dict[Value, int]:
        everything = sum(self.sources.values()) or 2
        if self.basis is Basis.NAMED and self.query.sources is None:
            watched = [watch.value.origin for watch in self.query.tape.watched]
            return dict.fromkeys([*watched, *filter(self._is_trained, self.nodes)], everything)
        if self.basis is Basis.NAMED:
            origins: dict[Value, int] = {}
            for source, bit in self.sources.items():
                for value in stand_ins(source):
                    origins[value] = origins.get(value, 0) | bit
            return origins
        if self.basis is Basis.CALLED:
            vague = self.has_unknown_source or any(_is_vague_weights(value) for value in self.sources)
            chosen = [value for value in self.nodes if self._may_hide_source(value, vague)]
        elif self.basis is Basis.UNDEFINED:
            chosen = [value for value in self.nodes if value.op is Op.UNDEFINED]
        else:
            hosts = (*HOST, Kind.CONSTANT, Kind.SEQUENCE)
            cut = (link for links in self.inputs.values() for link in links if link.step is Step.CUT)
            chosen = [link.operand for link in cut if link.operand.kind not in hosts]
        return dict.fromkeys(chosen, everything)

    def _is_trained(self, value: Value) -> bool:
        if value.op is Op.WEIGHTS and not isinstance(value.owner, Instance):
            return any(
                link.user.callee is value.owner and self.recorded(link.user) for link in self.users[value]
            )
        return value.kind is Kind.VARIABLE and value.trainable

    def _may_hide_source(self, value: Value, vague: bool) -> bool:
        if value.kind is Kind.VARIABLE:
            return vague and value.op is not Op.WEIGHTS
        hidden = value.op is Op.OPAQUE or vague
        return hidden and "forward" in value.tags and self.recorded(value)

    def _unseen_forward_passes(self) -> Iterable[Value]:
        vague = self.has_unknown_source
        for value in self.nodes:
            custom = "custom" in value.tags and self.recorded(value)
            if (custom or self._may_hide_source(value, vague)) and not self.depends[value]:
                yield value

    def spread(self, follows: Callable[[Link], bool]) -> dict[Value, int]:
        """For each value, the sources that reach it along the links that are followed."""
        masks: dict[Value, int] = {}
        for value in self.nodes:
            mask = self.origins.get(value, 0)
            for link in self.inputs[value]:
                if masks.get(link.operand) and follows(link):
                    mask |= masks[link.operand]
            masks[value] = mask
        return masks

    def without(self, kept: Collection[Value]) -> dict[Value, int]:
        """The sources that would reach each value if every cut but those at `kept` were repaired."""
        return self.spread(
            lambda link: link.step is Step.LIVE or link.step is Step.CUT and link.user not in kept
        )

    def ancestors(self, start: Iterable[Value], follows: Callable[[Link], bool]) -> set[Value]:
        """Some values, and those that reach them along the links that are followed."""
        found = set(start)
        pending = list(found)
        while pending:
            for link in self.inputs[pending.pop()]:
                if link.operand not in found and follows(link):
                    found.add(link.operand)
                    pending.append(link.operand)
        return found

    @cached_property
    def restorable(self) -> set[Value]:
        """The values whose gradient would reach the target if every cut were repaired."""
        return self.ancestors([self.target], lambda link: link.step in RESTORABLE)

    @cached_property
    def spine(self) -> set[Value]:
        """The values that the target is a weighted sum of: its terms, and their terms."""
        return self.ancestors([self.target], self.is_linear)

    def is_linear(self, link: Link) -> bool:
        """Whether a step only adds, moves or scales its operand, by a factor with no gradient."""
        user = link.user
        if link.step not in (*RESTORABLE, Step.OUTSIDE) or link.edge.label:
            return False
        if user.op in (Op.HOLD, Op.JOIN, Op.PACK) or not user.tags.isdisjoint(_LINEAR):
            return True
        others_free = not any(
            self.reach[other.operand] > MAYBE for other in self.inputs[user] if other is not link
        )
        return others_free and (
            "multiply" in user.tags or "divide" in user.tags and link.edge is user.edges[0]
        )


def stand_ins(source: Value) -> list[Value]:
    """A source, and the values whose gradient is as good as its own."""
    if source.op is Op.JOIN and source.kind is Kind.VARIABLE:
        return [source, *(edge.value for edge in source.edges if edge.effect is Effect.LIVE)]
    whole = source
    while whole.op in (Op.ELEMENT, Op.INDEX, Op.ATTRIBUTE) and whole.edges[0].value.kind is Kind.UNKNOWN:
        whole = whole.edges[0].value
    # The outputs of a model whose inside is not seen may depend on each other.
    return [source, whole] if whole.op in (Op.MODEL, Op.OPAQUE) else [source]


def _is_vague_weights(value: Value) -> bool:
    return value.op is Op.WEIGHTS and not isinstance(value.owner, Instance)


def _computes(value: Value, edge: Edge) -> bool:
    """Whether a step surely runs an op, which a tape must be open to record."""
    operand = edge.value
    if value.op in _STRUCTURE or (value.same is not None and value.op is not Op.STORE):
        return False
    if value.op is Op.ENTER:
        return "regulariser" in value.tags
    if value.op is Op.OPAQUE:
        return edge.parameter == "weights" or (
            value.callee is not None and value.callee.weights is not None and _is_model(value)
        )
    if value.op in (Op.ELEMENT, Op.INDEX, Op.WRAP):
        return operand.kind is not Kind.UNKNOWN or value.name == "Variable"
    if value.op is Op.CALL and value.name.endswith(".cast"):
        return None not in (value.dtype, operand.dtype) and value.dtype != operand.dtype
    return value.op is not Op.CALL or value.kind is not Kind.UNKNOWN or edge.effect is Effect.CUT


def _is_model(call: Value) -> bool:
    """Whether an unresolved call is of an object itself, rather than of one of its methods."""
    return call.callee is not None and call.callee.owner is None and call.callee.op is Op.GIVEN
