"""A finding as a rule states it, before it is placed in a file and given its repair."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tapefix import limits
from tapefix.findings import Related, Remark, Severity
from tapefix.graph.frames import Frame
from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.tapes import GradientSource
from tapefix.graph.values import Op, Value
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE
from tapefix.verdicts.steps import Step


class Remedy(enum.Enum):
    """The kind of repair that a diagnosis calls for."""

    NONE = enum.auto()
    RESTORE = enum.auto()  # rewrite the cuts into TensorFlow
    WATCH = enum.auto()
    MOVE = enum.auto()  # bring a computation into the block
    REATTACH = enum.auto()  # differentiate by the tensor that the target was computed from
    UNWRAP = enum.auto()  # remove a conversion that does nothing
    UNWATCH = enum.auto()


@dataclass(eq=False, kw_only=True)
class Diagnosis:
    """What a rule has to say of one place. `harm` tells how much the repair of its query owes it.

    `outcome` is what the `gradient` call does, where `harm` does not tell. `alike` are the diagnoses of
    the same cause by other queries, and `further_sources` those that share the fault of `source`.
    """

    code: str
    message: str
    help: str
    node: ast.AST
    frame: Frame
    judgement: Judgement
    harm: Harm = Harm.NONE
    label: str = ""
    outcome: str = ""
    remedy: Remedy = Remedy.NONE
    values: list[Value] = field(default_factory=list)
    source: GradientSource | None = None
    further_sources: list[GradientSource] = field(default_factory=list)
    broken: Break | None = None
    notes: list[Related] = field(default_factory=list)
    alike: list[Diagnosis] = field(default_factory=list)

    @property
    def severity(self) -> Severity:
        """An error loses a source or a term, or raises."""
        return "error" if self.harm > Harm.PARTIAL else "warning"

    @property
    def files(self) -> frozenset[Path]:
        """Those of its place, of the calls that lead there, and of its tape."""
        query = self.judgement.query
        return frozenset(frame.module.path for frame in (*self.frame.chain(), query.frame, query.tape.frame))


def note(frame: Frame, node: ast.AST, message: str) -> Related:
    """A place that bears on a finding."""
    return Related(frame.module.source.span(node), message)


def note_on(value: Value, message: str) -> Related:
    """A note on the code that made a value."""
    return note(value.frame, value.node, message)


def remark_on(value: Value, message: str) -> Remark:
    """What is worth saying of the code that made a value, and is no finding."""
    return Remark(value.frame.module.source.span(value.node), message)


def spelled(value: Value) -> str:
    """How the user wrote the step that made a value, in backticks."""
    node, code = value.node, value.frame.module.code
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_method = converter_of(value) is Converter.NUMPY or value.function.startswith("numpy.ndarray.")
        return f"`.{node.func.attr}()`" if is_method else f"`{code(node.func)}`"
    if value.op is Op.STORE and (array := value.whole.expr) is not None:
        return f"storing into `{code(array)}`"
    return f"`{code(node.func if isinstance(node, ast.Call) else node)}`"


def target_of(judgement: Judgement) -> str:
    """The query's target, as a message names it."""
    return f"`{judgement.query.target_name}`" if judgement.query.target_name else "the loss"


def victim(judgement: Judgement, broken: Break) -> str:
    """What a break cuts: "the gradient of `loss`", or a share of it."""
    share = {Harm.TERM: "the gradient of one term", Harm.PARTIAL: "part of the gradient"}
    return f"{share.get(broken.harm, 'the gradient')} of {target_of(judgement)}"


def at_break(
    judgement: Judgement, broken: Break, code: str, message: str, *, label: str, help: str
) -> Diagnosis:
    """A diagnosis that is placed on a break, with no remedy."""
    value = broken.value
    return Diagnosis(
        code=code,
        message=message,
        help=help,
        node=value.node,
        frame=value.frame,
        judgement=judgement,
        harm=broken.harm,
        label=label,
        values=[value],
        broken=broken,
    )


def at_source(
    judgement: Judgement,
    source: GradientSource,
    code: str,
    message: str,
    *,
    help: str,
    remedy: Remedy = Remedy.NONE,
) -> Diagnosis:
    """A diagnosis of a source that gets None, which is placed on the `gradient` call."""
    query = judgement.query
    return Diagnosis(
        code=code,
        message=message,
        help=help,
        node=query.node,
        frame=query.frame,
        judgement=judgement,
        harm=Harm.LOST,
        remedy=remedy,
        source=source,
    )


def errors(judgement: Judgement) -> Iterator[Break]:
    """The first cuts that are errors."""
    return (broken for broken in judgement.first_cuts if broken.harm > Harm.PARTIAL)


def cut(judgement: Judgement, broken: Break, code: str, *, label: str, help: str) -> Diagnosis:
    """The diagnosis of a cut that is an error."""
    step = spelled(broken.value)
    if broken.harm is Harm.RAISES:
        message = f"{step} raises under `tf.function`, where a tensor has no value yet"
    elif not broken.lost:
        message = f"{step} computes {target_of(judgement)} outside TensorFlow, so it has no gradient"
        help = "Nothing that the tape follows goes into it. Compute it from the sources, inside the block."
    else:
        message = f"{step} cuts {victim(judgement, broken)}"
    diagnosis = at_break(judgement, broken, code, message, label=label, help=help)
    if broken.harm is Harm.RAISES or not broken.kept:
        diagnosis.remedy = Remedy.RESTORE
    later = {other.value.node: other.value for other in judgement.first_cuts[broken]}
    later.pop(broken.value.node, None)
    for value in list(later.values())[: limits.FURTHER_CUTS]:
        diagnosis.notes.append(note_on(value, f"{spelled(value)} cuts it too"))
    return diagnosis


def obstacles(judgement: Judgement, *steps: Step) -> Iterator[Break]:
    """The first obstacles of some kinds."""
    return (broken for broken in judgement.first_obstacles if broken.step in steps)


def obstacle(
    judgement: Judgement, broken: Break, code: str, message: str, *, label: str, help: str
) -> Diagnosis:
    """The diagnosis of a step that no rewriting can carry a gradient through."""
    paths, diagnosis = judgement.paths, at_break(judgement, broken, code, message, label=label, help=help)
    before = paths.nearby((link.operand for link in broken.links), paths.could_carry)
    links = (link for value in before for link in paths.inputs[value])
    cuts = [link.user for link in links if link.step is Step.CUT and paths.live[link.operand] > MAYBE]
    first = min(cuts, key=lambda value: value.id, default=None)
    if first is not None and first.node is not broken.value.node:
        remark = f"{spelled(first)} leaves TensorFlow first, but rewriting it would only move the cut"
        diagnosis.notes.append(note_on(first, remark))
    return diagnosis
