"""The verdict on each cut: a break that TensorFlow ops could mend."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import Kind, Value
from tapefix.verdicts import idioms
from tapefix.verdicts.breaks import Break, Harm, is_term
from tapefix.verdicts.idioms.factors import baseline, sensitivity, weight
from tapefix.verdicts.idioms.idiom import Idiom
from tapefix.verdicts.idioms.targets import separate_pass
from tapefix.verdicts.intent import Intent, Use, compares
from tapefix.verdicts.paths import MAYBE, Basis, Paths, passes
from tapefix.verdicts.shifts import is_harmless_shift
from tapefix.verdicts.steps import Link, gives_number

NOT_MEANT = "that the value is not meant as a constant"
_Uses = dict[Link, Idiom[Use] | None]


def weigh(paths: Paths, cuts: list[Break], trained: Collection[Value]) -> Intent:
    """Decide the cuts of a query as it stands. Some query has a gradient for each source in `trained`."""
    intent = Intent(paths, paths.working, cuts)
    shown = _weigh_each(intent, cuts)
    if separate_pass in shown.values():
        # A pass is not wholly detached if a repair would restore another cut of it.
        intent = Intent(paths, _restored(paths, cuts), cuts)
        shown = _weigh_each(intent, cuts)
    _raise_lost_sources(paths, cuts, shown, trained)
    restored = _restored(paths, cuts)
    for broken in cuts:
        if broken.value not in restored:
            broken.decide(
                Harm.NONE, "its result only goes into a value that is detached on purpose", kept=True
            )
    return intent


def _restored(paths: Paths, cuts: list[Break]) -> set[Value]:
    """The values whose gradient would reach the target after a repair."""
    kept = {broken.value for broken in cuts if broken.kept}
    return paths.ancestors([paths.target], lambda link: passes(link, kept))


def _weigh_each(intent: Intent, cuts: list[Break]) -> dict[Break, Idiom[Any]]:
    """Decide each cut as though every other were repaired. Gives the idiom of each that is meant."""
    shown: dict[Break, Idiom[Any]] = {}
    mixed: dict[Break, _Uses] = {}
    for broken in (each for each in cuts if each.like is None):
        if is_harmless_shift(intent, broken):
            works = all(meeting.user in intent.paths.working for meeting in broken.meetings)
            broken.decide(Harm.NONE, "taking this maximum off cannot change the gradient", kept=works)
        elif (whole := idioms.of_cut(intent, broken)) is not None:
            broken.decide(Harm.MEANT, whole.reason, kept=True)
            shown[broken] = whole
        elif intent.paths.target in broken.region:
            broken.decide(Harm.LOST)
        elif intent.paths.basis >= Basis.UNDEFINED:
            broken.decide(Harm.NONE, "nothing shows that its input depends on a source", kept=True)
        else:
            mixed[broken] = {link: idioms.of_use(intent.use(broken, link)) for link in broken.meetings}
    # What is detached and multiplied into an advantage, as an importance weight is, is part of it.
    advantages = {link for uses in mixed.values() for link, each in uses.items() if each is baseline}
    for broken, uses in mixed.items():
        if intent.is_explicit(broken) and converter_of(broken.value) is not Converter.GET_WEIGHTS:
            uses.update(dict.fromkeys(advantages & uses.keys(), baseline))
        if (first := _decide_by_uses(intent, broken, uses)) is not None:
            shown[broken] = first
    for broken in [each for each in mixed if each.harm is Harm.TERM and not each.held]:
        if (cover := _covered_by_another(intent, broken, shown)) is not None:
            broken.decide(Harm.MEANT, cover.reason, kept=True)
            shown[broken] = cover
    for broken in cuts:
        if broken.like is not None:
            broken.decide_like(broken.like)
    return shown


def _decide_by_uses(intent: Intent, broken: Break, uses: _Uses) -> Idiom[Use] | None:
    paths = intent.paths
    terms = [
        link for link, each in uses.items() if is_term(paths, link) and each is not idioms.snapshots.snapshot
    ]
    rest = {link: each for link, each in uses.items() if link not in terms}
    found = [each for each in rest.values() if each is not None]
    if terms and not any(_covers_terms(intent, broken, each) for each in found):
        broken.decide(Harm.TERM)
        broken.held = [link for link, each in rest.items() if each is not None and each.firm]
        hints = (
            each for each in found if not each.firm and (not each.trained or intent.is_also_live(broken))
        )
        if intent.detaches_one_tensor(broken) and any(hints):
            broken.guess = NOT_MEANT
    elif len(found) < len(rest):
        broken.decide(Harm.PARTIAL)
    else:
        kept = all(
            link.user in paths.working for link, each in rest.items() if each is not None and each.weak
        )
        first = max(found, key=lambda each: each.firm, default=None)
        broken.decide(Harm.MEANT, first.reason if first else "", kept=kept)
        return first
    return None


def _covers_terms(intent: Intent, broken: Break, shown: Idiom[Use]) -> bool:
    """Whether a constant term that comes of a deliberate detach is only there to make the value right."""
    return intent.is_explicit(broken) and (intent.is_also_live(broken) if shown.trained else shown.firm)


def _covered_by_another(intent: Intent, term: Break, shown: dict[Break, Idiom[Any]]) -> Idiom[Any] | None:
    """The idiom of another cut, if a constant term goes with it: one of the same value, or that it uses."""
    for other, its_idiom in shown.items():
        alike = other in intent.siblings(term)
        if its_idiom is sensitivity and (alike or term.value in other.region):
            return its_idiom
        if alike and gives_number(term.value) and its_idiom in (idioms.snapshots.snapshot, weight):
            return its_idiom
        if alike and its_idiom.firm and not its_idiom.trained and not intent.is_also_live(term):
            return its_idiom
    return None


def _raise_lost_sources(
    paths: Paths, cuts: list[Break], shown: dict[Break, Idiom[Any]], trained: Collection[Value]
) -> None:
    """Make an error of each cut that leaves a source with no gradient at all."""
    live = paths.live[paths.target]
    repaired = paths.without({broken.value for broken in cuts if broken.kept})[paths.target]
    untrained = sum(bit for source, bit in paths.sources.items() if source not in trained)
    known = sum(bit for source, bit in paths.sources.items() if source.kind is not Kind.UNKNOWN)
    for broken in cuts:
        stranded = broken.lost & ~(repaired if broken.kept else live) & ~(paths.nominal if live else 0)
        if not stranded or broken.harm is Harm.NONE:
            continue
        if broken.harm is Harm.MEANT and paths.sources and not stranded & untrained:
            continue
        # Code that was not followed may use the source too. A pass that is fed on is lost all the same.
        its_idiom = shown.get(broken.like or broken)
        fed_on = its_idiom is separate_pass and not any(compares(link.user) for link in broken.meetings)
        doubtful = broken.harm is Harm.MEANT or not stranded & known
        if fed_on or not (live & MAYBE and doubtful):
            broken.harm, broken.reason, broken.kept = Harm.LOST, "", False
            broken.guess = NOT_MEANT if its_idiom is not None and its_idiom.firm else ""
