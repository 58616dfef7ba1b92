"""What a repair of some queries has to deal with: the path to restore, and all that is around it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from tapefix.flow.graph import Graph
from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE, RESTORABLE, Step

Place = tuple[ast.AST, Op, str]


def place_of(value: Value) -> Place:
    """The piece of code that a value is one evaluation of."""
    return value.node, value.op, value.name if value.op is Op.HOLD else ""


class Stage:
    """The values of all the graphs that have findings, indexed once for every plan."""

    def __init__(self, graphs: Iterable[Graph], doubts_float32: bool) -> None:
        self.graphs = list(graphs)
        self.doubts_float32 = doubts_float32

    @cached_property
    def users(self) -> dict[Value, list[Value]]:
        """The values that are computed from each."""
        users: dict[Value, list[Value]] = {}
        for graph in self.graphs:
            for value in graph.values:
                for edge in value.edges:
                    users.setdefault(edge.value, []).append(value)
        return users

    @cached_property
    def at(self) -> dict[Place, list[Value]]:
        """Every evaluation of each piece of code."""
        found: dict[Place, list[Value]] = {}
        for graph in self.graphs:
            for value in graph.values:
                found.setdefault(place_of(value), []).append(value)
        return found


class Scene:
    """The values on the way from some queries' cuts to their targets.

    `seeds` are those that must be rewritten whatever their operands are, `path` all that follow from
    them towards a target, and `stopped` those that must become tensors yet stay detached.
    """

    def __init__(self, stage: Stage, judgements: Iterable[Judgement]) -> None:
        self.stage = stage
        self.doubts_float32 = stage.doubts_float32
        self.seeds: set[Value] = set()
        self.path: set[Value] = set()
        self.stopped: set[Value] = set()
        self.kept: set[Value] = set()
        self.feeding: set[Value] = set()
        self.targets: set[Value] = set()
        self.sources: set[Value] = set()
        self._carrying: set[Value] = set()
        for judgement in judgements:
            self._add(judgement)
        self.places = {place_of(value) for value in self.path}

    def _add(self, judgement: Judgement) -> None:
        paths = judgement.paths
        cuts = [broken for broken in judgement.breaks if broken.step is Step.CUT]
        raising = {broken.value for broken in cuts if broken.harm is Harm.RAISES}
        kept = {broken.value for broken in cuts if broken.kept} - raising
        self.stopped |= {broken.value for broken in cuts if broken.kept and broken.lost} & raising
        reach = paths.without(kept)
        path = {broken.value for broken in cuts} - kept
        for value in paths.nodes:
            if value.op is Op.STORE and value in path | self._after(judgement, path, value):
                self.seeds.update(allocations_of(value))
        path |= self.seeds & paths.inputs.keys()
        for value in paths.nodes:
            if value not in kept and self._after(judgement, path, value):
                path.add(value)
        for value in paths.restorable:
            evaluations = judgement.graph.conversions.get(value.node, ()) if value.op is Op.WRAP else ()
            if evaluations and reach[value] > MAYBE and all(map(sources.converts_nothing, evaluations)):
                self.seeds.add(value)
        self.seeds |= raising | {v for v in path if any(edge.effect is Effect.CUT for edge in v.edges)}
        self.path |= path
        self.kept |= kept
        self.feeding |= paths.inputs.keys()
        self.targets.add(paths.target.origin)
        self.sources |= paths.sources.keys()
        self._carrying |= {value for value in paths.nodes if reach[value] > MAYBE} | (path & paths.restorable)

    @staticmethod
    def _after(judgement: Judgement, path: set[Value], value: Value) -> set[Value]:
        """The value, if it follows from the path on the way to the target."""
        links = judgement.paths.inputs[value]
        follows = any(link.step in RESTORABLE and link.operand in path for link in links)
        stores = value.op is Op.STORE and judgement.paths.reach[value] > MAYBE
        return {value} if (follows or stores) and value in judgement.paths.restorable else set()

    def carries(self, value: Value) -> bool:
        """Whether a value carries a gradient once the repair is made."""
        return value in self._carrying

    def on_path(self, value: Value) -> bool:
        """Whether any evaluation of a value's code is on the path."""
        return place_of(value) in self.places

    def is_global(self, value: Value) -> bool:
        """Whether a value was made at a module's top level, and not handed to a function as an argument."""
        return value.frame.function is None and value.kind is not Kind.NUMBER

    @cached_property
    def values(self) -> list[Value]:
        """Every value that the repair could touch, in order."""
        found: set[Value] = set()
        pending = list(self.seeds | self.path)
        while pending:
            value = pending.pop()
            if value not in found:
                found.add(value)
                absorbs = value.op in (Op.MODEL, Op.GRADIENT, Op.OPAQUE, Op.USE) and value not in self.path
                pending += () if absorbs else self.stage.users.get(value, ())
                pending += () if absorbs and not value.edges else self.stage.at.get(place_of(value), ())
        return sorted(found, key=lambda value: value.id)

    @cached_property
    def evaluations(self) -> Counter[Place]:
        """How often each piece of code was evaluated."""
        return Counter(map(place_of, self.values))


def allocations_of(store: Value) -> list[Value]:
    """The call such as `np.zeros` that made the array which is stored into, if one did."""
    origin = store.origin
    return (
        [origin]
        if origin.op is Op.CALL and "allocates" in origin.tags and origin.frame is store.frame
        else []
    )
