"""The many spellings of one library name, and the names that are constants rather than calls."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tapefix.mapping.inference import DTYPE_NAMES, constant_operand
from tapefix.mapping.operands import Operand

#: Modules and names that are other spellings of the same thing. The longest prefix is tried first.
_SPELLINGS = {
    **dict.fromkeys(("tensorflow.compat.v1", "tensorflow.compat.v2", "tensorflow._api.v2"), "tensorflow"),
    **dict.fromkeys(("tensorflow.keras", "tensorflow.python.keras", "tf_keras", "keras_core"), "keras"),
    **dict.fromkeys(("keras.src", "keras.api", "keras.api._v2.keras"), "keras"),
    **{f"tensorflow.{part}": f"keras.{part}" for part in ("losses", "metrics", "optimizers", "initializers")},
    **{f"keras.ops.{part}": "keras.ops" for part in ("numpy", "nn", "math", "core", "linalg")},
    **{f"keras.models.{name}": f"keras.{name}" for name in ("Model", "Sequential")},
    "keras.layers.Input": "keras.Input",
    "tensorflow.autodiff.GradientTape": "tensorflow.GradientTape",
    "tensorflow.python.eager.backprop.GradientTape": "tensorflow.GradientTape",
    **{f"tensorflow.python.ops.{part}_ops": "tensorflow" for part in ("math", "array", "clip")},
    **{f"tensorflow.python.framework.{part}": "tensorflow" for part in ("ops", "dtypes", "constant_op")},
    **{f"tensorflow.python.ops.{part}": "tensorflow.nn" for part in ("nn", "nn_ops", "nn_impl")},
    "tensorflow.python.util.nest": "tensorflow.nest",
    "tensorflow.dtypes": "tensorflow",
    **{
        f"tensorflow.linalg.{op}": f"tensorflow.{op}"
        for op in ("matmul", "norm", "einsum", "tensordot", "eye")
    },
    **{f"tensorflow.nn.{op}": f"tensorflow.{op}" for op in ("sigmoid", "tanh")},
    **{
        f"tensorflow.math.{op}": f"tensorflow.nn.{op}"
        for op in ("softmax", "log_softmax", "softplus", "top_k")
    },
    **{f"tensorflow.{part}.l2_normalize": "tensorflow.nn.l2_normalize" for part in ("math", "linalg")},
    "tensorflow_probability.python": "tensorflow_probability",
    **{f"numpy.core{part}": "numpy" for part in ("", ".numeric", ".fromnumeric", ".multiarray", ".umath")},
    **{f"numpy.random.{name}": "numpy.random" for name in ("Generator", "RandomState")},
    "matplotlib.pylab": "pylab",
    "gymnasium": "gym",
}
_CLASSES = ("numpy.random.Generator", "numpy.random.RandomState")

_NUMBERS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_NUMPY_NUMBERS = {"Inf": math.inf, "infty": math.inf, "NaN": math.nan, "euler_gamma": 0.5772156649015329}
CONSTANTS: dict[str, object] = {
    **{f"math.{name}": value for name, value in (_NUMBERS | {"tau": math.tau}).items()},
    **{f"numpy.{name}": value for name, value in (_NUMBERS | _NUMPY_NUMBERS).items()},
    **{f"{module}.pi": math.pi for module in ("scipy.constants", "tensorflow.experimental.numpy")},
    **{f"{module}.newaxis": None for module in ("numpy", "tensorflow", "tensorflow.experimental.numpy")},
}

#: The modules whose names `from pylab import *` binds. Later ones win, as they do there.
PYLAB = ("numpy", "numpy.fft", "numpy.random", "numpy.linalg")


def prefixes(name: str) -> Iterator[str]:
    """A dotted name, then each module above it."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def respell(name: str) -> str:
    """The name without compatibility modules and internal paths."""
    while name not in _CLASSES and (old := next((p for p in prefixes(name) if p in _SPELLINGS), None)):
        name = _SPELLINGS[old] + name[len(old) :]
    return name


def constant(name: str) -> Operand | None:
    """The value of a library's constant or dtype object, or None if the name is neither."""
    if name in CONSTANTS:
        return constant_operand(CONSTANTS[name])
    module, _, last = name.rpartition(".")
    if module not in ("numpy", "tensorflow", "tensorflow.experimental.numpy") or name == "tensorflow.complex":
        return None
    return constant_operand(DTYPE_NAMES[last]) if len(last) > 2 and last in DTYPE_NAMES else None
