"""What a repair of some queries has to deal with: the path to restore, and all that is around it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from tapefix.graph.frames import Frame
from tapefix.graph.nodes import Purpose, purpose_of
from tapefix.graph.values import HOST, TENSORS, Op, Value
from tapefix.graph.walks import reachable
from tapefix.project import scopes
from tapefix.repair import eager_steps, seeding
from tapefix.repair.graph_index import GraphIndex, Place, grouped, place_of
from tapefix.repair.retyped import NoRepair
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE
from tapefix.verdicts.steps import Link, Step, gives_number

_ABSORBING = (Op.MODEL, Op.GRADIENT, Op.OPAQUE, Op.USE)
_TYPE_TESTS = ("isinstance", "hasattr", "type", "is_tensor", "executing_eagerly", "functions_run_eagerly")


class Subgraph:
    """The values on the way from some queries' cuts to their targets.

    `seeds` are those that must be rewritten whatever their operands are, `path` all that follow from them
    towards a target, and `stopped` those that must become tensors yet stay detached. `kept` are the cuts
    that stay, `held` the single uses that stay constant, and `feeding` all that a target is computed from.
    `revived` are TensorFlow's steps ahead of the cuts, which no gradient reached. The code in `wide` takes
    its operands as float64, that in `widened` gives its result as float64, and that in `narrowed` gives it
    in another dtype again.
    """

    def __init__(self, graph_index: GraphIndex, judgements: Iterable[Judgement]) -> None:
        self.index = graph_index
        self.seeds: set[Value] = set()
        self.path: set[Value] = set()
        self.stopped: set[Value] = set()
        self.kept: set[Value] = set()
        self.feeding: set[Value] = set()
        self.targets: set[Value] = set()
        self.sources: set[Value] = set()
        self.held: list[Link] = []
        self.guesses: list[str] = []
        self.revived: set[Value] = set()
        self.doubts_float32 = False
        self.wide: set[Place] = set()
        self.widened: set[Place] = set()
        self.narrowed: dict[Place, str] = {}
        self._carrying: set[Value] = set()
        self._reached: set[Value] = set()
        self._arrays: set[Value] = set()
        for judgement in judgements:
            self._add(judgement)
        self._places = {place_of(value) for value in self.path}
        self.seeds.update(self._alternatives())

    def _add(self, judgement: Judgement) -> None:
        paths = judgement.paths
        self.doubts_float32 |= judgement.graph.other_floats
        cuts = [broken for broken in judgement.breaks if broken.step is Step.CUT]
        raising = {broken.value for broken in cuts if broken.harm is Harm.RAISES}
        # Once traced code runs, `float()` in it would keep the gradient that it was written to stop.
        numbers = {
            each.value
            for each in cuts
            if each.kept and each.value.context.traced and gives_number(each.value)
        }
        raising |= numbers if raising else set()
        kept = {broken.value for broken in cuts if broken.kept} - raising
        reach = paths.without(kept)
        carrying = {value for value in paths.nodes if reach[value] > MAYBE}
        stores = {value for value in carrying & paths.restorable if value.op is Op.STORE}
        allocations = {made for store in stores if (made := seeding.allocation_of(store))}
        path = seeding.following(paths, {broken.value for broken in cuts} | stores | allocations, kept)
        self.seeds |= raising | allocations
        self.seeds.update(filter(seeding.is_cut, path))
        self.seeds.update(seeding.needless_conversions(judgement, carrying & paths.restorable))
        self.seeds.update(eager_steps.find(judgement, carrying, raising))
        stopped = {broken.value for broken in cuts if broken.kept and broken.lost} & raising
        if stopped and paths.without(kept | stopped)[paths.target] <= MAYBE:
            reason = "it may be meant as a constant, but no other way for the gradient is known"
            raise NoRepair(reason, min(stopped, key=lambda value: value.id))
        self.stopped |= stopped
        self.held += [link for broken in cuts for link in broken.held]
        self.guesses += [broken.guess for broken in cuts if broken.guess and not broken.kept]
        self.path |= path
        self._reached.update(value for value in path if reach.get(value))
        self.revived |= (carrying & paths.restorable) - paths.working - path
        self._arrays |= paths.arrays
        self.kept |= kept
        self.feeding |= paths.inputs.keys()
        self.targets.add(paths.target.origin)
        self.sources |= paths.sources.keys()
        self._carrying |= carrying | (path & paths.restorable)

    def _alternatives(self) -> Iterator[Value]:
        """The cuts that other settings would bring onto the path."""
        users = {user for value in self._carrying for user in self.index.users(value) if user.context.untaken}
        for user in users:
            steps = self.index.descendants(
                user, lambda step: step.context.untaken and not seeding.is_cut(step)
            )
            yield from (step for step in steps if seeding.is_cut(step) and self.is_alternative(step))

    def carries(self, value: Value) -> bool:
        """Whether a value carries a gradient once the repair is made."""
        return value in self._carrying

    def only_raised(self, value: Value) -> bool:
        """Whether a step is on the path only because it is traced: no source reaches it."""
        return value.context.traced and value in self.path and value not in self._reached

    def was_array(self, value: Value) -> bool:
        """Whether a value of the path was computed outside TensorFlow, though its kind may not be known."""
        return value.kind in HOST or value in self._arrays

    def is_revived(self, value: Value) -> bool:
        """Whether code ahead of the cuts is edited only because a gradient will now pass through it."""
        return place_of(value) in self._revived_seeds and not self.on_path(value)

    @cached_property
    def _revived_seeds(self) -> set[Place]:
        return set(map(place_of, self.revived & self.seeds))

    def add_seeds(self, values: Iterable[Value]) -> None:
        """Have some more steps rewritten, and forget what was worked out without them."""
        self.seeds.update(values)
        for name in ("values", "evaluations", "stores", "frames", "_traced", "_revived_seeds"):
            self.__dict__.pop(name, None)

    def on_path(self, value: Value) -> bool:
        """Whether any evaluation of a value's code is on the path."""
        return place_of(value) in self._places

    def converts(self, value: Value) -> bool:
        """Whether a step must compute in TensorFlow. Under `tf.function` there is no way back to NumPy."""
        return self.on_path(value) or self.is_traced(value)

    def is_traced(self, value: Value) -> bool:
        """Whether any evaluation of a value's code is under `tf.function`."""
        return place_of(value) in self._traced

    def is_alternative(self, value: Value) -> bool:
        """Whether a step stands in for the path in a branch that is not taken, as under another setting."""
        if not value.context.untaken or not value.context.recording:
            return False
        module = value.frame.module
        statement = module.statement_of(value.node)
        tests = (node.test for node in module.ancestors(value.node) if isinstance(node, (ast.If, ast.IfExp)))
        called = (
            module.imported(node.func)
            for test in tests
            for node in ast.walk(test)
            if isinstance(node, ast.Call)
        )
        if any(name.rpartition(".")[2] in _TYPE_TESTS for name in called) or not all(
            each.context.untaken for each in self.index.at[place_of(value)]
        ):
            return False
        return any((value.frame, outlet) in self._outlets for outlet in _outlets_of(statement))

    def alternatives_to(self, steps: Iterable[Value]) -> list[Value]:
        """The steps that stand in for some of the path's, in branches that are not taken."""
        outlets = _outlets(steps)
        return [each for each in self.values if self.is_alternative(each) and outlets & _outlets([each])]

    @cached_property
    def _outlets(self) -> set[tuple[Frame, str]]:
        return _outlets(self.path)

    def feeds(self, value: Value) -> bool:
        """Whether any evaluation of a value's code goes into a target, if only as a mask or a constant."""
        return place_of(value) in self._feeding

    def is_wanted_as_tensor(self, value: Value) -> bool:
        """Whether the program calls `.numpy()` on what was an array, which only works after the repair."""
        uses = self.index.descendants(value, lambda user: user.op in (Op.HOLD, Op.JOIN))
        return any(use.op is Op.DETACH for use in uses[1:])

    def is_only_shown(self, value: Value) -> bool:
        """Whether nothing that comes from a value could tell one float type from another."""
        return not any(map(self._tells_floats_apart, self.index.walk(value, lambda user: True)))

    def _tells_floats_apart(self, value: Value) -> bool:
        if value.op is Op.USE:
            return purpose_of(value) in (Purpose.TYPE, Purpose.DTYPE)
        if value.op is Op.HOLD:
            return not self.index.users(value)
        return value.op is Op.OPAQUE or value.kind in TENSORS

    @cached_property
    def _traced(self) -> set[Place]:
        return {place_of(value) for value in self.values if value.context.traced}

    @cached_property
    def _feeding(self) -> set[Place]:
        return {place_of(value) for value in self.feeding}

    @cached_property
    def values(self) -> list[Value]:
        """Every value that the repair could touch, in order."""
        places: set[Place] = set()

        def onwards(value: Value) -> Iterator[Value]:
            if value.op not in _ABSORBING or value in self.path:
                yield from self.index.users(value)
            if (place := place_of(value)) not in places:
                places.add(place)
                yield from self.index.at.get(place, ())

        return sorted(reachable(self.seeds | self.path, onwards), key=lambda value: value.id)

    @cached_property
    def evaluations(self) -> Counter[Place]:
        """How often each piece of code was evaluated."""
        return Counter(map(place_of, self.values))

    @cached_property
    def stores(self) -> dict[Value, list[Value]]:
        """The item assignments into each array."""
        return grouped((value for value in self.values if value.op is Op.STORE), lambda value: value.origin)

    @cached_property
    def frames(self) -> set[Frame]:
        """The calls in which the path is computed, with their callers."""
        return {frame for each in {value.frame for value in self.path | self.seeds} for frame in each.chain()}


def _outlets(steps: Iterable[Value]) -> set[tuple[Frame, str]]:
    """Where the statements of some steps put their results."""
    own = (value for value in steps if value.op is not Op.JOIN and value.node in value.frame.module.parents)
    return {
        (value.frame, outlet)
        for value in own
        for outlet in _outlets_of(value.frame.module.statement_of(value.node))
    }


def _outlets_of(statement: ast.stmt) -> list[str]:
    """The names that a simple statement assigns to, or "return"."""
    if isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return list(scopes.bound_names([statement]))
    return ["return"] if isinstance(statement, ast.Return) else []
