"""The values that are not data: containers, functions, classes, instances and modules."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from tapefix.graph.nodes import ContainerType
from tapefix.graph.values import Context, Kind, Op, Site, Value
from tapefix.mapping.operands import UNKNOWN

if TYPE_CHECKING:
    from tapefix.graph.frames import Frame, Scope
    from tapefix.graph.tapes import Tape
    from tapefix.project import Module

_OBJECT, _GIVEN = Kind.OBJECT, Op.GIVEN  # before Python 3.12, reading an enum's member is slow
Arms = tuple[tuple[int, int], ...]  # of each branch, the moment at which it began and the number of its arm


class Argument(NamedTuple):
    """A value with the code that gave it, where there is any."""

    value: Value
    expr: ast.expr | None = None


@dataclass(slots=True)
class Call:
    """The arguments of one call. `spread` stands for any further ones, from `*` or `**` of an unknown."""

    node: ast.AST
    positional: list[Argument] = field(default_factory=list)
    keywords: dict[str, Argument] = field(default_factory=dict)
    spread: Value | None = None

    @classmethod
    def of(cls, node: ast.AST, *values: Value) -> Call:
        """A call that a framework makes on the user's behalf."""
        return cls(node, [Argument(value) for value in values])

    def get(self, position: int | None, *names: str) -> Argument | None:
        """The argument at a position, or else under one of some names."""
        if position is not None and position < len(self.positional):
            return self.positional[position]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return None

    def value(self, position: int | None, *names: str) -> Value | None:
        """The value of the argument at a position, or else under one of some names."""
        if position is not None and position < len(self.positional):
            return self.positional[position].value
        argument = self.get(None, *names) if self.keywords else None
        return argument.value if argument else None

    def const(self, position: int | None, *names: str) -> object:
        """That argument's constant, or None if it is not given."""
        argument = self.get(position, *names)
        return argument.value.const if argument else None

    def after(self, *first: Argument) -> Call:
        """The same call with more arguments in front."""
        return Call(self.node, [*first, *self.positional], self.keywords, self.spread)

    @property
    def arguments(self) -> list[Argument]:
        """All the arguments."""
        if self.spread is not None:
            return [*self.positional, *self.keywords.values(), Argument(self.spread)]
        return [*self.positional, *self.keywords.values()] if self.keywords else self.positional


class Object(Value):
    """A value that no gradient passes through, though it may hold some that one does."""

    def __init__(self, m: Site, node: ast.AST, const: object = UNKNOWN) -> None:
        Value.__init__(self, m, _OBJECT, _GIVEN, node, (), None, None, const)


class Items(NamedTuple):
    """A sequence's contents: exactly these, or any number of any of them."""

    values: tuple[Value, ...]
    exact: bool


class Sequence(Object):
    """A list, tuple, set or iterator. `fields` names a named tuple's items.

    `entered` is the context in which a generator last yielded, for its use as a context manager.
    `selected` says that a slice or a filter has left some of the items out, and it is not known which.
    """

    selected = False
    fields: tuple[str, ...] = ()
    cls: Class | None = None
    entered: Context | None = None

    def __init__(
        self, m: Site, node: ast.AST, items: Items, container: ContainerType = ContainerType.LIST
    ) -> None:
        super().__init__(m, node)
        self.store = {"items": items}
        self.container: Final = container

    @property
    def items(self) -> Items:
        """What it holds now."""
        return self.store["items"]


class Dictionary(Object):
    """A dict. Values under keys that are not constants are joined under `UNKNOWN`.

    `complete` says that no code which was not seen can have put a key in, and `awaiting` that it was
    made empty, so that modules may fill it as they are imported.
    """

    factory: Value | None = None
    complete = False
    awaiting = False

    def __init__(self, m: Site, node: ast.AST, entries: dict[object, Value]) -> None:
        super().__init__(m, node)
        self.entries = entries


class Function(Object):
    """A function of the project's, with the scope that it closes over.

    `wrappers` name the decorators that were not followed, in full where they are a library's.
    """

    wrappers: tuple[str, ...] = ()

    def __init__(
        self,
        m: Site,
        definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        scope: Scope,
        cls: Class | None = None,
    ) -> None:
        super().__init__(m, definition)
        self.definition = definition
        self.scope = scope
        self.cls = cls
        self.name: Final[str] = getattr(definition, "name", "lambda")


