"""The paths from a query's sources to its target."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter

from tapefix import limits
from tapefix.graph.objects import Component, Instance
from tapefix.graph.tapes import Query
from tapefix.graph.values import HOST, TENSORS, Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.verdicts.steps import (
    PRODUCTS,
    RESTORABLE,
    Link,
    Step,
    arguments,
    gives_number,
    only_adds,
    operation,
    options,
    step_of,
)

# Each source has a bit. This one marks values that code which was not followed may have tied to any.
MAYBE = 1
_FOLLOWING = (Op.OPERATOR, Op.BUILTIN, Op.INDEX, Op.ELEMENT, Op.HOLD, Op.JOIN, Op.PACK)
Follows = Callable[[Link], bool]


class Basis(enum.IntEnum):
    """What the sources were taken to be, from the surest."""

    NAMED = 0  # the sources themselves reach the target
    CALLED = 1  # calls that could not be followed stand for them
    UNDEFINED = 2  # undefined names do
    ANYTHING = 3  # NumPy computed the target, from whatever it may be


class Paths:
    """The ancestors of a target, each with the sources that reach it, as bits.

    `live` holds the sources whose gradient arrives, `reach` those whose gradient would if every cut
    were repaired, and `depends` those that affect the value at all. The paths may be those of a
    program in which the cuts at `mended` are repaired, and the steps in `moved` are recorded. Once
    any repair is supposed, even of no cut, `float()` in traced code cuts as it was written to.
    """

    def __init__(
        self,
        query: Query,
        surest: Basis = Basis.NAMED,
        mended: frozenset[Value] | None = None,
        moved: frozenset[Value] = frozenset(),
        former_arrays: frozenset[Value] = frozenset(),
    ) -> None:
        self.query, self.mended, self.moved, self._former_arrays = query, mended, moved, former_arrays
        self.target = query.target
        written = query.target.changed if query.target.kind is Kind.VARIABLE else None
        if written is not None and self.recorded(written):
            self.target = written
        distinct = dict.fromkeys(source.value.origin for source in query.sources or ())
        self.sources = {value: 2 << i for i, value in enumerate(distinct)}
        is_whole = self._collect(self._horizon() if surest is Basis.NAMED else 0)
        for basis in list(Basis)[surest:]:
            if not is_whole and basis is not Basis.NAMED:  # what stands for a source may be of any age
                is_whole = self._collect(0)
            self.basis = basis
            self.origins = self._origins()
            self.depends = self._spread_by(frozenset(Step))
            if self.depends[self.target] or basis is Basis.UNDEFINED:
                break
        for value in self._unseen_forward_passes():
            self.origins[value] = self.origins.get(value, 0) | MAYBE
        self.live = self._spread_by({Step.LIVE})
        self.reach = self._spread_by(RESTORABLE)

    def supposing(self, mended: Iterable[Value] | None = None, moved: Iterable[Value] = ()) -> Paths:
        """The paths after a further repair."""
        every = self.mended if mended is None else frozenset((*(self.mended or ()), *mended))
        return Paths(self.query, self.basis, every, self.moved.union(moved), self.arrays)

    def recorded(self, value: Value) -> bool:
        """Whether the tape was recording when a value was computed, as `fit` does a symbolic one."""
        tape, context = self.query.tape, value.context
        return (
            tape in context.recording
            or tape.escaped
            or value in self.moved
            or (value.symbolic and tape.implicit)
        ) and tape not in context.paused

    def _horizon(self) -> int:
        """A moment before which no value was recorded, and none can depend on a source."""
        tape = self.query.tape
        if self.query.sources is None or tape.escaped or self.moved:
            return 0
        return min([tape.opened, *(value.id for each in self.sources for value in stand_ins(each, ()))])

    def _collect(self, horizon: int) -> bool:
        """Find the ancestors, but of those before a horizon only the nearest. Says whether that was all."""
        self.inputs: dict[Value, list[Link]] = {}
        self.users: dict[Value, list[Link]] = {self.target: []}
        pending, early, left = [self.target], deque[Value](), limits.EARLY_VALUES
        # A source that one arm of a branch makes from the other arm's source starts afresh.
        arms = (edge.value for each in self.sources if each.op is Op.JOIN for edge in each.edges)
        fresh = {value for value in arms if value.op is Op.WRAP and value.same is None}
        while pending or (early and (left := left - 1)):
            value = pending.pop() if pending else early.popleft()
            links = self.inputs[value] = []
            recorded = self.recorded(value)
            is_variable = value.kind is Kind.VARIABLE and value.op is not Op.JOIN
            if value in fresh or (is_variable and value in self.sources):
                continue
            for edge in value.edges:
                if (step := step_of(value, edge, recorded)) is None:
                    continue
                if self.mended is not None and step in RESTORABLE:
                    step = self._after_repair(value, edge.value, step)
                link = tuple.__new__(Link, (edge.value, value, step, edge))  # quicker than the constructor
                links.append(link)
                if (others := self.users.get(edge.value)) is None:
                    self.users[edge.value] = [link]
                    (early if edge.value.id < horizon else pending).append(edge.value)
                else:
                    others.append(link)
        self.inputs.update((value, []) for value in early)
        self.nodes = sorted(self.inputs, key=attrgetter("id"))
        return not early

    def _after_repair(self, value: Value, operand: Value, step: Step) -> Step:
        """What a step does once the arrays on the way are tensors. Only `float()` of one is a new cut."""
        if value in (self.mended or ()):
            return Step.LIVE
        if gives_number(value):
            return Step.CUT
        return Step.LIVE if operand in self._former_arrays and value.op is not Op.DETACH else step

    @cached_property
    def arrays(self) -> frozenset[Value]:
        """The values that NumPy or Python computed from a source, though their kind may not be known."""
        found: set[Value] = set()
        for value in (each for each in self.nodes if self.reach[each] > MAYBE):
            tracked = [link.operand for link in self.inputs[value] if self.could_carry(link)]
            follows = value.kind not in TENSORS and value.op in _FOLLOWING and found.issuperset(tracked)
            is_host_call = value.op is Op.CALL and value.entry is not None and value.entry.host
            if value.kind in HOST or is_host_call or (tracked and follows):
                found.add(value)
        return frozenset(found)

    @cached_property
    def _has_unknown_source(self) -> bool:
        """Whether some source may be weights that cannot be told apart from any others."""
        watched = {watch.value.origin for watch in self.query.tape.watched}
        return any(
            value.kind is Kind.UNKNOWN and (value not in watched or value not in self.inputs)
            for value in self.sources
        )

    def _origins(self) -> dict[Value, int]:
        """The values that gradients are taken to start from."""
        if self.basis is Basis.NAMED and self.query.sources is not None:
            origins: dict[Value, int] = {}
            for source, bit in self.sources.items():
                for value in stand_ins(source, self.inputs):
                    origins[value] = origins.get(value, 0) | bit
            return origins
        return dict.fromkeys(self._assumed_origins(), sum(self.sources.values()) or 2)

    def _assumed_origins(self) -> Iterable[Value]:
        if self.basis is Basis.NAMED:
            watched = (watch.value.origin for watch in self.query.tape.watched)
            return [*watched, *filter(self.is_trained, self.nodes)]
        if self.basis is Basis.CALLED:
            vague = self._has_unknown_source or any(map(is_vague_weights, self.sources))
            return [value for value in self.nodes if self._may_hide_source(value, vague)]
        if self.basis is Basis.UNDEFINED:
            return [value for value in self.nodes if value.op is Op.UNDEFINED]
        cut = [link.operand for links in self.inputs.values() for link in links if link.step is Step.CUT]
        items = self.ancestors(cut, lambda link: link.user.op is Op.PACK)
        return [value for value in items if value.kind not in (*HOST, Kind.CONSTANT, Kind.SEQUENCE)]

    def is_trained(self, value: Value) -> bool:
        """Whether a value is a trainable variable, or the weights of an unknown object that is called."""
        if is_vague_weights(value):
            calls = (link.user for link in self.users[value])
            return any(call.callee is value.owner and self.recorded(call) for call in calls)
        return value.kind is Kind.VARIABLE and value.trainable

    def _may_hide_source(self, value: Value, vague: bool) -> bool:
        if value.kind is Kind.VARIABLE:
            return vague and value.op is not Op.WEIGHTS
        if Tag.FORWARD not in value.tags or not self.recorded(value):
            return False
        looks_up = value.op is Op.OPAQUE and any(isinstance(e.value.const, str) for e in value.edges[:1])
        return (value.op is Op.OPAQUE or vague) and not looks_up

    def _unseen_forward_passes(self) -> Iterable[Value]:
        for value in self.nodes:
            custom = Tag.CUSTOM in value.tags and self.recorded(value)
            hides = custom or self._may_hide_source(value, self._has_unknown_source)
            if hides and (Tag.READS_VARIABLES in value.tags or not self.depends[value]):
                yield value

    def spread(self, follows: Follows) -> dict[Value, int]:
        """For each value, the sources that reach it along the links that are followed."""
        masks: dict[Value, int] = {}
        for value in self.nodes:
            mask = self.origins.get(value, 0)
            for link in self.inputs[value]:
                if masks.get(link.operand) and follows(link):
                    mask |= masks[link.operand]
            masks[value] = mask
        return masks

    def _spread_by(self, steps: Collection[Step]) -> dict[Value, int]:
        """`spread` along some kinds of step, without a call for each link."""
        masks: dict[Value, int] = {}
        origins, inputs = self.origins, self.inputs
        for value in self.nodes:
            mask = origins.get(value, 0)
            for operand, _, step, _ in inputs[value]:
                if step in steps:
                    mask |= masks.get(operand, 0)
            masks[value] = mask
        return masks

    def without(self, kept: Collection[Value]) -> dict[Value, int]:
        """The sources that would reach each value if every cut but those at `kept` were repaired."""
        return self.spread(lambda link: passes(link, kept))

    def ancestors(self, start: Iterable[Value], follows: Follows) -> set[Value]:
        """Some values, and those that reach them along the links that are followed."""
        return set(self._back(start, follows))

    def nearby(
        self, start: Iterable[Value], follows: Follows, most: int = limits.NEARBY_VALUES
    ) -> list[Value]:
        """The nearest of the `ancestors`, in order of distance."""
        return list(islice(self._back(start, follows), most))

    def _back(self, start: Iterable[Value], follows: Follows) -> Iterator[Value]:
        return reachable(start, lambda value: [link.operand for link in self.inputs[value] if follows(link)])

    def carries(self, link: Link) -> bool:
        """Whether a source's gradient surely passes along a link as the code stands."""
        return link.step is Step.LIVE and self.live[link.operand] > MAYBE

    def could_carry(self, link: Link) -> bool:
        """Whether a source's gradient would pass along a link if every cut were repaired."""
        return link.step in RESTORABLE and self.reach[link.operand] > MAYBE

    @cached_property
    def nominal(self) -> int:
        """The sources that stand for whatever weights a model has besides its layers', which may be none."""
        if not self.reach[self.target]:
            return 0
        return sum(bit for source, bit in self.sources.items() if _is_remainder(source))

    @cached_property
    def runs_unseen_code(self) -> bool:
        """Whether the tape recorded a call that could not be followed, on the way to the target."""
        calls = (value for value in self.nodes if value.op is Op.OPAQUE)
        return any(
            not call.tags.isdisjoint({Tag.FORWARD, Tag.CUSTOM}) and self.recorded(call) for call in calls
        )

    @cached_property
    def working(self) -> set[Value]:
        """The values whose gradient reaches the target as the code stands."""
        return self.ancestors([self.target], lambda link: link.step is Step.LIVE)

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
        if only_adds(user):
            return True
        dividend = Tag.DIVIDE in user.tags and link.edge is user.subject
        if not (dividend or Tag.MULTIPLY in user.tags or operation(user) in PRODUCTS):
            return False
        return all(self.reach[other.operand] <= MAYBE for other in self.inputs[user] if other is not link)

    def is_pass(self, value: Value) -> bool:
        """Whether a value is where a model, or a variable that is a source, is applied to data."""
        operands = [link.operand for link in self.inputs[value]]
        weights = [operand for operand in operands if operand.kind is Kind.VARIABLE]
        if Tag.FORWARD in value.tags:
            data = any(edge.value.const is UNKNOWN for edge in arguments(value))
            return data and (bool(weights) or self.origins.get(value, 0) > MAYBE)
        return len(weights) < len(operands) and any(each in self.origins for each in weights)


