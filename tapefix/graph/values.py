"""The nodes and edges of the graph: data that a gradient may pass through."""

from __future__ import annotations

import ast
import enum
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, NamedTuple, Protocol

from tapefix import limits
from tapefix.mapping.operands import UNKNOWN, Effect, Operand, OperandKind
from tapefix.mapping.tags import Tag

if TYPE_CHECKING:
    from tapefix.graph.frames import Frame
    from tapefix.graph.tapes import Tape, Trace
    from tapefix.mapping import Entry


class Kind(enum.Enum):
    """What a value is at run time."""

    __hash__ = object.__hash__  # `Enum` hashes the name, in Python, and kinds are hashed all the time

    TENSOR = "tensor"
    VARIABLE = "variable"
    ARRAY = "array"
    NUMBER = "number"
    SEQUENCE = "sequence"
    CONSTANT = "constant"  # a string, None, a slice or a dtype
    OBJECT = "object"  # see `objects.py`
    FOREIGN = "foreign"
    UNKNOWN = "unknown"


class Op(enum.Enum):
    """How a value came to be."""

    __hash__ = object.__hash__

    GIVEN = enum.auto()  # a literal, a parameter, or anything else with no history
    UNDEFINED = enum.auto()  # a name that nothing binds
    WEIGHTS = enum.auto()  # stands for all the weights that a layer or an unknown object owns
    CALL = enum.auto()  # a library call that the mapping describes
    BUILTIN = enum.auto()  # Python's own `sum`, `max`, `abs`...
    OPERATOR = enum.auto()
    INDEX = enum.auto()
    ELEMENT = enum.auto()  # by iteration or unpacking
    ATTRIBUTE = enum.auto()  # of a value of unknown class
    STORE = enum.auto()  # an array after an item assignment
    JOIN = enum.auto()  # one of several values, by the branch taken
    PACK = enum.auto()  # a container's contents at the moment that it is handed to a call
    HOLD = enum.auto()  # a value as it is passed, returned or stored: a place to convert it
    USE = enum.auto()  # formatting, or another use that needs the value's own type
    OPAQUE = enum.auto()  # a call that could not be followed
    REPEAT = enum.auto()  # a call that has been followed often enough
    MODEL = enum.auto()  # a call of one of Keras's own layers or losses
    ENTER = enum.auto()  # a framework converts an argument to a tensor
    WRAP = enum.auto()  # `convert_to_tensor`, `constant`, `Variable`
    DETACH = enum.auto()  # `.numpy()`, `get_weights()`
    PREDICT = enum.auto()
    ASSIGN = enum.auto()
    GRADIENT = enum.auto()


class Role(enum.Enum):
    """What an operand is to the value that is computed from it."""

    OPERAND = enum.auto()  # one of any number, which are told apart only by their order
    ARGUMENT = enum.auto()  # for the callee's parameter that the edge names
    LEFT = enum.auto()  # of an operator, or the only operand of a unary one
    RIGHT = enum.auto()
    WHOLE = enum.auto()  # what is indexed, iterated, stored into, or has an attribute read
    INDEX = enum.auto()
    BOUND = enum.auto()  # a computed bound of a slice in the index
    ITEM = enum.auto()  # what is stored
    CONDITION = enum.auto()  # the test that picks among the options of a join
    CALLEE = enum.auto()  # a computed object that is called
    WEIGHTS = enum.auto()  # of what is called, or of an object that it is handed
    WRITTEN = enum.auto()  # what another operand, which is a variable, was last assigned


HOST = (Kind.ARRAY, Kind.NUMBER)
TENSORS = (Kind.TENSOR, Kind.VARIABLE)
Tags = frozenset[Tag]
NO_TAGS: Tags = frozenset()
RESHAPES, GATHERS = frozenset({Tag.RESHAPES}), frozenset({Tag.GATHERS})
SUMS, CONVERTS, FORWARD = frozenset({Tag.SUM}), frozenset({Tag.CONVERT}), frozenset({Tag.FORWARD})


class Context(NamedTuple):
    """The circumstances in which a value is computed.

    `laps` has the current turn of each enclosing loop. `untaken` marks a branch that these
    arguments do not take, which is read only to learn how it would use values.
    """

    recording: frozenset[Tape] = frozenset()
    paused: frozenset[Tape] = frozenset()
    trace: Trace | None = None
    untaken: bool = False
    laps: tuple[tuple[ast.AST, int], ...] = ()

    @property
    def traced(self) -> bool:
        """Whether this is under `tf.function`, where a tensor has no value yet."""
        return self.trace is not None


class Site(Protocol):
    """Whoever makes a value knows in which call, and in what circumstances."""

    @property
    def frame(self) -> Frame: ...

    @property
    def context(self) -> Context: ...


class Elsewhere(NamedTuple):
    """The site of a value that belongs to other code than that which is running."""

    frame: Frame
    context: Context


class Edge(NamedTuple):
    """An operand of a value, the code that gave it, and what happens to its gradient.

    `parameter` is the name of an `ARGUMENT`, and `label` says that a loss takes it as a label or a weight.
    """

    value: Value
    effect: Effect = Effect.LIVE
    role: Role = Role.OPERAND
    expr: ast.expr | None = None
    label: bool = False
    parameter: str = ""


def live_edges(operands: Iterable[Value]) -> tuple[Edge, ...]:
    """An edge with nothing more to tell to each of some values, in a third of the constructor's time."""
    return tuple([tuple.__new__(Edge, (value,) + _PLAIN) for value in operands])


_PLAIN = tuple(Edge._field_defaults.values())
_ids = itertools.count()


