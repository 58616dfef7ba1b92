"""The signs that a value was detached on purpose."""

from __future__ import annotations

import ast
import enum
from collections.abc import Collection, Iterator
from functools import cached_property

from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.verdicts import guards, passes
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.likeness import numbered
from tapefix.verdicts.passes import Relation
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import (
    Link,
    Step,
    arguments,
    is_loss,
    only_adds,
    only_moves,
    operation,
    unconverted,
)
from tapefix.verdicts.trails import Trail, trails

_MOST_COMPARED = 8  # of the meetings of one break, when judging another of them
_DENSITIES = ("log_prob", "prob", "logp", "log_likelihood")


class Sign(enum.Enum):
    """A reason to leave a value detached, as a clause for a message."""

    COPY = "it is a snapshot that is set against the live value, as in a straight-through estimator"
    LABEL = "it is a label or a sample weight"
    ADVANTAGE = "it is detached to serve as a baseline or an advantage"
    SAMPLE = "it is a sampled action"
    SEPARATE = "it comes from a separate forward pass that is wholly detached"
    PERTURBATION = "it is a gradient that is detached to perturb an input"
    CARRIED = "it is state that is carried from one step to the next"
    DIFFERENCE = "it is the explicitly detached side of a difference"
    SWITCHED = "a setting chooses between it and the live value"
    UNRESOLVED = "it is explicitly detached for a call that could not be followed"


