"""What interpretation hands to the rules: values, tapes, and the gradients asked of them."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tapefix.flow.values import Value, now

if TYPE_CHECKING:
    from tapefix.flow.state import Frame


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
    `results` are the targets to assume if no `gradient` call is found.
    """

    node: ast.AST
    frame: Frame
    implicit: bool = False
    watches_variables: bool = True
    escaped: bool = False
    asked: bool = False
    laps: tuple[tuple[ast.AST, int], ...] = ()
    opened: int = field(default_factory=now)
    block: ast.With | ast.AsyncWith | None = None
    block_frame: Frame | None = None
    watched: list[Watch] = field(default_factory=list)
    results: list[tuple[Value, str]] = field(default_factory=list)
    conversions: dict[ast.AST, None] = field(default_factory=dict)


class Source(NamedTuple):
    """One thing that a gradient is taken with respect to, and the code that names it."""

    value: Value
    expr: ast.expr | None


@dataclass(eq=False)
class Query:
    """One request for a gradient. With `sources` None, none was found and everything is a source."""

    tape: Tape
    target: Value
    sources: list[Source] | None
    node: ast.AST
    frame: Frame
    asker: str
    target_name: str
    sources_name: str
    target_expr: ast.expr | None = None
    seed: Value | None = None  # `output_gradients`
    selected: bool = False  # only some of `sources` are, and it is not known which


@dataclass(eq=False)
class Graph:
    """Everything that one run of the interpreter saw.

    `escapes` are the steps that took a tensor out of TensorFlow while a tape recorded, and `conversions`
    every evaluation of each conversion to one. `exhausted` are the tapes at which the budget ran out.
    """

    values: list[Value] = field(default_factory=list)
    tapes: list[Tape] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    escapes: list[Value] = field(default_factory=list)
    conversions: dict[ast.AST, list[Value]] = field(default_factory=dict)
    exhausted: list[tuple[ast.AST, Frame]] = field(default_factory=list)