def passes(link: Link, kept: Collection[Value]) -> bool:
    """Whether a gradient would pass along a link if every cut but those at `kept` were repaired."""
    return link.step in RESTORABLE and link.user not in kept


def stand_ins(source: Value, seen: Collection[Value]) -> list[Value]:
    """A source, and the values whose gradient is as good as its own, given those `seen` on the way."""
    found = reachable([source], lambda v: options(v) if v.kind is Kind.VARIABLE or v not in seen else ())
    whole = source
    while whole.op in (Op.ELEMENT, Op.INDEX, Op.ATTRIBUTE) and whole.whole.value.kind is Kind.UNKNOWN:
        whole = whole.whole.value
    # The outputs of a model whose inside is not seen may depend on each other.
    return [*found, whole] if whole.op in (Op.MODEL, Op.OPAQUE) else list(found)


def _is_remainder(value: Value) -> bool:
    owner = value.owner
    if value.op is not Op.WEIGHTS or not isinstance(owner, Instance):
        return False
    return owner.cls is not None or Component.LAYERS in owner.parts or Component.OUTPUTS in owner.parts


def is_vague_weights(value: Value) -> bool:
    """Whether a value stands for the weights of an object of which nothing is known."""
    return value.op is Op.WEIGHTS and not isinstance(value.owner, Instance)
