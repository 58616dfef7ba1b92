"""The kinds of index that NumPy takes, of which a tensor takes only some."""

from __future__ import annotations

import ast
import enum
import re
from typing import NamedTuple

from tapefix import limits
from tapefix.graph.nodes import ContainerType, Count, Slice, container_of
from tapefix.graph.values import Kind, Op, Role, Value
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.mapping.tags import Tag
from tapefix.project import scopes
from tapefix.repair.graph_index import definition_of
from tapefix.repair.retyped import Input, NoRepair

_COORDINATES = ("where", "nonzero", "_indices")
_ORDERS = ("argsort", "argpartition", "permutation", "flatnonzero")
_ODD_INTEGER = re.compile(r"\b(u?int(8|16)|uint(32|64|c|p)?|u?byte|u?short|[iu][12]|u[48])\b")
_MOVES = frozenset({Tag.RESHAPES, Tag.CONVERT, Tag.ADD, Tag.MULTIPLY, Tag.GATHERS})


class Form(enum.Enum):
    """The kinds of index."""

    ALL = enum.auto()
    SLICE = enum.auto()
    SHIFT = enum.auto()  # None or an ellipsis, after which a part's position is not its axis
    SCALAR = enum.auto()
    INTEGERS = enum.auto()
    MASK = enum.auto()
    COORDINATES = enum.auto()  # one array for each axis, as `np.nonzero` gives
    OTHER = enum.auto()  # anything, perhaps for several axes


BASIC = (Form.ALL, Form.SLICE, Form.SHIFT, Form.SCALAR)


class Part(NamedTuple):
    """One part of an index, between its commas."""

    form: Form
    value: Value
    code: ast.expr


def parts_of(index: Input) -> list[Part]:
    """The parts of an index."""
    if index.expr is None:
        raise NoRepair("its index is not written out here")
    columns = zip(*(_parts(whole, index.expr) for whole in index.values), strict=True)
    return list(map(_weakest, columns))


def _weakest(options: tuple[Part, ...]) -> Part:
    """A part that promises no more than each of its evaluations keeps."""
    part = min(options, key=lambda each: (is_never_negative(each), each.value.rank is not None))
    is_alike = all(each.form is part.form for each in options)
    if part.form not in BASIC and len(options) > 1:
        traits = {(_is_distinct(each.value), may_be_empty_list(each.value)) for each in options}
        has_rank = all(part.value.rank in (None, each.value.rank) for each in options)
        is_alike = is_alike and has_rank and len(traits) == 1 and not isinstance(part.code, ast.List)
    return part if is_alike else part._replace(form=Form.OTHER)


def _parts(whole: Value, code: ast.expr) -> list[Part]:
    values = index_parts(whole)
    if not isinstance(code, ast.Tuple):
        return [Part(_form(whole), whole, code)]
    if len(values) != len(code.elts):
        raise NoRepair("its index is unpacked with `*`, so it cannot be checked")
    return [Part(_form(value), value, each) for value, each in zip(values, code.elts, strict=True)]


def _form(part: Value) -> Form:
    if is_basic(part):
        if not isinstance(part, Slice):
            return Form.SHIFT
        return Form.ALL if _is_colon(part.node) else Form.SLICE
    if container_of(part) is ContainerType.TUPLE:
        return _tuple_form(part)
    if part.function.endswith(("_indices", "_indices_from")):
        return Form.COORDINATES
    if part.kind is Kind.NUMBER or (part.rank == 0 and part.dtype != "bool"):
        return Form.SCALAR
    return {"bool": Form.MASK, "int": Form.INTEGERS}.get(part.dtype or "", Form.OTHER)


def _is_colon(code: ast.AST) -> bool:
    return isinstance(code, ast.Slice) and not (code.lower or code.upper or code.step)


def _tuple_form(part: Value) -> Form:
    items = [edge.value for edge in part.edges]
    if all(_form(item) in BASIC for item in items):
        return Form.SHIFT
    found = all(item.op is Op.ELEMENT and item.whole.value.function.endswith(_COORDINATES) for item in items)
    return Form.COORDINATES if found else Form.OTHER