class Intent:
    """Reads the signs in one query. `used` are the values whose gradient counts as reaching the target."""

    def __init__(self, paths: Paths, used: Collection[Value]) -> None:
        self.paths = paths
        self.used = used
        self._trails: dict[Break, dict[Value, Trail]] = {}
        self._histories: dict[Link, list[Value]] = {}

    @cached_property
    def numbers(self) -> dict[Value, int]:
        """See `likeness.numbered`."""
        return numbered(self.paths)

    @cached_property
    def _scores(self) -> set[Value]:
        """The values that are computed from a logarithm of a source's, as log-probabilities are."""
        found: set[Value] = set()
        for value in self.paths.nodes:
            carried = [link.operand for link in self.paths.inputs[value] if self.paths.could_carry(link)]
            if carried and (_takes_logarithm(value) or not found.isdisjoint(carried)):
                found.add(value)
        return found

    def trail(self, broken: Break, value: Value) -> Trail:
        """What happened to a lost value on its way to one in its region."""
        if broken not in self._trails:
            self._trails[broken] = trails(self.paths, broken)
        return self._trails[broken].get(value, Trail.NOTHING)

    def sign(self, broken: Break, meeting: Link) -> Sign | None:
        """The sign of intent, if there is one, in how a detached value meets a live one."""
        if broken.value.name == "get_weights":
            return None
        trail, user = self.trail(broken, meeting.operand), meeting.user
        if self.is_copy(broken, meeting):
            return Sign.COPY
        if _is_label(meeting) or Trail.LABELLED in trail:
            return Sign.LABEL
        if self._is_soft_label(broken, meeting) or (compares(user) and self._ranks(meeting.operand)):
            return Sign.LABEL
        if self._is_advantage(broken, meeting):
            return Sign.ADVANTAGE
        if self._is_prediction(broken, meeting):
            return None
        if self._is_separate(broken, meeting):
            return Sign.SEPARATE
        drawn = self.is_explicit(broken) and all(_is_drawn(link.operand) for link in broken.links)
        if drawn or Trail.ACTED in trail:
            return Sign.SAMPLE
        if not self.is_explicit(broken) or any(link.operand.op is Op.PACK for link in broken.links):
            return None
        if Trail.NOISY in trail and _is_scored_sample(broken, meeting):
            return Sign.SAMPLE
        if "forward" in user.tags and all(link.operand.op is Op.GRADIENT for link in broken.links):
            return Sign.PERTURBATION
        if trail & (Trail.UNSEEN | Trail.AVERAGED) or self._is_carried(broken, meeting):
            return Sign.CARRIED
        if compares(user):
            # `predict` is seldom chosen for detaching, and the rest of a differential equation is no target.
            in_equation = any(value.op is Op.GRADIENT for value in self.history(broken, meeting))
            return None if broken.value.op is Op.PREDICT and in_equation else Sign.DIFFERENCE
        beside = any(link.edge.parameter != "weights" for link in self._live_links(broken, meeting))
        return Sign.UNRESOLVED if user.op is Op.OPAQUE and beside else None

    def is_explicit(self, broken: Break) -> bool:
        """Whether the author asked for a detached value, rather than for a computation."""
        if broken.step is not Step.CUT:
            return not any(self.paths.live[link.operand] > MAYBE for link in broken.links)
        return "convert" in broken.value.tags or broken.value.op is Op.WRAP

    def _live_links(self, broken: Break, meeting: Link) -> list[Link]:
        others = (link for link in self.paths.inputs[meeting.user] if link.operand not in broken.region)
        return [link for link in others if self.paths.could_carry(link)]

    def history(self, broken: Break, meeting: Link) -> list[Value]:
        """The values near a meeting that its live side was computed from."""
        if meeting not in self._histories:
            operands = (link.operand for link in self._live_links(broken, meeting))
            self._histories[meeting] = self.paths.nearby(
                operands, lambda link: self.paths.could_carry(link) and link.operand not in broken.region
            )
        return self._histories[meeting]

    def meets_itself(self, broken: Break, meeting: Link) -> bool:
        """Whether the live side was computed from the very value that was detached."""
        own = {self.numbers[link.operand] for link in broken.links}
        return any(self.numbers[value] in own for value in self.history(broken, meeting))

    def meets_score(self, broken: Break, meeting: Link) -> bool:
        """Whether the live side is computed from a logarithm, as a log-probability is."""
        return any(link.operand in self._scores for link in self._live_links(broken, meeting))

    def is_copy(self, broken: Break, meeting: Link) -> bool:
        """Whether a detached value cancels its live twin, here or, if it is explicit, at another meeting.

        An old policy is divided by the new one, and also weighs the logarithm of that ratio.
        """
        if not self.is_explicit(broken):
            return self._cancels(meeting.user)
        meetings = (meeting, *broken.meetings[:_MOST_COMPARED])
        return any(self._cancels(each.user) or self._mirrors(broken, each) for each in meetings)

    def _mirrors(self, broken: Break, meeting: Link) -> bool:
        """Whether one piece of code made both sides of a comparison, as for an old and a new policy."""
        if meeting.user.tags.isdisjoint({"subtract", "divide"}):
            return False
        live = (code for link in self._live_links(broken, meeting) for code in _makers(link.operand))
        return not _makers(meeting.operand).isdisjoint(live)

    def _cancels(self, step: Value) -> bool:
        if "divide" in step.tags:
            above, below = (self.numbers.get(_without_epsilon(edge.value)) for edge in step.edges[:2])
            return above == below is not None
        if step.tags.isdisjoint({"add", "subtract"}):
            return False
        found = {(self.numbers[value], sign, detached) for value, sign, detached in self._summands(step)}
        return any((number, -sign, False) in found for number, sign, detached in found if detached)

    def _summands(self, value: Value, sign: int = 1, depth: int = 0) -> Iterator[tuple[Value, int, bool]]:
        """The parts of a short sum that depend on a source, each with its sign and if it is detached."""
        inner = unconverted(value)
        if inner not in self.paths.inputs or self.paths.depends[inner] <= MAYBE:
            return
        detached = self.paths.live[value] <= MAYBE
        yield inner, sign, detached
        if depth < 3 and not inner.tags.isdisjoint({"add", "subtract"}):
            for link in self.paths.inputs[inner]:
                flips = "subtract" in inner.tags and link.edge is not inner.edges[0]
                for part, its_sign, cut in self._summands(link.operand, -sign if flips else sign, depth + 1):
                    yield part, its_sign, cut or detached or link.step is not Step.LIVE

    def _is_soft_label(self, broken: Break, meeting: Link) -> bool:
        """Whether a detached distribution weighs logarithms, as in a cross-entropy or a divergence."""
        if not (
            self.is_explicit(broken) and "multiply" in meeting.user.tags and self.meets_score(broken, meeting)
        ):
            return False
        ratios = (other.user for other in broken.meetings[:_MOST_COMPARED] if other is not meeting)
        trail = self.trail(broken, meeting.operand)
        blended = Trail.LINEAR in trail and Trail.DISCOUNTED in trail
        return (
            blended
            or Trail.NORMALISED in trail
            or any(
                not ratio.tags.isdisjoint({"subtract", "divide"}) and ratio in self.history(broken, meeting)
                for ratio in ratios
            )
        )

    def _ranks(self, value: Value) -> bool:
        """Whether the best of some scores is picked, as a detector's overlaps pick a box and rate it."""
        users = self.paths.users[value]
        best = any("max" in link.user.tags or operation(link.user) == "argmax" for link in users)
        return best and any(link.step is Step.FLAT for link in users)

    def is_switched(self, broken: Break) -> bool:
        """Whether a setting chooses between a value and its detached copy, so that both are meant."""
        paths, cut = self.paths, broken.value
        arms = next((paths.inputs[value] for value in broken.region if value.op is Op.JOIN), None)
        if arms is None or not self.is_explicit(broken):
            return False
        if self._is_rerun(broken):
            live = paths.nearby((arm.operand for arm in arms if paths.carries(arm)), paths.carries)
            return self._models(passes.behind(paths, broken)) <= self._models(live) and isinstance(
                arms[0].user.node, ast.IfExp
            )
        twins = (arm for arm in arms if self.numbers[arm.operand] == self.numbers[cut])
        return set(map(paths.carries, twins)) == {True, False} and guards.is_optional(cut.frame, cut.node)

    def _is_advantage(self, broken: Break, meeting: Link) -> bool:
        if "multiply" in meeting.user.tags:
            return self._weighs(broken, meeting)
        # The clipped arm of a surrogate holds the same advantage that the other multiplies by.
        products = (other for other in broken.meetings[:_MOST_COMPARED] if "multiply" in other.user.tags)
        return operation(meeting.user) in ("minimum", "maximum", "where") and any(
            self._weighs(broken, other) for other in products
        )

    def _weighs(self, broken: Break, meeting: Link) -> bool:
        trail = self.trail(broken, meeting.operand)
        scored = self.meets_score(broken, meeting)
        centred = Trail.CENTRED in trail or all(self._is_residual(link.operand) for link in broken.links)
        if scored and centred and Trail.LINEAR in trail:
            return self.is_explicit(broken) or only_moves(broken.value)
        if not self.is_explicit(broken):
            return False
        if self.meets_itself(broken, meeting):
            # The ratio of a probability to an older one is an importance weight.
            return scored and centred and all(link.operand in self._scores for link in broken.links)
        if not scored:
            # A detached log-probability is what the loss is about, whatever it is multiplied by.
            is_score = any(link.operand in self._scores for link in broken.links)
            return centred and Trail.LINEAR in trail and not is_score and self._is_objective(meeting.user)
        own = passes.behind(self.paths, broken)
        if centred or (Trail.LINEAR in trail and own):
            return True
        # A reward that another model gives may be any function of its output.
        return bool(own) and self._models(own).isdisjoint(self._models(self.history(broken, meeting)))

    def _models(self, values: list[Value]) -> set[object]:
        return {passes.code_of(value) for value in values if self.paths.is_pass(value)}

    def _is_objective(self, product: Value) -> bool:
        """Whether a product is a term of the target, or one arm of a clipped one."""
        arms = (operation(link.user) in ("minimum", "maximum") for link in self.paths.users[product])
        return product in self.paths.spine or any(arms)

    def _is_residual(self, value: Value) -> bool:
        """Whether a value is a difference between data and outputs of models, such as a TD error."""
        paths = self.paths

        def is_affine(step: Value) -> bool:
            return only_adds(step) or not step.tags.isdisjoint({"multiply", "divide", "max"})

        steps = paths.nearby([value], lambda link: paths.could_carry(link) and not paths.is_pass(link.user))
        differences = (step for step in steps if "subtract" in step.tags)
        return all(is_affine(step) or paths.is_pass(step) for step in steps) and any(
            all(edge.value.const is UNKNOWN for edge in step.edges) for step in differences
        )

    def _relation(self, broken: Break, history: list[Value]) -> Relation:
        own = passes.behind(self.paths, broken)
        if any(call in self.used for call in own):
            return Relation.SAME
        return passes.relation(self.paths, self.numbers, own, (each for each in history if each not in own))

    @cached_property
    def _trained(self) -> set[object]:
        """The layers and formulas of which some pass gives a gradient."""
        return self._models([value for value in self.used if self.paths.live[value] > MAYBE])

    def _is_rerun(self, broken: Break) -> bool:
        """Whether a model that is trained in another pass was run once more, only to be detached."""
        own = passes.behind(self.paths, broken) if self.is_explicit(broken) else []
        return bool(own) and not any(call in self.used for call in own) and self._models(own) <= self._trained

    def _is_separate(self, broken: Break, meeting: Link) -> bool:
        if (meeting.user.op is Op.PACK or self.paths.is_pass(meeting.user)) and self._is_rerun(broken):
            return True
        if compares(meeting.user) and self._is_greedy_target(broken, meeting):
            return True
        relation = self._relation(broken, [meeting.user, *self.history(broken, meeting)])
        if relation in (Relation.OTHER_MODEL, Relation.SHARED_VARIABLE):
            # Such an output is a target only where it is compared with, not where it is fed on.
            return compares(meeting.user) or (
                "multiply" in meeting.user.tags and self.meets_score(broken, meeting)
            )
        # The steps of a recurrence are one pass, unless the author asked for them to be parted.
        recurs = self.paths.is_pass(meeting.user) and not self.is_explicit(broken)
        return relation is Relation.OTHER_INPUTS and not recurs

    def _is_greedy_target(self, broken: Break, meeting: Link) -> bool:
        """Whether data is added to a best value, from other rows of the batch than the live ones."""
        greedy = any("max" in value.tags for value in broken.region)
        discounted = Trail.DISCOUNTED in self.trail(broken, meeting.operand)
        return greedy and discounted and not self.meets_itself(broken, meeting)

    def _is_prediction(self, broken: Break, meeting: Link) -> bool:
        """Whether the live side is the bootstrapped target, so that the cut one is what the loss is about."""
        if not compares(meeting.user) or Trail.DISCOUNTED in self.trail(broken, meeting.operand):
            return False
        if any(self._is_discounted(link.operand) for link in broken.links):
            return False
        targeted = any(self._is_discounted(link.operand) for link in self._live_links(broken, meeting))
        return targeted and self._relation(broken, self.history(broken, meeting)) is Relation.OTHER_INPUTS

    def _is_discounted(self, value: Value) -> bool:
        """Whether a value is data plus a multiple of something live."""
        total = unconverted(value)
        links = self.paths.inputs.get(total, []) if "add" in total.tags else []
        live = [link.operand for link in links if self.paths.could_carry(link)]
        return len(links) == 2 and len(live) == 1 and "multiply" in live[0].tags

    def is_bootstrapped(self, broken: Break) -> bool:
        """Whether NumPy alone compares one forward pass with data plus another."""
        for value, links in broken.region.items():
            if not compares(value) or not any(
                Trail.DISCOUNTED in self.trail(broken, k.operand) for k in links
            ):
                continue
            if history := self.history(broken, links[0]):
                return self._relation(broken, history) >= Relation.SHARED_VARIABLE
        return False

    def _is_carried(self, broken: Break, meeting: Link) -> bool:
        laps = dict(broken.value.context.laps)
        if any(laps.get(loop, lap) < lap for loop, lap in meeting.user.context.laps):
            return True
        if Trail.MOVED not in self.trail(broken, meeting.operand):
            return False
        # Detached at the start of a step, the state goes only into the code that made it.
        paths, states = self.paths, [link.operand for link in broken.links]
        recurring = {passes.code_of(value) for value in paths.nearby(states, paths.could_carry)}
        later = (link.user for state in states for link in paths.users[state] if link.step is Step.LIVE)
        live_too = any(
            user.id > broken.value.id and passes.code_of(user) in recurring and user.op is not Op.JOIN
            for user in later
        )
        return passes.code_of(meeting.user) in recurring and not live_too


