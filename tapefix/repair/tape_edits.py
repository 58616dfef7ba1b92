"""Repairs of the tape itself: what it watches, and what it is asked for."""

from __future__ import annotations

import ast

from tapefix.graph.frames import Frame
from tapefix.graph.tapes import GradientSource, Query, Request, Watch
from tapefix.graph.values import Op, Value
from tapefix.project import Module, scopes
from tapefix.repair.changes import Change, Delete, Insert, Replace
from tapefix.repair.retyped import NoRepair, is_repeatable
from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis

Edits = list[tuple[Module, Change]]
_GATHERS = ("gather", "embedding_lookup")


def block_of(query: Query) -> tuple[ast.With | ast.AsyncWith, Frame]:
    """The `with` statement that opens a query's tape, and the call that runs it."""
    tape = query.tape
    if tape.block is None or tape.block_frame is None:
        raise NoRepair("the tape is not opened by a `with` block")
    return tape.block, tape.block_frame


def tape_name(query: Query) -> ast.expr:
    """The code for a query's tape inside its block."""
    block, frame = block_of(query)
    for item in block.items:
        if item.context_expr is query.tape.node and item.optional_vars is not None:
            return item.optional_vars
    if (
        isinstance(query.node, ast.Call)
        and isinstance(query.node.func, ast.Attribute)
        and query.frame.scope is frame.scope
    ):
        return query.node.func.value
    raise NoRepair("the tape has no name inside its block")


def statement_in(block: list[ast.stmt], frame: Frame, value: Value) -> ast.stmt | None:
    """The statement of a block in the course of which a value was computed."""
    node, inner = value.node, value.frame
    while inner.scope is not frame.scope and inner is not frame:
        if inner.caller is None or inner.site is None:
            return None
        node, inner = inner.site, inner.caller
    return next(
        (
            each
            for each in (node, *frame.module.ancestors(node))
            if isinstance(each, ast.stmt) and each in block
        ),
        None,
    )


def watch(diagnosis: Diagnosis) -> Edits:
    """Watch each source as soon as it exists."""
    assert diagnosis.source is not None
    every = (diagnosis.source, *diagnosis.further_sources)
    return [edit for source in every for edit in _watch(diagnosis, source)]


def _watch(diagnosis: Diagnosis, source: GradientSource) -> Edits:
    query = diagnosis.judgement.query
    block, frame = block_of(query)
    code = source.expr
    if query.frame.scope is not frame.scope or not is_repeatable(code):
        held = (name for name, value in frame.scope.names.items() if value.origin is source.value.origin)
        code = next((ast.Name(str(name)) for name in held), None)
    if code is None:
        raise NoRepair("the source has no name inside the tape's block")
    spelled = ast.unparse(code)
    binders = [statement for statement in block.body if spelled in _targets(statement)]
    inside = diagnosis.judgement.paths.recorded(source.value.origin)
    made_in = statement_in(block.body, frame, source.value.origin) if inside else None
    follows = made_in in binders and isinstance(made_in, (ast.Assign, ast.AnnAssign))
    if not (follows if inside else not binders):
        raise NoRepair("the source is bound at a place where a `watch` cannot follow it")
    holes = {"tape": tape_name(query), "source": code}
    edits: Edits = [
        (frame.module, Insert(made_in or block.body[0], "{tape}.watch({source})", made_in is not None, holes))
    ]
    for late in sources.watches_of(query, source.value):
        alone = sum(other.node is late.node for other in query.tape.watched) == 1
        edits += _removal(late) if alone else []
    return edits


def _targets(statement: ast.stmt) -> set[str]:
    """The code for all that a statement, or one inside it, assigns to."""
    return {
        ast.unparse(each) for inner in scopes.own_statements([statement]) for each in scopes.targets_of(inner)
    }


def _removal(call: Watch) -> Edits:
    statement = call.frame.module.parents[call.node]
    return [(call.frame.module, Delete(statement))] if isinstance(statement, ast.Expr) else []


def unwatch(query: Query) -> Edits:
    """Remove the calls that watch a Keras model's weights, where the tape follows them anyway."""
    needless = sources.keras_watches(query) if query.tape.watches_variables else []
    return [edit for call in needless for edit in _removal(call)]


def unwrap(diagnosis: Diagnosis) -> Edits:
    """Remove a conversion that does nothing, or a trip to NumPy and back."""
    node, wraps = diagnosis.node, diagnosis.values
    assert isinstance(node, ast.Call)
    operands = [wrap.subject for wrap in wraps]
    if diagnosis.code == "redundant-round-trip":
        operands = [edge.value.subject for edge in operands]
    code, dtype = operands[0].expr, wraps[0].argument("dtype")
    if code is None:
        raise NoRepair("its argument is not written out here")
    same = all(wrap.dtype == edge.value.dtype is not None for wrap, edge in zip(wraps, operands, strict=True))
    if dtype is None or dtype.expr is None or same:
        return [(diagnosis.frame.module, Replace(node, "{x}", {"x": code}))]
    return [
        (diagnosis.frame.module, Replace(node, "tf.cast({x}, {dtype})", {"x": code, "dtype": dtype.expr}))
    ]


def reattach(diagnosis: Diagnosis) -> Edits:
    """Differentiate by the tensor that the block used, or keep a variable a variable."""
    judgement, source = diagnosis.judgement, diagnosis.source
    assert source is not None
    value, call, module = source.value.origin, judgement.query.node, judgement.query.frame.module
    if sources.was_variable(judgement, source):
        statement = value.frame.module.statement_of(value.node)
        name, update = scopes.assignee(statement), value.node
        is_whole = update is getattr(statement, "value", None)
        if not (is_whole and isinstance(update, ast.expr) and isinstance(name, (ast.Name, ast.Attribute))):
            raise NoRepair("the update is not a plain assignment")
        return [(value.frame.module, Replace(statement, "{w}.assign({new})", {"w": name, "new": update}))]
    whole, copy = value.subject, source.expr
    given = [*call.args, *(each.value for each in call.keywords)] if isinstance(call, ast.Call) else []
    if not isinstance(call, ast.Call) or copy is not value.node or copy not in given:
        raise NoRepair("the copy is made somewhere else than in the call")
    if copy is None or whole.expr is None or whole.value.origin not in judgement.paths.inputs:
        raise NoRepair("the target does not come from what was copied")
    target, plain = judgement.query.target_expr, judgement.query.request is Request.GRADIENT
    if plain and target and set(given) == {target, copy} and isinstance(copy, ast.Subscript):
        holes = {"ask": call.func, "target": target, "whole": whole.expr, "index": copy.slice}
        gradient = "{ask}({target}, {whole})"
        # After `tf.gather` the gradient comes as `IndexedSlices`, which cannot be sliced.
        if any(link.user.function.endswith(_GATHERS) for link in judgement.paths.users[whole.value.origin]):
            gradient = f"tf.convert_to_tensor({gradient})"
        return [(module, Replace(call, f"{gradient}[{{index}}]", holes))]
    if value.op is Op.WRAP and value.argument("dtype") is None:
        return [(module, Replace(copy, "{x}", {"x": whole.expr}))]
    raise NoRepair("the gradient would have to be converted as the source was")
