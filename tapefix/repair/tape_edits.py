"""Repairs of the tape itself: what it watches, what its block holds, and what it is asked for."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.flow.graph import Query, Watch
from tapefix.flow.state import Frame
from tapefix.flow.values import Op, Value
from tapefix.project import Module, scopes
from tapefix.repair.changes import Change, Delete, Insert, Move, Replace
from tapefix.repair.retyped import NoRepair, is_repeatable
from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis

Edits = list[tuple[Module, Change]]
_MOVABLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For)


def _block(query: Query) -> tuple[ast.With | ast.AsyncWith, Frame]:
    tape = query.tape
    if tape.block is None or tape.block_frame is None:
        raise NoRepair("the tape is not opened by a `with` block")
    return tape.block, tape.block_frame


def _tape_name(query: Query) -> ast.expr:
    block, frame = _block(query)
    for item in block.items:
        if item.context_expr is query.tape.node and item.optional_vars is not None:
            return item.optional_vars
    if (
        isinstance(query.node, ast.Call)
        and isinstance(query.node.func, ast.Attribute)
        and query.frame is frame
    ):
        return query.node.func.value
    raise NoRepair("the tape has no name inside its block")


def _names_in(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def _statement_in(block: list[ast.stmt], frame: Frame, value: Value) -> ast.stmt | None:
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
    """Watch a source as soon as it exists."""
    query, source = diagnosis.judgement.query, diagnosis.source
    assert source is not None
    block, frame = _block(query)
    code = source.expr
    if query.frame.scope is not frame.scope or not is_repeatable(code):
        held = (name for name, value in frame.scope.names.items() if value.origin is source.value.origin)
        code = next((ast.Name(str(name)) for name in held), None)
    if code is None:
        raise NoRepair("the source has no name inside the tape's block")
    spelled = ast.unparse(code)
    binders = [
        statement
        for statement in block.body
        if any(
            ast.unparse(target) == spelled
            for inner in scopes.own_statements([statement])
            for target in scopes.targets_of(inner)
        )
    ]
    inside = diagnosis.judgement.paths.recorded(source.value.origin)
    made_in = _statement_in(block.body, frame, source.value.origin) if inside else None
    if (inside and (made_in not in binders or not isinstance(made_in, (ast.Assign, ast.AnnAssign)))) or (
        binders and not inside
    ):
        raise NoRepair("the source is bound at a place where a `watch` cannot follow it")
    holes = {"tape": _tape_name(query), "source": code}
    edits: Edits = [
        (frame.module, Insert(made_in or block.body[0], "{tape}.watch({source})", made_in is not None, holes))
    ]
    for late in sources.watches_of(query, source.value):
        alone = sum(other.node is late.node for other in query.tape.watched) == 1
        edits += _removal(late) if alone else []
    return edits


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
    operands = [wrap.edges[0] for wrap in wraps]
    if diagnosis.code == "redundant-round-trip":
        operands = [edge.value.edges[0] for edge in operands]
    code, dtype = operands[0].expr, wraps[0].edge("dtype")
    if code is None:
        raise NoRepair("its argument is not written out here")
    same = all(wrap.dtype == edge.value.dtype is not None for wrap, edge in zip(wraps, operands, strict=True))
    if dtype is None or dtype.expr is None or same:
        return [(diagnosis.frame.module, Replace(node, "{x}", {"x": code}))]
    return [
        (diagnosis.frame.module, Replace(node, "tf.cast({x}, {dtype})", {"x": code, "dtype": dtype.expr}))
    ]


def move(diagnosis: Diagnosis) -> Edits:
    """Bring the unrecorded steps into the block, if they stand right beside it."""
    query = diagnosis.judgement.query
    block, frame = _block(query)
    module = frame.module
    siblings = module.siblings(block)
    at = siblings.index(block)
    places = [_statement_in(siblings, frame, value) for value in diagnosis.values]
    if None in places or any(
        value.context.laps[: len(query.tape.laps)] != query.tape.laps for value in diagnosis.values
    ):
        raise NoRepair("the computation does not stand beside the tape's block")
    rows = sorted(siblings.index(place) for place in places if place is not None)
    asking = module.statement_of(query.node) if query.frame is frame else None
    changes: list[Change] = []
    if rows[0] < at:
        before = siblings[rows[0] : at]
        needed = {name for call in query.tape.watched if call.expr for name in _names_in(call.expr)}
        needed |= {name for source in query.sources or () if source.expr for name in _names_in(source.expr)}
        needed |= {name for item in block.items for name in _names_in(item.context_expr)}
        _require_movable(before, needed)
        first = next((each for each in block.body if not _is_watch(query, each)), None)
        if first is None:
            raise NoRepair("the tape's block computes nothing")
        changes.append(Move(tuple(before), first))
    if rows[-1] > at:
        changes += _after(query, block, siblings[at + 1 : rows[-1] + 1], asking, diagnosis.values)
    return [(module, change) for change in changes]


def _is_watch(query: Query, statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and any(
        call.node is statement.value for call in query.tape.watched
    )


def _require_movable(statements: list[ast.stmt], needed: set[str]) -> None:
    asks = any(
        scopes.last_name(node) in ("gradient", "jacobian", "GradientTape")
        for each in statements
        for node in ast.walk(each)
    )
    if (
        asks
        or not all(isinstance(each, _MOVABLE) for each in statements)
        or needed & set(scopes.bound_names(statements))
    ):
        raise NoRepair("other work stands between the computation and the tape's block")


def _after(
    query: Query,
    block: ast.With | ast.AsyncWith,
    following: list[ast.stmt],
    asking: ast.stmt | None,
    steps: list[Value],
) -> Iterator[Change]:
    module, last = query.frame.module, block.body[-1]
    if following[-1] is not asking:
        _require_movable(following, set())
        yield Move(tuple(following), last, after=True)
        return
    target = query.target_expr
    inside = set(ast.walk(target)) if target else set()
    elsewhere = [
        step
        for step in steps
        if step.frame is query.frame and step.id > query.tape.opened and step.node not in inside
    ]
    if target is None or elsewhere or _names_in(target) & set(scopes.bound_names(following[:-1])):
        raise NoRepair("other work stands between the tape's block and the computation")
    if not isinstance(asking, (ast.Assign, ast.Return, ast.Expr)) or any(
        isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.Lambda))
        for node in module.ancestors(target)
    ):
        raise NoRepair("the target is computed once for each of several values")
    name = module.free_name("target" if len(query.tape.block.items) == 1 else f"{ast.unparse(_tape_name(query))}_target")  # type: ignore[union-attr]
    yield Insert(last, f"{name} = {{target}}", True, {"target": target})
    yield Replace(target, name)


def reattach(diagnosis: Diagnosis) -> Edits:
    """Differentiate by the tensor that the block used, or keep a variable a variable."""
    judgement, source = diagnosis.judgement, diagnosis.source
    assert source is not None
    value, call, module = source.value.origin, judgement.query.node, judgement.query.frame.module
    if sources.was_variable(judgement, source):
        match value.frame.module.parents[value.node]:
            case ast.Assign([ast.Name() | ast.Attribute() as name], update) as statement:
                return [
                    (value.frame.module, Replace(statement, "{w}.assign({new})", {"w": name, "new": update}))
                ]
        raise NoRepair("the update is not a plain assignment")
    whole = value.edges[0]
    written_here = isinstance(call, ast.Call) and value.node is source.expr and source.expr in call.args[1:2]
    if not written_here or whole.expr is None or whole.value.origin not in judgement.paths.inputs:
        raise NoRepair("the copy is made somewhere else than in the call")
    assert isinstance(call, ast.Call) and source.expr is not None
    if judgement.query.asker.endswith("gradient") and isinstance(source.expr, ast.Subscript):
        holes = {"ask": call.func, "target": call.args[0], "whole": whole.expr, "index": source.expr.slice}
        if len(call.args) == 2 and not call.keywords:
            return [
                (
                    module,
                    Replace(
                        call,
                        (
                            "tf.convert_to_tensor({ask}({target}, {whole}))[{index}]"
                            if _is_gathered(judgement.paths.users[whole.value.origin])
                            else "{ask}({target}, {whole})[{index}]"
                        ),
                        holes,
                    ),
                )
            ]
    if value.op is Op.WRAP and value.edge("dtype") is None:
        return [(module, Replace(source.expr, "{x}", {"x": whole.expr}))]
    raise NoRepair("the gradient would have to be converted as the source was")


def _is_gathered(links: list) -> bool:  # type: ignore[type-arg]
    """Whether the gradient comes as `IndexedSlices`, which cannot be sliced."""
    return any(link.user.name.endswith(("gather", "embedding_lookup")) for link in links)
