"""Arrays that are changed in place. A tensor can only be replaced, which no other holder would see."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator

from tapefix.graph.nodes import Hold
from tapefix.graph.values import Edge, Kind, Op, Role, Value
from tapefix.graph.walks import reachable
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.mapping.tags import Tag
from tapefix.project import scopes
from tapefix.repair.changes import Change, Insert
from tapefix.repair.retyped import NoRepair, is_repeatable
from tapefix.repair.subgraph import Subgraph

_VIEWS = re.compile(
    r"as(any|contiguous)?array|atleast_\dd|diagonal|expand_dims|flip(lr|ud)?|imag|moveaxis|ravel|real|reshape"
    r"|rot90|squeeze|swapaxes|T|transpose|view|(array_|[hvd])?split"
)
SHARED = "it changes in place an array that is also used under another name"


def changes_in_place(value: Value) -> bool:
    """Whether a step wrote into the array that is its first operand."""
    if value.op is Op.OPERATOR and isinstance(value.node, ast.AugAssign):
        left = value.subject.value
        return left.kind is Kind.ARRAY and left.rank != 0 and value.kind is not Kind.TENSOR
    return value.op is Op.STORE or (
        value.op is Op.CALL and (Tag.MUTATES in value.tags or writes_to_out(value))
    )


def writes_to_out(call: Value) -> bool:
    """Whether a call is a statement that has its first operand's name as `out=`."""
    out, first = call.argument("out"), call.subject if call.edges else None
    if out is None or first is None or out is first or not isinstance(first.expr, ast.Name):
        return False
    return out.value is first.value and isinstance(call.frame.module.parents.get(call.node), ast.Expr)


def is_new_array(given: Edge) -> bool:
    """Whether an argument is made where it is written, as `np.zeros_like(a)` is, so has no other holder."""
    return Tag.ALLOCATES in given.value.tags and given.value.node is given.expr


def is_rebinding(value: Value) -> bool:
    """Whether a value is what another name shows after `a += b`."""
    return Tag.REBINDS in value.tags


def other_names(subgraph: Subgraph, change: Value) -> list[Change]:
    """The statements that give an array's other names the result of `a += b`, now that it is a new object."""
    shown = [user for user in subgraph.index.users(change) if is_rebinding(user)]
    if any(user.op is Op.STORE for user in shown) and not subgraph.converts(change):
        raise NoRepair(SHARED, change)
    statement, code = change.node, change.subject.expr
    if not isinstance(statement, ast.stmt) or code is None:
        return []
    names = (user.name for user in shown if isinstance(user, Hold) and subgraph.index.users(user))
    return [Insert(statement, f"{name} = {{x}}", True, {"x": code}) for name in names]


def require_sole_holder(subgraph: Subgraph, change: Value) -> None:
    """Raise `NoRepair` unless binding the array's name anew has the effect of a change in place."""
    code = change.subject.expr
    for member in _sharing_memory(subgraph, change, change.subject.value):
        for user in subgraph.index.users(member):
            reads = (edge for edge in user.edges if edge.value is member)
            if (
                _is_later(user, change)
                and not (is_rebinding(user) and user.node is change.node)
                and not all(_reads_new_binding(change, code, user, edge) for edge in reads)
            ):
                raise NoRepair(SHARED, change)


def require_copies_unchanged(subgraph: Subgraph, retyped: Container[Value]) -> None:
    """Raise `NoRepair` if something is written into what is now a copy of an array that is still read."""
    for change in subgraph.values:
        out = change.argument("out") if change.op is Op.CALL and not writes_to_out(change) else None
        if (
            out is not None
            and not is_new_array(out)
            and any(each in retyped for each in _sharing_memory(subgraph, change, out.value))
        ):
            raise NoRepair("`out=` writes into an array that would be a tensor", change)
        if changes_in_place(change) and change not in retyped and change.subject.value not in retyped:
            tensors = (
                each for each in _sharing_memory(subgraph, change, change.subject.value) if each in retyped
            )
            if any(_is_later(user, change) for each in tensors for user in subgraph.index.users(each)):
                raise NoRepair(SHARED, change)
            # A caller that handed over a copy of its tensor would no longer see what is done to it.
            is_handed_over = change.origin in retyped and change.subject.value.op is Op.HOLD
            readers = subgraph.index.users(change) if is_handed_over else ()
            if any(_is_later(each, change) and change.frame not in each.frame.chain() for each in readers):
                raise NoRepair(SHARED, change)


def _is_later(user: Value, change: Value) -> bool:
    return user.id > change.id and user.op is not Op.JOIN and not user.context.untaken


def rebindable(change: Value) -> ast.Name | ast.Attribute:
    """The code for the array that is changed, if a new value can be assigned to it there."""
    code, scope = change.subject.expr, change.frame.scope
    if isinstance(code, ast.Name) and (code.id in scope.names or code.id in scope.outer):
        return code
    if isinstance(code, ast.Attribute) and is_repeatable(code) and change.origin.frame is change.frame:
        return code
    raise NoRepair("it changes in place an array that this function does not own", change)


