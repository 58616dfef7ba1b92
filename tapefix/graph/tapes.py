"""What interpretation hands to the rules: values, tapes, and the gradients asked of them."""

from __future__ import annotations

import ast
import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tapefix.graph.values import Value, now

if TYPE_CHECKING:
    from tapefix.graph.frames import Frame


class Watch(NamedTuple):
    """One value given to `tape.watch`, and when."""

    value: Value
    moment: int
    node: ast.AST
    frame: Frame
    expr: ast.expr | None


@dataclass(eq=False)
class Tape:
    """A `GradientTape`, or with `implicit` one that a framework opens around the user's code.

    `escaped` says that code which was not followed has it, and may record or watch anything.
    `supposed` says that it is tried on a subclass and on inputs that no code was seen to give it.
    `results` are the targets to assume if no `gradient` call is found.
    """

    node: ast.AST
    frame: Frame
    implicit: bool = False
    watches_variables: bool = True
    escaped: bool = False
    supposed: bool = False
    asked: bool = False
    laps: tuple[tuple[ast.AST, int], ...] = ()
    opened: int = field(default_factory=now)
    block: ast.With | ast.AsyncWith | None = None
    block_frame: Frame | None = None
    watched: list[Watch] = field(default_factory=list)
    results: list[tuple[Value, str]] = field(default_factory=list)
    conversions: dict[ast.AST, None] = field(default_factory=dict)


@dataclass(eq=False)
class Trace(Tape):
    """One tracing of a function, as by `tf.function` or `fit`. What raises outside any tape is put on it.

    `by_keras` and `signature` say that the size of a batch may be open, and `autograph` that Python's own
    control flow may depend on a tensor.
    """

    implicit: bool = True
    by_keras: bool = False
    signature: bool = False
    autograph: bool = False


@dataclass
class Settings:
    """The global switches of TensorFlow and Keras, as a program has set them so far."""

    eager: bool = False
    floatx: str = "float32"
    policy: str | None = None  # empty if it is not known which
    numpy_behaviour: bool = False


class GradientSource(NamedTuple):
    """One thing that a gradient is taken with respect to, and the code that names it."""

    value: Value
    expr: ast.expr | None


class Request(enum.Enum):
    """The way in which a gradient is asked for."""

    GRADIENT = enum.auto()  # the tape's method of that name
    FIT = enum.auto()  # Keras's own training step
    OTHER = enum.auto()


@dataclass(eq=False)
class Query:
    """One request for a gradient. With `sources` None, none was found and everything is a source.

    `asker` and `target_name` are code and `sources_phrase` is prose, all three only for messages.
    """

    tape: Tape
    target: Value
    sources: list[GradientSource] | None
    node: ast.AST
    frame: Frame
    asker: str
    target_name: str
    sources_phrase: str
    target_expr: ast.expr | None = None
    request: Request = Request.OTHER
    seed: Value | None = None  # `output_gradients`
    gives_zeros: bool = False  # `unconnected_gradients`
    selected: bool = False  # only some of `sources` are, and it is not known which


@dataclass(eq=False)
class Graph:
    """Everything that one run of the interpreter saw.

    `escapes` are the steps that took a tensor out of TensorFlow under a tape or a trace, and `conversions`
    every evaluation of each conversion to one. `exhausted` are the tapes at which a budget ran out.
    `lookups` has the names that were followed where code takes something by a string, and None if there
    may be others. `tested` are the traced values that Python branches on, with no AutoGraph to help.
    `conditions` has every evaluation of each test of an `if` in traced code, but for tests of a type.
    `other_floats` says that the project may choose another float type or policy than float32.
    One that `is_abridged` has all the paths to each target, but not all the `values` and `frames` that a
    repair must know of.
    """

    values: list[Value] = field(default_factory=list)
    tapes: list[Tape] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    escapes: list[Value] = field(default_factory=list)
    conversions: dict[ast.AST, list[Value]] = field(default_factory=dict)
    exhausted: list[tuple[ast.AST, Frame]] = field(default_factory=list)
    lookups: dict[ast.AST, set[str | None]] = field(default_factory=dict)
    tested: set[Value] = field(default_factory=set)
    conditions: dict[ast.AST, list[Value]] = field(default_factory=dict)
    is_abridged: bool = False
    other_floats: bool = False
