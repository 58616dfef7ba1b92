"""The verdict on each cut: a break that TensorFlow ops could mend."""

from __future__ import annotations

from collections.abc import Collection

from tapefix.flow.values import Kind, Value
from tapefix.verdicts.breaks import Break, Harm, is_term
from tapefix.verdicts.intent import Intent, Sign, compares
from tapefix.verdicts.paths import MAYBE, Basis, Paths, passes
from tapefix.verdicts.shifts import is_harmless_shift


def weigh(paths: Paths, cuts: list[Break], trained: Collection[Value]) -> None:
    """Decide the cuts of one query. `trained` are the sources that some query has a gradient for."""
    _weigh_each(Intent(paths, paths.working), cuts)
    if any(broken.reason == Sign.SEPARATE.value for broken in cuts):
        # A pass is not wholly detached if a repair would restore another cut of it.
        _weigh_each(Intent(paths, _restored(paths, cuts)), cuts)
    _raise_lost_sources(paths, cuts, trained)
    restored = _restored(paths, cuts)
    for broken in cuts:
        if broken.value not in restored:
            broken.decide(
                Harm.NONE, "its result only goes into a value that is detached on purpose", kept=True
            )


def _restored(paths: Paths, cuts: list[Break]) -> set[Value]:
    """The values whose gradient would reach the target after a repair."""
    kept = {broken.value for broken in cuts if broken.kept}
    return paths.ancestors([paths.target], lambda link: passes(link, kept))


def _weigh_each(intent: Intent, cuts: list[Break]) -> None:
    mixed = []
    for broken in cuts:
        if broken.like is None and not _decide_by_route(intent, broken):
            mixed.append((broken, {meeting: intent.sign(broken, meeting) for meeting in broken.meetings}))
    # What is detached and multiplied into an advantage, as an importance weight is, is part of it.
    advantages = {meeting for _, signs in mixed for meeting, sign in signs.items() if sign is Sign.ADVANTAGE}
    for broken, signs in mixed:
        if intent.is_explicit(broken) and broken.value.name != "get_weights":
            signs.update(dict.fromkeys(advantages & signs.keys(), Sign.ADVANTAGE))
        reasons = [sign.value for sign in signs.values() if sign]
        if len(reasons) < len(signs):
            broken.decide(Harm.PARTIAL)
            continue
        # Inside a loss that NumPy computes, `.numpy()` on one side of a difference says nothing.
        weak = (meeting for meeting, sign in signs.items() if sign in (Sign.DIFFERENCE, Sign.UNRESOLVED))
        kept = all(meeting.user in intent.paths.working for meeting in weak)
        broken.decide(Harm.MEANT, reasons[0] if reasons else "", kept=kept)
    for broken in cuts:
        if broken.like is not None:
            broken.decide(broken.like.harm, broken.like.reason, kept=broken.like.kept)


def _decide_by_route(intent: Intent, broken: Break) -> bool:
    """Decide a cut as though every other were repaired, unless that hangs on signs of intent."""
    paths = intent.paths
    if is_harmless_shift(paths, broken):
        works = all(meeting.user in paths.working for meeting in broken.meetings)
        broken.decide(Harm.NONE, "taking this maximum off cannot change the gradient", kept=works)
    elif intent.is_bootstrapped(broken):
        broken.decide(Harm.MEANT, Sign.SEPARATE.value, kept=True)
    elif intent.is_switched(broken):
        broken.decide(Harm.MEANT, Sign.SWITCHED.value, kept=True)
    elif paths.target in broken.region:
        broken.decide(Harm.LOST)
    elif paths.basis >= Basis.UNDEFINED:
        broken.decide(Harm.NONE, "nothing shows that its input depends on a source", kept=True)
    elif any(is_term(paths, meeting) and not intent.is_copy(broken, meeting) for meeting in broken.meetings):
        broken.decide(Harm.TERM)
    else:
        return False
    return True


def _raise_lost_sources(paths: Paths, cuts: list[Break], trained: Collection[Value]) -> None:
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
        fed_on = broken.reason == Sign.SEPARATE.value and not any(compares(k.user) for k in broken.meetings)
        doubtful = broken.harm is Harm.MEANT or not stranded & known
        if fed_on or not (live & MAYBE and doubtful):
            broken.decide(Harm.LOST)
