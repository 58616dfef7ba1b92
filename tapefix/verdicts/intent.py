"""What can be seen of how a lost value is used. `idioms` reads the author's intent from these facts."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import passes
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.likeness import numbered
from tapefix.verdicts.passes import Relation
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import Link, Step, gives_number, is_loss, operation
from tapefix.verdicts.trails import Trail, trails

DENSITIES = ("log_prob", "prob", "logp", "log_likelihood")


class Intent:
    """The facts of one query. `used` are the values whose gradient counts as reaching the target."""

    def __init__(self, paths: Paths, used: Collection[Value], breaks: Collection[Break]) -> None:
        self.paths = paths
        self.used = used
        self._breaks = breaks
        self._trails: dict[Break, dict[Value, Trail]] = {}
        self._uses: dict[tuple[Break, Link], Use] = {}

    @cached_property
    def numbers(self) -> dict[Value, int]:
        """See `likeness.numbered`."""
        return numbered(self.paths)

    @cached_property
    def scores(self) -> set[Value]:
        """The values that are computed from a logarithm of a source's, as log-probabilities are."""
        found: set[Value] = set()
        for value in self.paths.nodes:
            carried = [link.operand for link in self.paths.inputs[value] if self.paths.could_carry(link)]
            if carried and (takes_logarithm(value) or not found.isdisjoint(carried)):
                found.add(value)
        return found

    def trail(self, broken: Break, value: Value) -> Trail:
        """What happened to a lost value on its way to one in its region."""
        if broken not in self._trails:
            self._trails[broken] = trails(self.paths, broken)
        return self._trails[broken].get(value, Trail.NOTHING)

    def use(self, broken: Break, link: Link) -> Use:
        """The use that one link makes of a lost value."""
        if (broken, link) not in self._uses:
            self._uses[broken, link] = Use(self, broken, link)
        return self._uses[broken, link]

    def is_explicit(self, broken: Break) -> bool:
        """Whether the author asked for a detached value, rather than for a computation."""
        if broken.step is not Step.CUT:
            return not any(self.paths.live[link.operand] > MAYBE for link in broken.links)
        return Tag.CONVERT in broken.value.tags or broken.value.op is Op.WRAP or gives_number(broken.value)

    def detaches_one_tensor(self, broken: Break) -> bool:
        """Whether a break is explicit, and is not there to gather a list into an array."""
        return self.is_explicit(broken) and all(link.operand.op is not Op.PACK for link in broken.links)

    def siblings(self, broken: Break) -> list[Break]:
        """The breaks that explicitly detach the same value as one, itself among them."""
        return self._siblings.get(self.numbers[broken.value], []) if self.is_explicit(broken) else []

    @cached_property
    def _siblings(self) -> dict[int, list[Break]]:
        found: dict[int, list[Break]] = {}
        for broken in filter(self.is_explicit, self._breaks):
            found.setdefault(self.numbers[broken.value], []).append(broken)
        return found

    def is_also_live(self, broken: Break) -> bool:
        """Whether what was detached gives the target a gradient by another way."""
        return all(self.numbers[link.operand] in self._working_numbers for link in broken.links)

    @cached_property
    def _working_numbers(self) -> set[int]:
        return {self.numbers[value] for value in self.paths.working if self.paths.live[value] > MAYBE}

    def models(self, values: Iterable[Value]) -> set[object]:
        """The layers and formulas that made the forward passes among some values."""
        return {passes.code_of(value) for value in values if self.paths.is_pass(value)}

    @cached_property
    def _trained(self) -> set[object]:
        return self.models(value for value in self.used if self.paths.live[value] > MAYBE)

    def is_rerun(self, broken: Break) -> bool:
        """Whether a model that is trained in another pass was run once more, only to be detached."""
        own = passes.behind(self.paths, broken) if self.is_explicit(broken) else []
        return bool(own) and not any(call in self.used for call in own) and self.models(own) <= self._trained


@dataclass(eq=False)
class Use:
    """A step that takes a lost value, by `link`, together with a live one."""

    intent: Intent
    broken: Break
    link: Link

    @property
    def paths(self) -> Paths:
        """The paths of the query."""
        return self.intent.paths

    @property
    def step(self) -> Value:
        """What takes the two values."""
        return self.link.user

    @property
    def explicit(self) -> bool:
        """See `Intent.is_explicit`."""
        return self.intent.is_explicit(self.broken)

    @property
    def detaches_one_tensor(self) -> bool:
        """See `Intent.detaches_one_tensor`."""
        return self.intent.detaches_one_tensor(self.broken)

    @property
    def detached(self) -> list[Value]:
        """The tracked values that went into the break."""
        return [link.operand for link in self.broken.links]

    @property
    def trail(self) -> Trail:
        """What happened to the lost value on its way here."""
        return self.intent.trail(self.broken, self.link.operand)

    @cached_property
    def others(self) -> list[Use]:
        """The other uses of the same lost value, one for each piece of code."""
        links = {
            link.user.node: link for link in self.broken.meetings if link.user.node is not self.step.node
        }
        return [self.intent.use(self.broken, link) for link in links.values()]

    @cached_property
    def live_links(self) -> list[Link]:
        """The links by which the live side comes in."""
        others = (link for link in self.paths.inputs[self.step] if link.operand not in self.broken.region)
        return [link for link in others if self.paths.could_carry(link)]

    @cached_property
    def history(self) -> list[Value]:
        """The nearest values that the live side was computed from."""
        return self.paths.nearby(
            (link.operand for link in self.live_links),
            lambda link: self.paths.could_carry(link) and link.operand not in self.broken.region,
        )

    @property
    def meets_itself(self) -> bool:
        """Whether the live side was computed from the very value that was detached."""
        own = {self.intent.numbers[value] for value in self.detached}
        return any(self.intent.numbers[value] in own for value in self.history)

    @property
    def meets_score(self) -> bool:
        """Whether the live side is computed from a logarithm, as a log-probability is."""
        return any(link.operand in self.intent.scores for link in self.live_links)

    @cached_property
    def relation(self) -> Relation:
        """How the forward pass behind the lost value stands to those of the live side."""
        own = passes.behind(self.paths, self.broken)
        if any(call in self.intent.used for call in own):
            return Relation.SAME
        live = (value for value in (self.step, *self.history) if value not in own)
        return passes.relation(self.paths, self.intent.numbers, own, live)


def compares(value: Value) -> bool:
    """Whether a step measures how far one operand is from another."""
    return Tag.SUBTRACT in value.tags or is_loss(value) or operation(value) == "squared_difference"


def takes_logarithm(value: Value) -> bool:
    """Whether a step gives a logarithm, a log-density or an entropy."""
    name = operation(value)
    return name in ("log", *DENSITIES) or name.startswith("log_") or "entropy" in name