def _bases(value: Value) -> Iterator[Value]:
    """The arrays whose memory a value may share."""
    if value.kind not in (Kind.ARRAY, Kind.UNKNOWN) or value.rank == 0 or not value.edges:
        return
    if value.op is Op.JOIN:
        yield from (edge.value for edge in value.edges if edge.role is not Role.CONDITION)
    elif value.op is Op.HOLD or changes_in_place(value) or _is_view(value):
        yield value.subject.value


def _is_view(value: Value) -> bool:
    whole = value.subject.value
    if value.op is Op.ELEMENT and whole.function.endswith("split"):
        return True
    if whole.kind is not Kind.ARRAY:
        return False
    if value.op is Op.INDEX:
        return all(is_basic(part) or not part.rank for part in index_parts(value.index.value))
    name = value.function.rpartition(".")[2]
    return value.op is Op.ELEMENT or bool(_VIEWS.fullmatch(name))


def _sharing_memory(subgraph: Subgraph, change: Value, array: Value) -> set[Value]:
    """Every value up to a change of an array that shows its effect."""

    def onwards(value: Value) -> list[Value]:
        earlier = (user for user in subgraph.index.users(value) if user.id < change.id)
        views = (user for user in earlier if value in _bases(user) and not _is_elsewhere(user, change))
        return [*_bases(value), *views]

    return {change, *reachable([array], onwards)}


def _is_elsewhere(view: Value, change: Value) -> bool:
    """Whether a view is of other rows or columns than a store writes, as `u[t - 1]` is beside `u[t]`."""
    if view.op is not Op.INDEX or change.op is not Op.STORE or view.frame is not change.frame:
        return False
    if view.whole.value.origin is not change.origin:
        return False
    pairs = zip(_codes(view.index.expr), _codes(change.index.expr), strict=False)
    return any(mine[0] == theirs[0] and mine[1] != theirs[1] for mine, theirs in pairs)


def _codes(index: ast.expr | None) -> Iterator[tuple[object, int]]:
    """Each part of an index as a name, or None, and a constant added to it."""
    for part in index.elts if isinstance(index, ast.Tuple) else [index]:
        match part:
            case ast.Constant(int(offset)):
                yield None, offset
            case ast.Name(name):
                yield name, 0
            case ast.BinOp(ast.Name(name), ast.Add() | ast.Sub() as sign, ast.Constant(int(offset))):
                yield name, offset if isinstance(sign, ast.Add) else -offset
            case ast.Constant():
                return
            case _:
                yield part, 0


def _reads_new_binding(change: Value, code: ast.expr | None, user: Value, edge: Edge) -> bool:
    """Whether a later use gets the array from the very name that the change would bind."""
    if isinstance(code, ast.Subscript) and edge.value is not change:
        return _reads_container(code, user, edge)
    if edge.value is not change and edge.value is not change.subject.value:
        return False
    if edge.value is change and change.op is Op.OPERATOR:
        return True
    if code is None or edge.expr is None:
        return False
    if isinstance(code, ast.Attribute):
        return isinstance(edge.expr, ast.Attribute) and edge.expr.attr == code.attr
    if not isinstance(code, ast.Name) or not isinstance(edge.expr, ast.Name):
        return False
    scope, home = user.frame.scope, change.frame.scope
    while scope is not home and scope.parent is not None and edge.expr.id not in scope.names:
        scope = scope.parent
    if scope is not home.outer.get(code.id, home):
        return False
    return edge.expr.id == code.id or _is_named_afterwards(change, code, user, edge.expr)


def _reads_container(item: ast.Subscript, user: Value, edge: Edge) -> bool:
    """Whether a use gets the array from the list or the dict whose item is replaced."""
    container = ast.unparse(item.value)
    if isinstance(edge.expr, ast.Subscript):
        return ast.unparse(edge.expr.value) == container
    if not isinstance(edge.expr, ast.Name):
        return user.op is Op.PACK and edge.expr is None
    holders = user.frame.module.ancestors(edge.expr)
    loops = (loop for each in holders for loop in getattr(each, "generators", [each]))
    return any(
        isinstance(loop, (ast.For, ast.comprehension))
        and container in map(ast.unparse, ast.walk(loop.iter))
        and edge.expr.id in map(ast.unparse, ast.walk(loop.target))
        for loop in loops
    )


def _is_named_afterwards(change: Value, code: ast.Name, user: Value, alias: ast.Name) -> bool:
    """Whether `alias = code` runs between a change and a use of `alias`, perhaps in a loop's next turn."""
    module = change.frame.module
    ended = {loop for loop, _ in set(change.context.laps) - set(user.context.laps)}
    holders = (node for node in module.ancestors(code) if isinstance(node, ast.stmt))
    for statement in (each for holder in holders for each in module.siblings(holder)):
        match statement:
            case ast.Assign(value=ast.Name(code.id)) | ast.AnnAssign(
                value=ast.Name(code.id)
            ) if alias.id in scopes.bound_names([statement]):
                before_use = statement.lineno < alias.lineno or module.parents[statement] in ended
                if code.lineno < statement.lineno and before_use:
                    return True
    return False