class Native(Object):
    """A callable whose behaviour is written here in the interpreter, often around `inner`."""

    receiver: Value | None = None  # of a bound method

    def __init__(
        self,
        m: Site,
        node: ast.AST,
        run: Callable[[Call], Value],
        inner: Value | None = None,
        binding: Literal["instance", "class", "property", "none"] = "none",
    ) -> None:
        super().__init__(m, node)
        self.run = run
        self.inner = inner
        self.binding = binding


class RecordType(Native):
    """What `collections.namedtuple` makes."""


class Class(Object):
    """A class of the project's. Its bases and members are evaluated when first needed."""

    def __init__(self, m: Site, definition: ast.ClassDef, scope: Scope) -> None:
        super().__init__(m, definition)
        self.definition = definition
        self.scope = scope
        self.name: Final = definition.name
        self.members: dict[str, Value | None] = {}
        self.order: list[Value] | None = None


class Component(enum.Enum):
    """Something that a library's object keeps inside."""

    __hash__ = object.__hash__

    CONTENTS = enum.auto()  # the dict or the list that an instance of a subclass of one is
    LAYERS = enum.auto()  # of a `Sequential`
    INPUTS = enum.auto()  # of a functional model
    OUTPUTS = enum.auto()
    SHARED = enum.auto()  # the layers and models that it was built from
    ADDED = enum.auto()  # by `add_weight`
    CUSTOM = enum.auto()  # the `custom_objects` that it was loaded with
    COMPILED = enum.auto()  # made by `compile`: whether it runs eagerly
    OPTIMIZER = enum.auto()
    LOSS = enum.auto()
    METRICS = enum.auto()  # those that run the project's code
    FED = enum.auto()  # a metric's reading since it was last fed


class Instance(Object):
    """An object of a project's class, or of the library class `library`.

    `bare` says that nothing was seen to make it, so its methods may have run in any order.
    `made` is the constructor's call and `initialiser` its frame, and `parts` is what Keras keeps inside a
    layer or a model. `arms` are those in which the program made it.
    """

    bare = False
    arms: Arms = ()
    initialiser: Frame | None = None

    def __init__(self, m: Site, cls: Class | None, library: str, made: Call) -> None:
        super().__init__(m, made.node)
        self.cls = cls
        self.library = library
        self.made = made
        self.fields: dict[object, Value] = {}
        self.parts: dict[Component, Value] = {}
        self.tried: set[object] = set()


class Super(Object):
    """What `super()` gives in a method of `cls`."""

    def __init__(self, m: Site, node: ast.AST, receiver: Value, cls: Class) -> None:
        super().__init__(m, node)
        self.receiver = receiver
        self.cls = cls


class Library(Object):
    """Something outside the project, known by its dotted name. `members` are those that have been read."""

    def __init__(self, m: Site, node: ast.AST, name: str, const: object = UNKNOWN) -> None:
        super().__init__(m, node, const)
        self.name: Final = name
        self.members: dict[str, Value] = {}


def dotted(value: Value) -> str:
    """The name of the thing outside the project that a value is, if it is one."""
    return value.name if isinstance(value, Library) else ""


class Package(Object):
    """A module or a folder of the project's. `places` has where each name that was read from it lives."""

    def __init__(self, m: Site, node: ast.AST, path: Path) -> None:
        super().__init__(m, node)
        self.path = path
        self.places: dict[str, tuple[Module | None, Path | None]] = {}


class Recorder(Object):
    """A `GradientTape`, or with `pauses` the result of its `stop_recording()`."""

    def __init__(self, m: Site, node: ast.AST, tape: Tape, pauses: bool = False) -> None:
        super().__init__(m, node)
        self.tape = tape
        self.pauses = pauses


class Choice(Object):
    """One of several objects, by the branch taken."""

    def __init__(self, m: Site, node: ast.AST, options: tuple[Value, ...]) -> None:
        super().__init__(m, node)
        self.options = options


class Deferred(Object):
    """An import or a definition, which costs nothing until its name is read."""

    def __init__(self, m: Site, node: ast.AST, make: Callable[[], Value]) -> None:
        super().__init__(m, node)
        self.make = make
        self.made: Value | None = None
