"""Running an example as it is written, and as tapefix rewrites it, on the real libraries."""

import ast
import math
import warnings
from functools import cache
from pathlib import Path

import keras
import numpy as np
import scipy.fft
import scipy.integrate
import scipy.linalg
import scipy.spatial.distance
import scipy.special
import scipy.stats
import sklearn.metrics
import tensorflow as tf
from mapping_examples import UNBATCHED, as_dtype, dtype_name, samples_in, split_call

from tapefix.repair.changes import Define, Replace
from tapefix.sources import Source
from tapefix.transforms import render

NUMPY_1 = np.__version__.startswith("1.")
LIBRARIES = {"np": np, "math": math, "scipy": scipy, "sklearn": sklearn, "keras": keras, "tf": tf}


def build(given):
    """The Python object for an operand, and the tensors or variables to differentiate for it."""
    if given.container == "array":
        return given.value[()], []
    if given.container == "list":
        return given.value.tolist(), []
    if given.container == "keras" and hasattr(keras, "Variable"):
        variable = keras.Variable(given.value, dtype=given.value.dtype.name)
        return variable, [variable.value]
    if given.container in ("variable", "keras"):
        variable = tf.Variable(given.value)
        return variable, [variable]
    if given.container == "unstacked":
        rows = [tf.constant(row) for row in given.value]
        return rows, rows
    tensor = tf.constant(given.value)
    return tensor, [tensor]


@cache
def _compiled(text):
    return compile(text, "<example>", "eval")


@cache
def _defined(code):
    scope = dict(LIBRARIES)
    exec(code, scope)
    return scope


