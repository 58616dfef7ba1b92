"""Which tapes were looked at, so that silence about them means something."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from tapefix.findings import Remark, Span
from tapefix.graph.tapes import Tape
from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts import remarks
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE, Paths
from tapefix.verdicts.steps import RESTORABLE


@dataclass
class Coverage:
    """The places of all `tapes`, of those that were `followed` at least once, and of those with a gap.

    A gap is a budget that ran out, or a script in which every path crosses a call that was not followed.
    `notes` are the calls that may hide a cut, and `excused` the breaks that were found harmless.
    """

    tapes: set[Span] = field(default_factory=set)
    followed: set[Span] = field(default_factory=set)
    gaps: set[Span] = field(default_factory=set)
    notes: list[Remark] = field(default_factory=list)
    excused: set[Span] = field(default_factory=set)

    def update(self, other: Coverage) -> None:
        """Take in what was seen elsewhere."""
        self.tapes |= other.tapes
        self.followed |= other.followed
        self.gaps |= other.gaps
        self.notes += other.notes
        self.excused |= other.excused

    @classmethod
    def of(cls, judgement: Judgement, has_finding: bool) -> Coverage:
        """What one query has seen."""
        query, seen = judgement.query, cls(notes=[] if has_finding else list(remarks.hidden_cuts(judgement)))
        seen.excused.update(remarks.excused(judgement))
        if has_finding or not _is_hidden(judgement.paths):
            seen.followed.add(place_of(query.tape))
        elif not any(isinstance(frame.site, ast.FunctionDef) for frame in query.frame.chain()):
            seen.gaps.add(place_of(query.tape))
        return seen


def place_of(tape: Tape) -> Span:
    """Where a tape is made."""
    return tape.frame.module.source.span(tape.node)


def count(coverages: Iterable[Coverage]) -> tuple[int, int]:
    """How many tapes there are, and how many of them were not checked."""
    total = Coverage()
    for each in coverages:
        total.update(each)
    return len(total.tapes), len(total.tapes - (total.followed - total.gaps))


def _is_hidden(paths: Paths) -> bool:
    """Whether every path from the sources to the target crosses a call that was not followed."""
    unfollowed = {value for value in paths.nodes if _is_unfollowed(value) and paths.recorded(value)}
    if not unfollowed:
        return False
    around = paths.spread(
        lambda link: link.step in RESTORABLE and unfollowed.isdisjoint((link.user, link.operand))
    )
    return paths.target in unfollowed or around[paths.target] <= MAYBE


def _is_unfollowed(value: Value) -> bool:
    """Whether a step is a call of unknown code, and not a method of an object that TensorFlow made."""
    maker: Value | None = value
    while maker is not None and maker.entry is None:
        maker = maker.callee or maker.owner
    return value.op is Op.OPAQUE and maker is None and value.tags.isdisjoint({Tag.CUSTOM, Tag.NUMPY_FUNCTION})
