"""A finding as a rule states it, before it is placed in a file and given its repair."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field

from tapefix.findings import Related, Severity
from tapefix.flow.graph import Source
from tapefix.flow.state import Frame
from tapefix.flow.values import Op, Value
from tapefix.verdicts.breaks import Break, Harm
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.paths import MAYBE, Step


class Remedy(enum.Enum):
    """The kind of repair that a diagnosis calls for."""

    NONE = enum.auto()
    RESTORE = enum.auto()  # rewrite the cuts into TensorFlow
    WATCH = enum.auto()
    MOVE = enum.auto()  # bring a computation into the block
    REATTACH = enum.auto()  # differentiate by the tensor that the target was computed from
    UNWRAP = enum.auto()  # remove a conversion that does nothing
    UNWATCH = enum.auto()


@dataclass(eq=False)
class Diagnosis:
    """What a rule has to say of one place. `harm` tells how much the repair of its query owes it."""

    code: str
    severity: Severity
    message: str
    node: ast.AST
    frame: Frame
    judgement: Judgement
    harm: Harm
    help: str = ""
    label: str = ""
    remedy: Remedy = Remedy.NONE
    values: list[Value] = field(default_factory=list)
    source: Source | None = None
    broken: Break | None = None
    notes: list[Related] = field(default_factory=list)


def note(frame: Frame, node: ast.AST, message: str) -> Related:
    """A place that bears on a finding."""
    return Related(frame.module.source.span(node), message)


def spelled(value: Value) -> str:
    """How the user wrote the step that made a value, in backticks."""
    node, code = value.node, value.frame.module.code
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_method = value.op is Op.DETACH or value.name.startswith("numpy.ndarray.")
        return f"`.{node.func.attr}()`" if is_method else f"`{code(node.func)}`"
    if isinstance(node, (ast.Assign, ast.AugAssign)) and value.op is Op.STORE:
        return f"storing into `{code(node.targets[0] if isinstance(node, ast.Assign) else node.target)}`"
    return f"`{code(node.func if isinstance(node, ast.Call) else node)}`"


def target_of(judgement: Judgement) -> str:
    """The query's target, as a message names it."""
    return f"`{judgement.query.target_name}`" if judgement.query.target_name else "the loss"


def consequence(diagnosis: Diagnosis) -> str:
    """What the user sees at the `gradient` call."""
    judgement, harm = diagnosis.judgement, diagnosis.harm
    query, paths = judgement.query, judgement.paths
    asker = f"`{query.asker}`" if query.asker else "a gradient taken from here"
    sources = (
        query.sources_name
        if " " in query.sources_name and query.tape.implicit or not query.asker
        else f"`{query.sources_name}`"
    )
    if harm is Harm.RAISES:
        return "this tape runs under `tf.function`, so the program raises before it has a gradient"
    if harm is Harm.TERM:
        return f"{asker} leaves this term out of the gradient of {target_of(judgement)}"
    if harm is not Harm.LOST:
        return f"{asker} treats this value as a constant" if harm else "the tape that this concerns"
    whole = paths.live[query.target] <= MAYBE or diagnosis.source is not None and len(paths.sources) == 1
    if whole and query.asker == "fit":
        return '`fit` raises "No gradients provided for any variable"'
    if diagnosis.broken is not None and not diagnosis.broken.lost & ~paths.live[query.target]:
        return f"{asker} gives None for {sources} when this branch is taken"
    several = len(paths.sources) > 1 or any(source.op is Op.WEIGHTS for source in paths.sources)
    return f"{asker} gives None for {('all of ' if whole else 'some of ') if several else ''}{sources}"


def first_cuts(judgement: Judgement) -> Iterator[tuple[Break, list[Break]]]:
    """The harmful cuts that no other one comes before, each with those that follow from it."""
    cuts = judgement.harmful(Step.CUT)
    followers: set[Break] = set()
    for broken in cuts:
        if broken not in followers:
            later = [
                other
                for other in cuts
                if other is not broken and other.value in broken.region and not (broken.kept or other.kept)
            ]
            followers.update(later)
            yield broken, later


def cut(
    judgement: Judgement, broken: Break, later: list[Break], code: str, label: str, advice: str
) -> Diagnosis:
    """The diagnosis of a cut that is an error."""
    value, target = broken.value, target_of(judgement)
    step = spelled(value)
    if broken.harm is Harm.RAISES:
        message = f"{step} raises under `tf.function`, where a tensor has no value yet"
    elif broken.harm is Harm.TERM:
        message = f"{step} cuts the gradient of one term of {target}"
    else:
        message = f"{step} cuts the gradient of {target}"
    notes = [
        note(other.value.frame, other.value.node, f"{spelled(other.value)} cuts it too") for other in later
    ]
    remedy = Remedy.NONE if broken.kept and broken.harm is not Harm.RAISES else Remedy.RESTORE
    return Diagnosis(
        code,
        "error",
        message,
        value.node,
        value.frame,
        judgement,
        broken.harm,
        advice,
        label,
        remedy,
        [value],
        broken=broken,
        notes=list(dict.fromkeys(notes)),
    )


def errors(judgement: Judgement) -> Iterator[tuple[Break, list[Break]]]:
    """The first cuts that are errors."""
    return ((broken, later) for broken, later in first_cuts(judgement) if broken.harm > Harm.PARTIAL)


def obstacle(
    judgement: Judgement, broken: Break, code: str, message: str, label: str, advice: str
) -> Diagnosis:
    """The diagnosis of a step that no rewriting can carry a gradient through."""
    value = broken.value
    before = judgement.paths.ancestors([value], lambda link: judgement.paths.reach[link.operand] > MAYBE)
    links = (link for step in before for link in judgement.paths.inputs[step])
    cuts = [
        link.user for link in links if link.step is Step.CUT and judgement.paths.live[link.operand] > MAYBE
    ]
    notes = [
        note(
            step.frame,
            step.node,
            f"{spelled(step)} leaves TensorFlow first, but rewriting it would only move the cut",
        )
        for step in sorted(cuts, key=lambda step: step.id)[:1]
        if step.node is not value.node
    ]
    severity: Severity = "warning" if broken.harm is Harm.PARTIAL else "error"
    return Diagnosis(
        code,
        severity,
        message,
        value.node,
        value.frame,
        judgement,
        broken.harm,
        advice,
        label,
        broken=broken,
        notes=notes,
    )


def first_obstacles(judgement: Judgement, *steps: Step) -> list[Break]:
    """The harmful obstacles of some kinds, without those that another one already explains."""
    chosen: list[Break] = []
    for broken in judgement.harmful(Step.FLAT, Step.INDEX, Step.FOREIGN, Step.ASSIGNED, Step.OUTSIDE):
        merges = any(
            (other.harm is Harm.LOST and not broken.lost & ~other.lost)
            or not other.region.keys().isdisjoint(broken.region)
            for other in chosen
        )
        if not merges:
            chosen.append(broken)
    return [broken for broken in chosen if broken.step in steps]
