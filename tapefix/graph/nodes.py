"""The steps that have more to tell than any value does, each with the closed set of its varieties."""

from __future__ import annotations

import ast
import enum
from typing import Final

from tapefix.graph.values import CONVERTS, NO_TAGS, Edge, Kind, Op, Role, Site, Tags, Value, live_edges
from tapefix.mapping import Entry
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag


class Operator(enum.Enum):
    """One of Python's operators, by NumPy's name for it, or a builtin that leaves its work to them."""

    __hash__ = object.__hash__

    ADD = "add"
    SUBTRACT = "subtract"
    MULTIPLY = "multiply"
    DIVIDE = "divide"
    POWER = "power"
    MATMUL = "matmul"
    MOD = "mod"
    FLOOR_DIVIDE = "floor_divide"
    NEGATE = "negate"
    LOGIC = "logic"  # any that works on bits
    COMPARE = "compare"

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    ABS = "abs"
    POW = "pow"


BUILTINS = (Operator.SUM, Operator.MAX, Operator.MIN, Operator.ABS, Operator.POW)
EXTREMES = (Operator.MAX, Operator.MIN)
_TAGS = {each: frozenset(tag for tag in Tag if tag.name == each.name) for each in Operator}


class OperatorResult(Value):
    """The result of an operator. It has the tag of the same name, if there is one."""

    __slots__ = ("operator",)

    def __init__(
        self,
        site: Site,
        kind: Kind,
        operator: Operator,
        node: ast.AST,
        edges: tuple[Edge, ...],
        rank: int | None,
        dtype: str | None,
        const: object = UNKNOWN,
    ) -> None:
        op = Op.BUILTIN if operator in BUILTINS else Op.OPERATOR
        super().__init__(site, kind, op, node, edges, rank, dtype, const, _TAGS[operator])
        self.operator: Final = operator


class ContainerType(enum.Enum):
    """The type of a container. A set counts as a list."""

    LIST = enum.auto()
    TUPLE = enum.auto()
    RANGE = enum.auto()
    DEQUE = enum.auto()
    QUEUE = enum.auto()
    ITERATOR = enum.auto()
    DICT = enum.auto()


class Pack(Value):
    """What a container holds at the moment that it is handed to a call: `exact`ly that, or any of it."""

    __slots__ = ("container",)

    def __init__(
        self, site: Site, container: ContainerType, node: ast.AST, items: list[Value], exact: bool
    ) -> None:
        kind = Kind.UNKNOWN if container is ContainerType.DICT else Kind.SEQUENCE
        consts = tuple(item.const for item in items) if exact else (UNKNOWN,)
        const, length = UNKNOWN if UNKNOWN in consts else consts, len(items) if exact else None
        rank = dtype = None
        if items and kind is Kind.SEQUENCE:
            ranks, dtypes = {item.rank for item in items}, {item.dtype for item in items}
            rank = inner + 1 if len(ranks) == 1 and (inner := ranks.pop()) is not None else None
            dtype = "float" if dtypes == {"int", "float"} else dtypes.pop() if len(dtypes) == 1 else None
        super().__init__(site, kind, Op.PACK, node, live_edges(items), rank, dtype, const, length=length)
        self.container: Final = container


class Handover(enum.Enum):
    """How a value goes from one piece of code to another."""

    PASSED = enum.auto()
    RETURNED = enum.auto()  # at the `return`
    RESULT = enum.auto()  # at the call that it is returned to
    ITEM = enum.auto()  # in a container as that is made
    STORED = enum.auto()  # in one that was there before
    ATTRIBUTE = enum.auto()
    ALIAS = enum.auto()  # another name for an array shows it after `a += b`


class Hold(Value):
    """A value as it is handed over: a place to convert it. `name` is the attribute's, or the alias."""

    __slots__ = ("handover", "name")

    def __init__(self, site: Site, handover: Handover, node: ast.AST, held: Edge, name: str = "") -> None:
        same, tags = held.value, frozenset({Tag.REBINDS}) if handover is Handover.ALIAS else NO_TAGS
        super().__init__(
            site, same.kind, Op.HOLD, node, (held,), same.rank, same.dtype, same.const, tags, same
        )
        self.handover: Final = handover
        self.name: Final = name


class Purpose(enum.Enum):
    """What a value is used for, where nothing is computed from its elements."""

    TEXT = enum.auto()  # it is shown as it prints
    DIGITS = enum.auto()  # it is formatted as a number
    KEY = enum.auto()
    TRUTH = enum.auto()
    TYPE = enum.auto()
    DTYPE = enum.auto()
    SIZE = enum.auto()
    SHAPE = enum.auto()  # `len` or `.shape` in traced code, where a size may be open


