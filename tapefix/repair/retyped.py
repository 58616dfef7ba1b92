"""The terms in which one step of a repair is decided: its operands' types before and after."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tapefix.graph.nodes import ContainerType, Converter, container_of, converter_of, name_of
from tapefix.graph.values import TENSORS, Edge, Kind, Op, Value
from tapefix.mapping.operands import UNKNOWN, Operand
from tapefix.mapping.tags import Tag
from tapefix.repair.changes import Change, Wrap
from tapefix.verdicts import sources

HOST_KINDS = ("array", "number")
TENSOR_KINDS = ("tensor", "variable")
FLOATS = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")
_READERS = ("numpy.load", "numpy.genfromtxt", "numpy.fromfile", "numpy.frombuffer", "numpy.random.")
SYMBOLS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Mod: "%",
    ast.MatMult: "@",
}


class NoRepair(Exception):
    """A plan cannot be made. `reason` is a clause about the step `value`, if there is one."""

    def __init__(self, reason: str, value: Value | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.value = value


class Retyped(NamedTuple):
    """What a value is after the repair. `other_types` are what it may still be, such as an array."""

    now: Operand
    other_types: tuple[Operand, ...] = ()


@dataclass(frozen=True)
class Input:
    """One operand of a step, as it was and as it will be. `other_item_types` are for what it holds.

    Where one rewrite must serve several evaluations of the step, `others` are the operand in the rest.
    """

    edge: Edge
    was: Operand
    now: Operand
    changed: bool
    other_types: tuple[Operand, ...] = ()
    other_item_types: tuple[Operand, ...] = ()
    others: tuple[Value, ...] = ()

    @property
    def values(self) -> tuple[Value, ...]:
        """The operand in each evaluation that the rewrite must serve."""
        return self.edge.value, *self.others

    @property
    def expr(self) -> ast.expr | None:
        """The code that gives it."""
        return self.edge.expr

    @property
    def is_tensor(self) -> bool:
        """Whether it will be a tensor or a variable."""
        return self.now.kind in TENSOR_KINDS

    @property
    def promoted(self) -> bool:
        """Whether it was surely an array or a number, and will be a tensor."""
        return self.changed and self.was.kind in HOST_KINDS and self.is_tensor

    @property
    def is_widened(self) -> bool:
        """Whether it will be a float64 tensor only because NumPy made float64 of narrower ones."""
        steps = sources.history(self.edge.value) if self.promoted and self.now.dtype == "float64" else None
        return steps is not None and all(
            each.kind not in TENSORS or each.dtype != "float64" for each in steps
        )


@dataclass
class Rewrite:
    """What one step needs. `result` is None if the step gives what it gave."""

    changes: list[Change] = field(default_factory=list)
    result: Retyped | None = None
    guess: str = ""


def tensor(value: Value, dtype: str | None, other_types: tuple[Operand, ...] = ()) -> Retyped:
    """A value as a tensor of the same rank."""
    return Retyped(Operand("tensor", value.rank, dtype), other_types)


def is_keras_weight(variable: Value) -> bool:
    """Whether what will be a variable is one of Keras's, which stands in for a tensor less well."""
    return any(
        Tag.KERAS in each.tags or converter_of(each) is Converter.GET_WEIGHTS
        for each in sources.history(variable)
    )


def comes_from_numpy(value: Value) -> bool:
    """Whether a value of unknown kind is an array all the same: loaded, drawn, or a table's `values`."""
    while value.kind in (Kind.UNKNOWN, Kind.FOREIGN) and value.op in (Op.INDEX, Op.ELEMENT, Op.HOLD):
        value = value.subject.value
    is_column = value.kind is Kind.FOREIGN and name_of(value) == "values"
    is_column = is_column or (value.callee is not None and name_of(value.callee) == "to_numpy")
    return is_column or value.function.startswith(_READERS)


def is_repeatable(code: ast.AST | None) -> bool:
    """Whether some code is short, and may be evaluated twice."""
    while isinstance(code, ast.Attribute) or (isinstance(code, ast.Subscript) and _is_key(code.slice)):
        code = code.value
    return isinstance(code, ast.Name) or is_literal(code)


def _is_key(code: ast.expr) -> bool:
    return isinstance(code, ast.Constant) and isinstance(code.value, str)


def is_literal(code: ast.AST | None) -> bool:
    """Whether some code is its own value."""
    if isinstance(code, (ast.Tuple, ast.List)):
        return all(map(is_literal, code.elts))
    return isinstance(code.operand if isinstance(code, ast.UnaryOp) else code, ast.Constant)


def dtype_template(anchor: Input, holes: dict[str, ast.expr]) -> str:
    """Code for the dtype of an operand, which may add to `holes`."""
    if anchor.now.repeatable and anchor.expr is not None and anchor.now.kind == "tensor":
        holes["anchor"] = anchor.expr
        return "{anchor}.dtype"
    if anchor.now.dtype in FLOATS:
        return f"tf.{anchor.now.dtype}"
    if anchor.now.dtype_code is None:
        raise NoRepair("the dtype to compute in cannot be named here, so give its operand a name")
    return anchor.now.dtype_code