def evaluate(text, values):
    """The value of an expression over the libraries and these operands. Functions may be defined above it."""
    definitions, _, text = text.rpartition("\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return eval(_compiled(text), {**_defined(definitions), **values})


def in_numpy(example, values):
    """What the example gives on float64 arrays, or None where NumPy refuses it or it is not finite."""
    wide = {name: as_dtype(value, "float64") for name, value in values.items()}
    text = example.text.replace("keras.ops.convert_to_numpy", "np.array")
    try:
        outputs = flatten(evaluate(text, {name: value[()] for name, value in wide.items()}))
    except (ValueError, TypeError, IndexError, ZeroDivisionError, np.linalg.LinAlgError):
        return None
    outputs = [np.asarray(each) for each in outputs]
    return outputs if all(np.isfinite(each).all() for each in outputs) else None


def flatten(result):
    return list(result) if isinstance(result, (list, tuple, tf.TensorShape)) else [result]


@cache
def rewritten(text, parameters, template, helpers, counted):
    """The helpers, and the example with the template in its place, as tapefix's own renderer writes them.

    If `counted`, each argument that holds a sample is wrapped in `once(position, ...)` first.
    """
    node = ast.parse(text, mode="eval").body
    if counted:
        for position, argument in reversed(list(enumerate(split_call(node)[1]))):
            if samples_in(argument):
                start, end = argument.col_offset, argument.end_col_offset
                text = f"{text[:start]}once({position}, {text[start:end]}){text[end:]}"
    source = Source.from_text(
        Path("/example.py"), f"import numpy as np\nimport tensorflow as tf\nnp,{text}\n"
    )
    call = source.tree.body[-1].value.elts[1]
    holes = dict(zip(parameters, _arguments(call, len(parameters)), strict=True))
    after = source.edited(
        render(source, [Replace(call, template, holes), *(Define(*each) for each in helpers)])
    )
    return "\n".join(map(ast.unparse, [*after.tree.body[2:-1], after.tree.body[-1].value.elts[1]]))


def _arguments(node, count):
    if isinstance(node, ast.Subscript):
        return _arguments(node.value, count)
    if not isinstance(node, ast.Call):
        return [node.value]
    arguments = [*node.args, *(each.value for each in node.keywords)]
    return arguments if len(arguments) == count else [node.func.value, *arguments]


def weights_for(outputs):
    """Fixed weights that turn outputs into one number, with both parts of a complex one."""
    rng = np.random.default_rng(0)
    return [rng.normal(size=each.shape) + 1j * rng.normal(size=each.shape) for each in outputs]


def run_with_gradients(code, givens, weights, traced, log=None):
    """The outputs of `code`, and the gradient of their weighted sum for each operand that carries one.

    If `traced` it runs under tf.function, where the first size of each tensor is unknown.
    """
    built = {name: build(given) for name, given in givens.items()}
    fed = [name for name, given in givens.items() if given.container == "tensor"]

    def once(position, value):
        log.append(position)
        return value

    def step(*tensors):
        now = built | {name: (tensor, [tensor]) for name, tensor in zip(fed, tensors, strict=True)}
        sources = {name: now[name][1] for name, given in givens.items() if given.carries}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = flatten(evaluate(code, {"once": once} | {name: pair[0] for name, pair in now.items()}))
            targets = [tf.convert_to_tensor(each) for each in outputs]
        if traced and "squeeze" not in code:
            assert all(each.shape.rank is not None for each in targets), "the graph has lost the rank"
        if not sources or len(targets) != len(weights):
            return outputs, {}
        seeds = [
            tf.constant(weight.conj() if target.dtype.is_complex else weight.real, target.dtype)
            for target, weight in zip(targets, weights, strict=True)
        ]
        return outputs, tape.gradient(targets, sources, seeds)

    tensors = [built[name][0] for name in fed]
    if traced:
        shapes = [
            [None, *each.shape[1:]] if each.shape and name not in UNBATCHED else each.shape
            for name, each in ((name, givens[name].value) for name in fed)
        ]
        specs = [tf.TensorSpec(shape, each.dtype) for shape, each in zip(shapes, tensors, strict=True)]
        step = tf.function(step, input_signature=specs, autograph=False)
    outputs, gradients = step(*tensors)
    return outputs, {name: _dense(parts, givens[name].value.shape) for name, parts in gradients.items()}


def _dense(parts, shape):
    if any(each is None for each in parts):
        return None
    return np.reshape([tf.convert_to_tensor(each).numpy() for each in parts], shape)


def direction_for(name, value):
    rng = np.random.default_rng(len(name))
    direction = rng.normal(size=value.shape)
    if value.dtype.kind == "c":
        return direction + 1j * rng.normal(size=value.shape)
    return direction


def slope(example, values, name, weights, step):
    """The central difference of the weighted outputs along one operand's direction."""
    direction = direction_for(name, values[name])
    ahead, behind = (
        in_numpy(example, values | {name: np.asarray(values[name] + sign * step * direction)})
        for sign in (1, -1)
    )
    changes = [
        (a.astype(complex) - b.astype(complex)) / (2 * step) for a, b in zip(ahead, behind, strict=True)
    ]
    return sum(np.sum(weight * change).real for weight, change in zip(weights, changes, strict=True))


def mismatch(claim, actual, dtypes=True):
    """How a real value differs from what an Operand claims of it, or None if the claim holds."""
    if claim.kind == "sequence":
        if not isinstance(actual, (list, tuple, tf.TensorShape)):
            return f"a {type(actual).__name__} is no sequence"
        if claim.length not in (None, len(actual)):
            return f"its length is {len(actual)}, not {claim.length}"
        items = claim.items if claim.length == len(claim.items) else claim.items[:1] * len(actual)
        found = (mismatch(item, each, dtypes) for item, each in zip(items, actual, strict=False))
        return next(filter(None, found), None)
    kind = kind_of(actual)
    # SciPy gives a float or a float64, by version and argument. A float64 serves for both.
    as_float64 = claim.kind == "array" and claim.dtype is None and type(actual) is float
    if claim.kind not in ("unknown", kind) and not as_float64:
        return f"its kind is {kind}, not {claim.kind}"
    if claim.rank is not None and claim.rank != len(np.shape(actual)):
        return f"its rank is {len(np.shape(actual))}, not {claim.rank}"
    if claim.dtype is not None and dtypes:
        dtype = dtype_name(getattr(actual, "dtype", type(actual)))
        if dtype != claim.dtype and (dtype, claim.dtype) != ("float64", "float"):
            return f"its dtype is {dtype}, not {claim.dtype}"
    return None


def kind_of(value):
    if isinstance(value, (tf.Variable, getattr(keras, "Variable", tf.Variable))):
        return "variable"
    kinds = {"tensor": tf.Tensor, "array": (np.ndarray, np.generic), "number": (int, float, complex)}
    return next((kind for kind, types in kinds.items() if isinstance(value, types)), "other")