def is_vector(part: Part, traced: bool) -> bool:
    """Whether a part is a vector of integers.

    Under `tf.function` nothing else has a form, so an index of unknown kind is taken for one.
    """
    forms, ranks = ((Form.INTEGERS, Form.OTHER), (1, None)) if traced else ((Form.INTEGERS,), (1,))
    return part.form in forms and part.value.rank in ranks


def may_be_empty_list(index: Value) -> bool:
    """Whether an index may be `[]`, which NumPy takes for integers and TensorFlow for floats."""
    is_list = index.kind is Kind.SEQUENCE and container_of(index) is not ContainerType.RANGE
    return is_list and not index.length


def is_never_negative(part: Part) -> bool:
    """Whether an index surely counts from the front, as `tf.gather` and scattering need."""
    return counts_up(part.value) or (isinstance(part.code, ast.Name) and _only_grows(part, part.code.id))


def counts_up(value: Value, depth: int = 0) -> bool:
    """Whether the steps that made an index show that it is not negative, and of a type that ops take."""
    named = value.argument("dtype")
    if _ODD_INTEGER.search(ast.unparse(named.expr) if named and named.expr else value.function):
        return False
    if isinstance(value.const, int):
        return value.const >= 0
    if value.op is Op.GIVEN:
        return isinstance(value, Count) and not _starts_below_zero(value.node)
    if value.function.endswith(("argmax", "argmin", *_ORDERS, *_COORDINATES)):
        return True
    moves = value.op in (Op.PACK, Op.HOLD, Op.JOIN, Op.ELEMENT) or not value.tags.isdisjoint(_MOVES)
    counts = value.function.endswith(("arange", "randint", "choice", ".range"))
    operands = (
        edge.value
        for edge in value.edges
        if edge.role is not Role.INDEX and edge.parameter not in ("dtype", "size", "p")
    )
    return (
        depth < limits.INDEX_STEPS
        and (moves or counts)
        and all(counts_up(each, depth + 1) for each in operands)
    )


def _starts_below_zero(code: ast.AST) -> bool:
    match code:
        case ast.Call(args=[ast.UnaryOp(ast.USub()), _, *_]):
            return True
        case ast.Call(args=[_, ast.UnaryOp(ast.USub(), end), _]):
            return ast.unparse(end) != "1"
    return False


def _only_grows(part: Part, name: str) -> bool:
    """Whether a name is a counter that its function starts at a literal and only adds literals to."""
    body = getattr(definition_of(part.value.frame), "body", None)
    statements = scopes.own_statements(body) if isinstance(body, list) else ()
    starts = False
    for statement in statements:
        if not any(isinstance(each, ast.Name) and each.id == name for each in scopes.targets_of(statement)):
            continue
        match statement, getattr(statement, "value", None):
            case ast.Assign() | ast.AnnAssign(), ast.Constant(int()):
                starts = True
            case ast.AugAssign(op=ast.Add()), ast.Constant(int()):
                pass
            case ast.Assign() | ast.AnnAssign(), ast.BinOp(ast.Name(old), ast.Add(), ast.Constant(int())) if (
                old == name
            ):
                pass
            case _:
                return False
    return starts


def never_repeats(parts: list[Part]) -> bool:
    """Whether an index surely picks no element twice."""
    lists = [part for part in parts if part.form not in BASIC]
    return not lists or any(
        part.form in (Form.MASK, Form.COORDINATES) or _is_distinct(part.value) for part in lists
    )


def _is_distinct(value: Value) -> bool:
    if isinstance(value.const, tuple):
        return len(set(value.const)) == len(value.const)
    if value.op in (Op.HOLD, Op.ELEMENT) or (value.op is Op.INDEX and is_basic(value.index.value)):
        return _is_distinct(value.subject.value)
    # The rows of a mask repeat in its coordinates, unless it is a vector.
    return (
        container_of(value) is ContainerType.RANGE
        or value.function.endswith(("range", *_ORDERS))
        or (value.function.endswith(_COORDINATES) and bool(value.edges) and value.subject.value.rank == 1)
    )