def cast(operand: Input, anchor: Input) -> Wrap:
    """The change that gives an operand the dtype of another."""
    if operand.expr is None:
        raise NoRepair("one of its operands needs a cast, but is not written out here")
    holes: dict[str, ast.expr] = {}
    dtype = dtype_template(anchor, holes)
    # `tf.cast` takes a Python float through float32.
    if anchor.now.dtype == "float64" and operand.now.kind in ("unknown", "number", "sequence"):
        return Wrap(
            operand.expr, f"tf.cast(tf.convert_to_tensor({{it}}, dtype_hint={dtype}), {dtype})", holes
        )
    return Wrap(operand.expr, f"tf.cast({{it}}, {dtype})", holes)


def old_dtype(given: Input) -> list[Change]:
    """The change that gives an operand the float dtype that it had, if it now has another."""
    dtypes = given.was.dtype, given.now.dtype
    if not given.changed or given.expr is None or dtypes[0] == dtypes[1] or not set(dtypes) <= set(FLOATS):
        return []
    return [Wrap(given.expr, f"tf.cast({{it}}, tf.{given.was.dtype})")]


def _float_dtypes(operand: Operand) -> list[str]:
    dtypes = {item.dtype for item in operand.items if item.kind in TENSOR_KINDS}
    return [dtype for dtype in FLOATS if dtype in dtypes]


def widest(operand: Operand) -> str | None:
    """The widest float dtype among a list's tensors."""
    return (None, *_float_dtypes(operand))[-1]


def one_dtype(given: Input) -> list[Change]:
    """The change for a list whose tensors no longer agree."""
    if not given.changed or len(_float_dtypes(given.now)) < 2 or given.expr is None:
        return []
    return [Wrap(given.expr, f"[tf.cast(part, tf.{widest(given.now)}) for part in {{it}}]")]


def as_one_type(given: Input) -> list[Change]:
    """The change for a list that may turn out to hold no tensor, and would then get another dtype."""
    dtype = widest(given.now)
    if given.expr is None or given.now.kind != "sequence" or not dtype or fit(given.other_item_types, dtype):
        return []
    return [Wrap(given.expr, f"[tf.cast(part, tf.{dtype}) for part in {{it}}]")]


def without_deque(given: Input) -> list[Change]:
    """The change for a deque that now holds tensors, which TensorFlow takes only from a list or a tuple."""
    is_deque = container_of(given.edge.value) is ContainerType.DEQUE
    holds_tensors = given.changed or given.now.carries
    return [Wrap(given.expr, "list({it})")] if is_deque and holds_tensors and given.expr is not None else []


def fit(other_types: tuple[Operand, ...], dtype: str | None) -> bool:
    """Whether TensorFlow, given arrays or numbers where a tensor may also come, picks the same dtype."""
    fitting = {dtype, "float"} if dtype == "float32" else {dtype} - {None}
    return all(other_type.dtype in fitting for other_type in other_types)


def common(operands: Sequence[Operand]) -> Operand:
    """What is true of all of some operands."""
    first = operands[0]

    def agreed(values: Iterable[object]) -> bool:
        return len({repr(value) for value in values}) == 1

    kinds = {operand.kind for operand in operands}
    same_length = agreed(operand.length for operand in operands)
    # Only an evaluation with a gradient names its dtype, by code that the others run too.
    codes = {each.dtype_code for each in operands if each.carries or each.dtype_code or each.dtype}
    items = first.items
    if not agreed(operand.items for operand in operands):
        columns = zip(*(operand.items for operand in operands), strict=False)
        every = tuple(dict.fromkeys(item for operand in operands for item in operand.items))
        items = tuple(map(common, columns)) if same_length and first.length is not None else every
    return first._replace(
        kind=first.kind if len(kinds) == 1 else "variable" if kinds == set(TENSOR_KINDS) else "unknown",
        rank=first.rank if agreed(operand.rank for operand in operands) else None,
        dtype=first.dtype if agreed(operand.dtype for operand in operands) else None,
        const=first.const if agreed(operand.const for operand in operands) else UNKNOWN,
        items=items,
        length=first.length if same_length else None,
        carries=any(operand.carries for operand in operands),
        repeatable=all(operand.repeatable for operand in operands),
        dtype_code=codes.pop() if len(codes) == 1 else None,
    )


def either(options: Sequence[Retyped]) -> Retyped:
    """A value that is one of several. If some are tensors, the others are its other types."""
    tensors = [option.now for option in options if option.now.kind in TENSOR_KINDS]
    other_types = [other_type for option in options for other_type in option.other_types]
    if not tensors:
        return Retyped(common([option.now for option in options]))
    other_types += [option.now for option in options if option.now.kind not in (*TENSOR_KINDS, "other")]
    now = common(tensors)
    floats = [dtype for dtype in FLOATS if any(each.dtype == dtype for each in tensors)]
    if now.dtype is None and "float64" in floats and not floats[-1].startswith("complex"):
        now = now._replace(dtype="float64")
        other_types += [
            Operand("tensor", each.rank, each.dtype) for each in tensors if each.dtype != "float64"
        ]
    if any(other_type.kind != "number" and other_type.rank != now.rank for other_type in other_types):
        now = now._replace(rank=None)
    return Retyped(
        now._replace(repeatable=now.repeatable and not other_types), tuple(dict.fromkeys(other_types))
    )
