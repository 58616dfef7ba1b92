"""What the analysis needs to know of a step, besides its effect on each operand's gradient."""

from __future__ import annotations

import enum


class Tag(enum.Enum):
    """A trait of a step. A mapping entry may declare those up to `ATTRIBUTE`, by their values."""

    __hash__ = object.__hash__  # `Enum` hashes the name, in Python, and tags are looked up all the time

    SUM = "sum"
    GATHERS = "gathers"
    RESHAPES = "reshapes"
    ADD = "add"
    SUBTRACT = "subtract"
    MULTIPLY = "multiply"
    DIVIDE = "divide"
    NEGATE = "negate"
    MAX = "max"
    EXP = "exp"
    SOFTMAX = "softmax"
    LOGSUMEXP = "logsumexp"
    CONVERT = "convert"
    ALLOCATES = "allocates"
    MUTATES = "mutates"
    SAMPLES = "samples"
    METRIC = "metric"
    LOSS = "loss"
    CASTS = "casts"
    ATTRIBUTE = "attribute"

    FORWARD = "forward"  # a call of a model or a layer, or of an unknown object that may be one
    CUSTOM = "custom"  # a call of a function with a gradient of its own
    READS_VARIABLES = "reads_variables"  # such a call that may use variables besides its arguments
    NUMPY_FUNCTION = "numpy_function"  # into or out of `tf.numpy_function`
    REGULARISER = "regulariser"  # the penalty that Keras's own regularisers compute
    PENALTY = "penalty"  # a term of the project's own that Keras adds to its loss, without a cast
    KERAS = "keras"  # a weight of Keras's, which is no `tf.Variable` in Keras 3
    FROZEN = "frozen"  # a variable that is not trainable
    GUESSED = "guessed"  # an assignment to one of several variables
    REBINDS = "rebinds"  # what another name for an array shows after `a += b`


DECLARED = tuple(Tag)[: tuple(Tag).index(Tag.FORWARD)]
