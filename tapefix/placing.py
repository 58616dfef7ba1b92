"""From diagnoses to findings: one for each cause, with its place and the way there from the tape."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapefix.findings import Finding, Related
from tapefix.rules.keras_watch import MESSAGE as KERAS_WATCH
from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis, consequence, note


def cause_of(diagnosis: Diagnosis) -> tuple[ast.AST, object]:
    """What is equal for diagnoses of one cause, by whichever call or tape they were reached."""
    return diagnosis.node, (diagnosis.code, diagnosis.source.expr) if diagnosis.source else None


def gravest(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """One diagnosis for each cause: the one that does most harm, and of those the nearest to its tape."""
    chosen: dict[object, Diagnosis] = {}
    for diagnosis in sorted(diagnoses, key=lambda each: (-each.harm, not each.judgement.query.asker)):
        chosen.setdefault(cause_of(diagnosis), diagnosis)
    return list(chosen.values())


def finding_of(diagnosis: Diagnosis) -> Finding:
    """A diagnosis as users see it, without its repair."""
    query, span = diagnosis.judgement.query, diagnosis.frame.module.source.span(diagnosis.node)
    related = [Related(query.frame.module.source.span(query.node), consequence(diagnosis), "tape")]
    top = query.tape.block_frame or query.tape.frame
    chain = list(diagnosis.frame.chain())
    if top in chain[1:]:
        node = diagnosis.node
        steps = []
        for frame in chain[: chain.index(top) + 1]:
            steps.append(Related(frame.module.source.span(node), frame.name, "step"))
            node = frame.site or node
        related += reversed(steps)
    related += diagnosis.notes
    if diagnosis.code != "keras-watch":
        related += [note(watch.frame, watch.node, KERAS_WATCH) for watch in sources.keras_watches(query)]
    return Finding(
        diagnosis.code,
        diagnosis.severity,
        diagnosis.message,
        span,
        diagnosis.help,
        diagnosis.label,
        tuple(related),
    )