class Inspection(Value):
    """A use that may need its operands' own types."""

    __slots__ = ("purpose",)

    def __init__(
        self,
        site: Site,
        purpose: Purpose,
        node: ast.AST,
        edges: tuple[Edge, ...],
        kind: Kind = Kind.CONSTANT,
        const: object = UNKNOWN,
        owner: Value | None = None,
    ) -> None:
        dtype = None if kind is not Kind.NUMBER else "bool" if purpose is Purpose.TRUTH else "int"
        super().__init__(site, kind, Op.USE, node, edges, 0 if dtype else None, dtype, const, owner=owner)
        self.purpose: Final = purpose


class Converter(enum.Enum):
    """A call that gives the same numbers as another type, by its name."""

    CONVERT_TO_TENSOR = "convert_to_tensor"
    CONSTANT = "constant"
    VARIABLE = "Variable"
    NUMPY = "numpy"
    GET_WEIGHTS = "get_weights"
    FLOAT = "float"  # these two under `tf.function`, where AutoGraph makes casts of them
    INT = "int"


class Conversion(Value):
    """A step into TensorFlow or out of it. `original` is what it converts, even if no edge leads there."""

    __slots__ = ("converter", "original")

    def __init__(
        self,
        site: Site,
        kind: Kind,
        converter: Converter,
        node: ast.AST,
        original: Value,
        edges: tuple[Edge, ...],
        rank: int | None,
        dtype: str | None,
        tags: Tags = NO_TAGS,
        same: Value | None = None,
    ) -> None:
        op = Op.ENTER if converter in (Converter.FLOAT, Converter.INT) else Op.WRAP
        if kind is Kind.ARRAY:
            op, tags = Op.DETACH, CONVERTS
        super().__init__(site, kind, op, node, edges, rank, dtype, tags=tags, same=same)
        self.converter: Final = converter
        self.original: Final = original


class Reference(Value):
    """Something unknown that was read by `name`: a parameter, a global, or an attribute of its owner."""

    __slots__ = ("name",)

    def __init__(
        self,
        site: Site,
        op: Op,
        node: ast.AST,
        name: str,
        owner: Value | None = None,
        expr: ast.expr | None = None,
        kind: Kind = Kind.UNKNOWN,
        entry: Entry | None = None,
    ) -> None:
        edges = (Edge(owner, Effect.LIVE, Role.WHOLE, expr),) if owner and op is Op.ATTRIBUTE else ()
        super().__init__(site, kind, op, node, edges, owner=owner, entry=entry)
        self.name: Final = name


class Count(Value):
    """Some Python int that is not negative, such as a length."""

    __slots__ = ()

    def __init__(self, site: Site, node: ast.AST) -> None:
        super().__init__(site, Kind.NUMBER, Op.GIVEN, node, (), 0, "int")


class Slice(Value):
    """A slice. `known` is the slice itself if its bounds are constants, and `bound` one that a tape saw."""

    __slots__ = ("bound", "known")

    def __init__(self, site: Site, node: ast.AST, known: slice | None, bound: Value | None) -> None:
        const = UNKNOWN if known is None else (slice, known.start, known.stop, known.step)  # can be hashed
        super().__init__(site, Kind.CONSTANT, Op.GIVEN, node, const=const)
        self.known: Final = known
        self.bound: Final = bound


class TypeTest(Value):
    """The answer to `isinstance(tested, wanted)`, which is not known."""

    __slots__ = ("tested", "wanted")

    def __init__(self, site: Site, node: ast.AST, tested: Value, wanted: Value) -> None:
        super().__init__(site, Kind.NUMBER, Op.GIVEN, node, (), 0, "bool")
        self.tested: Final = tested
        self.wanted: Final = wanted


class Option(Value):
    """An option of the command line. It may be anything, and `choices` is its choices or its default."""

    __slots__ = ("choices",)

    def __init__(self, site: Site, node: ast.AST, choices: Value | None) -> None:
        super().__init__(site, Kind.UNKNOWN, Op.GIVEN, node)
        self.choices: Final = choices


def operator_of(value: Value) -> Operator | None:
    """The operator that made a value, if one did."""
    return value.operator if isinstance(value, OperatorResult) else None


def container_of(value: Value) -> ContainerType | None:
    """The type of container that was packed, if one was."""
    return value.container if isinstance(value, Pack) else None


def handover_of(value: Value) -> Handover | None:
    """How a value is handed over, if it is a hold."""
    return value.handover if isinstance(value, Hold) else None


def purpose_of(value: Value) -> Purpose | None:
    """The purpose of a use, if a value is one."""
    return value.purpose if isinstance(value, Inspection) else None


def converter_of(value: Value) -> Converter | None:
    """The conversion that made a value, if one did."""
    return value.converter if isinstance(value, Conversion) else None


def name_of(value: Value) -> str:
    """The name by which something unknown was read, if it was."""
    return value.name if isinstance(value, Reference) else ""