def compares(value: Value) -> bool:
    """Whether a step measures how far one operand is from another."""
    return "subtract" in value.tags or is_loss(value) or operation(value) == "squared_difference"


def _makers(value: Value) -> set[ast.AST]:
    """The code that computed a value, on each branch that it may come from."""
    inner = unconverted(value)
    options = [unconverted(edge.value) for edge in inner.edges] if inner.op is Op.JOIN else [inner]
    return {option.node for option in options if option.edges and not only_moves(option)}


def _without_epsilon(value: Value) -> Value:
    inner = unconverted(value)
    if "add" in inner.tags and len(inner.edges) == 2:
        epsilon = inner.edges[1].value.const
        if inner.edges[1].value.kind is Kind.NUMBER and not (
            isinstance(epsilon, (int, float)) and epsilon > 1e-3
        ):
            return inner.edges[0].value
    return value


def _takes_logarithm(value: Value) -> bool:
    name = operation(value)
    return name in ("log", *_DENSITIES) or name.startswith("log_") or "entropy" in name


def _is_label(meeting: Link) -> bool:
    user = meeting.user
    if user.op is Op.OPAQUE and is_loss(user):
        return meeting.edge is arguments(user)[0]
    return meeting.edge.label or (operation(user) in _DENSITIES and not meeting.edge.parameter)


def _is_drawn(value: Value) -> bool:
    """Whether a value is what the `sample` of some distribution gave."""
    while only_moves(value) and value.edges:
        value = value.edges[0].value
    return value.op is Op.OPAQUE and "samples" in value.tags


def _is_scored_sample(broken: Break, meeting: Link) -> bool:
    """Whether a noisy value is measured against its distribution, and here only weighs that measure."""
    measures = (other.user for other in broken.meetings[:_MOST_COMPARED])
    measured = any(compares(user) or operation(user) in _DENSITIES for user in measures)
    return measured and "multiply" in meeting.user.tags