def now() -> int:
    """A moment on the clock that orders values: each one's `id` is above its operands'."""
    return next(_ids)


class Value:
    """One evaluation of one piece of code. `nodes.py` has the kinds of step that have more to tell.

    Its facts are fixed when it is made. `entry` is what the mapping says of the call that made it, or of the
    foreign object that it is a part of. `same` is an earlier value that is the very same object at run time,
    `owner` the one that it was read from or whose weights it is, and `callee` what an unresolved or Keras
    call called. `length` counts the items of a container, or the results of a call. A `symbolic` value is
    part of a functional model's blueprint.

    Four fields follow the run-time object as the program goes on:
    `changed` is what has last been written into an array or a variable, `attributes` has the attributes and
    items of an unknown object that have been read or set, `weights` stands for an object's weights once they
    are asked for, and `is_called` says that it has been called, so is no tensor.
    """

    __slots__ = (
        *("id", "kind", "op", "node", "frame", "context", "edges", "rank", "dtype", "const", "length"),
        *("tags", "entry", "same", "owner", "callee", "symbolic"),
        *("changed", "attributes", "weights", "is_called"),
    )

    def __init__(
        self,
        site: Site,
        kind: Kind,
        op: Op,
        node: ast.AST,
        edges: tuple[Edge, ...] = (),
        rank: int | None = None,
        dtype: str | None = None,
        const: object = UNKNOWN,
        tags: Tags = NO_TAGS,
        same: Value | None = None,
        owner: Value | None = None,
        callee: Value | None = None,
        entry: Entry | None = None,
        length: int | None = None,
        symbolic: bool = False,
    ) -> None:
        for edge in edges:
            operand = edge.value
            symbolic = symbolic or operand.symbolic
            written = operand.changed
            if written is None or operand.kind is not Kind.VARIABLE:
                continue
            # That unseen code may use a variable which may have been written is too little to go on.
            if op not in (Op.OPAQUE, Op.REPEAT) or Tag.GUESSED not in written.tags:
                edges += (Edge(written, edge.effect, Role.WRITTEN),)
        self.id: Final = next(_ids)
        self.kind: Final[Kind] = kind
        self.op: Final = op
        self.node: Final = node
        self.frame: Final = site.frame
        self.context: Final = site.context
        self.edges: Final = edges
        self.rank: Final[int | None] = rank
        self.dtype: Final = dtype
        self.const: Final = const
        self.length: Final = length
        self.tags: Final[Tags] = tags
        self.entry: Final = entry
        self.same: Final = same
        self.owner: Final = owner
        self.callee: Final = callee
        self.symbolic: Final[bool] = symbolic

        self.changed: Value | None = None
        self.attributes: dict[object, Value] | None = None
        self.weights: Value | None = None
        self.is_called = False

    def __repr__(self) -> str:
        row = getattr(self.node, "lineno", 0)
        return f"<{self.id} {self.kind.name} {self.op.name} {self.function} line {row}>"

    @property
    def origin(self) -> Value:
        """The first value that is the same object as this one."""
        value = self
        while value.same is not None:
            value = value.same
        return value

    @property
    def function(self) -> str:
        """The full name of the library's function that a `CALL` called. Any other value has none."""
        return self.entry.name if self.entry is not None and self.op is Op.CALL else ""

    @property
    def trainable(self) -> bool:
        """Whether a tape follows this, if it is a variable, without being asked."""
        return Tag.FROZEN not in self.tags

    def edge(self, role: Role) -> Edge | None:
        """The operand in a role, if there is one."""
        return next((edge for edge in self.edges if edge.role is role), None)

    def argument(self, parameter: str) -> Edge | None:
        """What a call was given for a parameter, if anything."""
        return next((edge for edge in self.edges if edge.parameter == parameter), None)

    def _required(self, role: Role) -> Edge:
        edge = self.edge(role)
        assert edge is not None, f"{self} has no {role.name}"
        return edge

    @property
    def whole(self) -> Edge:
        """What an `INDEX`, an `ELEMENT` or an `ATTRIBUTE` is read from, or a `STORE` writes into."""
        return self._required(Role.WHOLE)

    @property
    def index(self) -> Edge:
        """The index of an `INDEX` or a `STORE`."""
        return self._required(Role.INDEX)

    @property
    def item(self) -> Edge:
        """What a `STORE` stores."""
        return self._required(Role.ITEM)

    @property
    def subject(self) -> Edge:
        """What a step works on: its left or only operand, its whole, or its first parameter's argument."""
        return self.edges[0]

    @property
    def other(self) -> Edge:
        """What a binary step combines with its subject, such as a divisor or an exponent."""
        return self.edges[1]

    def operand(self) -> Operand:
        """This value as the mapping wants to be told of it."""
        items = tuple(edge.value.operand() for edge in self.edges) if self.op is Op.PACK else ()
        if len(items) > limits.DESCRIBED_ITEMS:
            items = tuple(dict.fromkeys(item._replace(const=UNKNOWN) for item in items))
        return Operand(_OPERAND_KINDS[self.kind], self.rank, self.dtype, self.const, items, self.length)


_OPERAND_KINDS: dict[Kind, OperandKind] = {
    Kind.TENSOR: "tensor",
    Kind.VARIABLE: "variable",
    Kind.ARRAY: "array",
    Kind.NUMBER: "number",
    Kind.SEQUENCE: "sequence",
    Kind.CONSTANT: "other",
    Kind.OBJECT: "unknown",
    Kind.FOREIGN: "unknown",
    Kind.UNKNOWN: "unknown",
}
KINDS: dict[str, Kind] = {**{name: kind for kind, name in _OPERAND_KINDS.items()}, "unknown": Kind.UNKNOWN}
