"""What the table is told about a call's arguments, and what it answers."""

from __future__ import annotations

import enum
from typing import Literal, NamedTuple

OperandKind = Literal["tensor", "variable", "array", "number", "sequence", "other", "unknown"]


class Unknown(enum.Enum):
    """The constant of a value that is not a known constant."""

    __hash__ = object.__hash__

    UNKNOWN = enum.auto()


UNKNOWN = Unknown.UNKNOWN


class Effect(enum.Enum):
    """What a call does to the gradient of one argument."""

    __hash__ = object.__hash__  # `Enum` hashes the name, in Python

    LIVE = "live"
    CUT = "cut"
    FLAT = "flat"
    FOREIGN = "foreign"
    STOPPED = "stopped"
    SHAPE = "shape"
    INDEX = "index"
    ASSIGNED = "assigned"


class Operand(NamedTuple):
    """What is known of one argument. None means not known.

    `array` includes NumPy scalars, `number` is a Python number, `sequence` a list or tuple, and
    `other` a string, None or a dtype. `dtype` is float16, bfloat16, float32, float64, complex64,
    complex128, int or bool, or `float` for a Python float; a sequence has the rank and dtype of the
    array it would make. `const` is a number, a string, None or a tuple of these; a dtype object is
    its name. `items` holds a sequence's elements, or a sample of them if `length` is None.
    `carries` marks an operand on the gradient path. `repeatable` says that its code is short and
    may be evaluated twice. `dtype_code` is a template for its dtype, such as `tf.float32`, for use
    when it is not repeatable. `literal` says that its code is the constant itself, so that `0` may be
    rewritten as `0.0`. `clear` says that it stays clear of the call's singular points.
    """

    kind: OperandKind = "unknown"
    rank: int | None = None
    dtype: str | None = None
    const: object = UNKNOWN
    items: tuple[Operand, ...] = ()
    length: int | None = None
    carries: bool = False
    repeatable: bool = False
    dtype_code: str | None = None
    literal: bool = False
    clear: bool = False


class Helper(NamedTuple):
    """`code` is a top-level `def name(...)` in which `tf` and `np` mean what they do in a template."""

    name: str
    code: str


class Translation(NamedTuple):
    """A TensorFlow form of a call: a template whose holes are parameter names, and what it gives.

    `helpers` are the functions that it calls. `guess` is what it assumes and is not known to hold, as a
    clause with the same holes, such as "that `{axis}` is not None".
    """

    template: str
    result: Operand
    helpers: tuple[Helper, ...] = ()
    guess: str = ""


class Declined(NamedTuple):
    """Why a call has no faithful form, as a clause such as "`out=` has no TensorFlow form"."""

    reason: str
