"""Bringing the steps that a tape did not record into its block, if they stand right beside it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import groupby

from tapefix.graph.tapes import Query
from tapefix.graph.values import Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Change, Insert, Move, Replace
from tapefix.repair.retyped import NoRepair
from tapefix.repair.tape_edits import Edits, block_of, statement_in, tape_name
from tapefix.verdicts.diagnosis import Diagnosis

_COMPUTING = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For)
_REPEATING = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.Lambda)
_IN_THE_WAY = "other work stands between the computation and the tape's block"


def guess(diagnosis: Diagnosis) -> str:
    """What a move guesses. Work after the block keeps its order, and is what the gradient is asked of."""
    opened = diagnosis.judgement.query.tape.opened
    if any(value.id < opened for value in diagnosis.values):
        return "that the computation is meant to be differentiated"
    return ""


def move(diagnosis: Diagnosis) -> Edits:
    """The changes that have the tape record a diagnosis's steps."""
    query, steps = diagnosis.judgement.query, diagnosis.values
    block, frame = block_of(query)
    siblings = frame.module.siblings(block)
    at = siblings.index(block)
    places = {statement_in(siblings, frame, value) for value in steps}
    laps = query.tape.laps
    if None in places or block in places or any(value.context.laps[: len(laps)] != laps for value in steps):
        raise NoRepair("the computation does not stand beside the tape's block")
    rows = [row for row, statement in enumerate(siblings) if statement in places]
    changes: list[Change] = []
    if rows[0] < at:
        changes += _before(query, block, siblings[rows[0] : at], places)
    if rows[-1] > at:
        changes += _after(query, block, siblings[at + 1 : rows[-1] + 1], steps)
        changes += _persistence(diagnosis)
    return [(frame.module, change) for change in changes]


def _names_in(code: ast.AST | None) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)} if code else set()


def _calls(statement: ast.stmt, *names: str) -> bool:
    return any(scopes.last_name(node) in names for node in ast.walk(statement))


def _before(
    query: Query, block: ast.With | ast.AsyncWith, preceding: list[ast.stmt], places: set[ast.stmt | None]
) -> Iterator[Change]:
    """Move the steps and what hangs on them. The rest, such as the making of a layer, stays."""
    moving: list[ast.stmt] = []
    bound: set[str] = set()
    read: set[str] = set()
    for statement in preceding:
        binds, names = set(scopes.bound_names([statement])), _names_in(statement)
        targets = statement.targets if isinstance(statement, ast.Assign) else [scopes.assignee(statement)]
        plain = all(isinstance(each, ast.Name) for each in targets)
        if statement in places or names & bound or binds & read or (not plain and names & read):
            moving.append(statement)
            bound |= binds
            read |= names
    needed = {name for call in query.tape.watched for name in _names_in(call.expr)}
    needed |= {name for source in query.sources or () for name in _names_in(source.expr)}
    needed |= {name for item in block.items for name in _names_in(item.context_expr)}
    unfit = (
        not isinstance(each, _COMPUTING) or _calls(each, "gradient", "jacobian", "GradientTape")
        for each in moving
    )
    if needed & bound or any(unfit):
        raise NoRepair(_IN_THE_WAY)
    watches = {call.node for call in query.tape.watched}
    first = next((each for each in block.body if getattr(each, "value", None) not in watches), None)
    if first is None:
        raise NoRepair("the tape's block computes nothing")
    yield from (Move(tuple(run), first) for moves, run in groupby(preceding, moving.__contains__) if moves)


def _after(
    query: Query, block: ast.With | ast.AsyncWith, following: list[ast.stmt], steps: list[Value]
) -> Iterator[Change]:
    """Extend the block. A target that is computed in the call of `gradient` gets a name."""
    module, (_, frame) = query.frame.module, block_of(query)
    asking = module.statement_of(query.node) if query.frame.scope is frame.scope else None
    target = query.target_expr
    inside = set(ast.walk(target)) if target and following[-1] is asking else set()
    rest = [step for step in steps if statement_in(following, frame, step) not in (asking, None)]
    needed = {statement_in(following, frame, step) for step in rest}
    moving = following[: max((n + 1 for n, each in enumerate(following) if each in needed), default=0)]
    for statement in moving:
        # A gradient is taken inside the block only where it is to be differentiated again.
        asks = _calls(statement, "gradient", "jacobian", "batch_jacobian") and all(
            s.op is not Op.GRADIENT for s in rest
        )
        if asks or _calls(statement, "GradientTape") or not isinstance(statement, (*_COMPUTING, ast.Expr)):
            raise NoRepair(_IN_THE_WAY)
    if moving:
        yield Move(tuple(moving), block.body[-1], after=True)
    if following[-1] is not asking:
        return
    own = (step for step in steps if step.frame.scope is query.frame.scope and step.id > query.tape.opened)
    skipped = following[len(moving) : -1]
    elsewhere = any(step.node not in inside and step not in rest for step in own)
    if target is None or elsewhere or _names_in(target) & set(scopes.bound_names(skipped)):
        raise NoRepair(_IN_THE_WAY)
    if any(
        _calls(each, "apply_gradients", "apply", "assign", "assign_sub", "assign_add") for each in skipped
    ):
        raise NoRepair(_IN_THE_WAY)
    repeated = any(isinstance(node, _REPEATING) for node in module.ancestors(target))
    if repeated or not isinstance(asking, (ast.Assign, ast.AnnAssign, ast.Return, ast.Expr)):
        raise NoRepair("the target is computed once for each of several values")
    name = module.free_name(
        "target" if len(block.items) == 1 else f"{scopes.last_name(tape_name(query))}_target"
    )
    yield Insert(block.body[-1], f"{name} = {{target}}", True, {"target": target})
    yield Replace(target, name)


def _persistence(diagnosis: Diagnosis) -> Iterator[Change]:
    """A tape that records its own gradient is asked twice."""
    judgement = diagnosis.judgement
    tape, taken = judgement.query.tape, {step.node for step in diagnosis.values if step.op is Op.GRADIENT}
    if not any(query.tape is tape and query.node in taken for query in judgement.graph.queries):
        return
    match tape.node:
        case ast.Call(maker, [], []) as call:
            yield Replace(call, "{maker}(persistent=True)", {"maker": maker})
        case ast.Call(_, [], keywords) if all(each.arg != "persistent" for each in keywords):
            raise NoRepair("the tape would have to be persistent")
